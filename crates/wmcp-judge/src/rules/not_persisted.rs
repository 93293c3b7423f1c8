use serde_json::{Value, json};
use wmcp_types::json::leaves;
use wmcp_types::{Rule, Severity};

use crate::outcome::Outcome;
use crate::sequence::{Fault, Record, Ruling, Sight};

pub static RULE: Rule = Rule {
    id: "not-persisted",
    severity: Severity::Error,
    summary: "A reload loses a write, in an app that keeps its other writes to the same record. A warning if what is lost is no value of the input.",
    why: "The agent reads the change back and reports it as done. The person finds it gone later.",
    fix: "Save this change as the others are saved.",
    bad: "execute({ id }) { find(id).done = true; render(); }",
    good: "execute({ id }) { find(id).done = true; save(); render(); }",
};

/// One record around a call, and after the reload that follows it.
pub struct Reloaded<'a> {
    pub call: &'a Outcome,
    /// `None` if the call made it.
    pub before: Option<&'a Record>,
    pub after: &'a Sight,
    pub reloaded: &'a Sight,
    /// The reload kept an earlier write to it, or the record was made on this page.
    pub keeps_other_write: bool,
}

pub fn judge(seen: &Reloaded<'_>, reader: &str, id: &Value) -> Ruling<Fault> {
    let (after, reloaded) = match (seen.after, seen.reloaded, seen.before) {
        (Sight::Seen(after), Sight::Seen(reloaded), _) => (after, reloaded),
        (Sight::Absent, Sight::Seen(back), Some(before))
            if seen.keeps_other_write && back.news_since(before).is_empty() =>
        {
            let message = format!("what it removed is back after a reload, as {reader} shows");

            return Ruling::Broken(Fault::new(
                &RULE,
                message,
                json!({"output": back.pattern_of_absence(id)}),
            ));
        }
        (Sight::Absent, Sight::Absent, _) => {
            return Ruling::Holds("what it removed stays away after a reload".into());
        }
        (_, Sight::Unread, _) => {
            return Ruling::Unmeasured(format!("{reader} gave no answer after the reload"));
        }
        _ => return Ruling::Moot,
    };
    let given = leaves(&seen.call.input);
    let given_at = |place: &str| {
        given.iter().map(|(_, value)| *value).find(|value| {
            after.has(place, value) && seen.before.is_none_or(|before| !before.has(place, value))
        })
    };
    let written: Vec<&str> = match seen.before {
        Some(before) => after.changes_since(before),
        None => after.places().map(|(place, _)| place).filter(|place| given_at(place).is_some()).collect(),
    };
    let differing = reloaded.changes_since(after);
    let is_lost = |place: &&str| {
        differing.contains(place)
            && match seen.before {
                Some(before) => !reloaded.changes_since(before).contains(place),
                None => given_at(place).is_some_and(|value| !reloaded.has(place, value)),
            }
    };
    let (lost, kept): (Vec<&str>, Vec<&str>) = written.into_iter().partition(is_lost);
    let keeps_others = seen.keeps_other_write || kept.iter().any(|place| given_at(place).is_some());
    let Some(place) = lost.iter().copied().min_by_key(|place| given_at(place).is_none()) else {
        return if kept.is_empty() {
            Ruling::Moot
        } else {
            Ruling::Holds("a reload keeps what it wrote".into())
        };
    };
    // What the record keeps of a call shows that its loss of the rest is meant, unless that was the input.
    let Some(value) =
        given_at(place).or(after.at(place).last().filter(|_| kept.is_empty())).filter(|_| keeps_others)
    else {
        return Ruling::Moot;
    };
    let severity = if given_at(place).is_some() { RULE.severity } else { Severity::Warning };
    let message = format!(
        "after a reload, {reader} has lost {value} at {place}, though the record's other writes are kept"
    );
    let expect = json!({"output": after.pattern(id, &[(place, value.clone())])});
    Ruling::Broken(Fault { severity, ..Fault::new(&RULE, message, expect) })
}
