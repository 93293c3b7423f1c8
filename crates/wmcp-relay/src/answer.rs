//! What an agent gets back from any tool of the relay.

use serde::Serialize;
use serde_json::{Value, json};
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

    /// A list of tools, whose schemas would take several times the tokens if they were indented.
    pub(crate) fn compact(result: &impl Serialize) -> Self {
        let data = json!(result);
        Self { text: data.to_string(), data: Some(data), ..Self::default() }
    }

    pub(crate) fn indented(result: &impl Serialize) -> Self {
        let data = json!(result);
        Self { text: format!("{data:#}"), data: Some(data), ..Self::default() }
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
        Self { failure: Some(result.code), ..Self::indented(&result) }
    }
}
