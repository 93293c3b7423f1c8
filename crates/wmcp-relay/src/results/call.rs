//! The results of calls and scripts.

use serde::Serialize;
use serde_json::Value;
use wmcp_schema::Problem;
use wmcp_types::large::JsonText;
use wmcp_types::{Effect, Navigation};

use super::Advised;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum CallStatus {
    Completed,
    AwaitingUser,
    Canceled,
    Error,
}

/// Why no tool of a page was called.
#[derive(Serialize)]
pub(crate) struct ErrorResult<'a> {
    pub status: CallStatus,
    pub error: String,
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<&'a [Problem]>,
}

/// What a page's tool replied.
#[derive(Serialize)]
pub(crate) struct ToolReply {
    pub status: CallStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Advice after a navigation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// What the call waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// What `output` is the outline of.
    #[serde(skip)]
    pub large_output: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub navigation: Option<Navigation>,
    pub tool: String,
    pub origin: String,
    pub notice: &'static str,
    /// The kind of failure, if it is one.
    #[serde(skip)]
    pub failure: Option<&'static str>,
}

/// A reply, and what the relay knows besides.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CallResult {
    #[serde(flatten)]
    pub reply: ToolReply,
    /// Set if the relay chose the tab.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_id: Option<u64>,
    /// Set if the browser was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    /// Advice on a call that waits or timed out. Its reply has none then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale_suspect: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The records that the call changed, if effects are recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<wmcp_types::StateChange>,
    /// `None` unless effects are recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effects: Option<Vec<Effect>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unobserved: Vec<String>,
}

/// A call that waited for a person, and has ended.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FinishedCall {
    #[serde(flatten)]
    pub reply: ToolReply,
    pub input: Value,
    pub page_id: u64,
}

#[derive(Serialize)]
pub(crate) struct ScriptResult {
    pub status: CallStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// A line for each.
    pub calls: Vec<String>,
    /// Those that it opened and left open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<OpenedPage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenedPage {
    pub page_id: u64,
    pub url: String,
}

impl Advised for CallResult {
    fn next(&mut self) -> Option<&mut String> {
        self.reply.next.as_mut().or(self.next.as_mut())
    }

    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.warnings)
    }
}

impl Advised for ScriptResult {
    fn next(&mut self) -> Option<&mut String> {
        self.next.as_mut()
    }

    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.warnings)
    }
}
