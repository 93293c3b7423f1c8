use wmcp_types::text::clip;
use wmcp_types::{Finding, Probe, Rule, Severity, Verdict};

use super::probed::Probed;

pub(super) static RULE: Rule = Rule {
    id: "schema-violation",
    severity: Severity::Error,
    summary: r#"A tool accepted an input that its schema forbids. A warning if only a harmless coercion did, such as `"3"` for 3."#,
    why: "The browser does not enforce the schema. Whatever an agent sends reaches the page's code, and the agent is told that it worked.",
    fix: "Register `guard(tool)` from wmcp-kit (docs/kit.md), or validate the input at the top of `execute` and refuse with a message that names the field.",
    bad: "execute({ qty }) { cart.add(qty); return { ok: true }; }",
    good: r#"if (!Number.isInteger(qty) || qty < 1) return { ok: false, error: "qty must be a whole number from 1" };"#,
};

/// One finding for each field.
pub(super) fn check(probed: &Probed<'_>) -> Vec<Finding> {
    let by_field = probed.by_field(|probe| probe.verdict == Verdict::Violated);
    let finding = |probes: Vec<&Probe>| {
        let mut keywords: Vec<&str> = probes.iter().map(|probe| probe.keyword.as_str()).collect();
        keywords.dedup();
        let shown = Probe::most_telling(&probes)?;
        let value = shown
            .input
            .pointer(&shown.path)
            .map_or("without it".into(), |value| format!("with {}", clip(&value.to_string(), 60)));
        let field = if shown.path.is_empty() { "the input" } else { &shown.path };
        let was_refused =
            shown.result.as_ref().is_some_and(|result| result.claim == wmcp_types::Claim::Refusal);
        let fate = if was_refused { "was refused, yet changed what is stored" } else { "was accepted" };
        let message = format!("{field} is not held to {}: a call {value} {fate}", keywords.join(", "));
        let severity =
            if probes.iter().all(|probe| probe.coercion) { Severity::Warning } else { RULE.severity };
        Some(Finding { severity, ..probed.finding(&RULE, shown, message) })
    };
    by_field.into_iter().filter_map(finding).collect()
}
