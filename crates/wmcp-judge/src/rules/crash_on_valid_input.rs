use wmcp_types::{Rule, Severity};

use super::exercise::{Exercise, Exercised, Purpose, Ruling, Sample};
use crate::accident::accident;

pub(super) static RULE: Rule = Rule {
    id: "crash-on-valid-input",
    severity: Severity::Warning,
    summary: "A tool failed by accident on a value that its schema allows: a bound, 10,000 characters, empty text or control characters.",
    why: "The agent kept to the schema, and gets an error that tells it nothing.",
    fix: "Handle the value, or narrow the schema and refuse it by name.",
    bad: "execute({ name }) { return btoa(name); }",
    good: r#"name: { type: "string", maxLength: 80, pattern: "^[ -~]+$" }"#,
};

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let finding = |sample: &Sample| {
        let crash = accident(&sample.outcome.result())?;
        let message = format!("with {} in {}, it crashed: {crash}", sample.what, sample.path);
        Some(exercised.finding(&RULE, &sample.outcome, message).at(&sample.path))
    };
    let mut findings: Vec<_> = exercise.samples(Purpose::Edge).filter_map(finding).collect();
    findings.dedup_by(|a, b| a.path == b.path);
    let otherwise = match exercise.samples(Purpose::Edge).count() {
        0 => exercise.never_accepted().unwrap_or(Ruling::Moot),
        count => Ruling::Holds(format!(
            "it did not crash on {}",
            wmcp_types::text::counted(count, "extreme value")
        )),
    };
    Ruling::broken_or(findings, otherwise)
}
