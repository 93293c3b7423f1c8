//! Values seen elsewhere that a tool may accept: in examples, in replies, in the page.

use std::sync::Arc;

use serde_json::Value;
use wmcp_types::text::{listed, words};

use crate::quoted;

const MAX_CLUES: usize = 4000;
const MAX_ITEMS_READ: usize = 12;
const MAX_VALUE_LENGTH: usize = 120;
const MAX_RECORDS: usize = 200;
const MAX_RECORD_VALUES: usize = 100;
const IDENTIFYING: &str = "id sku slug code key ref reference number uuid handle token";
const NAMING: &str = "name title label item product";
const SEARCHING: &str = "query q search keyword term";
const OFFERING: &str =
    "valid allowed available option choice alternative suggestion supported known expected";
/// The context of a value that the tool itself advised.
const ADVICE: &str = "wmcpadvice";

/// The score of a value that the tool itself advised.
pub(crate) const ADVISED: u8 = 9;
/// From this score on, a clue outranks a value made up from the field's name.
pub(crate) const STRONG: u8 = 3;

#[derive(Debug, Clone)]
struct Clue {
    /// The words of its own field's name.
    name: Vec<String>,
    /// The words of what it was found in.
    context: Vec<String>,
    value: Value,
}

#[derive(Debug, Clone, Default)]
pub struct Clues {
    clues: Vec<Clue>,
    /// Small objects, whole.
    records: Vec<Arc<Value>>,
}

/// The words of a name, in the singular.
pub(crate) fn stems(name: &str) -> Vec<String> {
    let stem = |word: String| match word.strip_suffix("ies") {
        Some(base) if base.len() > 3 => format!("{base}y"),
        _ if word.len() > 2 && word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("us") => {
            word[..word.len() - 1].to_owned()
        }
        _ => word,
    };
    words(name).into_iter().map(stem).collect()
}

impl Clues {
    pub fn add(&mut self, name: &str, context: &str, value: Value) {
        let short = value.as_str().is_none_or(|text| !text.is_empty() && text.len() <= MAX_VALUE_LENGTH);
        if short && !value.is_null() && self.clues.len() < MAX_CLUES {
            self.clues.push(Clue { name: stems(name), context: stems(context), value });
        }
    }

    /// Takes every value in a reply or an input of the tool `origin`.
    pub fn read(&mut self, origin: &str, data: &Value) {
        self.read_value(origin, origin, data, 0);
    }

    /// Puts the values that a refusal quotes or lists first among the candidates for `field`. False if it has none.
    pub fn read_advice(&mut self, field: &str, refusal: &str, refused: &Value) -> bool {
        let mut advice = Self::default();
        // The quotes of JSON itself offer nothing.
        let reply = serde_json::from_str(refusal).unwrap_or_else(|_| Value::from(refusal));
        let texts = wmcp_types::json::leaves(&reply).into_iter().filter_map(|(_, text)| text.as_str());
        let listed_values = reply
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| stems(name).iter().any(|word| listed(OFFERING, word)));
        let values = listed_values
            .filter_map(|(_, list)| list.as_array())
            .flatten()
            .cloned()
            .chain(texts.flat_map(quoted::values).map(Value::String));
        values
            .filter(|value| value != refused && value != field && !value.is_object())
            .for_each(|value| advice.add(field, ADVICE, value));
        let learned = !advice.is_empty();
        *self = advice.followed_by(self);
        learned
    }

    /// Puts `value` first among the candidates for `field`, after those that were put there before.
    pub fn prefer(&mut self, field: &str, value: Value) {
        self.add(field, ADVICE, value);
    }

    /// Takes the lists in a refusal, such as `validStops`.
    pub fn read_lists(&mut self, refusal: &Value) {
        for (name, list) in refusal
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, list)| list.is_array() && *name != "errors")
        {
            self.read_value(name, "", list, 0);
        }
    }

    pub fn len(&self) -> usize {
        self.clues.len()
    }

    pub fn is_empty(&self) -> bool {
        self.clues.is_empty()
    }

    /// These clues, then those of `others`.
    pub fn followed_by(&self, others: &Self) -> Self {
        Self {
            clues: [self.clues.as_slice(), &others.clues].concat(),
            records: [self.records.as_slice(), &others.records].concat(),
        }
    }

    /// The objects that were seen with all the fields of `made`, which has several.
    pub fn records_like<'c>(&'c self, made: &'c Value) -> impl Iterator<Item = &'c Value> {
        let fields = made.as_object().filter(|fields| fields.len() > 1);
        let is_like = move |record: &&Value| {
            fields.is_some_and(|fields| fields.keys().all(|key| record.get(key).is_some()))
        };
        self.records.iter().map(Arc::as_ref).filter(is_like)
    }

    fn read_value(&mut self, name: &str, context: &str, data: &Value, depth: usize) {
        match data {
            _ if depth > 8 => {}
            Value::Array(items) => items
                .iter()
                .take(MAX_ITEMS_READ)
                .for_each(|item| self.read_value(name, context, item, depth + 1)),
            Value::Object(fields) => {
                if self.records.len() < MAX_RECORDS
                    && wmcp_types::json::leaves(data).len() <= MAX_RECORD_VALUES
                {
                    self.records.push(Arc::new(data.clone()));
                }
                let is_map = fields.values().all(|field| field.is_object() || field.is_array())
                    || fields.keys().any(|key| key.contains(|c: char| c.is_ascii_digit()));
                for (key, field) in fields.iter().take(100) {
                    if is_map {
                        self.add("key", name, Value::String(key.clone()));
                    }
                    self.read_value(key, &format!("{name} {context}"), field, depth + 1);
                }
            }
            Value::String(text) => {
                self.add(name, context, data.clone());
                if text.contains(' ') {
                    quoted::identifiers(text)
                        .into_iter()
                        .for_each(|id| self.add("id", context, Value::String(id)));
                    quoted::values(text)
                        .into_iter()
                        .for_each(|value| self.add("name", context, Value::String(value)));
                }
            }
            _ => self.add(name, context, data.clone()),
        }
    }

    /// The values that may suit a field, each with a score, best first. `topic` is what surrounds the field.
    pub(crate) fn for_field(&self, field: &str, topic: &str, has_syntax: bool) -> Vec<(u8, &Value)> {
        let (field, topic) = (stems(field), stems(topic));
        let scored =
            self.clues.iter().map(|clue| (clue.score(&field, &topic).max(u8::from(has_syntax)), &clue.value));
        let mut found: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        found
    }
}

