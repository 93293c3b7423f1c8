//! A dialog of the browser's own.

use serde::Serialize;
use serde_json::Value;
use wmcp_types::text::clip;

use crate::cdp::text;

/// An `alert`, `confirm`, `prompt` or `beforeunload` dialog. Until it is answered, the page does nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenDialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub default_prompt: String,
}

impl OpenDialog {
    pub(crate) fn read(params: &Value) -> Self {
        Self {
            kind: text(params, "type").into(),
            message: clip(text(params, "message"), 2000),
            default_prompt: clip(text(params, "defaultPrompt"), 2000),
        }
    }
}
