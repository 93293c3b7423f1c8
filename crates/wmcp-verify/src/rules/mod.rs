//! Rules about what a page does in the browser. Those about definitions are in `wmcp_schema::lint`.

mod crash_on_invalid_input;
mod crash_on_valid_input;
mod duplicate_effect;
mod exercised;
mod form_issue;
mod ignores_cancel;
mod legacy_api;
mod long_output;
mod markup_injection;
mod never_returns;
mod no_effect;
mod read_only_writes;
mod registration_failed;
mod schema_violation;
mod silent_effect;
mod unmarked_echo;

use indexmap::IndexMap;
use wmcp_browser::PageReport;
use wmcp_types::{Control, Finding, Probe, Rule, Tool};

pub(crate) use self::crash_on_invalid_input::{ENGINE_WORDING, engine_error};
pub(crate) use self::exercised::{Exercise, Exercised, Purpose, Repeated, Ruling, Sample};
pub(crate) use self::markup_injection::marker_for;
pub(crate) use self::never_returns::NEVER_RETURNS;
pub(crate) use self::unmarked_echo::INSTRUCTION;

/// Every rule of wmcp.
pub fn all() -> Vec<&'static Rule> {
    let own = [
        &schema_violation::RULE,
        &silent_effect::RULE,
        &crash_on_invalid_input::RULE,
        &never_returns::RULE,
        &no_effect::RULE,
        &duplicate_effect::RULE,
        &read_only_writes::RULE,
        &ignores_cancel::RULE,
        &markup_injection::RULE,
        &unmarked_echo::RULE,
        &crash_on_valid_input::RULE,
        &long_output::RULE,
        &registration_failed::RULE,
        &legacy_api::RULE,
        &form_issue::RULE,
    ];
    own.into_iter().chain(wmcp_schema::lint::rules()).collect()
}

/// What keeps tools from reaching an agent. Every command that opens a page reports these.
pub(crate) fn registration_findings(report: &PageReport) -> Vec<Finding> {
    legacy_api::check(report).into_iter().chain(registration_failed::check(report)).collect()
}

pub(crate) fn form_findings(report: &PageReport) -> Vec<Finding> {
    form_issue::check(report)
}

/// One tool, and what came of calling it.
pub(crate) struct Examined<'a> {
    pub tool: &'a Tool,
    pub control: Option<&'a Control>,
    pub probes: &'a [Probe],
}

impl Examined<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let checks = [
            schema_violation::check,
            silent_effect::check,
            crash_on_invalid_input::check,
            never_returns::check,
            long_output::check,
        ];
        checks.into_iter().flat_map(|check| check(self)).collect()
    }

    /// The probes that `wanted` picks, grouped by path.
    fn by_field(&self, wanted: impl Fn(&Probe) -> bool) -> Vec<Vec<&Probe>> {
        let mut groups = IndexMap::<&str, Vec<&Probe>>::new();
        self.probes
            .iter()
            .filter(|probe| wanted(probe))
            .for_each(|probe| groups.entry(&probe.path).or_default().push(probe));
        groups.into_values().collect()
    }

    fn finding(&self, rule: &Rule, probe: &Probe, message: String) -> Finding {
        Finding { replay: Some(probe.replay.clone()), ..rule.on(self.tool, message).at(&probe.path) }
    }
}
