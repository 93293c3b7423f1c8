//! Recognises the input's values in what a call left behind.

use serde_json::Value;
use wmcp_types::json::{leaves, plain};
use wmcp_types::recording::Snapshot;
use wmcp_types::text::contains_word;

const MAX_VALUES: usize = 200;
/// Shorter text turns up inside other text by chance.
const DISTINCTIVE_LENGTH: usize = 3;

pub(super) struct InputValues<'a> {
    /// The name of each value's field, the value, and its text.
    values: Vec<(&'a str, &'a Value, String)>,
}

impl<'a> InputValues<'a> {
    pub fn of(input: &'a Value) -> Self {
        Self {
            values: leaves(input)
                .into_iter()
                .filter(|(_, leaf)| *leaf != input)
                .take(MAX_VALUES)
                .map(|(name, value)| (name, value, plain(value)))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether free text holds a string of the input. A number there could be anything's.
    pub fn in_text(&self, text: &str) -> bool {
        let distinctive =
            self.values.iter().filter(|(_, value, own)| value.is_string() && own.len() >= DISTINCTIVE_LENGTH);
        distinctive.into_iter().any(|(_, _, own)| contains_word(text, own))
    }

    /// Whether a stored field holds a value of the input. Common ones count only under the input's own name.
    pub fn in_field(&self, name: &str, value: &Value) -> bool {
        let text = plain(value);
        let is_common = matches!(text.as_str(), "" | "0" | "1" | "true" | "false" | "null" | "[]" | "{}");
        self.has_field(name, value)
            || (!is_common && self.values.iter().any(|(_, _, own)| *own == text))
            || self.in_text(&text)
    }

    /// Whether the input has this value under this name.
    pub fn has_field(&self, name: &str, value: &Value) -> bool {
        let text = plain(value);
        self.values.iter().any(|(own_name, _, own)| *own == text && own_name.eq_ignore_ascii_case(name))
    }

    /// Whether the page or its storage has every value of the input. A flag can be held in any form, so it counts as held.
    pub fn all_in(&self, page: &Snapshot) -> bool {
        let frames = || page.frames.iter();
        let shown = frames().flat_map(|frame| &frame.facts).map(|fact| fact.value.to_lowercase());
        let stored = frames().flat_map(|frame| &frame.storage).map(|(_, text)| text.to_lowercase());
        let other = frames().map(|frame| {
            format!("{} {}", frame.url, serde_json::to_string(&frame.databases).unwrap_or_default())
                .to_lowercase()
        });
        let cookies = page.cookies.iter().map(|cookie| cookie.value.to_lowercase());
        let telling = self
            .values
            .iter()
            .filter(|(_, value, own)| (value.is_string() || value.is_number()) && !own.is_empty());
        let mut lacking: Vec<String> = telling.map(|(.., own)| own.to_lowercase()).collect();
        let mut texts = shown.chain(stored).chain(other).chain(cookies);
        while !lacking.is_empty()
            && let Some(text) = texts.next()
        {
            lacking.retain(|own| !contains_word(&text, own));
        }
        !self.is_empty() && lacking.is_empty()
    }

    /// Whether `text` is exactly one of the input's values.
    pub fn equals(&self, text: &str) -> bool {
        self.values.iter().any(|(_, value, own)| own == text && !value.is_null() && !own.is_empty())
    }
}
