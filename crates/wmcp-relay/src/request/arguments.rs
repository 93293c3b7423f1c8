//! Reads the arguments of a request. Its tool's schema has checked those that it declares.

use std::time::Duration;

use serde_json::Value;

use crate::RelayError;
use crate::tabs::PageId;

const MAX_TIMEOUT_MS: u64 = 86_400_000;

/// An argument of the wrong type counts as not given.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(pub &'a Value);

impl Arguments<'_> {
    pub fn text(self, name: &str) -> Option<String> {
        self.0[name].as_str().map(str::to_owned)
    }

    /// For an argument with two spellings.
    pub fn either(self, name: &str, alias: &str) -> Option<String> {
        self.text(name).or_else(|| self.text(alias))
    }

    pub fn required(self, name: &str) -> Result<String, RelayError> {
        self.text(name).ok_or_else(|| RelayError::missing(name))
    }

    /// A list of texts, or one alone.
    pub fn texts(self, name: &str) -> Vec<String> {
        match &self.0[name] {
            Value::Array(items) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            Value::String(text) => vec![text.clone()],
            _ => Vec::new(),
        }
    }

    pub fn is(self, name: &str, value: &str) -> bool {
        self.0[name] == value
    }

    pub fn flag(self, name: &str) -> bool {
        self.0[name] == true
    }

    /// A flag whose default is true.
    pub fn unless_false(self, name: &str) -> bool {
        self.0[name] != false
    }

    pub fn number(self, name: &str) -> Option<f64> {
        self.0[name].as_f64()
    }

    pub fn count(self, name: &str) -> Option<u64> {
        self.number(name).map(|number| number as u64)
    }

    pub fn page(self) -> Result<Option<PageId>, RelayError> {
        match self.number("pageId") {
            Some(id) if id < 0.0 || id.fract() != 0.0 => {
                Err(RelayError::Arguments(format!("there is no page {id}")))
            }
            _ => Ok(self.count("pageId")),
        }
    }

    /// `None` for the default, which 0 asks for too.
    pub fn timeout(self) -> Option<Duration> {
        let milliseconds = self.count("timeout")?;
        (milliseconds > 0).then(|| Duration::from_millis(milliseconds.min(MAX_TIMEOUT_MS)))
    }

    /// The input for a page's tool: an object, or one as JSON text.
    pub fn input(self) -> Result<Value, RelayError> {
        let input = match &self.0["input"] {
            Value::String(text) if !text.trim().is_empty() => wmcp_types::json::parse(text)
                .map_err(|error| RelayError::Arguments(format!("`input` is not valid JSON: {error}")))?,
            Value::String(_) | Value::Null => wmcp_types::json::empty_object(),
            other => other.clone(),
        };
        if input.is_object() {
            Ok(input)
        } else {
            Err(RelayError::Arguments("`input` must be an object".into()))
        }
    }
}
