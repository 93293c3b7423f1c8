//! One call of a tool, and what came of it.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::Effect;
use crate::large::{self, JsonText};

/// How a call ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Completed,
    Threw,
    /// The document went away before the tool replied.
    Navigated,
    AwaitingUser,
    Cancelled,
    Timeout,
    Crashed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Threw => "threw",
            Self::Navigated => "navigated",
            Self::AwaitingUser => "awaiting_user",
            Self::Cancelled => "cancelled",
            Self::Timeout => "timeout",
            Self::Crashed => "crashed",
        }
    }
}

/// What a reply says about the call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Success,
    Refusal,
    Unclear,
}

impl Claim {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Refusal => "refusal",
            Self::Unclear => "unclear",
        }
    }
}

/// What a claim was read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClaimBasis {
    /// The site's convention in `wmcp.toml`.
    Convention,
    /// A throw, a flag, a status or an error field.
    Structure,
    /// Likeness to a reply that the tool gave when it accepted an input.
    Likeness,
    Prose,
    /// Data with no word on the outcome: a weak success.
    BareData,
    /// There was nothing to read.
    Nothing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Refuser {
    Browser,
    Page,
}

/// An `alert`, `confirm`, `prompt` or `beforeunload` dialog that opened during a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    pub accepted: bool,
}

impl Dialog {
    /// Whether the page asked a question and was told no.
    pub fn declined(&self) -> bool {
        !self.accepted && self.kind != "alert"
    }
}

/// Where a call took its frame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Navigation {
    pub url: String,
    /// Absent when no server answered.
    pub http_status: Option<u16>,
}

impl Navigation {
    /// Whether a server answered with 4xx or 5xx, or not at all.
    pub fn has_failed(&self) -> bool {
        self.http_status.map_or(self.url.starts_with("http"), |status| status >= 400)
    }

    /// What went wrong, worded to follow "the tool".
    pub fn failure(&self) -> Option<String> {
        let fate =
            self.http_status.map_or("did not load".into(), |status| format!("answered with HTTP {status}"));
        self.has_failed().then(|| format!("went to {}, which {fate}", self.url))
    }
}

/// Everything that an agent would learn from a call. The observer never receives one.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Reply {
    pub status: Status,
    pub output: Value,
    /// All of an output that is too large to be parsed. `output` is then its outline, and this is written in its place.
    #[serde(skip)]
    pub large_output: Option<JsonText>,
    /// The text that the tool returned, where `output` is only a reading of it, such as one that rounds a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_text: Option<String>,
    pub error: Option<String>,
    /// Set when `error` is the browser's own verdict on the input, as with form validation.
    #[serde(skip)]
    pub browser_refused: bool,
    /// Set when the page took a form's submission but gave no reply, so the browser made up `error`.
    #[serde(skip)]
    pub unanswered: bool,
    /// The size of an output that was too large to keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dialogs: Vec<Dialog>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub navigation: Option<Navigation>,
}

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("status", &self.status)?;
        match &self.large_output {
            Some(whole) => fields.serialize_entry("output", whole)?,
            None => fields.serialize_entry("output", &self.output)?,
        }
        if let Some(text) = &self.output_text {
            fields.serialize_entry("outputText", text)?;
        }
        fields.serialize_entry("error", &self.error)?;
        if let Some(bytes) = self.dropped_bytes {
            fields.serialize_entry("droppedBytes", &bytes)?;
        }
        if !self.dialogs.is_empty() {
            fields.serialize_entry("dialogs", &self.dialogs)?;
        }
        if let Some(navigation) = &self.navigation {
            fields.serialize_entry("navigation", navigation)?;
        }
        fields.end()
    }
}

impl Reply {
    pub fn completed(output: Value) -> Self {
        Self { output, ..Self::default() }
    }

    /// For a tool that returned `text`, which reads as `parsed`.
    pub fn of_text(text: String, parsed: Value) -> Self {
        let is_exact = !crate::json::has_long_number(&text);
        match parsed {
            Value::Object(_) | Value::Array(_) if is_exact => Self::completed(parsed),
            Value::Number(_) if !is_exact || crate::json::plain(&parsed) != text => {
                Self::completed(text.into())
            }
            _ => Self { output_text: Some(text), ..Self::completed(parsed) },
        }
    }

    pub fn of_large(output: JsonText) -> Self {
        Self { output: large::outline(output.as_str()), large_output: Some(output), ..Self::default() }
    }

    /// All of the output, at the cost of parsing one that is large.
    pub fn whole_output(&self) -> Cow<'_, Value> {
        match &self.large_output {
            Some(whole) => Cow::Owned(large::value_of(whole.as_str())),
            None => Cow::Borrowed(&self.output),
        }
    }

    /// With that as its `output`.
    pub fn parsed(mut self) -> Self {
        if let Some(whole) = self.large_output.take() {
            self.output = large::value_of(whole.as_str());
        }
        self
    }

    pub fn replace_output(&mut self, output: Value) {
        self.output = output;
        self.large_output = None;
    }

    /// With the output as the tool returned it.
    pub fn verbatim(mut self) -> Self {
        if let Some(text) = self.output_text.take() {
            self.replace_output(text.into());
        }
        self
    }

    pub fn ended(status: Status, error: impl Into<String>) -> Self {
        Self { status, error: Some(error.into()), ..Self::default() }
    }

    /// The error if there is one, otherwise the output, as text.
    pub fn text(&self) -> String {
        self.error.clone().unwrap_or_else(|| crate::json::plain(&self.output))
    }
}

/// The result of `wmcp call`, and the evidence for a verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallResult {
    #[serde(flatten)]
    pub reply: Reply,
    pub claim: Claim,
    pub claim_basis: ClaimBasis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<Refuser>,
    /// The records that it changed, without what only tells of the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<crate::StateChange>,
    pub effects: Vec<Effect>,
    /// How many more effects there were than `effects` lists.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub effects_omitted: usize,
    /// What the observer could not see, so that an empty `effects` is not taken for proof.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unobserved: Vec<String>,
    /// Uncaught errors of the page during the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub page_errors: Vec<String>,
}

impl CallResult {
    /// Whether `wmcp call` exits 0 for this result.
    pub fn passed(&self) -> bool {
        matches!(self.reply.status, Status::Completed | Status::Navigated) && self.claim != Claim::Refusal
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
