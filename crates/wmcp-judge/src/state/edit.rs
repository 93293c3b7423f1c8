//! One value that came, went or was replaced, with the record that holds it.

use std::sync::Arc;

use serde_json::{Map, Value};
use wmcp_types::StateChange;
use wmcp_types::json::{child_pointer, edit_strings, leaves, plain};
use wmcp_types::text::clip;

use super::field::{Field, is_id_name, is_same, number, same_name};
use super::{Role, Source, id_of};
use crate::credentials::{HIDDEN, hide_secret_fields, is_secret_name};
use crate::observer::Aspect;

const LISTED_TEXT: usize = 200;
/// How many members of a record or items of a list a report shows.
const LISTED_MEMBERS: usize = 24;
/// A record with more values than this has any small number somewhere.
const CHANCE_SIZE: usize = 20;
const LISTED_DEPTH: usize = 3;
/// Of a longer way to a record, the last steps are given.
const LISTED_STEPS: usize = 6;

#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub source: Source,
    /// A variable, a store, an address, a reading tool, or a place on the screen.
    pub root: String,
    pub steps: Vec<Step>,
    /// The root and the steps, with `*` for each that picks one record of many.
    pub place: String,
    /// `None` where there was nothing.
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// The object that it lies in.
    pub record: Option<Arc<Record>>,
    /// The unchanged values of the records around it, by which an input may name them.
    pub names: Arc<Vec<(String, Value)>>,
    /// What it looks like by itself.
    pub role: Role,
    /// It holds one of the input's values, standing alone.
    pub holds_input: bool,
    /// It lies in a record that the input picks.
    pub is_named: bool,
    pub is_secret: bool,
    /// What it is of an element.
    pub aspect: Option<Aspect>,
    /// A timer or a frame loop that is older than the call made it.
    pub is_unattributed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Debug, PartialEq)]
pub struct Record {
    /// How many steps lead to it.
    pub depth: usize,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Added,
    Removed,
    /// A number rose by one.
    Counted,
    Set,
}

impl Edit {
    pub(super) fn new(source: Source, root: &str, before: Option<Value>, after: Option<Value>) -> Self {
        Self {
            source,
            root: root.into(),
            steps: Vec::new(),
            place: root.into(),
            before,
            after,
            record: None,
            names: Arc::default(),
            role: Role::Likely,
            holds_input: false,
            is_named: false,
            is_secret: false,
            aspect: None,
            is_unattributed: false,
        }
    }

    pub fn kind(&self) -> Kind {
        match (&self.before, &self.after) {
            (None, _) => Kind::Added,
            (_, None) => Kind::Removed,
            _ if self.rise() == Some(1.0) => Kind::Counted,
            _ => Kind::Set,
        }
    }

    /// By how much a number changed.
    pub(crate) fn rise(&self) -> Option<f64> {
        Some(number(self.after.as_ref()?)? - number(self.before.as_ref()?)?)
    }

    /// A whole number in memory that rose or appeared, as a count of calls, of errors or of timers does.
    pub fn is_tally(&self) -> bool {
        let is_new = self.before.as_ref().is_none_or(Value::is_null);
        self.source == Source::Memory
            && self.role < Role::State
            && self.after.as_ref().is_some_and(Value::is_u64)
            && (is_new || self.rise().is_some_and(|rise| rise > 0.0))
    }

    /// Whether it comes from a source that has records, and not from text.
    pub fn is_data(&self) -> bool {
        self.source != Source::Screen
    }

    pub(crate) fn is_tied_to_input(&self) -> bool {
        self.holds_input || self.is_named
    }

    /// The id of the record that it is, or else lies in.
    pub(crate) fn record_id(&self) -> Option<&Value> {
        id_of(self.value())
            .or_else(|| self.names.iter().rfind(|(key, _)| key == "id" || key == "_id").map(|(_, id)| id))
    }

    /// Whether it is what a form control holds.
    pub(crate) fn is_control(&self) -> bool {
        matches!(&self.aspect, Some(Aspect::Value)) || self.aspect == Some(Aspect::Attribute("value".into()))
    }

    /// Nothing speaks for it but that it changed in memory, where libraries keep their own books.
    pub(crate) fn is_obscure(&self) -> bool {
        self.source == Source::Memory && self.role < Role::State && !self.holds_input
    }

