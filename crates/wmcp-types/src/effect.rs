//! What a call changed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much a change proves, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Local and session storage, cookies, IndexedDB.
    Stored,
    /// Non-GET requests and WebSocket frames.
    Sent,
    /// Lasting changes of the URL or the document.
    Shown,
    /// The page repeating its claim: live regions, dialogs, toasts and logs.
    Announced,
}

impl Tier {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::Sent => "sent",
            Self::Shown => "shown",
            Self::Announced => "announced",
        }
    }
}

/// One difference between the page before a call and after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub tier: Tier,
    #[serde(rename = "where")]
    pub place: String,
    /// What went away: null for nothing, an array for several values.
    pub before: Value,
    /// What appeared, in the same form. For a request, its `status` and `body`.
    pub after: Value,
    /// The change holds one of the input's values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_input: bool,
    /// A request that carries the input's values and is not analytics.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
    /// The browser filled this form control. It is no act of the page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub filled: bool,
    /// How a request fared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Answered with a status below 400, or a WebSocket frame that left.
    Accepted,
    /// Answered with 4xx or 5xx, or with JSON that says it failed.
    Rejected,
    /// No answer came: a network error, or still under way.
    Unanswered,
    /// The server took it, and `--drop-ack` lost the answer.
    AckDropped,
    /// Stopped by the audit's consent rules.
    Blocked,
}

/// Where an app's state was read, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StateSource {
    /// One of the page's own tools that only reads.
    Reader,
    /// A GET request of the page, made again, or a reload.
    Server,
    Storage,
    /// What the tools' code can reach.
    Memory,
    Screen,
}

impl StateSource {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Server => "server",
            Self::Storage => "storage",
            Self::Memory => "memory",
            Self::Screen => "screen",
        }
    }
}

/// A record of the app's state that a call added, changed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateChange {
    pub source: StateSource,
    #[serde(rename = "where")]
    pub place: String,
    /// Null for a record that was added.
    pub before: Value,
    /// Null for one that was removed.
    pub after: Value,
}

impl Effect {
    pub fn new(tier: Tier, place: impl Into<String>, before: Value, after: Value) -> Self {
        Self {
            tier,
            place: place.into(),
            before,
            after,
            holds_input: false,
            write: false,
            filled: false,
            delivery: None,
        }
    }
}
