//! Where the values of one field land in a record, as one call after another is given them.

use serde_json::Value;
use wmcp_types::Claim;
use wmcp_types::json::plain;
use wmcp_types::text::contains_word;

use super::{Record, says_more};
use crate::outcome::Outcome;
use crate::state::{is_same, resembles, same_name, squashed};

pub struct FieldTrial {
    pub value: Value,
    pub call: Outcome,
    /// What it was read as before the call. For a tool that makes records, the one that it made last.
    pub before: Option<Record>,
    pub after: Record,
}

pub struct FieldTrials<'a> {
    pub name: &'a str,
    /// Those of its `enum`, or else empty.
    pub members: &'a [Value],
    /// The extremes that its schema states.
    pub limits: &'a [Value],
    pub trials: Vec<FieldTrial>,
}

/// Where a field lands.
#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    pub place: String,
    /// The values that were seen there.
    pub values: Vec<Value>,
    /// A new value joins the old ones.
    pub accumulates: bool,
}

/// A trial whose value did not land.
#[derive(Debug, Clone, PartialEq)]
pub struct Miss {
    pub trial: usize,
    pub place: String,
    /// The place kept what it had.
    pub is_ignored: bool,
    /// And so did the rest of the record.
    pub is_idle: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FieldFate {
    /// With the values that did not.
    Lands(Landing, Vec<Miss>),
    /// The record has a place for it, which no value changed.
    Ignored(Miss),
    Unseen,
}

impl FieldTrials<'_> {
    pub fn fate(&self) -> FieldFate {
        match self.landing() {
            Some(landing) => {
                let misses = (0..self.trials.len()).filter_map(|trial| self.miss(trial, &landing)).collect();
                FieldFate::Lands(landing, misses)
            }
            None => self.ignored().map_or(FieldFate::Unseen, FieldFate::Ignored),
        }
    }

    fn accepted(&self) -> impl Iterator<Item = &FieldTrial> {
        self.trials.iter().filter(|trial| trial.call.is_accepted())
    }

    fn is_namesake(&self, place: &str) -> bool {
        place.trim_end_matches("/*").rsplit('/').next().is_some_and(|key| same_name(self.name, key))
    }

    /// The place to which most values came.
    fn landing(&self) -> Option<Landing> {
        let came = |trial: &FieldTrial, place: &str| {
            trial.after.has(place, &trial.value)
                && trial.before.as_ref().is_none_or(|before| !before.has(place, &trial.value))
        };
        let arrivals = |place: &str| {
            self.accepted()
                .filter(|trial| {
                    came(trial, place)
                        && (trial.before.is_some() || trial.value.is_string() && self.members.is_empty())
                })
                .count()
        };
        let places = self.accepted().flat_map(|trial| trial.after.places().map(|(place, _)| place));
        let place = places.filter(|place| arrivals(place) > 0).min_by_key(|place| {
            (!self.is_namesake(place), Record::is_in_list(place), std::cmp::Reverse(arrivals(place)))
        })?;
        // A log of changes has each value that was asked for.
        if Record::is_in_list(place) && self.own_place().is_some() {
            return None;
        }
        let mut values: Vec<Value> = Vec::new();
        let mut accumulates = false;
        for trial in self.accepted().filter(|trial| trial.after.has(place, &trial.value)) {
            accumulates |=
                values.last().is_some_and(|last| *last != trial.value && trial.after.has(place, last));
            if !values.contains(&trial.value) {
                values.push(trial.value.clone());
            }
        }
        // One number may equal a sum or a count by chance.
        let is_proved = values.len() > 1 || !values[0].is_number();
        is_proved.then(|| Landing { place: place.into(), values, accumulates })
    }

