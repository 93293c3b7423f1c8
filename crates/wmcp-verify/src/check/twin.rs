//! A second page in the same known state. Its records have ids of their own, which the judge must not see.

use serde_json::Value;
use wmcp_browser::Page;
use wmcp_judge::recording::Recording;
use wmcp_types::json::plain;
use wmcp_types::text::replace_word;

use crate::trial::Captures;

/// A shorter id stands in other places by chance.
const DISTINCTIVE_LENGTH: usize = 4;

pub(super) struct Twin {
    pub page: Page,
    /// What the first page and the twin have captured under one name, where that differs.
    ids: Vec<(String, String)>,
}

impl Twin {
    pub fn new(page: Page, first: &Captures, own: &Captures) -> Self {
        let pairs = first.iter().filter_map(|(name, id)| Some((plain(id), plain(own.get(name)?))));
        Self { page, ids: pairs.filter(|(id, own)| id != own && id.len() >= DISTINCTIVE_LENGTH).collect() }
    }

    /// An input for the first page, with the twin's ids.
    pub fn input(&self, input: &Value) -> Value {
        let text = self.ids.iter().fold(input.to_string(), |text, (id, own)| replace_word(&text, id, own));
        wmcp_types::json::parse(&text).unwrap_or_else(|_| input.clone())
    }

    /// A recording on the twin, with the first page's ids.
    pub fn recording(&self, recording: Recording) -> Recording {
        let Some(text) = self.ids.first().and_then(|_| serde_json::to_string(&recording).ok()) else {
            return recording;
        };
        let text = self.ids.iter().fold(text, |text, (id, own)| replace_word(&text, own, id));
        serde_json::from_str(&text).unwrap_or(recording)
    }
}
