use wmcp_types::{Finding, Rule, Severity, Tier};

use super::exercise::{Exercise, Exercised, Ruling};
use crate::observer::Change;

pub(super) static RULE: Rule = Rule {
    id: "ignores-cancel",
    severity: Severity::Warning,
    summary: "A tool's effect landed after its call was cancelled.",
    why: "The person pressed stop and the agent was told that the call ended, but it went through.",
    fix: "Pass the call's `signal` to `fetch`, and check it after each `await` that comes before a write.",
    bad: "async execute(order) { await quote(order); place(order); }",
    good: "async execute(order, { signal }) { await quote(order); signal.throwIfAborted(); place(order); }",
};

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let Some((cancelled, finished)) =
        exercise.cancelled.as_ref().filter(|(cancelled, _)| cancelled.cancelled_in_time)
    else {
        return Ruling::Moot;
    };
    // Only what the finished call does counts, not a spinner that goes or a note that it was cancelled.
    let is_state = |work: &&Change| {
        work.tier == Tier::Sent
            || finished.state_changes().any(|edit| work.place.to_string().starts_with(&edit.root))
    };
    let is_the_work = |change: &&Change| finished.acts().filter(is_state).any(|work| is_same(work, change));
    let finding = cancelled.acts().find(is_the_work).map(|change| {
        let message = format!("after the call was cancelled, it still changed {}", change.place);
        Finding { replay: Some(exercised.replays.audit()), ..exercised.finding(&RULE, cancelled, message) }
    });
    Ruling::broken_or(finding, Ruling::Holds("after the call was cancelled, its effect did not land".into()))
}

fn is_same(work: &Change, change: &Change) -> bool {
    let shows_the_same = change.place.is_content()
        && work.after == change.after
        && (!work.after.is_null() || work.before == change.before);
    work.place == change.place && (change.tier != Tier::Shown || shows_the_same)
}
