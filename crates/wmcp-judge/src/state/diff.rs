//! Compares two readings of one root. Records are matched by their ids, or else by position or content.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use wmcp_types::json::leaves;

use super::Source;
use super::edit::{Edit, Record, Step, abridged};
use super::field::{Field, is_id_name};
use crate::observer::difference;

/// Of one root. Any more say nothing new.
const MAX_EDITS: usize = 600;
/// How deep a record is kept, and read for the values that name it.
const RECORD_DEPTH: usize = 2;

pub(super) fn diff(source: Source, root: &str, sides: [Option<&Value>; 2], input: &[Field]) -> Vec<Edit> {
    let mut walk = Walk { at: Edit::new(source, root, None, None), input, edits: Vec::new() };
    walk.compare(sides[0], sides[1]);
    walk.edits
}

struct Walk<'a> {
    /// Where the walk is.
    at: Edit,
    input: &'a [Field],
    edits: Vec<Edit>,
}

impl Walk<'_> {
    fn compare(&mut self, before: Option<&Value>, after: Option<&Value>) {
        let is_nothing = |side: Option<&Value>| side.is_none_or(Value::is_null);
        match (before, after) {
            _ if before == after || self.edits.len() >= MAX_EDITS => {}
            _ if is_nothing(before) && is_nothing(after) && !self.is_item() => {}
            (Some(Value::Object(before)), Some(Value::Object(after))) => self.compare_objects(before, after),
            (Some(Value::Array(before)), Some(Value::Array(after))) => self.compare_lists(before, after),
            // A list that is stored for the first time has only gained its items.
            (_, Some(Value::Array(after))) if is_nothing(before) && !self.is_item() => {
                self.compare_lists(&[], after)
            }
            (None, Some(Value::Object(after))) if self.at.steps.is_empty() => {
                self.compare_objects(&Map::new(), after)
            }
            _ => self.edits.push(Edit { before: before.cloned(), after: after.cloned(), ..self.at.clone() }),
        }
    }

    fn is_item(&self) -> bool {
        matches!(self.at.steps.last(), Some(Step::Index(_)))
    }

    fn enter(&mut self, step: Step, before: Option<&Value>, after: Option<&Value>) {
        if before == after {
            return;
        }
        let length = self.at.place.len();
        let picks = |key: &str| {
            key.contains(|digit: char| digit.is_ascii_digit())
                || self.input.iter().any(|field| field.may_pick() && step.is_named_by(&field.value))
        };
        let general = match &step {
            Step::Key(key) if !picks(key) => key,
            _ => "*",
        };
        self.at.place = format!("{}/{general}", self.at.place);
        self.at.steps.push(step);
        self.compare(before, after);
        self.at.steps.pop();
        self.at.place.truncate(length);
    }

    fn compare_objects(&mut self, before: &Map<String, Value>, after: &Map<String, Value>) {
        let outer = (self.at.record.clone(), Arc::clone(&self.at.names));
        let [old, new] = [before, after].map(|side| {
            let members = side.iter().map(|(key, member)| (key.clone(), abridged(member, RECORD_DEPTH - 1)));
            Value::Object(members.collect())
        });
        if self.at.place.ends_with('*') || after.keys().any(|key| key == "id") {
            let unchanged =
                after.iter().filter(|(key, member)| before.get(*key) == Some(member) && !member.is_array());
            let mut names = self.at.names.to_vec();
            for (key, _) in unchanged {
                let named = |(name, value): (&str, &Value)| {
                    (if name.is_empty() { key } else { name }.to_owned(), value.clone())
                };
                names.extend(leaves(&new[key]).into_iter().map(named));
            }
            self.at.names = Arc::new(names);
        }
        self.at.record = Some(Arc::new(Record { depth: self.at.steps.len(), before: old, after: new }));
        for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
            self.enter(Step::Key(key.clone()), before.get(key), after.get(key));
        }
        (self.at.record, self.at.names) = outer;
    }

    fn compare_lists(&mut self, before: &[Value], after: &[Value]) {
        if let Some(key) = id_key(before, after) {
            return self.compare_by_id(key, before, after);
        }
        let indexed = |items| -> Vec<(usize, &Value)> { <[Value]>::iter(items).enumerate().collect() };
        let (gone, come) = difference(indexed(before), indexed(after), |(_, item)| *item);
        let moved = before.iter().zip(after).filter(|(old, new)| old != new).count();
        // Unless most of it has shifted, as a log does that drops its oldest line.
        if before.len() == after.len() && moved <= (2 * come.len()).max(2) {
            for (index, (old, new)) in before.iter().zip(after).enumerate() {
                self.enter(Step::Index(index), Some(old), Some(new));
            }
        } else if gone.is_empty() && come.is_empty() {
            self.reordered(before.to_vec(), after.to_vec());
        } else {
            for (index, item) in gone {
                self.enter(Step::Index(index), Some(item), None);
            }
            for (index, item) in come {
                self.enter(Step::Index(index), None, Some(item));
            }
        }
    }

    fn compare_by_id(&mut self, key: &str, before: &[Value], after: &[Value]) {
        let by_id = |items| -> HashMap<&Value, &Value> {
            <[Value]>::iter(items).map(|item| (&item[key], item)).collect()
        };
        let (old, new) = (by_id(before), by_id(after));
        for (index, item) in after.iter().enumerate() {
            self.enter(Step::Index(index), old.get(&item[key]).copied(), Some(item));
        }
        for (index, item) in before.iter().enumerate().filter(|(_, item)| !new.contains_key(&item[key])) {
            self.enter(Step::Index(index), Some(item), None);
        }
        let [was, is] = [before, after].map(|items| -> Vec<Value> {
            let ids = items.iter().map(|item| &item[key]);
            ids.filter(|id| old.contains_key(id) && new.contains_key(id)).cloned().collect()
        });
        if was != is {
            self.reordered(was, is);
        }
    }

    fn reordered(&mut self, before: Vec<Value>, after: Vec<Value>) {
        self.edits.push(Edit { before: Some(before.into()), after: Some(after.into()), ..self.at.clone() });
    }
}

