use wmcp_types::text::{listed, words};
use wmcp_types::{Rule, Severity};

use super::exercise::{Exercise, Exercised, Ruling};
use crate::credentials::HIDDEN;
use crate::observer::{Area, Change};
use crate::outcome::Outcome;

pub(super) static RULE: Rule = Rule {
    id: "read-only-writes",
    severity: Severity::Error,
    summary: "A tool with `readOnlyHint` changed stored state.",
    why: "Agents call a read-only tool freely, and without asking the person.",
    fix: "Move the write into a tool of its own, or drop the hint. For a cache, name its key under `[noise]` in wmcp.toml.",
    bad: "readOnlyHint: true, execute() { markAllRead(); return inbox; }",
    good: "readOnlyHint: true, execute() { return inbox; }",
};

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    let written =
        exercise.all().find_map(|outcome| Some((outcome, outcome.acts().find(|change| is_state(change))?)));
    let finding = written.map(|(outcome, change)| {
        exercised.finding(&RULE, outcome, format!("it is marked read-only, yet wrote to {}", change.place))
    });
    let unread = exercise.valid().find(|outcome| !outcome.observation.saw_storage);
    let files = exercise.all().flat_map(Outcome::unread_writes).find_map(|change| change.place.stored());
    let otherwise = match (unread, files) {
        (Some(outcome), _) => Ruling::Unmeasured(format!(
            "storage could not be checked: {}",
            outcome.observation.gaps.join("; ")
        )),
        (_, Some(place)) => {
            Ruling::Unmeasured(format!("{} changed in binary data, which is not read", place.store))
        }
        _ => Ruling::Holds("no call stored anything".into()),
    };
    Ruling::broken_or(finding, exercise.never_accepted().unwrap_or(otherwise))
}

/// A cache, or a credential that a server renews, is no state of the person's.
fn is_state(change: &Change) -> bool {
    let Some(place) = change.place.stored() else { return false };
    let is_renewed = place.store.area == Area::Cookie && change.after == HIDDEN;
    !is_renewed && !words(&place.store.name()).iter().any(|word| listed("cache cached csrf xsrf", word))
}
