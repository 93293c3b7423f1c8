use wmcp_types::text::clip;
use wmcp_types::{CallResult, Finding, Rule, Severity, Status};

use super::exercise::{Exercise, Exercised, Ruling};
use super::probed::Probed;

pub const NEVER_RETURNS: &str = "never-returns";

pub(super) static RULE: Rule = Rule {
    id: NEVER_RETURNS,
    severity: Severity::Error,
    summary: "A call hung with no sign of waiting for a person, looped, or crashed the page.",
    why: "The agent waits until its own deadline, and after a loop or a crash the person has lost the page too.",
    fix: "Settle the promise on every path, and check numbers before looping on them. If the tool is only slow, raise `--timeout`.",
    bad: "new Promise((resolve) => { if (ok) resolve(save()); })",
    good: r#"if (!ok) return { ok: false, error: "…" }; return save();"#,
};

pub(super) fn check(probed: &Probed<'_>) -> Vec<Finding> {
    let hung = |result: &CallResult| matches!(result.reply.status, Status::Timeout | Status::Crashed);
    let message = |input: &serde_json::Value, result: &CallResult| {
        format!("on {}, {}", clip(&input.to_string(), 120), result.reply.text())
    };
    if let Some(control) = probed.control.filter(|control| hung(&control.result)) {
        let finding = RULE.on(probed.tool, message(&control.input, &control.result));
        return vec![Finding { replay: Some(control.replay.clone()), ..finding }];
    }
    let by_field = probed.by_field(|probe| probe.result.as_ref().is_some_and(hung));
    let firsts = by_field.iter().filter_map(|probes| probes.first());
    firsts
        .filter_map(|probe| Some(probed.finding(&RULE, probe, message(&probe.input, probe.result.as_ref()?))))
        .collect()
}

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let hung = exercise
        .samples
        .iter()
        .find(|sample| matches!(sample.outcome.reply.status, Status::Timeout | Status::Crashed));
    let finding = hung.map(|sample| {
        let message = format!("with {} in {}, {}", sample.what, sample.path, sample.outcome.reply.text());
        exercised.finding(&RULE, &sample.outcome, message).at(&sample.path)
    });
    Ruling::broken_or(finding, Ruling::Moot)
}