    fn miss(&self, position: usize, landing: &Landing) -> Option<Miss> {
        let FieldTrial { value, call, before, after } = &self.trials[position];
        let place = landing.place.as_str();
        let landed = self.accepted().find(|trial| trial.after.has(place, &trial.value))?;
        if call.reading.claim != Claim::Success
            || after.has(place, value)
            || self.owns_up(&self.trials[position], &landed.call)
        {
            return None;
        }
        let before = before.as_ref()?;
        let changes = after.news_since(before);
        let is_ignored = after.at(place) == before.at(place);
        let is_elsewhere = changes
            .iter()
            .any(|other| !Record::is_in_list(other) && *other != place && after.has(other, value));
        let held = after.at(place).first().filter(|_| !Record::is_in_list(place));
        let is_normalised = held
            .is_some_and(|held| resembles(value, held) && !value.is_boolean() && !self.is_other_member(held));
        if is_elsewhere || (is_normalised && !is_ignored) {
            return None;
        }
        let is_telling = match held {
            _ if is_ignored => {
                landing.accumulates || landing.values.iter().any(|earlier| before.has(place, earlier))
            }
            Some(held) if self.limits.contains(value) && value.is_number() => held.is_number() && *value != 0,
            Some(held) if self.limits.contains(value) => is_cut(value, held),
            Some(held) => self.is_other_member(held) && self.is_namesake(place) && landing.values.len() > 1,
            None => false,
        };
        is_telling.then(|| Miss {
            trial: position,
            place: place.into(),
            is_ignored,
            is_idle: changes.is_empty(),
        })
    }

    fn is_other_member(&self, held: &Value) -> bool {
        self.members.iter().any(|member| is_same(member, held))
    }

    /// The place outside any list that has the field's name, or else a member of its `enum`.
    fn own_place(&self) -> Option<&str> {
        let record = &self.trials.last()?.after;
        if record.is_text() {
            let text = plain(&record.at("")[0]).to_lowercase();
            let is_said = |word: &str| contains_word(&text, &word.to_lowercase());
            return (is_said(self.name) || self.members.iter().any(|member| is_said(&plain(member))))
                .then_some("");
        }
        let single = || record.places().filter(|(place, _)| !Record::is_in_list(place));
        let is_named =
            |place: &str| place.rsplit('/').next().is_some_and(|key| squashed(key) == squashed(self.name));
        let is_member = |value: &Value| value.is_string() && self.members.contains(value);
        let named = single().find(|(place, _)| is_named(place));
        named.or_else(|| single().find(|(_, values)| values.iter().any(is_member))).map(|(place, _)| place)
    }

    fn ignored(&self) -> Option<Miss> {
        let place = self.own_place()?;
        let accepted: Vec<&FieldTrial> =
            self.accepted().filter(|trial| trial.call.reading.claim == Claim::Success).collect();
        let first = accepted.first()?;
        let is_alike = |trial: &&FieldTrial| {
            let is_given = |other: &str| {
                let sent = wmcp_types::json::leaves(&trial.call.input);
                let is_new = |(name, value): &&(&str, &Value)| {
                    *name != self.name && first.call.input.get(name) != Some(value)
                };
                sent.iter().filter(is_new).any(|(_, value)| trial.after.has(other, value))
            };
            let is_books = |other: &&str| {
                Record::is_in_list(other) || is_given(other) || trial.after.at(other).iter().all(is_generated)
            };
            let changes = trial.after.news_since(&first.after);
            !changes.contains(&place) && changes.iter().all(is_books)
        };
        let has_variety = accepted.iter().any(|trial| trial.value != first.value);
        if !has_variety || !accepted.iter().all(is_alike) {
            return None;
        }
        let is_missing = |trial: &FieldTrial| {
            let is_held = |(other, values): (&str, &[Value])| {
                let is_near = |held: &Value| resembles(&trial.value, held) && !held.is_null();
                let is_key = other.split('/').any(|key| is_same(&trial.value, &key.into()));
                let may_hold = other == place || (trial.value.is_string() && !Record::is_in_list(other));
                is_key || (may_hold && (values.iter().any(is_near) || trial.after.has(other, &trial.value)))
            };
            trial.call.reading.claim == Claim::Success && !trial.after.places().any(is_held)
        };
        let trial = self.trials.iter().position(is_missing)?;
        Some(Miss { trial, place: place.into(), is_ignored: true, is_idle: true })
    }

    pub fn owns_up(&self, trial: &FieldTrial, plain_success: &Outcome) -> bool {
        says_more(&trial.call, plain_success, self.trials.iter().map(|trial| &trial.after))
    }
}

/// A reader that shortens a text marks the cut.
fn is_cut(given: &Value, held: &Value) -> bool {
    given.as_str().zip(held.as_str()).is_some_and(|(given, held)| !held.is_empty() && given.starts_with(held))
}

/// An id, a slug or a tag of a revision, which each record or each write gets anew.
fn is_generated(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        text.len() > 3 && !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit() || c == '-')
    })
}
