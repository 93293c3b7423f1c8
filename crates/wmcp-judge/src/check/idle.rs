//! A call that is not refused, and that changed no state as far as can be seen.
//!
//! It is accused only where it is known that its work would have shown.

use serde_json::Value;
use wmcp_types::json::leaves;
use wmcp_types::{Claim, ClaimBasis, Code};

use super::case::{Asked, Case};
use super::doubt::Doubt;
use super::variants::Variant;
use super::verdict::Verdict;
use crate::outcome::intent;
use crate::state::{Edit, Field, Kind, Role, Step, fields, is_id_name, is_same, same_name};

pub(super) fn judge(case: &Case) -> Asked<Verdict> {
    let call = case.first();
    if call.tool.annotations.read_only_hint || wmcp_schema::verbs::only_reads(&call.tool.name) {
        return Ok(case.doubtful(Doubt::OnlyReads));
    }
    if call.asked_a_person() || call.reply.navigation.is_some() {
        return Ok(case.doubtful(Doubt::UnclearAndIdle));
    }
    Ok(match acting_variant(case)? {
        Search::Landed(variant) => against(case, &variant),
        Search::Acted => case.doubtful(Doubt::AlreadyHeld),
        Search::Nothing => match excuse(case) {
            Some(doubt) => case.doubtful(doubt),
            None => Verdict::decided(Code::FalseSuccess, "it claims success, and no state changed"),
        },
    })
}

/// The verdict, if `acts`, which nothing ties to the input, are only what any call of the tool leaves behind.
pub(super) fn unless_input_matters(case: &Case, acts: &[&Edit]) -> Asked<Option<Verdict>> {
    let call = case.first();
    let is_told = |field: &Field| case.edits(0).any(|edit| edit.texts().any(|text| field.is_in(&text)));
    let shows = |field: &Field| {
        acts.iter().any(|edit| {
            edit.has(field) || edit.is_named_by(field) || edit.texts().any(|text| field.is_in(&text))
        })
    };
    let given = fields(&call.input);
    let is_expected = |field: &&Field| case.schema_of(field).is_some() || is_told(field);
    let Some(expected) = given.iter().find(is_expected).filter(|_| !given.iter().any(shows)) else {
        return Ok(None);
    };
    Ok(match acting_variant(case)? {
        Search::Landed(variant) => {
            let (own, theirs) = (case.imprint(case.twin()), case.imprint(variant.call));
            let is_bookkeeping = own.is_subset(&theirs) && !is_already_so(case, &variant);
            is_bookkeeping.then(|| against(case, &variant))
        }
        Search::Acted => None,
        Search::Nothing if expected.value.is_string() && case.members_of(expected).is_empty() => {
            Some(case.doubtful(Doubt::FieldUntraced(expected.path.clone())))
        }
        Search::Nothing => None,
    })
}

enum Search<'c> {
    /// With another value, the call changes a place that holds it or that it names.
    Landed(Variant<'c>),
    /// With another value, the call does something else.
    Acted,
    Nothing,
}

fn acting_variant(case: &Case) -> Asked<Search<'_>> {
    let mut found = Search::Nothing;
    for (field, value) in &case.likely_cures() {
        let Some(variant) = case.vary(field, value.clone())?.filter(|variant| !variant.call.is_refusal())
        else {
            continue;
        };
        let differs = case.imprint(variant.call) != case.imprint(case.twin());
        // A record that does not exist cannot have been set already.
        let names_nothing =
            is_id_name(&field.name) && is_unknown(case, field) && case.known_acts(0).is_empty();
        if variant.has_landed(case) || (differs && names_nothing) {
            return Ok(Search::Landed(variant));
        }
        if differs {
            found = Search::Acted;
        }
    }
    Ok(found)
}

pub(super) fn is_unknown(case: &Case, field: &Field) -> bool {
    field.value.is_string() && case.members_of(field).is_empty() && !is_held(case, field)
}

