//! A page's reply as an agent gets it: a true status, the output as it was returned, and images as images.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wmcp_browser::LiveTool;
use wmcp_judge::claim::{Question, structural_refusal};
use wmcp_types::json::depth;
use wmcp_types::large::{self, JsonText};
use wmcp_types::text::clip;
use wmcp_types::{Navigation, Reply, Status};
use wmcp_verify::Secrets;

use crate::RelayOptions;
use crate::results::{CallStatus, ToolReply};
use crate::text::UNTRUSTED;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const UNANSWERED: &str = "the form was submitted and may have taken effect, but the page gave no reply. Read the page before calling it again";
const NAVIGATED: &str =
    "The page navigated before the tool gave a reply. Read the new page to learn what came of the call.";
const MAX_ERROR: usize = 4000;
const MAX_IMAGES: usize = 8;
/// Many clients cannot parse JSON that is nested much deeper.
const MAX_DEPTH: usize = 60;

pub(super) fn for_agent(reply: Reply, live: &LiveTool, input: &Value, options: &RelayOptions) -> ToolReply {
    let (failure, error) = failure(&reply, live, input, options).unzip();
    let reply = reply.verbatim();
    let is_needed = |whole: &JsonText| must_be_parsed(whole, &reply.output, live, options);
    let reply = if reply.large_output.as_ref().is_some_and(is_needed) { reply.parsed() } else { reply };
    let status = match reply.status {
        Status::AwaitingUser => CallStatus::AwaitingUser,
        Status::Cancelled => CallStatus::Canceled,
        _ if failure.is_some() => CallStatus::Error,
        _ => CallStatus::Completed,
    };
    let mut result = ToolReply {
        status,
        error: error.map(|error| clip(&error, options.max_output.min(MAX_ERROR))),
        next: (reply.status == Status::Navigated && failure.is_none()).then(|| NAVIGATED.into()),
        waiting: None,
        output: None,
        large_output: reply.large_output,
        navigation: reply.navigation,
        tool: live.tool.name.clone(),
        origin: live.origin.clone(),
        notice: UNTRUSTED,
        failure,
    };
    if status == CallStatus::AwaitingUser {
        result.waiting = reply.error;
    } else if !reply.output.is_null() || failure.is_none() {
        result.output = Some(reply.output);
    }
    result
}

/// Whether more is to be done with a large output than to cut it and keep it.
fn must_be_parsed(whole: &JsonText, outline: &Value, live: &LiveTool, options: &RelayOptions) -> bool {
    let text = whole.as_str();
    let may_have_image = text.contains(";base64,") || text.contains("\"mimeType\"");
    may_have_image
        || text.len() <= options.max_output
        || depth(outline) > MAX_DEPTH
        || live.tool.output_schema.is_some()
        || Secrets::default().are_in(whole)
}

impl ToolReply {
    /// With all of its output in `output`.
    pub fn parsed(mut self) -> Self {
        if let Some(whole) = self.large_output.take() {
            self.output = Some(large::value_of(whole.as_str()));
        }
        self
    }

    pub fn prepare_for_model(&mut self) -> Vec<(String, String)> {
        self.output.as_mut().map(prepare_output).unwrap_or_default()
    }
}

/// Makes an output one that any client takes. Returns its images: the media type and the base64 of each.
pub(crate) fn prepare_output(output: &mut Value) -> Vec<(String, String)> {
    let mut images = Vec::new();
    take_images(output, &mut images);
    if depth(output) > MAX_DEPTH {
        *output = output.to_string().into();
    }
    images
}

/// Its kind and its message, if the call failed.
fn failure(
    reply: &Reply,
    live: &LiveTool,
    input: &Value,
    options: &RelayOptions,
) -> Option<(&'static str, String)> {
    let error = || reply.error.clone().unwrap_or_default();
    match reply.status {
        Status::AwaitingUser => None,
        Status::Navigated => {
            Some(("navigation-failed", navigation_failure(reply.navigation.as_ref()?, options)?))
        }
        Status::Threw if reply.unanswered => Some(("threw", UNANSWERED.into())),
        _ if reply.dropped_bytes.is_some() => Some(("oversized", error())),
        Status::Completed => {
            let question =
                Question { tool: &live.tool, input, convention: &options.convention, accepted: None };
            Some(("refused", structural_refusal(&reply.output, question)?))
        }
        other => Some((other.as_str(), error())),
    }
}

fn navigation_failure(navigation: &Navigation, options: &RelayOptions) -> Option<String> {
    match options.check_origin(&navigation.url) {
        Err(barred) => Some(barred.to_string()),
        Ok(()) => Some(format!("the tool {}", navigation.failure()?)),
    }
}

/// Moves MCP image blocks and `data:` URLs out of an output.
fn take_images(value: &mut Value, images: &mut Vec<(String, String)>) {
    if images.len() < MAX_IMAGES
        && let Some(image) = image_in(value)
    {
        images.push(image);
        let place = if value.is_object() { &mut value["data"] } else { value };
        *place = format!("[image {} of this result]", images.len()).into();
    } else if let Value::Array(items) = value {
        for item in items {
            take_images(item, images);
        }
    } else if let Value::Object(fields) = value {
        for field in fields.values_mut() {
            take_images(field, images);
        }
    }
}

/// Its media type and its base64. One that a client would reject does not count.
fn image_in(value: &Value) -> Option<(String, String)> {
    let (kind, data) = match value {
        Value::Object(_) if value["type"] == "image" => {
            (value["mimeType"].as_str()?, value["data"].as_str()?)
        }
        Value::String(text) => text.strip_prefix("data:")?.split_once(";base64,")?,
        _ => return None,
    };
    let is_valid = IMAGE_TYPES.contains(&kind) && !data.is_empty() && STANDARD.decode(data).is_ok();
    is_valid.then(|| (kind.into(), data.into()))
}
