use wmcp_types::{Claim, Finding, Probe, Rule, Severity, Verdict};

use super::exercise::{Exercise, Exercised, Ruling};
use super::probed::Probed;
use crate::probe::{Doubt, silent_effect, unread_write};

pub(super) static RULE: Rule = Rule {
    id: "silent-effect",
    severity: Severity::Error,
    summary: "A tool refused a call, and stored something anyway.",
    why: "The agent takes a refusal to mean that nothing happened, and tries again on top of what was stored.",
    fix: "Check the whole input before the first write.",
    bad: "cart.push(item); save(); if (item.qty < 1) return { ok: false };",
    good: "if (item.qty < 1) return { ok: false }; cart.push(item); save();",
};

pub(super) fn check(probed: &Probed<'_>) -> Vec<Finding> {
    let refused = |probe: &Probe| probe.result.as_ref().is_some_and(|result| result.claim == Claim::Refusal);
    let by_field = probed.by_field(|probe| probe.verdict == Verdict::Violated && refused(probe));
    let finding =
        |probe: &Probe| probed.finding(&RULE, probe, format!("with a bad {}, {}", probe.path, probe.reason));
    by_field.iter().filter_map(|probes| Probe::most_telling(probes)).map(finding).collect()
}

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let refusals = || exercise.all().filter(|outcome| outcome.is_refusal());
    let written = refusals().find_map(|outcome| Some((outcome, silent_effect(outcome, &exercise.control)?)));
    let finding = written.map(|(outcome, change)| {
        exercised.finding(&RULE, outcome, format!("the tool refused, yet wrote to {}", change.place))
    });
    let seen = refusals().any(|outcome| outcome.observation.saw_storage);
    let otherwise = match refusals().find_map(|outcome| unread_write(outcome, &exercise.control)) {
        Some(store) => Ruling::Unmeasured(Doubt::FilesChanged(store.to_string()).to_string()),
        None if seen => Ruling::Holds("no refused call stored anything".into()),
        None => Ruling::Moot,
    };
    Ruling::broken_or(finding, otherwise)
}