/// A member that is named like an id, and tells the records of both lists apart.
fn id_key<'a>(before: &'a [Value], after: &'a [Value]) -> Option<&'a str> {
    let is_unique = |key: &str, items: &[Value]| {
        let mut seen = std::collections::HashSet::new();
        items.iter().all(|item| (item[key].is_string() || item[key].is_number()) && seen.insert(&item[key]))
    };
    let keys = before.first().or(after.first())?.as_object()?.keys().filter(|key| is_id_name(key));
    let usable = keys.filter(|key| is_unique(key, before) && is_unique(key, after));
    usable.min_by_key(|key| key.len()).map(String::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changes(before: Value, after: Value) -> Value {
        let edits = diff(Source::Memory, "app", [Some(&before), Some(&after)], &[]);
        edits
            .iter()
            .map(Edit::change)
            .map(|change| json!([change.place, change.before, change.after]))
            .collect()
    }

    #[test]
    fn a_changed_value_stays_with_its_record_wherever_that_has_moved() {
        let (open, done) = (json!({"id": 2, "done": false}), json!({"id": 2, "done": true}));
        let found = changes(json!({"todos": [{"id": 1}, open]}), json!({"todos": [done]}));
        assert_eq!(found, json!([["app /todos/0", open, done], ["app /todos/0", {"id": 1}, null]]));
    }

    #[test]
    fn a_board_is_compared_by_position_and_a_full_log_by_content() {
        assert_eq!(changes(json!([[0, 0], [0, 0]]), json!([[0, 0], [7, 0]])), json!([["app /1/0", 0, 7]]));
        let found = changes(json!(["a", "b", "c"]), json!(["b", "c", "d"]));
        assert_eq!(found, json!([["app /0", "a", null], ["app /2", null, "d"]]));
    }

    #[test]
    fn a_credential_is_not_reported() {
        let found =
            changes(json!({"token": "a", "user": {"jwt": "a"}}), json!({"token": "b", "user": {"jwt": "b"}}));
        let hidden = json!({"jwt": "[hidden]"});
        assert_eq!(found, json!([["app /token", "[hidden]", "[hidden]"], ["app /user", hidden, hidden]]));
    }
}
