//! The signs by which an edit shows, with no trial, that it may only tell of its call.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::Claim;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::{contains_word, listed, words};

use super::{Edit, Field, Kind, Root, Source, Step, id_of, same_name};
use crate::claim::{own_words, read_prose};
use crate::observer::times::{is_clock_reading, moves_a_time, without_times};
use crate::recording::Time;

/// The last resort where no other call can show that a place moves with every call.
const BOOKKEEPING: &str = "log logs audit history undo redo past activity feed debug trace last call calls attempts \
    invocations execution executions actions agent version revision rev renders seq etag nonce latency elapsed unsaved unread notifications";
const DRAFTS: &str = "draft drafts recent form query search searches input";
/// A text of this many words of its own is a sentence, and so is this many bytes of a script without spaces.
const SENTENCE: (usize, usize) = (3, 15);
/// A text up to this long is part of another by chance.
const CHANCE_LENGTH: usize = 8;
/// A label is no longer than this.
const LABEL_LENGTH: usize = 40;
/// How many texts of one edit are read.
pub(super) const TEXTS_READ: usize = 40;

/// What is known of the call whose edits are read.
pub(crate) struct Signs<'a> {
    pub tool: &'a str,
    pub input: &'a Value,
    pub fields: &'a [Field],
    pub reply: String,
    /// The reply out of its wrappers.
    pub parts: Vec<Value>,
    pub roots: &'a [Root],
    pub ended_at: Time,
    /// Every text that the roots held before the call.
    pub texts: OnceCell<HashSet<&'a str>>,
}

