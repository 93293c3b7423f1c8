//! What Chromium finds wrong with a form tool.

use serde_json::Value;

use crate::cdp::text;

/// One of Chromium's own warnings about a form tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FormIssue {
    /// Such as `ParameterMissingName`.
    pub kind: String,
    /// The form's `toolname`, if it has one.
    pub tool: Option<String>,
    /// The start tag of the offending element, abridged.
    pub element: String,
    pub(crate) node: u64,
    pub(crate) frame_id: String,
}

impl FormIssue {
    pub(crate) fn read(details: &Value) -> Option<Self> {
        let kind = text(details, "errorType").strip_prefix("FormModelContext")?.into();
        let node = details["violatingNodeId"].as_u64().unwrap_or_default();
        Some(Self {
            kind,
            tool: None,
            element: String::new(),
            node,
            frame_id: text(details, "frameId").into(),
        })
    }
}
