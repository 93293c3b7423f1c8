use serde_json::{Value, json};
use wmcp_types::text::words;
use wmcp_types::{Rule, Severity, Tool};

use crate::outcome::{Outcome, intent};
use crate::sequence::{Fault, Record, Ruling, Sight};

pub static RULE: Rule = Rule {
    id: "readable-after-delete",
    severity: Severity::Error,
    summary: "A record that was deleted can still be read or changed, and does not say that it is deleted.",
    why: "The agent cannot tell that it is gone, and shows or edits what the person has thrown away.",
    fix: "Leave deleted records out wherever one is looked up by its id, or mark them as deleted in the reply.",
    bad: "const find = (id) => issues.find((issue) => issue.id === id);",
    good: "const find = (id) => issues.find((issue) => issue.id === id && !issue.deleted);",
};

/// How far into a description its verb is sought.
const OPENING_WORDS: usize = 4;

/// What one reader gave for a record, before a call and after it.
pub struct Reading<'a> {
    pub reader: &'a str,
    /// The reader is asked for the record by its id.
    pub is_direct: bool,
    pub before: &'a Record,
    pub after: &'a Sight,
}

/// Whether the tool says that it deletes records of this kind, and not that it takes them out of a cart or off a list.
/// `kind` has the words by which the app calls them. Without `is_gone` from any reader, only its name can say so.
fn deletes(tool: &Tool, kind: &[String], is_gone: bool) -> bool {
    let is_kind = |word: &String| {
        kind.iter().any(|own| own.starts_with(word.as_str()) || word.starts_with(own.as_str()))
    };
    let (verbs, nouns): (Vec<String>, Vec<String>) =
        words(&tool.name).into_iter().partition(|word| intent::speaks_of_deleting(word));
    if !verbs.is_empty() {
        return nouns.iter().filter(|word| word.chars().count() > 2).all(is_kind);
    }
    let opening = opening_of(tool);
    let only_takes_out = wmcp_schema::regex!("remov|entfern|retir|verwijder|移除").is_match(&opening);
    is_gone && intent::speaks_of_deleting(&opening) && !only_takes_out
}

/// With the position of the reading that shows the fault.
pub fn judge(
    call: &Outcome,
    readings: &[Reading<'_>],
    kind: &[String],
    id: &Value,
) -> Ruling<(usize, Fault)> {
    let is_as_before = |reading: &Reading<'_>| {
        reading.after.record().is_some_and(|after| after.news_since(reading.before).is_empty())
    };
    let is_gone = readings.iter().any(|reading| *reading.after == Sight::Absent);
    if !deletes(&call.tool, kind, is_gone) || readings.is_empty() {
        return Ruling::Moot;
    }
    if readings.iter().any(|reading| *reading.after == Sight::Unread) {
        return Ruling::Unmeasured("a reading tool gave no answer after the delete".into());
    }
    // If one reader says that it is in the bin, the app means to keep it.
    let is_marked = readings.iter().any(|reading| reading.after.record().is_some() && !is_as_before(reading));
    let stale = readings.iter().enumerate().filter(|(_, reading)| is_as_before(reading) && !is_marked);
    let Some((position, reading)) = stale.min_by_key(|(_, reading)| !reading.is_direct) else {
        return Ruling::Holds("what it deleted is gone, or says so".into());
    };
    let after = reading.after.record().unwrap_or(reading.before);
    let is_idle = !is_gone && !reading.is_direct;
    let rule = if is_idle { &super::false_success::RULE } else { &RULE };
    let message =
        format!("after it claims to have deleted a record, {} gives that as before", reading.reader);

    Ruling::Broken((position, Fault::new(rule, message, json!({"output": after.pattern_of_absence(id)}))))
}

/// `change` is a call on the deleted record by a tool that refuses unknown ones, and `usual` one on a live record.
pub fn of_change(remover: &str, change: &Outcome, usual: &Outcome) -> Option<Fault> {
    let message =
        format!("after {remover} has deleted a record, {} still claims to change it", change.tool.name);
    let is_plain =
        change.reading.claim == wmcp_types::Claim::Success && !crate::sequence::says_more(change, usual, []);
    is_plain.then(|| Fault::new(&RULE, message, json!({"claim": "refusal"})))
}

/// By its name, or by the opening of its description.
pub fn may_delete(tool: &Tool) -> bool {
    intent::speaks_of_deleting(&format!("{} {}", tool.name, opening_of(tool)))
}

fn opening_of(tool: &Tool) -> String {
    words(&tool.description).into_iter().take(OPENING_WORDS).collect::<Vec<_>>().join(" ")
}