impl Signs<'_> {
    pub(super) fn own(&self, text: &str) -> BTreeSet<String> {
        own_words(text, self.input)
    }

    pub(super) fn names_tool(&self, value: &Value) -> bool {
        let is_no_plain_word = self.tool.contains(['_', '-', '.']) || self.tool != self.tool.to_lowercase();
        let is_field = |text: &str| self.fields.iter().any(|field| field.value == text);
        leaves(value).into_iter().any(|(key, leaf)| {
            leaf.as_str().is_some_and(|text| {
                let is_call =
                    text.contains(&format!("{}(", self.tool)) || key.to_lowercase().contains("tool");
                contains_word(text, self.tool) && (is_no_plain_word || is_call) && !is_field(text)
            })
        })
    }

    /// A word of the tool's own name is what the tool is about, as in `log_workout`.
    pub(super) fn is_labelled(&self, place: &str) -> bool {
        let own = words(self.tool);
        let is_own = |word: &String| own.iter().any(|own| same_name(own, word));
        words(place).iter().any(|word| listed(BOOKKEEPING, word) && !is_own(word))
    }

    pub(super) fn is_clock(&self, edit: &Edit) -> bool {
        if edit.is_data() && is_clock_reading(edit.key(), edit.before.as_ref(), edit.value(), self.ended_at) {
            return true;
        }
        let Some(before) = edit.before.as_ref().filter(|_| !edit.value().is_number()).map(plain) else {
            return false;
        };
        let after = edit.after.as_ref().map(plain).unwrap_or_default();
        without_times(&before) == without_times(&after) && !moves_a_time(&before, &after, self.ended_at)
    }

    /// Whether a text reads like a line of a log: it repeats the reply, or reports how something went.
    pub(super) fn tells_of_call(&self, text: &str) -> bool {
        let mut said = self.parts.iter().flat_map(leaves).filter_map(|(_, part)| part.as_str());
        let repeats = |said: &str| said.len() > CHANCE_LENGTH && text.contains(said);
        let is_phrase = text.contains(' ') || !text.is_ascii();
        is_phrase
            && !self.own(text).is_empty()
            && (said.any(repeats) || read_prose(text, self.input) != Claim::Unclear)
    }

    /// A sentence about the call, or about its input.
    pub(super) fn has_sentence(&self, edit: &Edit) -> bool {
        let is_about_input = |text: &str| {
            self.own(text).len() > 1
                && self.fields.iter().any(|field| field.value.is_string() && field.is_in(text))
        };
        let mut texts = edit.texts().take(TEXTS_READ).filter(|text| text.contains(' ') || !text.is_ascii());
        edit.after.is_some()
            && !self.is_given_back(edit.value())
            && texts.any(|text| {
                (is_about_input(&text) || self.tells_of_call(&text)) && !self.is_known(&text, edit)
            })
    }

    /// Whether the reply has this record, id and all, so that their words are alike for that reason.
    fn is_given_back(&self, record: &Value) -> bool {
        let said: Vec<(&str, &Value)> = self.parts.iter().flat_map(leaves).collect();
        id_of(record).is_some() && leaves(record).iter().all(|leaf| said.contains(leaf))
    }

    /// Whether the app had the text before, outside the list that it is now in, as it has a product's name.
    fn is_known(&self, text: &str, edit: &Edit) -> bool {
        let has_it = |data: &Value| leaves(data).into_iter().any(|(_, value)| *value == text);
        let own = self.roots.iter().find(|root| root.source == edit.source && root.name == edit.root);
        let list = &edit.steps[..edit.steps.len().saturating_sub(1)];
        let is_beside = own.and_then(|root| root.before_at(list)).is_some_and(has_it);
        let known = self.texts.get_or_init(|| {
            let all = self.roots.iter().filter_map(|root| root.before.as_ref()).flat_map(leaves);
            all.filter_map(|(_, value)| value.as_str()).collect()
        });
        known.contains(text) && !is_beside
    }

    /// One text became a sentence that shares no word with it.
    pub(super) fn is_status_line(&self, edit: &Edit) -> bool {
        let (Some(Value::String(before)), Some(Value::String(after))) = (&edit.before, &edit.after) else {
            return false;
        };
        let after = self.own(after);
        let is_sentence = after.len() >= SENTENCE.0
            || after.iter().any(|word| !word.is_ascii() && word.len() >= SENTENCE.1);
        is_sentence && self.own(before).is_disjoint(&after)
    }

    /// A short text that says what it counts, such as "3 calls".
    pub(super) fn is_counter(&self, edit: &Edit) -> bool {
        edit.value().as_str().is_some_and(|text| text.len() < LABEL_LENGTH && self.is_labelled(text))
    }

    /// The id that the call minted and gave in its reply.
    pub(super) fn has_new_id(&self, edit: &Edit) -> bool {
        let (Some(Value::String(before)), Some(Value::String(after))) = (&edit.before, &edit.after) else {
            return false;
        };
        let given = self.input.to_string();
        let id = regex!(r"\b[A-Za-z]+[-_]?[A-Za-z]*\d[A-Za-z\d]{2,}\b|\b[A-Z]+[-_][A-Z\d]{4,}\b");
        id.find_iter(after)
            .map(|id| id.as_str())
            .any(|id| self.reply.contains(id) && !given.contains(id) && !before.contains(id))
    }

    /// A list gained a copy of some part of the state, as a stack of undo steps does.
    pub(super) fn is_copy(&self, edit: &Edit) -> bool {
        let is_whole = |value: &&Value| {
            value.as_object().is_some_and(|it| !it.is_empty())
                || value.as_array().is_some_and(|it| !it.is_empty())
        };
        let members = edit.value().as_object().into_iter().flat_map(|members| members.values());
        let copies: Vec<&Value> = members.chain([edit.value()]).filter(is_whole).collect();
        let is_original = |value: &Value| {
            let members = value.as_object().into_iter().flat_map(|members| members.values());
            members.chain([value]).any(|part| copies.contains(&part))
        };
        matches!((edit.kind(), edit.steps.last()), (Kind::Added, Some(Step::Index(_))))
            && self.roots.iter().filter_map(|root| root.before.as_ref()).any(is_original)
    }
}

/// Whether it lies where an input that was refused may rightly be kept.
pub(crate) fn is_draft(edit: &Edit) -> bool {
    words(&edit.place).iter().any(|word| listed(DRAFTS, word) || listed(BOOKKEEPING, word))
}

/// A list gained a name with the data that goes with it, as a queue of analytics does.
pub(super) fn is_event(edit: &Edit) -> bool {
    let has_data = ["ecommerce", "payload", "args"].iter().any(|name| edit.value().get(name).is_some());
    edit.source == Source::Memory && edit.kind() == Kind::Added && has_data
}

/// A duration, a frame's time or a position in an animation.
pub(super) fn is_measure(edit: &Edit) -> bool {
    let has_many_decimals = |number: f64| (1e-3..0.999).contains(&(number * 1e4).fract().abs());
    edit.source == Source::Memory && edit.value().as_f64().is_some_and(has_many_decimals)
}

/// The page script gives binary data as its size and a checksum.
pub(crate) fn is_bytes(text: &str) -> bool {
    regex!(r"^\d+ bytes").is_match(text)
}

pub(crate) fn is_opaque(edit: &Edit) -> bool {
    edit.value().as_str().is_some_and(is_bytes)
}