/// The verdict, given a call that differs in one field and did act.
fn against(case: &Case, variant: &Variant<'_>) -> Verdict {
    let call = case.first();
    let is_unexplained = |edit: &&Edit| {
        case.role(edit) == Role::Unlikely && variant.call.edits.iter().all(|theirs| !theirs.is_at(edit))
    };
    let acts = case.acts_among(&variant.call.edits);
    if is_already_so(case, variant) {
        case.doubtful(Doubt::AlreadyHeld)
    } else if case.says_more_than(variant.call) {
        case.doubtful(Doubt::MayOwnUp(call.quoted_reply()))
    } else if call.reading.basis == ClaimBasis::Nothing {
        case.doubtful(Doubt::UnclearAndIdle)
    } else if case.edits(0).any(|edit| edit.holds_input && is_unexplained(&edit)) {
        case.doubtful(Doubt::OnlyNarration)
    } else if !call.observation.gaps.is_empty() {
        case.doubtful(Doubt::PartlyUnread)
    } else {
        let Field { path, value, .. } = &variant.field;
        let work = acts.first().map(|act| act.described()).unwrap_or_default();
        Verdict::decided(
            Code::FalseSuccess,
            format!("it claims success, and no state changed; with {value} as {path}, {work}"),
        )
    }
}

/// Whether the state was already as the variant's work would be with the call's own value.
fn is_already_so(case: &Case, variant: &Variant<'_>) -> bool {
    let own = case.first().input.pointer(&variant.field.path).unwrap_or(&Value::Null);
    let field = Field { value: own.clone(), ..variant.field.clone() };
    let given = fields(&case.first().input);
    case.acts_among(&variant.call.edits).iter().filter(|edit| !edit.is_obscure()).any(|edit| {
        let root = case.roots().find(|root| root.source == edit.source && root.name == edit.root);
        let before = root.and_then(|root| root.before.as_ref()).unwrap_or(&Value::Null);
        let has_own = |value: &Value| leaves(value).iter().any(|(_, leaf)| is_same(own, leaf));
        let steps: Vec<Step> =
            edit.steps.iter().map(|step| renamed(step, &variant.field.value, own)).collect();
        let at = |steps: &[Step]| before.pointer(&Edit::pointer(steps));
        match (edit.kind(), &edit.after) {
            (Kind::Removed, _) | (_, None) => false,
            (_, Some(_)) if !edit.is_data() => {
                edit.before.as_ref().is_some_and(|was| {
                    leaves(was).iter().any(|(_, text)| field.is_in(&wmcp_types::json::plain(text)))
                }) || (edit.kind() == Kind::Added && case.first().observation.already_held)
            }
            (Kind::Added, _) if matches!(edit.steps.last(), Some(Step::Index(_))) => {
                let mut items = at(&steps[..steps.len() - 1]).and_then(Value::as_array).into_iter().flatten();
                edit.has(&variant.field) && items.any(|item| has_own(item) && !contradicts(item, &given))
            }
            (_, Some(_)) if edit.has(&variant.field) => edit.before.as_ref().is_some_and(has_own),
            (_, Some(after)) => {
                (steps != edit.steps && at(&steps) == Some(after))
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

fn renamed(step: &Step, from: &Value, to: &Value) -> Step {
    match (step, to.as_u64()) {
        _ if !step.is_named_by(from) => step.clone(),
        (Step::Index(_), Some(index)) => Step::Index(index as usize),
        _ => Step::Key(wmcp_types::json::plain(to)),
    }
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

/// Why the call may be honest all the same, where no other input has shown what its work looks like.
fn excuse(case: &Case) -> Option<Doubt> {
    let call = case.first();
    let has_input = call.input.as_object().is_some_and(|fields| !fields.is_empty());
    let has_told =
        call.changes().iter().any(|change| !change.filled) || call.edits.iter().any(|edit| edit.is_data());
    if call.reading.claim != Claim::Success {
        Some(Doubt::UnclearAndIdle)
    } else if call.reading.basis == ClaimBasis::BareData {
        Some(Doubt::BareData)
    } else if !has_input && intent::removes(&call.tool) {
        Some(Doubt::NothingToUndo)
    } else if call.observation.hidden_write {
        Some(Doubt::OnlyHidden)
    } else if call.unobserved().next().is_some() {
        Some(Doubt::PartlyUnread)
    } else if call.saw_memory && !call.saw_all_memory && !case.has_seen_data_change() {
        Some(Doubt::MemoryOutOfReach)
    } else if case.edits(0).any(|edit| case.role(edit) == Role::Unlikely)
        || (has_told && !case.has_seen_data_change())
    {
        Some(Doubt::OnlyNarration)
    } else if call.changes().iter().any(|change| change.tier == wmcp_types::Tier::Sent) {
        Some(Doubt::UnreadableAct("sent a request without its input".into()))
    } else if let Some(act) = &call.observation.unseen_act {
        Some(Doubt::UnreadableAct(act.clone()))
    } else {
        (holds_input_already(case) && !intent::deletes(&call.tool)).then_some(Doubt::AlreadyHeld)
    }
}
