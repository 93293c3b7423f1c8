//! What an edit looks like by itself. Only a look of narration or of state is final; the rest is for trials to settle.

use serde_json::Value;
use wmcp_types::Tier;

use super::signs::{Signs, TEXTS_READ, is_event, is_measure, is_opaque};
use super::{Edit, Field, Kind, RELOAD, Source, same_name};
use crate::observer::{Aspect, Change};

/// How much an edit says of the app's state, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It tells of the call, or moves whatever the call does.
    Narration,
    /// It reads like a log, a toast or a counter of calls.
    Unlikely,
    /// Nothing ties it to the input.
    Likely,
    State,
}

impl Signs<'_> {
    pub fn read_data(&self, edit: &mut Edit) {
        // A counter passes through every small number, such as that of a row.
        let is_chance = |field: &Field| {
            let is_position = field.value.is_number() && field.may_pick() && edit.rise().is_some();
            (edit.kind() == Kind::Counted || is_position) && !same_name(&field.name, edit.key())
        };
        edit.holds_input = self.fields.iter().any(|field| edit.has(field) && !is_chance(field));
        edit.is_named = self.fields.iter().any(|field| edit.is_named_by(field));
        edit.role = self.role_of_data(edit);
        // A page's text has banners and counters beside its records.
        if edit.root == RELOAD && !edit.holds_input {
            edit.role = edit.role.min(Role::Unlikely);
        }
    }

    fn role_of_data(&self, edit: &Edit) -> Role {
        // In a list in memory, null stands for an object that is not read.
        if edit.source == Source::Memory && edit.value().is_null() && edit.kind() != Kind::Set {
            return Role::Narration;
        }
        let is_labelled = self.is_labelled(&edit.place) || (!edit.holds_input && self.is_counter(edit));
        if let Some(role) = self.role_as_record_of_call(edit, is_labelled) {
            return role;
        }
        let is_told = || self.is_copy(edit) || self.has_sentence(edit);
        match (is_labelled, edit.holds_input) {
            (true, true) if !self.has_sentence(edit) => Role::Likely,
            (true, _) => Role::Unlikely,
            _ if edit.is_named => Role::State,
            (_, true) if is_told() => Role::Likely,
            (_, true) => Role::State,
            _ if is_measure(edit) || self.is_copy(edit) => Role::Unlikely,
            _ if edit.source != Source::Reader && self.has_sentence(edit) => Role::Unlikely,
            _ if edit.source == Source::Memory || is_opaque(edit) => Role::Likely,
            _ if matches!(edit.kind(), Kind::Added | Kind::Counted) => Role::Likely,
            _ => Role::State,
        }
    }

    /// The role, if the edit keeps the call's name or time.
    fn role_as_record_of_call(&self, edit: &Edit, is_labelled: bool) -> Option<Role> {
        if !edit.holds_input && self.is_clock(edit) {
            // A time where there was none says that something has begun or ended.
            let has_begun = edit.before == Some(Value::Null) && !is_labelled;
            return Some(if has_begun { Role::Likely } else { Role::Narration });
        }
        if self.names_tool(edit.value()) {
            let is_given =
                |(key, value): (&String, &Value)| self.fields.iter().any(|field| field.is(key, value));
            let holds_on_top =
                edit.value().as_object().map_or(edit.holds_input, |members| members.iter().any(is_given));
            return Some(if holds_on_top { Role::Unlikely } else { Role::Narration });
        }
        is_event(edit).then_some(Role::Unlikely)
    }

    /// `changes` are those that the edit stands for.
    pub fn read_screen(&self, edit: &mut Edit, changes: &[&Change]) {
        let is_given = |field: &Field, text: &str| {
            field.is("", &text.into()) || (field.is_in(text) && self.own(text).is_empty())
        };
        let is_bare = |text: String| self.fields.iter().any(|field| is_given(field, &text));
        edit.holds_input = edit.aspect != Some(Aspect::Pixels) && edit.texts().take(TEXTS_READ).any(is_bare);
        edit.role = self.role_on_screen(edit, changes);
    }

    fn role_on_screen(&self, edit: &Edit, changes: &[&Change]) -> Role {
        let is_filled = changes.iter().all(|change| change.filled);
        let names_tool = self.names_tool(edit.value());
        if is_filled || names_tool || (!edit.holds_input && self.is_clock(edit)) {
            return Role::Narration;
        }
        if edit.kind() == Kind::Set && self.has_new_id(edit) {
            return Role::Likely;
        }
        if changes.iter().all(|change| change.tier == Tier::Announced) {
            return Role::Unlikely;
        }
        let is_labelled = self.is_labelled(&edit.root);
        if edit.holds_input {
            return if edit.is_control() || is_labelled { Role::Likely } else { Role::State };
        }
        let is_told = || {
            self.is_counter(edit)
                || self.is_status_line(edit)
                || edit.texts().take(TEXTS_READ).any(|text| self.tells_of_call(&text))
        };
        let is_text = changes.iter().any(|change| change.is_text());
        if is_labelled || (is_text && is_told()) { Role::Unlikely } else { Role::Likely }
    }
}
