//! What the app held before the call. A call that changes nothing may have found its work done.

use serde_json::Value;
use wmcp_types::json::{leaves, plain};

use super::case::Case;
use super::variants::Variant;
use crate::state::{Field, Kind, Step, fields, is_same, same_name};

/// Whether the state was already as the variant's work would be with the call's own value.
pub(super) fn is_already_so(case: &Case, variant: &Variant<'_>) -> bool {
    let own = case.first().input.pointer(&variant.field.path).unwrap_or(&Value::Null);
    let field = Field { value: own.clone(), ..variant.field.clone() };
    let given = fields(&case.first().input);
    case.acts_among(&variant.call.edits).iter().filter(|edit| !edit.is_obscure()).any(|edit| {
        let root = case.root_of(edit);
        let before = root.and_then(|root| root.before.as_ref()).unwrap_or(&Value::Null);
        let has_own = |value: &Value| leaves(value).iter().any(|(_, leaf)| is_same(own, leaf));
        let ways = own_ways(&edit.steps, &variant.field.value, own);
        let at = |steps: &[Step]| root?.before_at(steps);
        match (edit.kind(), &edit.after) {
            (Kind::Removed, _) | (_, None) => false,
            (_, Some(_)) if !edit.is_data() => {
                edit.before
                    .as_ref()
                    .is_some_and(|was| leaves(was).iter().any(|(_, text)| field.is_in(&plain(text))))
                    || (edit.kind() == Kind::Added && case.first().observation.already_held)
            }
            (Kind::Added, _) if matches!(edit.steps.last(), Some(Step::Index(_))) => {
                let lists =
                    ways.iter().chain([&edit.steps]).filter_map(|steps| at(&steps[..steps.len() - 1]));
                let mut items = lists.filter_map(Value::as_array).flatten();
                edit.has(&variant.field) && items.any(|item| has_own(item) && !contradicts(item, &given))
            }
            (_, Some(_)) if edit.has(&variant.field) => edit.before.as_ref().is_some_and(has_own),
            (_, Some(after)) => {
                ways.iter().any(|steps| at(steps) == Some(after))
                    || (edit.is_named_by(&variant.field) && has_record(before, own, edit.key(), after))
            }
        }
    })
}

/// Whether a record has another number or flag than the input under one of its names.
fn contradicts(record: &Value, given: &[Field]) -> bool {
    let mut members = record.as_object().into_iter().flatten();
    members.any(|(key, value)| {
        let differs = |field: &Field| same_name(&field.name, key) && !is_same(&field.value, value);
        given.iter().filter(|field| !field.value.is_string()).any(differs)
    })
}

/// Where the call's own value would lead, for each of the steps that the variant's value may have picked.
fn own_ways(steps: &[Step], varied: &Value, own: &Value) -> Vec<Vec<Step>> {
    let mut ways = Vec::new();
    for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_named_by(varied)) {
        let mut way = steps.to_vec();
        way[at] = match (step, own.as_u64()) {
            (Step::Index(_), Some(index)) => Step::Index(index as usize),
            _ => Step::Key(plain(own)),
        };
        ways.push(way);
    }
    ways
}

/// Whether a record that has `name` has `value` under `key`.
fn has_record(data: &Value, name: &Value, key: &str, value: &Value) -> bool {
    match data {
        Value::Array(items) => items.iter().any(|item| has_record(item, name, key, value)),
        Value::Object(members) => {
            (members.get(key) == Some(value) && members.values().any(|member| is_same(name, member)))
                || members.values().any(|member| has_record(member, name, key, value))
        }
        _ => false,
    }
}

/// Whether the app had the field's value before the call, as a value or as a key.
pub(super) fn is_held(case: &Case, field: &Field) -> bool {
    fn holds(data: &Value, own: &Value) -> bool {
        match data {
            Value::Array(items) => items.iter().any(|item| holds(item, own)),
            Value::Object(members) => {
                members.iter().any(|(key, member)| is_same(own, &key.as_str().into()) || holds(member, own))
            }
            scalar => is_same(own, scalar),
        }
    }
    field.value.is_boolean()
        || case.roots().filter_map(|root| root.before.as_ref()).any(|data| holds(data, &field.value))
}

pub(super) fn holds_input_already(case: &Case) -> bool {
    let given = fields(&case.first().input);
    case.first().observation.already_held
        || (!given.is_empty() && given.iter().all(|field| is_held(case, field)))
}

pub(super) fn is_unknown(case: &Case, field: &Field) -> bool {
    field.value.is_string() && case.members_of(field).is_empty() && !is_held(case, field)
}
