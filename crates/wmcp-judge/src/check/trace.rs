//! Finds out what became of one field, by calling the tool with other values for it.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::Tier;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::clip;

use super::case::{Asked, Case};
use super::held::is_already_so;
use super::landing::{Fate, namesake};
use super::once::has_surely_acted;
use super::variants::{Variant, nonsense};
use crate::outcome::Outcome;
use crate::state::{
    Edit, Field, Kind, Role, Step, day_of, fields, id_of, in_other_units, is_id_name, is_same, resembles,
    squashed,
};

/// A text up to this long may be the code for a name.
pub(super) const CODE_LENGTH: usize = 4;
const QUOTED_VALUE: usize = 60;

/// One field that was not seen to land.
pub(super) struct Trace<'a> {
    pub case: &'a Case,
    pub acts: &'a [&'a Edit],
    pub field: &'a Field,
    pub others_landed: bool,
}

impl Trace<'_> {
    pub fn fate(&self) -> Asked<Fate> {
        Ok(match self.fate_by_trials()? {
            // The id steers the call, and yet that may be to the wrong record.
            Fate::Landed if self.acts.iter().any(|edit| self.is_on_neighbour(edit)) => {
                Fate::Untraced(self.field.path.clone())
            }
            fate => fate,
        })
    }

    /// Whether it changed another record of the list that has the one whose id the field gives.
    fn is_on_neighbour(&self, edit: &Edit) -> bool {
        let is_named = |record: &Value| id_of(record).is_some_and(|id| is_same(&self.field.value, id));
        let root = self.case.root_of(edit);
        let item = edit.steps.iter().rposition(|step| matches!(step, Step::Index(_)));
        let list = root.zip(item).and_then(|(root, item)| root.before_at(&edit.steps[..item])?.as_array());
        is_id_name(&self.field.name)
            && edit.kind() != Kind::Added
            && edit.record_id().is_some_and(|id| !is_same(&self.field.value, id))
            && list.is_some_and(|list| list.iter().any(is_named))
    }

    fn fate_by_trials(&self) -> Asked<Fate> {
        let Self { case, field, .. } = *self;
        if namesake(field, self.acts).is_some_and(|(_, found)| resembles(&field.value, found)) {
            return Ok(Fate::Landed);
        }
        if case.replay()?.is_none() {
            return Ok(self.without_twin());
        }
        let mut alike = None;
        for value in case.other_values(field, true) {
            let Some(variant) = case.vary(field, value)? else {
                // The trials ran out, which is no sign that the field landed.
                let fate = self.without_twin();
                return Ok(if matches!(fate, Fate::Landed) {
                    Fate::Untraced(field.path.clone())
                } else {
                    fate
                });
            };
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
            // The other value was there already.
            (Some(_), None) => false,
            _ => case.plain_imprint(variant.call) != case.plain_imprint(case.twin()),
        }
    }

    /// The edit that has the variant's value or is named by it, and the name that the value has there.
    fn landing_of<'v>(&self, variant: &Variant<'v>) -> Option<(&'v Edit, Option<&'v str>)> {
        // An id or a member of an enum is not there by chance, even if the call itself has put it there too.
        let is_free = self.case.members_of(self.field).is_empty() && !is_id_name(&self.field.name);
        let acts =
            if is_free { variant.own_acts(self.case) } else { self.case.acts_among(&variant.call.edits) };
        let by_value = acts.iter().find_map(|edit| {
            let (key, _) = edit.scalars().into_iter().find(|(key, value)| variant.field.is(key, value))?;
            Some((*edit, Some(key)))
        });
        let by_step = || {
            acts.iter()
                .find(|edit| edit.rise().is_some() && edit.has(&variant.field))
                .map(|edit| (*edit, Some(edit.key())))
        };
        let by_unit = || {
            let is_scaled = |edit: &&&Edit| {
                let numbers = edit.value().as_f64().zip(variant.field.value.as_f64());
                numbers.is_some_and(|(found, own)| {
                    own > 1.0 && in_other_units(found).any(|it| (it - own).abs() < 1e-6)
                })
            };
            acts.iter()
                .filter(|edit| !edit.is_obscure())
                .find(is_scaled)
                .map(|edit| (*edit, Some(edit.key())))
        };
        let by_name = || acts.iter().find(|edit| edit.is_named_by(&variant.field)).map(|edit| (*edit, None));
        // A record that has a member of the field's name is picked by something else.
        by_value
            .or_else(by_step)
            .or_else(by_unit)
            .or_else(|| by_name().filter(|_| namesake(self.field, self.acts).is_none()))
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
        let is_by_step =
            edit.has(&variant.field) && edit.rise().is_some() && !variant.field.is(edit.key(), edit.value());
        let found =
            if is_by_step { Some(own.and_then(Edit::rise).unwrap_or_default().abs().into()) } else { found };
        let is_normalised =
            |found: &Value| resembles(&field.value, found) || (!edit.is_data() && field.is_in(&plain(found)));
        if found.as_ref().is_some_and(is_normalised) || case.says_more_than(variant.call) {
            return Ok(Fate::Landed);
        }
        if own.is_none() && is_already_so(case, variant) {
            return Ok(Fate::Untraced(field.path.clone()));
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
        let is_member = |value: &Value| case.members_of(field).iter().any(|member| is_same(member, value));
        let is_plain = !field.value.is_string()
            || found.as_ref().is_some_and(|found| self.is_cut_to(found))
            || own.is_none()
            || found.as_ref().is_some_and(|found| are_dates(&field.value, found))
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
        let is_new = |edit: &Edit| {
            !case.twin().edits.iter().any(|own| own.is_at(edit) && (own.is_data() || own.holds_input))
        };
        !has_surely_acted(case, self.acts)
            && variant.call.edits.iter().any(|edit| is_record(edit) && is_new(edit))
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
                && self.others_landed
                && (is_echoed || !is_logged))
    }

    /// The last resort, where no call that took its value as given shows how the tool replies then.
    pub fn may_warn(&self) -> bool {
        let warning = regex!(
            r"(?i)warn|adjust|clamp|capp|limit|\bmax|\bmin(imum)?\b|instead|default|truncat|shorten|ignor|\b(only|but|not)\b"
        );
        let parts = self.case.first().reply_parts();
        let mut said =
            parts.iter().flat_map(leaves).filter(|(_, value)| value.is_string() || **value == true);
        said.any(|(key, value)| warning.is_match(key) || warning.is_match(&plain(value)))
    }

    pub fn is_cut_to(&self, found: &Value) -> bool {
        let found = squashed(&plain(found));
        (found.is_empty() || found.len() > CODE_LENGTH)
            && squashed(&plain(&self.field.value)).starts_with(&found)
    }

    pub fn reason(&self, what: String) -> String {
        let Field { path, value, .. } = self.field;
        format!("it claims success, but {path} {} {what}", quoted(value))
    }
}

pub(super) fn are_dates(one: &Value, other: &Value) -> bool {
    [one, other].iter().all(|value| value.as_str().and_then(day_of).is_some())
}

pub(super) fn quoted(value: &Value) -> String {
    clip(&value.to_string(), QUOTED_VALUE)
}
