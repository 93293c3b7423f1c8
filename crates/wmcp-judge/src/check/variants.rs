//! Other values for one field, to see what follows from it.

use serde_json::{Value, json};
use wmcp_schema::edges::with_value;
use wmcp_types::json::plain;
use wmcp_types::text::words;

use super::case::{Asked, Case, Question};
use super::held::is_unknown;
use crate::outcome::Outcome;
use crate::state::{Edit, Field, Role, fields, is_id_name, is_same, number, same_name};

/// Text that means nothing to any app, and that is short enough for all.
const NONSENSE: &str = "Zqx";
/// A longer text of the app's is no name or id.
const MAX_HELD_LENGTH: usize = 80;
const CURED_FIELDS: usize = 3;
const MAX_VALUES: usize = 2;
/// How many of an app's values are looked through for one that would do.
const MAX_VISITED: usize = 50_000;

/// A call with one field changed.
pub(super) struct Variant<'c> {
    /// With its new value.
    pub field: Field,
    pub call: &'c Outcome,
}

impl Case {
    /// `None` if there is no twin on which the call goes as it did.
    pub(super) fn vary(&self, field: &Field, value: Value) -> Asked<Option<Variant<'_>>> {
        let input = with_value(&self.first().input, &field.path, value.clone());
        let (Some(input), Some(_)) = (input, self.replay()?) else { return Ok(None) };
        let call = self.ask(Question::Vary(input))?.first();
        Ok(call.map(|call| Variant { field: Field { value, ..field.clone() }, call }))
    }

    /// Changes of one field with which a call that was refused or did nothing may act, the likeliest first.
    pub(super) fn likely_cures(&self) -> Vec<(Field, Value)> {
        let mut given = fields(&self.first().input);
        given.retain(|field| self.schema_of(field).is_some());
        given.sort_by_key(|field| (!field.is_blank(), !is_unknown(self, field)));
        let mut cures = Vec::new();
        for field in given.iter().take(CURED_FIELDS) {
            // The fields take turns, but a value that the app does not know is likely to be the cause.
            let is_suspect = is_unknown(self, field);
            for (turn, value) in self.other_values(field, !is_id_name(&field.name)).into_iter().enumerate() {
                cures.push((if is_suspect { 0 } else { turn }, field.clone(), value));
            }
        }
        cures.sort_by_key(|(turn, ..)| *turn);
        cures.into_iter().map(|(_, field, value)| (field, value)).collect()
    }

    /// The part of the tool's schema that describes a field.
    pub(super) fn schema_of(&self, field: &Field) -> Option<&Value> {
        field.path.split('/').skip(1).try_fold(self.first().tool.input_schema.as_ref()?, |schema, step| {
            let choices =
                ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
            [schema]
                .into_iter()
                .chain(choices)
                .find_map(|choice| choice["properties"].get(step).or(choice.get("items")))
        })
    }

    pub(super) fn members_of(&self, field: &Field) -> Vec<&Value> {
        let Some(schema) = self.schema_of(field) else { return Vec::new() };
        let choices = ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        let all = [schema].into_iter().chain(choices);
        all.flat_map(|choice| choice["enum"].as_array().into_iter().flatten().chain(choice.get("const")))
            .collect()
    }

    /// Values to try, the likeliest first. A blank is best told from a text that the app has never had.
    pub(super) fn other_values(&self, field: &Field, takes_any_text: bool) -> Vec<Value> {
        let mut values = self.values_for(field);
        let at = if field.is_blank() { 0 } else { values.len() };
        values
            .splice(at..at, nonsense(field).filter(|_| takes_any_text && self.members_of(field).is_empty()));
        values
    }

    /// Values that the tool is likely to take as they are.
    fn values_for(&self, field: &Field) -> Vec<Value> {
        let mut values: Vec<Value> = self.members_of(field).into_iter().cloned().collect();
        if values.is_empty() {
            values = match &field.value {
                Value::Bool(flag) => vec![(!flag).into()],
                Value::Number(_) if !is_id_name(&field.name) => self.numbers_for(field),
                _ => self.held_values(field),
            };
        }
        let mut kept: Vec<Value> = Vec::new();
        for value in values {
            if kept.len() < MAX_VALUES
                && value != ""
                && !is_same(&field.value, &value)
                && !kept.contains(&value)
            {
                kept.push(value);
            }
        }
        kept
    }

    /// One step inside what the call wrote, as a limit would allow, and then small ones.
    fn numbers_for(&self, field: &Field) -> Vec<Value> {
        let given = number(&field.value).unwrap_or_default();
        let acts = self.known_acts(0);
        let mut written: Vec<(bool, f64)> = Vec::new();
        for edit in acts {
            let named =
                edit.scalars().into_iter().map(|(key, value)| (same_name(&field.name, key), number(value)));
            written.extend(named.filter_map(|(is_named, value)| Some((is_named, value?))));
        }
        written.sort_by(|one, other| {
            other.0.cmp(&one.0).then((one.1 - given).abs().total_cmp(&(other.1 - given).abs()))
        });
        let inside = written.first().map(|&(_, limit)| match limit {
            // A share lies between 0 and 1.
            0.01..1.0 if given < 1.0 => limit / 2.0,
            _ if limit < given => limit - 1.0,
            _ => limit + 2.0,
        });
        let bound = |keyword: &str| self.schema_of(field).and_then(|schema| schema[keyword].as_f64());
        let (least, most) = (bound("minimum").unwrap_or(0.0), bound("maximum").unwrap_or(f64::MAX));
        let held = self
            .held_values(field)
            .into_iter()
            .filter_map(|value| number(&value))
            .take(1)
            .map(|value| value + 1.0);
        let numbers = inside.into_iter().chain(held).chain([least + 2.0, given + 1.0, given - 1.0]);
        let allowed = numbers.filter(|number| (least..=most).contains(number));
        allowed
            .map(|number| if number.fract() == 0.0 { json!(number as i64) } else { json!(number) })
            .collect()
    }

    /// What the app held before the call under a name like the field's, such as the ids of its records.
    fn held_values(&self, field: &Field) -> Vec<Value> {
        let mut search = Search { field, visited: 0, found: Vec::new(), homes: Vec::new() };
        for root in self.roots() {
            search.visit(&root.name, "", root.before.as_ref().unwrap_or(&Value::Null));
        }
        let Search { mut found, homes, .. } = search;
        // What stands where the field's own value does, and begins as it does, is most likely of its kind.
        let own = plain(&field.value);
        found.sort_by_cached_key(|(rank, home, value)| {
            let shared =
                plain(value).chars().zip(own.chars()).take_while(|(one, other)| one == other).count();
            let is_beside = homes.contains(home);
            std::cmp::Reverse((is_beside, if is_beside { shared } else { 0 }, *rank))
        });
        let typed = |(_, _, value): (_, _, Value)| match field.value {
            Value::String(_) => Some(plain(&value).into()),
            _ => plain(&value).parse::<i64>().ok().map(Value::from),
        };
        found.into_iter().filter_map(typed).collect()
    }

    pub(super) fn root_of(&self, edit: &Edit) -> Option<&crate::state::Root> {
        self.roots().find(|root| root.source == edit.source && root.name == edit.root)
    }

    /// The state before the first call, with what the twin's readers gave.
    pub(super) fn roots(&self) -> impl Iterator<Item = &crate::state::Root> {
        let replay = self.known(&Question::Replay).and_then(<[Outcome]>::first);
        let read = replay.into_iter().flat_map(|replay| replay.roots.iter());
        read.filter(|root| root.source == crate::state::Source::Reader).chain(self.first().roots.iter())
    }
}

