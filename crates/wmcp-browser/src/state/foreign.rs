//! A call that wmcp did not make.

use serde_json::Value;
use wmcp_types::Reply;

/// A call that the page, an extension or another client made.
#[derive(Debug, Clone)]
pub struct ForeignCall {
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// `None` while it is under way.
    pub reply: Option<Reply>,
    pub(crate) frame: String,
    pub(crate) document: Option<u64>,
}