    /// Lowest for the edit that tells most.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        (std::cmp::Reverse(self.role), self.is_obscure(), !self.is_data(), !self.holds_input, self.source)
    }

    pub(crate) fn is_at(&self, other: &Self) -> bool {
        self.source == other.source && self.place == other.place
    }

    /// Whether the place of one lies within that of the other.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.source == other.source
            && (self.place.starts_with(&other.place) || other.place.starts_with(&self.place))
    }

    /// The name that its value has.
    pub(crate) fn key(&self) -> &str {
        let key =
            self.steps.iter().rev().find_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
        key.map_or_else(|| self.root.rsplit([':', '/', '.']).next().unwrap_or_default(), String::as_str)
    }

    /// What came, or else what went.
    pub(crate) fn value(&self) -> &Value {
        self.after.as_ref().or(self.before.as_ref()).unwrap_or(&Value::Null)
    }

    /// Each scalar in its value, with its name.
    pub(crate) fn scalars<'e>(&'e self) -> Vec<(&'e str, &'e Value)> {
        let named =
            |(name, value): (&'e str, &'e Value)| (if name.is_empty() { self.key() } else { name }, value);
        leaves(self.value()).into_iter().map(named).collect()
    }

    /// Whether what came or went has the field's value.
    pub(crate) fn has(&self, field: &Field) -> bool {
        let by_step = || {
            self.rise()
                .zip(number(&field.value))
                .is_some_and(|(rise, own)| own.abs() > 1.0 && rise.abs() == own.abs())
        };
        let scalars = self.scalars();
        let is_chance =
            |key| field.value.is_number() && scalars.len() > CHANCE_SIZE && !same_name(&field.name, key);
        scalars.iter().any(|(key, value)| field.is(key, value) && !is_chance(key))
            || (self.is_data() && by_step())
    }

    /// Whether the field picks the record that changed: by a value of it, its key or its position.
    pub(crate) fn is_named_by(&self, field: &Field) -> bool {
        let is_new_item = matches!((self.kind(), self.steps.last()), (Kind::Added, Some(Step::Index(_))));
        let way = &self.steps[..self.steps.len() - usize::from(is_new_item)];
        let is_name = |(key, value): &(String, Value)| {
            field.is(key, value) && (field.may_pick() || same_name(&field.name, key))
        };
        (field.may_pick() && way.iter().any(|step| step.is_named_by(&field.value)))
            || self.names.iter().any(is_name)
    }

    /// Whether it lies in the element whose id the field gives.
    pub(crate) fn is_in_element(&self, field: &Field) -> bool {
        let id = self.root.strip_prefix('#').and_then(|path| path.split([' ', '.', '@']).next());
        is_id_name(&field.name) && id.is_some_and(|id| field.value == id)
    }

    pub(crate) fn pointer(steps: &[Step]) -> String {
        steps.iter().fold(String::new(), |pointer, step| match step {
            Step::Key(key) => child_pointer(&pointer, key),
            Step::Index(index) => format!("{pointer}/{index}"),
        })
    }

    fn located(&self, depth: usize) -> String {
        let first = depth.saturating_sub(LISTED_STEPS);
        let gap = if first > 0 { "…" } else { "" };
        format!("{} {gap}{}", self.root, Self::pointer(&self.steps[first..depth])).trim_end().into()
    }

    /// As a reason names it.
    pub(crate) fn described(&self) -> String {
        let side =
            |value: &Option<Value>| clip(&self.reported(value.as_ref(), true).to_string(), LISTED_TEXT / 2);
        let place =
            format!("{} {}", self.source.as_str(), clip(&self.located(self.steps.len()), LISTED_TEXT / 2));
        match self.kind() {
            Kind::Added => format!("{place} gained {}", side(&self.after)),
            Kind::Removed => format!("{place} lost {}", side(&self.before)),
            Kind::Counted | Kind::Set => {
                format!("{place} went from {} to {}", side(&self.before), side(&self.after))
            }
        }
    }

    /// A value that was replaced is shown within its record.
    pub(crate) fn change(&self) -> StateChange {
        let is_field = !self.value().is_object() && matches!(self.steps.last(), Some(Step::Key(_)));
        let (depth, before, after) = match self.record.as_ref().filter(|record| is_field && record.depth > 0)
        {
            Some(record) => (record.depth, Some(&record.before), Some(&record.after)),
            None => (self.steps.len(), self.before.as_ref(), self.after.as_ref()),
        };
        let is_own = depth == self.steps.len();
        let [before, after] = [before, after].map(|side| self.reported(side, is_own));
        StateChange { source: self.source, place: self.located(depth), before, after }
    }

    fn reported(&self, value: Option<&Value>, is_own: bool) -> Value {
        match value {
            None => Value::Null,
            Some(_) if self.is_secret || (is_own && self.is_data() && is_secret_name(self.key())) => {
                HIDDEN.into()
            }
            Some(value) => {
                let mut value = hide_secret_fields(abridged(value, LISTED_DEPTH));
                edit_strings(&mut value, &|text| *text = clip(text, LISTED_TEXT));
                value
            }
        }
    }

    /// The texts in its value.
    pub(crate) fn texts(&self) -> impl Iterator<Item = String> {
        leaves(self.value()).into_iter().map(|(_, value)| plain(value))
    }
}

impl Step {
    pub(crate) fn is_named_by(&self, value: &Value) -> bool {
        match self {
            Self::Key(key) => !value.is_boolean() && is_same(value, &key.as_str().into()),
            Self::Index(index) => value.as_u64() == Some(*index as u64),
        }
    }
}

/// With `…` for what lies deeper than `depth`, and for the rest of a long list.
pub(super) fn abridged(value: &Value, depth: usize) -> Value {
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => {
            let rest = (items.len() > LISTED_MEMBERS).then(|| "…".into());
            items.iter().take(LISTED_MEMBERS).map(|item| abridged(item, depth - 1)).chain(rest).collect()
        }
        Value::Object(members) => {
            let listed = members.iter().take(LISTED_MEMBERS);
            listed
                .map(|(key, member)| (key.clone(), abridged(member, depth - 1)))
                .collect::<Map<_, _>>()
                .into()
        }
        scalar => scalar.clone(),
    }
}
