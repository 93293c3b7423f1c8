//! The valid values with which one field is followed into an app's state.

use serde_json::{Value, json};

use crate::edges::with_value;
use crate::scalars::{number, resized};
use crate::shape::{Shape, distinct, shapes};
use crate::{Fill, InputMaker, Picks};

const MAX_MEMBERS: usize = 24;
const ORDINARY_VALUES: usize = 3;
const LONGEST_TEXT: f64 = 5000.0;
const WORDS: [&str; 2] = ["juniper", "oleander"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spread {
    /// Those of its `enum`, or both booleans.
    pub members: Vec<Value>,
    /// How many more members there are.
    pub members_left: usize,
    /// For any other field.
    pub ordinary: Vec<Value>,
    /// The extremes that its schema states, and zero.
    pub limits: Vec<Value>,
}

impl Spread {
    /// Whether it is one of the made-up words that only a free text takes.
    pub fn is_word(value: &Value) -> bool {
        WORDS.iter().any(|word| value == word)
    }
}

impl<'a> InputMaker<'a> {
    /// For the value at `path` in `input`.
    pub fn spread(&self, input: &Value, path: &str) -> Spread {
        let (Some(own), shapes) = (input.pointer(path), self.shapes_at(path)) else {
            return Spread::default();
        };
        let valid = |values: Vec<Value>| -> Vec<Value> {
            let is_valid = |value: &Value| {
                !value.is_null()
                    && with_value(input, path, value.clone()).is_some_and(|input| self.schema.accepts(&input))
            };
            distinct(values.into_iter().filter(is_valid))
        };
        let mut members = match own {
            Value::Bool(flag) => valid(vec![json!(!flag), json!(flag)]),
            _ => valid(self.members(path)),
        };
        if !members.is_empty() {
            let members_left = members.len().saturating_sub(MAX_MEMBERS);
            members.truncate(MAX_MEMBERS);
            return Spread { members, members_left, ..Spread::default() };
        }
        let stated = |keyword| shapes.iter().filter_map(move |shape| shape.at_most(keyword));
        let picked = |pick| {
            self.make(Fill::All, &Picks::from([(path.to_owned(), pick)]))?.input.pointer(path).cloned()
        };
        let others = (0..=ORDINARY_VALUES).filter_map(picked).filter(|other| other != own);
        let (mut ordinary, limits) = match own {
            Value::String(text) if text.chars().all(|letter| letter.is_alphabetic() || letter == ' ') => {
                let longest = stated("maxLength").filter(|length| *length <= LONGEST_TEXT);
                let limits = longest.map(|length| json!(resized("Wisteria", length as usize)[0]));
                let words = valid(WORDS.map(Value::from).into());
                (if words.is_empty() { valid(others.collect()) } else { words }, valid(limits.collect()))
            }
            Value::Number(own) => {
                let near = [3.0, 5.0, -1.0].map(|step| number(own.as_f64().unwrap_or_default() + step));
                let limits = stated("maximum").chain(stated("minimum")).chain([0.0]).map(number);
                (
                    valid(near.into_iter().chain(others).filter(|value| *value != 0).collect()),
                    valid(limits.collect()),
                )
            }
            _ => (valid(others.chain([own.clone()]).collect()), Vec::new()),
        };
        ordinary.retain(|value| !limits.contains(value));
        ordinary.truncate(if own.is_number() { ORDINARY_VALUES } else { WORDS.len() });
        Spread { ordinary, limits, ..Spread::default() }
    }

    /// The values that an `enum` or a `const` lists for the field at `path`.
    pub fn members(&self, path: &str) -> Vec<Value> {
        self.shapes_at(path).iter().filter_map(Shape::options).flatten().cloned().collect()
    }

    /// Whether a `pattern` or a `format` says how the field at `path` is written.
    pub fn has_syntax(&self, path: &str) -> bool {
        self.shapes_at(path).iter().any(|shape| shape.text("pattern").or(shape.text("format")).is_some())
    }

    fn shapes_at(&self, path: &str) -> Vec<Shape<'a>> {
        let mut found = shapes(self.schema, &[self.schema.root()]);
        for key in path.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")) {
            let inside = |shape: &Shape<'a>| {
                key.parse().map_or_else(|_| shape.property(&key), |index| shape.item(index))
            };
            found = found.iter().flat_map(|shape| shapes(self.schema, &inside(shape))).collect();
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use wmcp_types::Tool;

    use super::*;
    use crate::{Clues, Schema};

    #[test]
    fn a_field_gets_its_members_or_else_ordinary_values_and_its_limits() {
        let properties = json!({
            "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
            "size": {"type": "integer", "minimum": 0, "maximum": 7},
            "name": {"type": "string", "maxLength": 10},
        });
        let schema = Schema::compile(&json!({"type": "object", "properties": properties})).unwrap();
        let (tool, clues, today) = (Tool::default(), Clues::default(), jiff::civil::date(2027, 1, 1));
        let maker = InputMaker { tool: &tool, schema: &schema, clues: &clues, seed: 1, today };
        let spread = |path| {
            let Spread { members, ordinary, limits, .. } =
                maker.spread(&json!({"tags": ["a"], "size": 2, "name": "Ada"}), path);
            json!([members, ordinary, limits])
        };
        assert_eq!(spread("/tags/0"), json!([["a", "b"], [], []]));
        assert_eq!(spread("/size"), json!([[], [5, 1, 3], [7, 0]]));
        assert_eq!(spread("/name"), json!([[], ["juniper", "oleander"], ["Wisteriaaa"]]));
    }
}
