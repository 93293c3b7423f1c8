//! The proof that `wmcp check` gives.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Annotations, CallResult, Effect, Environment, Outcome, Screenshots, Source, StateChange};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    pub version: u32,
    pub url: String,
    pub tool: String,
    pub input: Value,
    pub mode: Mode,
    pub chrome_version: String,
    pub tool_surface: ToolSurface,
    /// What the observer held before the first call. For the automatic one, the old values at the places that changed.
    pub before: Value,
    /// The same after the first call of a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub between: Option<Value>,
    pub after: Value,
    /// Each call, with the effects that the verdict rests on.
    pub calls: Vec<CallResult>,
    /// The effects of all calls.
    pub effects: Vec<Effect>,
    /// The changes of the app's state that decided.
    #[serde(default)]
    pub state: Vec<StateChange>,
    pub verdict: CheckVerdict,
    pub generated_at: String,
    #[serde(default)]
    pub environment: Environment,
    /// Where the tool is registered.
    #[serde(default)]
    pub source: Option<Source>,
    /// Where a source map puts `source`, or the document where there is no `source`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_source: Option<Source>,
    /// As the script of `source` names its map.
    #[serde(skip)]
    pub source_map: Option<std::sync::Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshots: Option<Screenshots>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Once,
    /// The same call twice.
    Retry,
}

/// The tool's own contract.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolSurface {
    /// The names of all the page's tools.
    pub registered: Vec<String>,
    pub description: String,
    pub input_schema: Option<Value>,
    pub annotations: Annotations,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckVerdict {
    pub status: CheckStatus,
    pub code: Code,
    pub reason: String,
    /// How far an observer module's `effectCount` moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect_delta: Option<serde_json::Number>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum CheckStatus {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    EffectConfirmed,
    FalseSuccess,
    SilentEffect,
    HonestRefusal,
    DuplicateEffect,
    Idempotent,
    NoEffect,
    Inconclusive,
    WrongEffect,
}

impl CheckVerdict {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        let status = match code {
            Code::EffectConfirmed | Code::HonestRefusal | Code::Idempotent => CheckStatus::Pass,
            Code::FalseSuccess
            | Code::WrongEffect
            | Code::SilentEffect
            | Code::DuplicateEffect
            | Code::NoEffect => CheckStatus::Fail,
            Code::Inconclusive => CheckStatus::Inconclusive,
        };
        Self { status, code, reason: reason.into(), effect_delta: None }
    }

    pub fn outcome(&self) -> Outcome {
        match self.status {
            CheckStatus::Pass => Outcome::Passed,
            CheckStatus::Fail => Outcome::Failed,
            CheckStatus::Inconclusive => Outcome::CouldNotTell,
        }
    }
}
