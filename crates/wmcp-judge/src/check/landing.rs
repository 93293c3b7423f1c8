//! Follows each field of the input into the state, to prove that the right thing changed.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::clip;
use wmcp_types::{ClaimBasis, Tier};

use super::case::{Asked, Case};
use super::idle::is_held;
use super::once::has_surely_acted;
use super::variants::{Variant, nonsense};
use crate::outcome::{Outcome, intent};
use crate::rules::is_idempotency_key;
use crate::state::{
    Edit, Field, Kind, Role, Source, fields, is_same, number, resembles, same_name, squashed,
};

/// How many fields that were not seen to land are tried with other values.
const VARIED_FIELDS: usize = 4;
const QUOTED_VALUE: usize = 60;

pub(super) enum Fate {
    /// As given or normalised, or the reply owns up to what became of it.
    Landed,
    /// The path of a field that was not found in what changed.
    Untraced(String),
    /// With the reason. The place where it belongs has stayed as it was.
    Ignored(String),
    Replaced(String),
}

pub(super) fn fate_of_input(case: &Case, acts: &[&Edit]) -> Asked<Fate> {
    let mut given = fields(&case.first().input);
    given.retain(|field| case.schema_of(field).is_some() && !is_idempotency_key(&field.name));
    let (landed, mut missing): (Vec<Field>, Vec<Field>) =
        given.into_iter().partition(|field| has_landed(field, acts));
    missing.sort_by_key(|field| namesake(field, acts).is_none());
    let has_replied = case.first().reading.basis != ClaimBasis::Nothing;
    let mut fate = Fate::Landed;
    for field in missing.iter().take(VARIED_FIELDS) {
        let trace = Trace { case, acts, field, others_landed: !landed.is_empty() };
        match trace.fate()? {
            Fate::Landed => {}
            wrong @ (Fate::Ignored(_) | Fate::Replaced(_)) if has_replied => return Ok(wrong),
            _ => fate = Fate::Untraced(field.path.clone()),
        }
    }
    Ok(fate)
}

fn has_landed(field: &Field, acts: &[&Edit]) -> bool {
    let under_its_name = |edit: &&Edit| {
        members(edit).any(|(key, value)| same_name(&field.name, key) && is_same(&field.value, value))
    };
    let by_step = |edit: &&Edit| {
        same_name(&field.name, edit.key())
            && edit.rise().map(f64::abs) == number(&field.value).map(f64::abs)
            && edit.rise().is_some()
    };
    let mut data = acts.iter().filter(|edit| edit.is_data());
    if data.any(|edit| under_its_name(&edit) || by_step(&edit) || edit.is_named_by(field)) {
        return true;
    }
    match namesake(field, acts) {
        // What stands under its own name outranks a number elsewhere, and a text that is only shown or has gone.
        Some(_) => {
            let mut written = acts.iter().filter(|edit| edit.is_data() && edit.kind() != Kind::Removed);
            field.value.is_string() && written.any(|edit| edit.has(field))
        }
        None => acts.iter().any(|edit| {
            let may_be_worded = !edit.is_data() || field.value.is_string();
            edit.has(field) || (may_be_worded && edit.texts().any(|text| field.is_in(&text)))
        }),
    }
}

/// The scalars of what came or went, and those of the record around it.
fn members(edit: &Edit) -> impl Iterator<Item = (&str, &Value)> {
    let around = edit.record.iter().flat_map(|record| leaves(&record.after));
    edit.scalars().into_iter().chain(around)
}

/// What a record that changed has under the field's own name.
fn namesake<'e>(field: &Field, acts: &[&'e Edit]) -> Option<(&'e Edit, &'e Value)> {
    let is_named = |key: &str| squashed(key) == squashed(&field.name) && key != "id";
    // A library's own objects have a `height` and a `name` too.
    let is_apps = |edit: &&&Edit| {
        edit.source != Source::Memory || edit.holds_input || edit.role == Role::State || is_named(edit.key())
    };
    acts.iter().filter(|edit| edit.is_data() && edit.kind() != Kind::Removed).filter(is_apps).find_map(
        |edit| {
            let around = edit
                .record
                .iter()
                .filter(|_| !edit.value().is_object())
                .flat_map(|record| record.after.as_object())
                .flatten();
            let around = around
                .filter(|(_, value)| !value.is_array() && !value.is_object())
                .map(|(key, value)| (key.as_str(), value));
            let mut members = edit.scalars().into_iter().chain(around);
            members.find(|(key, _)| is_named(key)).map(|(_, value)| (*edit, value))
        },
    )
}

/// One field that was not seen to land.
struct Trace<'a> {
    case: &'a Case,
    acts: &'a [&'a Edit],
    field: &'a Field,
    others_landed: bool,
}

