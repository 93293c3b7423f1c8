//! Makes an input that satisfies both a pattern and the tool's schema.

use serde_json::{Map, Value};

use crate::inputs::Field;
use crate::matcher::{Condition, Form};
use crate::scalars::{MAX_STRING_LENGTH, number};
use crate::search::Expression;
use crate::shape::{Kind, Shape, shapes};
use crate::walk::Node;
use crate::{Fill, InputMaker, Matcher, pattern};

const SCHEMA_VALUES: usize = 12;

/// No value was found for the field at `path`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("no value for {} satisfies both {pattern} and the tool's schema", if path.is_empty() { "the input" } else { path })]
pub struct Unsatisfied {
    pub path: String,
    pub pattern: Value,
}

impl<'a> InputMaker<'a> {
    /// A value that the pattern spells out is kept, even against the schema. With `completes`, required fields
    /// that it leaves out are added.
    pub fn satisfying(&self, pattern: &Matcher, completes: bool) -> Result<Value, Unsatisfied> {
        self.satisfy(pattern, &[self.schema.root()], &Field::default(), completes)
    }

    fn satisfy(
        &self,
        pattern: &Matcher,
        nodes: &[Node<'a>],
        field: &Field,
        completes: bool,
    ) -> Result<Value, Unsatisfied> {
        let unsatisfied = || Unsatisfied { path: field.path.clone(), pattern: pattern.source().clone() };
        let mut fallback = None;
        for shape in shapes(self.schema, nodes) {
            let made = match &pattern.form {
                Form::Scalar => return Ok(pattern.source().clone()),
                Form::Items(items) => items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| {
                        self.satisfy(item, &shape.item(index), &field.item(&shape, index), completes)
                    })
                    .collect(),
                Form::Fields(fields) => self.satisfy_fields(fields, &shape, field, completes),
                Form::Conditions(all) => match all.iter().find_map(exact) {
                    Some(value) => {
                        return Some(value.clone())
                            .filter(|value| pattern.matches(value))
                            .ok_or_else(unsatisfied);
                    }
                    None => self
                        .candidates(all, &shape, field)
                        .into_iter()
                        .find(|value| pattern.matches(value) && shape.accepts(self.schema, value))
                        .ok_or_else(unsatisfied),
                },
            };
            match made {
                Ok(value) if shape.accepts(self.schema, &value) => return Ok(value),
                made => drop(fallback.get_or_insert(made)),
            }
        }
        fallback.unwrap_or_else(|| Err(unsatisfied()))
    }

    fn satisfy_fields(
        &self,
        fields: &[(String, Matcher)],
        shape: &Shape<'a>,
        field: &Field,
        completes: bool,
    ) -> Result<Value, Unsatisfied> {
        let mut made = Map::new();
        for (name, pattern) in fields {
            made.insert(
                name.clone(),
                self.satisfy(pattern, &shape.property(name), &field.property(shape, name), completes)?,
            );
        }
        for name in shape.required().into_iter().filter(|_| completes) {
            if !made.contains_key(name) {
                let taken: Vec<Value> = made.values().filter(|value| value.is_string()).cloned().collect();
                let all = shapes(self.schema, &shape.property(name));
                let value = self.value(&all, &field.property(shape, name), Fill::Required, &taken, None);
                made.extend(value.map(|value| (name.to_owned(), value)));
            }
        }
        Ok(Value::Object(made))
    }

    /// The likeliest to be accepted first. None is checked yet.
    fn candidates(&self, conditions: &[Condition], shape: &Shape<'a>, field: &Field) -> Vec<Value> {
        let kind = conditions.iter().find_map(|condition| match condition {
            Condition::Type(kind) => Some(*kind),
            Condition::Pattern(..) | Condition::Contains(_) => Some(Kind::String),
            Condition::Above { .. } | Condition::Below { .. } => Some(Kind::Number),
            Condition::Equals(_) | Condition::Any | Condition::Not(_) => None,
        });
        // Where the schema has a type of its own, that decides what is made, and the conditions what is kept.
        let kind = kind.filter(|kind| !shape.kinds().contains(&Kind::Integer) || *kind != Kind::Number);
        let mut usual: Vec<Value> = Vec::new();
        while let Some(value) = self
            .value(std::slice::from_ref(shape), field, Fill::Required, &usual, kind)
            .filter(|value| usual.len() < SCHEMA_VALUES && !usual.contains(value))
        {
            usual.push(value);
        }
        let shortest = (shape.at_least("minLength").unwrap_or(0.0) as usize).min(MAX_STRING_LENGTH);
        let step = shape.at_least("multipleOf").unwrap_or(1.0);
        let (mut spelled, mut random, mut limits) = (Vec::<String>::new(), Vec::new(), Vec::new());
        for condition in conditions {
            match condition {
                Condition::Contains(part) => spelled.insert(0, wmcp_types::json::plain(part.source())),
                Condition::Pattern(Expression { source, .. }) => {
                    let spaced = crate::regex!(r"(^|[^\\])\.[*+]\??|\\s[*+?]?").replace_all(source, "$1 ");
                    let plainest = pattern::samples(&spaced, 1, self.seed).into_iter().next();
                    spelled.extend(plainest.into_iter().flat_map(|text| [text.trim().to_owned(), text]));
                    random.extend(pattern::samples(source, shortest.max(6), self.seed));
                }
                Condition::Above { limit, .. } | Condition::Below { limit, .. } => limits.push(*limit),
                _ => {}
            }
        }
        spelled.retain(|text| !text.is_empty());
        let hosts: Vec<&str> =
            usual.iter().filter_map(Value::as_str).chain(random.iter().map(String::as_str)).collect();
        let worked_in: Vec<String> =
            spelled.iter().flat_map(|part| embeddings(part, &hosts, shortest)).collect();
        limits.extend(
            ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
                .iter()
                .filter_map(|bound| shape.at_least(bound)),
        );
        let near = limits
            .iter()
            .flat_map(|limit| [0.0, 1.0, -1.0].map(|steps| ((limit / step).round() + steps) * step));
        let between = limits.iter().flat_map(|one| limits.iter().map(move |other| one / 2.0 + other / 2.0));
        let options = shape.options().into_iter().flatten().cloned();
        let texts = |texts: Vec<String>| texts.into_iter().map(Value::String);
        let is_bounded = conditions
            .iter()
            .any(|condition| matches!(condition, Condition::Above { .. } | Condition::Below { .. }));
        let numbers = near.chain(between).filter(|_| is_bounded).map(number);
        texts(spelled)
            .chain(numbers)
            .chain(usual)
            .chain(options)
            .chain(texts(random))
            .chain(texts(worked_in))
            .collect()
    }
}

