//! Keeps what looks like a credential out of the changes that are reported.

use serde_json::Value;
use wmcp_types::text::{listed, words};

/// Stands in for a value that the page made and that looks like a credential.
pub(crate) const HIDDEN: &str = "[hidden]";

pub fn is_secret_name(name: &str) -> bool {
    let secret = "token jwt secret password passwd auth authorization session sessionid sid csrf xsrf apikey credential credentials bearer";
    let words = words(name);
    words.iter().any(|word| listed(secret, word)) || words.ends_with(&["api".into(), "key".into()])
}

/// A request's body without the values of fields such as `csrf_token`.
pub(crate) fn hide_secret_fields(body: Value) -> Value {
    let hide = |(name, value): (String, Value)| {
        let value = if is_secret_name(&name) { HIDDEN.into() } else { hide_secret_fields(value) };
        (name, value)
    };
    match body {
        Value::Object(fields) => fields.into_iter().map(hide).collect(),
        Value::Array(items) => items.into_iter().map(hide_secret_fields).collect(),
        other => other,
    }
}