impl Trace<'_> {
    fn fate(&self) -> Asked<Fate> {
        let Self { case, field, .. } = *self;
        if namesake(field, self.acts).is_some_and(|(_, found)| resembles(&field.value, found)) {
            return Ok(Fate::Landed);
        }
        if case.replay()?.is_none() {
            return Ok(self.without_twin());
        }
        let (known, is_free) = (case.values_for(field), case.members_of(field).is_empty());
        let mut alike = None;
        for value in known.into_iter().chain(nonsense(field).filter(|_| is_free)) {
            let Some(variant) = case.vary(field, value)? else { return Ok(self.without_twin()) };
            if variant.call.is_refusal() {
                continue;
            }
            if let Some((edit, key)) = self.landing_of(&variant) {
                return self.against(&variant, edit, key);
            }
            if self.steers(&variant) {
                return Ok(Fate::Landed);
            }
            alike = Some(variant);
        }
        Ok(match alike {
            Some(variant) if case.says_more_than(variant.call) => Fate::Landed,
            Some(variant) if self.is_expected_to_land(&variant) && !self.may_warn() => {
                let same = format!(
                    "made no difference: the call does the same with {}",
                    quoted(&variant.field.value)
                );
                Fate::Ignored(self.reason(same))
            }
            Some(_) => Fate::Untraced(field.path.clone()),
            // The tool turned down every other value, so it has read this one.
            None if namesake(field, self.acts).is_none() => Fate::Landed,
            None => self.without_twin(),
        })
    }

    /// Whether the other value led to another result: under the field's name, if a record has that.
    fn steers(&self, variant: &Variant<'_>) -> bool {
        let Self { case, field, .. } = *self;
        let of =
            |call: &Outcome| namesake(field, &case.acts_among(&call.edits)).map(|(_, value)| value.clone());
        match (of(case.twin()), of(variant.call)) {
            (Some(own), Some(theirs)) => own != theirs,
            _ => case.plain_imprint(variant.call) != case.plain_imprint(case.twin()),
        }
    }

    /// The edit that has the variant's value or is named by it, and the name that the value has there.
    fn landing_of<'v>(&self, variant: &Variant<'v>) -> Option<(&'v Edit, Option<&'v str>)> {
        let acts = self.case.acts_among(&variant.call.edits);
        let by_value = acts.iter().find_map(|edit| {
            let (key, _) = edit.scalars().into_iter().find(|(key, value)| variant.field.is(key, value))?;
            Some((*edit, Some(key)))
        });
        let by_step = || {
            acts.iter()
                .find(|edit| edit.rise().is_some() && edit.has(&variant.field))
                .map(|edit| (*edit, Some(edit.key())))
        };
        let by_name = || {
            acts.iter()
                .find(|edit| variant.field.value.is_string() && edit.is_named_by(&variant.field))
                .map(|edit| (*edit, None))
        };
        by_value.or_else(by_step).or_else(by_name)
    }

    /// Another value has landed in `edit`, so the call's own should be there too.
    fn against(&self, variant: &Variant<'_>, edit: &Edit, key: Option<&str>) -> Asked<Fate> {
        let Self { case, field, .. } = *self;
        let own = case
            .twin()
            .edits
            .iter()
            .find(|own| own.is_at(edit) && (key.is_none() || own.steps.len() == edit.steps.len()));
        let found = match (key, own) {
            (None, Some(own)) => own
                .names
                .iter()
                .find(|(name, _)| {
                    edit.names.iter().any(|(theirs, value)| theirs == name && variant.field.is(name, value))
                })
                .map(|(_, value)| value.clone()),
            (Some(key), Some(own)) => {
                own.scalars().into_iter().find(|(name, _)| *name == key).map(|(_, value)| value.clone())
            }
            (Some(_), None) => edit.before.clone(),
            (None, None) => None,
        };
        let is_by_step = edit.rise().is_some() && !variant.field.is(edit.key(), edit.value());
        let found =
            if is_by_step { Some(own.and_then(Edit::rise).unwrap_or_default().abs().into()) } else { found };
        let is_normalised =
            |found: &Value| resembles(&field.value, found) || (!edit.is_data() && field.is_in(&plain(found)));
        if found.as_ref().is_some_and(is_normalised) || case.says_more_than(variant.call) {
            return Ok(Fate::Landed);
        }
        if self.falls_short_of(variant) {
            return Ok(Fate::Ignored(
                self.reason(format!("has no effect, and {} has", quoted(&variant.field.value))),
            ));
        }
        // On the screen, only one text that took the place of another is known to be the same value.
        let is_vague = |own: &Edit| !own.is_data() && (own.kind() == Kind::Added || own.value().is_array());
        if own.is_some_and(is_vague) {
            return Ok(Fate::Untraced(field.path.clone()));
        }
        let is_cut = found.as_ref().is_some_and(|found| {
            squashed(&plain(&field.value))
                .starts_with(&squashed(&plain(found)).trim_end_matches('…').to_owned())
        });
        let is_member = |value: &Value| case.members_of(field).iter().any(|member| is_same(member, value));
        let is_plain = !field.value.is_string()
            || is_cut
            || own.is_none()
            || found.as_ref().is_none_or(Value::is_null) && key.is_some()
            || (is_member(&field.value) && found.as_ref().is_some_and(is_member))
            || plain(&field.value).trim().is_empty();
        if !is_plain && !self.is_taken_for_nonsense()? {
            return Ok(if self.steers(variant) { Fate::Landed } else { Fate::Untraced(field.path.clone()) });
        }
        let place = &edit.place;
        Ok(match found.filter(|found| !found.is_null()) {
            Some(found) if own.is_some() => {
                Fate::Replaced(self.reason(format!("landed as {} in {place}", quoted(&found))))
            }
            _ if key.is_none() => {
                Fate::Replaced(self.reason("names no record, and another was changed".into()))
            }
            _ => Fate::Ignored(
                self.reason(format!("was ignored, though {} lands in {place}", quoted(&variant.field.value))),
            ),
        })
    }

    /// Whether the variant made a record, and the call itself only changed the screen around that.
    fn falls_short_of(&self, variant: &Variant<'_>) -> bool {
        let Self { case, field, .. } = *self;
        let others = fields(&case.first().input).into_iter().filter(|other| other.path != field.path);
        let others: Vec<Field> = others.collect();
        let is_record = |edit: &Edit| {
            case.role(edit) == Role::State && (edit.is_data() || others.iter().any(|other| edit.has(other)))
        };
        let is_new = |edit: &Edit| !case.twin().edits.iter().any(|own| own.is_at(edit) && (own.is_data() || own.holds_input));
        !has_surely_acted(case, self.acts) && variant.call.edits.iter().any(|edit| is_record(edit) && is_new(edit))
    }

    /// A label for a code leads somewhere else than a word that the app does not know.
    fn is_taken_for_nonsense(&self) -> Asked<bool> {
        let Some(value) = nonsense(self.field) else { return Ok(false) };
        let variant = self.case.vary(self.field, value)?;
        Ok(variant.is_some_and(|variant| !variant.call.is_refusal() && !self.steers(&variant)))
    }

    /// A field may steer only what cannot be read, such as a message that is sent, or nothing in this state.
    fn is_expected_to_land(&self, variant: &Variant<'_>) -> bool {
        let call = self.case.first();
        let is_logged = self.case.edits(0).any(|edit| {
            edit.role == Role::Unlikely && edit.is_data() && edit.texts().any(|text| self.field.is_in(&text))
        });
        let is_all_seen =
            call.observation.gaps.is_empty() && call.changes().iter().all(|change| change.tier != Tier::Sent);
        let is_echoed = self.field.is_in(&call.reply.text());
        namesake(self.field, self.acts).is_some()
            || (is_all_seen
                && self.case.imprint(variant.call) == self.case.imprint(self.case.twin())
                && !self.field.value.is_boolean()
                && self.acts.iter().any(|edit| edit.is_data())
                && (is_echoed || (self.others_landed && !is_logged)))
    }

    /// With no trial, only a value under the field's own name can accuse.
    fn without_twin(&self) -> Fate {
        let Self { case, field, .. } = *self;
        let call = case.first();
        if let Some((edit, found)) = namesake(field, self.acts) {
            let is_member = case.members_of(field).iter().any(|member| is_same(member, found));
            let is_cut = squashed(&plain(&field.value)).starts_with(&squashed(&plain(found)));
            let is_unchanged = edit.kind() != Kind::Added && edit.key() != field.name;
            let is_sum = edit.rise().is_some() && !edit.names.is_empty() && intent::adds(&call.tool);
            let is_plain = !field.value.is_string() || is_member || is_cut || is_unchanged || found.is_null();
            return if self.may_warn() || !is_plain || is_sum {
                Fate::Untraced(field.path.clone())
            } else {
                Fate::Replaced(self.reason(format!("is {} in {}", quoted(found), edit.place)))
            };
        }
        let is_sent = call.writes().any(|write| {
            field.is_in(&write.place.to_string())
                || leaves(&write.after["body"])
                    .iter()
                    .any(|(key, value)| field.is(key, value) || field.is_in(&plain(value)))
        });
        let is_unread = call.roots.is_empty() || !self.others_landed;
        if is_sent || is_unread || is_held(case, field) {
            Fate::Landed
        } else {
            Fate::Untraced(field.path.clone())
        }
    }

    /// The last resort, where no call that took its value as given shows how the tool replies then.
    fn may_warn(&self) -> bool {
        let warning = regex!(
            r"(?i)warn|adjust|clamp|capp|limit|\bmax|\bmin(imum)?\b|instead|default|truncat|shorten|ignor|\b(only|but|not)\b"
        );
        let parts = self.case.first().reply_parts();
        let mut said =
            parts.iter().flat_map(leaves).filter(|(_, value)| value.is_string() || **value == true);
        said.any(|(key, value)| warning.is_match(key) || warning.is_match(&plain(value)))
    }

    fn reason(&self, what: String) -> String {
        let Field { path, value, .. } = self.field;
        format!("it claims success, but {path} {} {what}", quoted(value))
    }
}

fn quoted(value: &Value) -> String {
    clip(&value.to_string(), QUOTED_VALUE)
}
