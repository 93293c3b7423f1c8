//! What a script says to its host. `prelude.js` writes these, and reads the host's answers.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Message {
    /// The script waits for an answer with this id.
    Ask {
        id: u64,
        ask: Ask,
    },
    Log {
        text: String,
    },
    Warning {
        text: String,
    },
    Returned {
        output: Option<Value>,
    },
    Failed {
        error: String,
    },
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Ask {
    Open { url: String },
    Page { page: u64 },
    Close { page: u64 },
    Call { page: u64, name: String, input: Value },
}
