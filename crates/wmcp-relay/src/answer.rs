//! What an agent gets back from any tool of the relay.

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_types::large::JsonText;
use wmcp_verify::Secrets;

use crate::RelayError;
use crate::results::{CallStatus, ErrorResult};

#[derive(Debug, Clone, Default)]
pub struct Answer {
    pub text: String,
    /// The same as an object, where the text is JSON.
    pub data: Option<Value>,
    /// The media type and the base64 of each.
    pub images: Vec<(String, String)>,
    /// The kind of failure, if it is one.
    pub failure: Option<&'static str>,
    /// What the `output` of `data` is the outline of, until the answer is fitted.
    pub large_output: Option<JsonText>,
}

impl Answer {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A page may repeat the password that it was given from the environment.
    pub(crate) fn without_variables(mut self) -> Self {
        let secrets = Secrets::default();
        if !secrets.is_empty() {
            self.text = secrets.redact(&self.text);
            if let Some(data) = &mut self.data {
                secrets.redact_json(data);
            }
        }
        self
    }

    pub(crate) fn json(result: &impl Serialize) -> Self {
        let data = json!(result);
        Self { text: serde_json::to_string(&data).unwrap_or_default(), data: Some(data), ..Self::default() }
    }
}

impl From<RelayError> for Answer {
    fn from(error: RelayError) -> Self {
        let problems = match &error {
            RelayError::Invalid(problems) => Some(problems.as_slice()),
            _ => None,
        };
        let result =
            ErrorResult { status: CallStatus::Error, error: error.to_string(), code: error.code(), problems };
        Self { failure: Some(result.code), ..Self::json(&result) }
    }
}