impl Clue {
    fn score(&self, field: &[String], topic: &[String]) -> u8 {
        let (Some((head, qualifiers)), Some(own_head)) = (field.split_last(), self.name.last()) else {
            return 0;
        };
        let around = |word: &String| self.context.contains(word) || self.name.contains(word);
        let on_topic = u8::from(topic.iter().any(|word| word.len() > 3 && around(word)));
        let text = self.value.as_str().unwrap_or_default();
        let looks_like = |kind: &str, separator: char, at: usize| {
            field.iter().any(|word| word == kind)
                && text.starts_with(|c: char| c.is_ascii_digit())
                && text.find(separator).is_some_and(|found| found == at || found + 1 == at)
        };
        let identifies = listed(IDENTIFYING, own_head);
        if self.name == field && self.context == [ADVICE] {
            ADVISED
        } else if self.name == field {
            5 + on_topic
        } else if (own_head == head || (identifies && listed(IDENTIFYING, head)))
            && qualifiers.iter().any(around)
        {
            4 + u8::from(own_head == head)
        } else if looks_like("date", '-', 4)
            || looks_like("time", ':', 2)
            || (around(head) && !listed(IDENTIFYING, head) && (identifies || listed(NAMING, own_head)))
        {
            // "The name of the room" wants no id.
            STRONG + u8::from(topic.contains(own_head))
        } else if own_head == head || self.name.iter().all(|word| field.contains(word)) {
            2 + on_topic
        } else if field.iter().any(|word| listed(SEARCHING, word)) && listed(NAMING, own_head) {
            STRONG
        } else {
            u8::from(
                (identifies && (listed(IDENTIFYING, head) || on_topic > 0))
                    || (own_head.len() > 3 && topic.contains(own_head)),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_is_taken_from_the_collection_that_the_field_names() {
        let mut clues = Clues::default();
        clues.read("overview", &json!({"shelves": [{"id": "s1"}], "books": [{"id": "b7", "title": "Emma"}]}));
        let best = |field| clues.for_field(field, "", false)[0].1.clone();
        assert_eq!(best("book_id"), "b7");
        assert_eq!(best("bookIds"), "b7");
        assert_eq!(best("query"), "Emma");
        assert!(clues.for_field("colour", "", false).is_empty());
    }

    #[test]
    fn a_description_says_whether_a_record_goes_by_its_id_or_its_name() {
        let mut clues = Clues::default();
        clues.read("list", &json!({"rooms": [{"id": "r1", "name": "Attic"}]}));
        assert_eq!(clues.for_field("from_room", "Name of the room", false)[0].1, "Attic");
        assert_eq!(clues.for_field("from_room", "Id of the room", false)[0].1, "r1");
    }

    #[test]
    fn ids_are_found_in_prose() {
        let mut clues = Clues::default();
        clues.read("list_orders", &json!("You have one order: ORD-77, in transit."));
        assert_eq!(clues.for_field("order_id", "", false)[0].1, "ORD-77");
    }
}