fn exact(condition: &Condition) -> Option<&Value> {
    if let Condition::Equals(value) = condition { Some(value) } else { None }
}

/// `part` padded, and put into each of `hosts` at every place: in addition to what is there, and instead of it.
fn embeddings(part: &str, hosts: &[&str], shortest: usize) -> Vec<String> {
    let length = part.chars().count();
    let mut found = vec![format!("{part}{}", "a".repeat(shortest.saturating_sub(length)))];
    for host in hosts {
        let characters: Vec<char> = host.chars().take(200).collect();
        found.push(format!("{part} {host}"));
        for at in 0..=characters.len() {
            let before: String = characters[..at].iter().collect();
            for skipped in [length, 0] {
                found.push(format!(
                    "{before}{part}{}",
                    characters.iter().skip(at + skipped).collect::<String>()
                ));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wmcp_types::Tool;

    use super::*;
    use crate::{Clues, Schema};

    fn make(pattern: &Value, schema: &Value) -> Result<Value, Unsatisfied> {
        let schema = Schema::compile(schema).unwrap();
        let (tool, clues, today) = (Tool::default(), Clues::default(), jiff::civil::date(2027, 1, 1));
        InputMaker { tool: &tool, schema: &schema, clues: &clues, seed: 1, today }
            .satisfying(&Matcher::new(pattern).unwrap(), true)
    }

    #[test]
    fn a_made_value_satisfies_the_pattern_and_the_schema() {
        for (pattern, schema) in [
            (json!({"$gt": 5}), json!({"type": "integer", "multipleOf": 4})),
            (json!({"$gt": 1, "$lt": 2}), json!({"type": "number"})),
            (json!({"$lt": 1000}), json!({"type": "integer", "maximum": 8, "minimum": 3})),
            (json!({"$gte": 0}), json!({"type": "number", "exclusiveMinimum": 50})),
            (json!({"$contains": "ball"}), json!({"enum": ["bat", "football"]})),
            (json!({"$contains": "ada"}), json!({"type": "string", "format": "email"})),
            (json!({"$contains": "101"}), json!({"type": "string", "pattern": "^TEA-\\d{3}$"})),
            (json!({"$contains": "hi"}), json!({"type": "string", "minLength": 30})),
            (json!({"$pattern": "(?i)^(0-49\\.99|50-99\\.99)$"}), json!({"type": "string"})),
            (json!({"$pattern": "-03-"}), json!({"type": "string", "format": "date"})),
            (
                json!({"$type": "array"}),
                json!({"type": "array", "minItems": 2, "items": {"type": "integer"}}),
            ),
            (
                json!({"$type": "number"}),
                json!({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 7}]}),
            ),
            (json!({"$any": true}), json!({"type": "boolean"})),
            (json!({"$type": "null"}), json!({})),
            (
                json!([{"a": {"$gt": 1}}]),
                json!({"items": {"required": ["a", "b"], "properties": {"b": {"const": 4}}}}),
            ),
        ] {
            let (pattern, schema) =
                (json!({"field": pattern}), json!({"properties": {"field": schema}, "required": ["other"]}));
            let made = make(&pattern, &schema).unwrap_or_else(|error| panic!("{error}"));
            assert!(Matcher::new(&pattern).unwrap().matches(&made), "{pattern} {made}");
            assert!(Schema::compile(&schema).unwrap().accepts(&made), "{schema} {made}");
        }
    }

    #[test]
    fn a_gap_in_a_pattern_becomes_a_space_and_a_conflict_is_named() {
        assert_eq!(
            make(&json!({"name": {"$pattern": "Bob.*Smith"}}), &json!({})),
            Ok(json!({"name": "Bob Smith"}))
        );
        let schema = json!({"properties": {"n": {"type": "integer", "maximum": 3}}});
        assert_eq!(make(&json!({"n": {"$gt": 3}}), &schema).unwrap_err().path, "/n");
        assert_eq!(make(&json!({"n": 9}), &schema), Ok(json!({"n": 9})));
    }
}
