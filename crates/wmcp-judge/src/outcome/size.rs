//! Keeps what is remembered of a call small, whatever the size of its reply or its schema.

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::clip;

use super::Outcome;
use crate::claim::{unwrapped, unwrapped_texts};
use crate::recording::Recording;

/// An output with more values than this has its lists cut.
const MANY_VALUES: usize = 2000;
const KEPT_ITEMS: usize = 20;
const KEPT_MEMBERS: usize = 100;
/// Far more than a report shows, so that no secret is cut in two there.
const KEPT_TEXT: usize = 16_000;

impl Recording {
    /// A claim shows in the outline of a reply, so the rest of a huge one need not be copied and read.
    pub fn with_short_output(mut self) -> Self {
        if let Some(whole) = self.reply.large_output.take() {
            let parts = unwrapped_texts(whole.as_str());
            self.uncut_length = Some(parts.iter().map(|part| part.chars().count()).sum());
            cut(&mut self.reply.output);
        } else if is_huge(&self.reply.output) {
            self.uncut_length = Some(length(&self.reply.output));
            cut(&mut self.reply.output);
        }
        self
    }
}

impl Outcome {
    /// How many characters of the output a model would read. An image is not read as text.
    pub fn output_length(&self) -> usize {
        let own = || unwrapped(&self.reply.output).iter().map(|part| plain(part).chars().count()).sum();
        self.uncut_length.unwrap_or_else(own)
    }

    /// Without what only a check needs.
    pub fn for_probe(mut self) -> Self {
        self.tool.input_schema = None;
        self.tool.description = String::new();
        self.landing = self.landing.map(|_| Default::default());
        self.edits.truncate(KEPT_ITEMS);
        let text = plain(&self.reply.output);
        if text.len() > KEPT_TEXT {
            self.reply.replace_output(clip(&text, KEPT_TEXT).into());
        }
        self
    }
}

/// Whether it is too large to be copied without need.
pub fn is_huge(output: &Value) -> bool {
    fn weight(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(members) => members.values().map(weight).sum(),
            Value::String(text) => 1 + text.len() / 50,
            _ => 1,
        }
    }
    weight(output) > MANY_VALUES
}

fn length(output: &Value) -> usize {
    match output["content"].as_array() {
        Some(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str()).map(|text| text.chars().count()).sum()
        }
        None => plain(output).chars().count(),
    }
}

fn cut(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.truncate(KEPT_ITEMS);
            items.shrink_to_fit();
            for item in items {
                cut(item);
            }
        }
        Value::Object(members) => {
            // How the call went may be said first or last.
            let middle = KEPT_MEMBERS..members.len().saturating_sub(KEPT_ITEMS);
            let all = std::mem::take(members).into_iter().enumerate();
            *members = all.filter(|(at, _)| !middle.contains(at)).map(|(_, member)| member).collect();
            for member in members.values_mut() {
                cut(member);
            }
        }
        Value::String(text) if text.len() > KEPT_TEXT => match serde_json::from_str(text) {
            Ok(mut inner) => {
                cut(&mut inner);
                *text = inner.to_string();
            }
            Err(_) => *text = clip(text, KEPT_TEXT),
        },
        _ => {}
    }
}
