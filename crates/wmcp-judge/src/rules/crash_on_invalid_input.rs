use wmcp_types::{Finding, Probe, Rule, Severity};

use super::probed::Probed;
use crate::accident::accident;

pub(super) static RULE: Rule = Rule {
    id: "crash-on-invalid-input",
    severity: Severity::Warning,
    summary: "A tool refused an invalid input by accident, such as with a `TypeError`.",
    why: "The agent learns nothing about what to send instead, and the code before the crash has already run.",
    fix: "Check the field first, and refuse with a message that names it.",
    bad: "execute({ query }) { return search(query.toLowerCase()); }",
    good: r#"if (typeof query !== "string") return { ok: false, error: "query must be a string" };"#,
};

pub(super) fn check(probed: &Probed<'_>) -> Vec<Finding> {
    // A tool that crashes the same way on valid input has another problem.
    let usual = probed.control.and_then(|control| accident(&control.result));
    let crash =
        |probe: &Probe| accident(probe.result.as_ref()?).filter(|crash| Some(crash) != usual.as_ref());
    let finding = |probes: &Vec<&Probe>| {
        let probe = probes.iter().min_by_key(|probe| probe.after > 0)?;
        Some(probed.finding(
            &RULE,
            probe,
            format!("a bad {} is refused only by accident: {}", probe.path, crash(probe)?),
        ))
    };
    probed.by_field(|probe| crash(probe).is_some()).iter().filter_map(finding).collect()
}