impl<'c> Variant<'c> {
    /// Whether it changed something that holds its new value, or that this names.
    pub fn has_landed(&self, case: &Case) -> bool {
        let has_value = |edit: &Edit| edit.has(&self.field) || edit.is_named_by(&self.field);
        self.own_acts(case).into_iter().any(|edit| case.role(edit) == Role::State && has_value(edit))
    }

    /// Without what the call itself did too, which can have the new value only by chance.
    pub fn own_acts(&self, case: &Case) -> Vec<&'c Edit> {
        let is_shared = |edit: &Edit| {
            let is_alike = |other: &Edit| {
                (&other.steps, &other.before, &other.after) == (&edit.steps, &edit.before, &edit.after)
            };
            case.twin().edits.iter().any(|other| other.is_at(edit) && is_alike(other))
        };
        case.acts_among(self.call.edits.iter().filter(|edit| !is_shared(edit)))
    }
}

pub(super) fn nonsense(field: &Field) -> Option<Value> {
    field.value.is_string().then(|| NONSENSE.into())
}

struct Search<'a> {
    field: &'a Field,
    visited: usize,
    /// With how well the place fits the field's name, and the place.
    found: Vec<(usize, String, Value)>,
    /// The places that have the field's own value.
    homes: Vec<String>,
}

impl Search<'_> {
    /// `list` names the collection that `value` lies in.
    fn visit(&mut self, key: &str, list: &str, value: &Value) {
        self.visited += 1;
        match value {
            _ if self.visited > MAX_VISITED => {}
            Value::Array(items) => {
                for item in items {
                    self.visit(key, key, item);
                }
            }
            Value::Object(members) => {
                // A field such as `room` may name an entry of a map.
                let is_map = members.len() > 1 && members.values().all(Value::is_object);
                for (name, member) in members {
                    if self.is_about(key) || is_map {
                        self.found.push((
                            1 + 2 * usize::from(self.is_about(key)),
                            key.into(),
                            name.as_str().into(),
                        ));
                    }
                    self.visit(name, if is_map { key } else { list }, member);
                }
            }
            Value::String(text) if text.is_empty() || text.len() > MAX_HELD_LENGTH => {}
            Value::String(_) | Value::Number(_) => {
                let picks = is_id_name(&self.field.name) || self.is_about(list);
                let is_named = same_name(&self.field.name, key)
                    && !(key == "name" && list.to_lowercase().contains("tool"));
                if is_named || (picks && (is_id_name(key) || key == "name")) {
                    let rank = 3 * usize::from(is_named)
                        + 2 * usize::from(self.is_about(list))
                        + usize::from(!list.is_empty())
                        + usize::from(is_id_name(key));
                    let home = format!("{list}/{key}");
                    if is_same(&self.field.value, value) {
                        self.homes.push(home.clone());
                    }
                    self.found.push((rank, home, value.clone()));
                }
            }
            _ => {}
        }
    }

    /// Whether a collection is named after what the field is, as `tasks` is for `taskId`.
    fn is_about(&self, collection: &str) -> bool {
        let subject = words(&self.field.name).into_iter().find(|word| !is_id_name(word));
        subject.is_some_and(|subject| same_name(&subject, collection))
    }
}
