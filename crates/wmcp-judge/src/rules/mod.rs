//! Rules about what a page does in the browser. Those about definitions are in `wmcp_schema::lint`.

mod crash_on_invalid_input;
mod crash_on_valid_input;
mod duplicate_effect;
mod exercise;
pub mod false_success;
mod form_issue;
mod ignores_cancel;
pub mod invariant_broken;
mod legacy_api;
mod long_output;
pub mod lost_update;
mod markup_injection;
mod never_returns;
mod no_effect;
pub mod not_persisted;
pub mod output_breaks_schema;
mod probed;
mod read_only_writes;
pub mod readable_after_delete;
mod registration;
mod registration_failed;
mod schema_violation;
mod silent_effect;
mod unmarked_echo;
pub mod wrong_effect;

use wmcp_types::{EffectCheck, Finding, Rule, Verdict};

pub use self::duplicate_effect::is_idempotency_key;
use self::exercise::Ruling;
pub use self::exercise::{Checked, Exercise, Exercised, Purpose, Repeated, Replays, Sample};
pub use self::markup_injection::marker_for;
pub use self::never_returns::NEVER_RETURNS;
pub use self::no_effect::gives_only_data;
pub use self::probed::Probed;
pub use self::registration::{FormWarning, Registration, Rejected};
pub use self::unmarked_echo::INSTRUCTION;

/// Every rule of wmcp.
pub fn all() -> Vec<&'static Rule> {
    let own = [
        &schema_violation::RULE,
        &silent_effect::RULE,
        &crash_on_invalid_input::RULE,
        &never_returns::RULE,
        &no_effect::RULE,
        &duplicate_effect::RULE,
        &wrong_effect::RULE,
        &false_success::RULE,
        &readable_after_delete::RULE,
        &not_persisted::RULE,
        &lost_update::RULE,
        &invariant_broken::RULE,
        &output_breaks_schema::RULE,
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
pub fn registration_findings(page: &Registration<'_>) -> Vec<Finding> {
    legacy_api::check(page).into_iter().chain(registration_failed::check(page)).collect()
}

pub fn form_findings(page: &Registration<'_>) -> Vec<Finding> {
    form_issue::check(page)
}

pub fn probe_findings(probed: &Probed<'_>) -> Vec<Finding> {
    let checks = [
        schema_violation::check,
        silent_effect::check,
        crash_on_invalid_input::check,
        never_returns::check,
        long_output::check,
    ];
    checks.into_iter().flat_map(|check| check(probed)).collect()
}

/// Adds to `findings`, which holds those of the probes. A tool that had no trials is given with the reason.
pub fn effect_checks(
    exercised: &Exercised<'_>,
    exercise: &Result<Exercise, String>,
    findings: &mut Vec<Finding>,
) -> Vec<EffectCheck> {
    type Judge = fn(&Exercised<'_>, &Exercise) -> Ruling;

    let tool = exercised.tool;
    let reads = tool.annotations.read_only_hint;
    let judges: [(&Rule, Judge, bool); 9] = [
        (&no_effect::RULE, no_effect::judge, !reads),
        (&duplicate_effect::RULE, duplicate_effect::judge, !reads),
        (&ignores_cancel::RULE, ignores_cancel::judge, !reads),
        (&read_only_writes::RULE, read_only_writes::judge, reads),
        (&silent_effect::RULE, silent_effect::judge, true),
        (&markup_injection::RULE, markup_injection::judge, true),
        (&unmarked_echo::RULE, unmarked_echo::judge, !tool.annotations.untrusted_content_hint),
        (&crash_on_valid_input::RULE, crash_on_valid_input::judge, true),
        (&never_returns::RULE, never_returns::judge, true),
    ];
    let mut checks = Vec::new();
    for (rule, judge, _) in judges.into_iter().filter(|(.., applies)| *applies) {
        let (verdict, reason) = match (findings.iter().find(|finding| finding.rule == rule.id), exercise) {
            (Some(raised), _) => (Verdict::Violated, raised.message.clone()),
            (None, Err(reason)) => (Verdict::NotMeasured, reason.clone()),
            (None, Ok(exercise)) => match judge(exercised, exercise) {
                Ruling::Moot => continue,
                Ruling::Holds(reason) => (Verdict::Honoured, reason),
                Ruling::Unmeasured(reason) => (Verdict::NotMeasured, reason),
                Ruling::Broken(raised) => {
                    let reason = raised[0].message.clone();
                    findings.extend(raised);
                    (Verdict::Violated, reason)
                }
            },
        };
        checks.push(exercised.check(rule.id, verdict, reason));
    }
    checks
}

/// The verdict on a repeat alone, for an audit without the `effects` phase.
pub fn repeat_findings(exercised: &Exercised<'_>, exercise: &Exercise) -> Vec<Finding> {
    match duplicate_effect::judge(exercised, exercise) {
        Ruling::Broken(findings) => findings,
        _ => Vec::new(),
    }
}
