//! The test that does again what the log has.

use serde_json::{Value, json};
use wmcp_types::json::{child_pointer, has_text, plain};
use wmcp_types::text::words;
use wmcp_types::{Claim, Status};

use super::log::{Entry, Happening, Log};
use crate::scenario::{call_step, escaped};
use crate::trial::captures::template_of;

const SHORTEST_ID: usize = 4;

/// A value that one call's reply gave, and a later call's input has.
struct Id {
    entry: usize,
    pointer: String,
    name: String,
    value: Value,
}

impl Log {
    /// One test that expects each call to end as it did. Outputs are left out, since they hold times and ids.
    pub fn scenario(&self, target: &str) -> Value {
        let ids = self.ids();
        let (mut steps, mut happenings) = (Vec::new(), self.happenings.iter().peekable());
        let mut open = Vec::new();
        let name = |id: usize| format!("call {}", id + 1);
        while let Some(happening) = happenings.next() {
            steps.push(match *happening {
                Happening::Began(id) => {
                    let entry = &self.entries[id];
                    let is_own_end =
                        |next: &&Happening| matches!(next, Happening::Ended(same) if *same == id);
                    if entry.status() != Some(Status::Cancelled) && happenings.next_if(is_own_end).is_some() {
                        entry.expecting(entry.written("call", &ids), &ids)
                    } else {
                        open.push(id);
                        let mut start = entry.written("start", &ids);
                        start["as"] = name(id).into();
                        start
                    }
                }
                Happening::Ended(id) => {
                    open.retain(|other| *other != id);
                    match self.entries[id].status() {
                        Some(Status::Cancelled) => json!({"cancel": name(id)}),
                        _ => self.entries[id].expecting(json!({"await": name(id)}), &ids),
                    }
                }
                Happening::Person(ref step) => step.clone(),
            });
        }
        let waiting = open.into_iter().filter(|id| self.entries[*id].is_waiting());
        steps
            .extend(waiting.map(|id| json!({"await": name(id), "expect": {"status": Status::AwaitingUser}})));
        json!({"target": target, "tests": [{"name": "recorded in the inspector", "steps": steps}]})
    }

    /// An id may be new on every run, so the test takes it from the reply again.
    fn ids(&self) -> Vec<Id> {
        let is_made =
            |id: usize| self.happenings.iter().any(|one| matches!(one, Happening::Ended(own) if *own == id));
        let mut ids: Vec<Id> = Vec::new();
        for (position, entry) in self.entries.iter().enumerate() {
            let earlier = &self.entries[..position];
            for (_, value) in places(&entry.step.input, String::new()) {
                let is_typed = value.is_string()
                    && earlier.iter().any(|other| has_text(&other.step.input, &plain(value)));
                if is_typed || ids.iter().any(|id| id.value == *value) {
                    continue;
                }
                let giver = earlier.iter().filter(|other| is_made(other.id)).find_map(|other| {
                    let given = places(&other.result.as_ref()?.reply.output, String::new());
                    let (pointer, _) =
                        given.into_iter().find(|(pointer, own)| *own == value && is_id(pointer, own))?;
                    Some((other.id, pointer))
                });
                if let Some((entry, pointer)) = giver {
                    ids.push(Id {
                        entry,
                        pointer,
                        name: format!("id{}", ids.len() + 1),
                        value: value.clone(),
                    });
                }
            }
        }
        ids
    }
}

/// A number must be called an id, since any other may be equal by chance.
fn is_id(pointer: &str, value: &Value) -> bool {
    let has_digit =
        |text: &str| text.len() >= SHORTEST_ID && text.contains(|digit: char| digit.is_ascii_digit());
    let is_named =
        words(pointer.rsplit('/').next().unwrap_or_default()).last().is_some_and(|word| word == "id");
    is_named || value.as_str().is_some_and(has_digit)
}

/// Each text and number in `value`, with its pointer.
fn places(value: &Value, pointer: String) -> Vec<(String, &Value)> {
    let inside = |key: &str, inner| places(inner, child_pointer(&pointer, key));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| inside(key, field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| inside(&index.to_string(), item)).collect()
        }
        Value::String(_) | Value::Number(_) => vec![(pointer, value)],
        _ => Vec::new(),
    }
}

impl Entry {
    fn status(&self) -> Option<Status> {
        self.result.as_ref().map(|result| result.reply.status)
    }

    fn written(&self, verb: &str, ids: &[Id]) -> Value {
        let mut step = escaped(call_step(verb, &self.step));
        for (pointer, value) in places(&self.step.input, String::new()) {
            let is_meant = |id: &&Id| {
                id.entry < self.id && id.value == *value && (value.is_string() || is_id(&pointer, value))
            };
            if let Some((id, place)) = ids.iter().find(is_meant).zip(step["input"].pointer_mut(&pointer)) {
                *place = template_of(&id.name).into();
            }
        }
        step
    }

    fn expecting(&self, mut step: Value, ids: &[Id]) -> Value {
        step["expect"] = json!({"status": self.status()});
        if let Some(claim) =
            self.result.as_ref().map(|result| result.claim).filter(|claim| *claim != Claim::Unclear)
        {
            step["expect"]["claim"] = json!(claim);
        }
        for id in ids.iter().filter(|id| id.entry == self.id) {
            step["capture"][&id.name] = id.pointer.as_str().into();
        }
        step
    }
}
