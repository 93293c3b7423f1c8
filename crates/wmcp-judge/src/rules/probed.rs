//! What the rules of the `probes` phase are given.

use indexmap::IndexMap;
use wmcp_types::{Control, Finding, Probe, Rule, Tool};

/// One tool, and what came of calling it.
pub struct Probed<'a> {
    pub tool: &'a Tool,
    pub control: Option<&'a Control>,
    /// How many characters the control's output has.
    pub output_length: usize,
    pub probes: &'a [Probe],
}

impl Probed<'_> {
    /// The probes that `wanted` picks, grouped by path.
    pub(super) fn by_field(&self, wanted: impl Fn(&Probe) -> bool) -> Vec<Vec<&Probe>> {
        let mut groups = IndexMap::<&str, Vec<&Probe>>::new();
        for probe in self.probes.iter().filter(|probe| wanted(probe)) {
            groups.entry(&probe.path).or_default().push(probe);
        }
        groups.into_values().collect()
    }

    pub(super) fn finding(&self, rule: &Rule, probe: &Probe, message: String) -> Finding {
        Finding { replay: Some(probe.replay.clone()), ..rule.on(self.tool, message).at(&probe.path) }
    }
}
