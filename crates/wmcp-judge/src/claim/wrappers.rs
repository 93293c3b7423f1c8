//! Takes a reply out of its wrappers: MCP content, JSON in text, and `result` envelopes.

use std::borrow::Cow;

use serde_json::{Map, Value};
use wmcp_types::large;
use wmcp_types::text::listed;

use super::Question;
use super::structure::{field, is_truthy};

/// What the browser says when the tool said nothing.
const MADE_UP: [&str; 3] = ["undefined", "Operation succeeded", "NaN"];
const MESSAGE_FIELDS: [&str; 9] =
    ["message", "msg", "reason", "detail", "result", "response", "text", "summary", "hint"];
const ENVELOPE_FIELDS: &str = "result response output reply";
const MAX_WRAPPERS: usize = 6;
/// A reading tool's object with more fields than this is a record.
const LARGEST_ENVELOPE: usize = 3;

/// What a reply holds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Body {
    /// Structured content first, then text.
    pub parts: Vec<Value>,
    pub is_error: bool,
    /// It says `isError: false`, which it could have left out.
    pub denies_error: bool,
    pub has_media: bool,
}

pub(crate) fn unwrap(output: &Value) -> Body {
    let mut body = Body::default();
    body.take(output, 0);
    body
}

/// The same of a large output, with each part as JSON text.
pub fn unwrapped_texts(output: &str) -> Vec<Cow<'_, str>> {
    if !large::is_large(output) {
        return unwrap(&large::value_of(output)).parts.iter().map(|part| part.to_string().into()).collect();
    }
    if output.starts_with('"') {
        let decoded = large::value_of(output);
        let Some(inner) = decoded.as_str().map(unfenced).filter(|inner| large::is_container(inner)) else {
            return vec![output.into()];
        };
        return unwrapped_texts(inner.trim()).into_iter().map(|part| part.into_owned().into()).collect();
    }
    let inside: Vec<&str> = match &large::outline(output) {
        Value::Object(fields) if is_mcp_result(fields) => {
            let blocks = large::at(output, "/content").into_iter().flat_map(large::pieces);
            let texts = blocks.filter_map(|block| large::at(block.value, "/text"));
            large::at(output, "/structuredContent").into_iter().chain(texts).collect()
        }
        Value::Object(fields) if let Some((name, _)) = enveloped(fields) => {
            Vec::from_iter(large::at(output, &format!("/{name}")))
        }
        _ => return vec![output.into()],
    };
    inside.into_iter().flat_map(unwrapped_texts).collect()
}

/// The field that holds all of an answer, as `result` does in JSON-RPC.
fn enveloped(fields: &Map<String, Value>) -> Option<(&String, &Value)> {
    let mut inner =
        fields.iter().filter(|(name, _)| !listed("jsonrpc id", name) || !fields.contains_key("jsonrpc"));
    let only = inner.next().filter(|_| inner.next().is_none());
    only.filter(|(name, value)| value.is_object() && listed(ENVELOPE_FIELDS, name))
}

/// The message in the JSON-LD of the page that a form went to.
pub(super) fn linked_message(blocks: &Value) -> Option<Value> {
    blocks.as_array()?.iter().filter_map(Value::as_object).find_map(|block| {
        let kind = block.get("@type").and_then(Value::as_str).unwrap_or_default();
        let status = ["actionStatus", "orderStatus", "reservationStatus"]
            .iter()
            .find_map(|name| block.get(*name)?.as_str());
        match status.and_then(|status| status.rsplit('/').next()) {
            Some(status) => Some(serde_json::json!({"status": status})),
            None if kind == "Message" => block.get("text").cloned(),
            None => (kind.is_empty() || kind.contains("Error") || block.contains_key("error"))
                .then(|| Value::Object(block.clone())),
        }
    })
}

impl Body {
    fn take(&mut self, value: &Value, depth: usize) {
        match value {
            _ if depth > MAX_WRAPPERS => self.parts.push(value.clone()),
            Value::String(text) => match serde_json::from_str(unfenced(text)) {
                Ok(inner) => self.take(&inner, depth + 1),
                Err(_) if text.trim().is_empty() || MADE_UP.contains(&text.trim()) => {}
                Err(_) => self.parts.push(value.clone()),
            },
            Value::Object(fields) if is_mcp_result(fields) => {
                self.is_error |= fields.get("isError").is_some_and(|flag| *flag == true || *flag == "true");
                self.denies_error |= fields.get("isError").is_some_and(|flag| *flag == false);
                if let Some(structured) = fields.get("structuredContent") {
                    self.take(structured, depth + 1);
                }
                // A flag beside the content is part of the answer.
                let others = fields
                    .iter()
                    .filter(|(name, _)| !listed("content structuredContent isError _meta", name));
                let others: Map<String, Value> =
                    others.map(|(name, value)| (name.clone(), value.clone())).collect();
                self.parts.extend((!others.is_empty()).then_some(Value::Object(others)));
                for block in fields.get("content").and_then(Value::as_array).into_iter().flatten() {
                    match block.get("text") {
                        Some(text) => self.take(text, depth + 1),
                        None => self.has_media = true,
                    }
                }
            }
            Value::Object(fields) if let Some((_, inner)) = enveloped(fields) => self.take(inner, depth + 1),
            Value::Null => {}
            _ => self.parts.push(value.clone()),
        }
    }

    /// The prose in it. A record that a reading tool returns has none, whatever its fields are called.
    pub(super) fn message(&self, question: Question<'_>) -> Option<String> {
        let texts = self.parts.iter().filter_map(|part| match part {
            Value::Object(fields) if !(question.only_reads() && fields.len() > LARGEST_ENVELOPE) => {
                message_field(fields, question.input).map(|(_, text)| text)
            }
            other => other.as_str(),
        });
        Some(texts.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }

    /// Whether it holds anything besides prose and empty flags.
    pub(super) fn has_data(&self, question: Question<'_>) -> bool {
        let is_data = |part: &Value| match part {
            Value::Object(fields) => {
                let message = message_field(fields, question.input).map(|(name, _)| name);
                // Beside a reason or a hint, other fields are likely to be the allowed values.
                let advises = message.is_some_and(|name| listed("reason hint", name));
                let says_more = |(name, value): (&String, &Value)| {
                    Some(name.as_str()) != message
                        && !value.is_null()
                        && (is_truthy(value) || !listed("error errors err iserror", &name.to_lowercase()))
                };
                !advises && fields.iter().any(says_more)
            }
            Value::Array(items) => !items.is_empty() || question.only_reads(),
            Value::Number(number) => {
                question.only_reads() && number.as_f64() != Some(-1.0)
                    || number.as_f64().is_some_and(|number| number > 0.0)
            }
            Value::Bool(_) => true,
            _ => false,
        };
        self.has_media || self.parts.iter().any(is_data)
    }
}

fn is_mcp_result(fields: &Map<String, Value>) -> bool {
    let blocks = fields.get("content").and_then(Value::as_array);
    fields.contains_key("structuredContent")
        || blocks.is_some_and(|blocks| blocks.iter().all(|block| block["type"].is_string()))
}

/// The field that speaks to the caller. One that repeats the input's field of that name does not.
pub(super) fn message_field<'a>(
    fields: &'a Map<String, Value>,
    input: &Value,
) -> Option<(&'static str, &'a str)> {
    MESSAGE_FIELDS.into_iter().find_map(|name| {
        let value = field(fields, name).filter(|value| input.get(name) != Some(value))?;
        Some((name, value.as_str().filter(|text| !text.trim().is_empty())?))
    })
}

fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside))
}
