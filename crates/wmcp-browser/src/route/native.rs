//! The route of the browser's own agent.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use wmcp_types::{Source, Tool, ToolKind, large};

use super::{
    Answer, Invocation, MAX_REPLY_BYTES, OWN_SCRIPT, Place, Route, RouteEvent, Thrown, without_own_frames,
};
use crate::BrowserError;
use crate::cdp::{Event, Session, take, text};

/// The field in which an input that the protocol refuses travels as text. `scripts/registry.js` unpacks it.
const PACKED_INPUT: &str = "wmcp:input";

/// Chromium's own `WebMCP` protocol domain.
pub(crate) struct NativeRoute;

impl Route for NativeRoute {
    fn enable(&self) -> (&'static str, Value) {
        ("WebMCP.enable", json!({}))
    }

    fn interpret(&self, event: &mut Event<'_>) -> Option<RouteEvent> {
        let tools = || event.params["tools"].as_array().into_iter().flatten();
        let frame = |tool: &Value| text(tool, "frameId").to_owned();
        let place =
            |tool: &Value| Place { frame: frame(tool), id: tool["toolId"].as_str().map(str::to_owned) };
        match event.method {
            "WebMCP.toolsAdded" => {
                Some(RouteEvent::Added(tools().map(|tool| (place(tool), read_tool(tool))).collect()))
            }
            "WebMCP.toolsRemoved" => Some(RouteEvent::Removed(
                tools().map(|tool| (place(tool), text(tool, "name").into())).collect(),
            )),
            "WebMCP.toolInvoked" => Some(RouteEvent::Invoked {
                invocation: text(&event.params, "invocationId").into(),
                frame: frame(&event.params),
                tool: text(&event.params, "toolName").into(),
                input: take(&mut event.params, "/input"),
            }),
            "WebMCP.toolResponded" => Some(RouteEvent::Answered {
                invocation: text(&event.params, "invocationId").into(),
                answer: read_answer(event.params.take(), event.large_output, event.size),
            }),
            _ => None,
        }
    }

    fn invoke(
        &self,
        session: &Session,
        invocation: Invocation<'_>,
    ) -> BoxFuture<'static, Result<String, BrowserError>> {
        let Invocation { frame, tool, tool_id, is_form, input, deadline, started } = invocation;
        let input = match (has_wide_name(input), is_form) {
            (false, _) => input.clone(),
            (true, false) => json!({PACKED_INPUT: input.to_string()}),
            (true, true) => return Box::pin(std::future::ready(Err(BrowserError::UnsendableName))),
        };
        // A browser that gives ids takes one of the two, and has deprecated the name.
        let mut params = match tool_id {
            Some(id) => json!({"frameId": frame, "toolId": id}),
            None => json!({"frameId": frame, "toolName": tool}),
        };
        params["input"] = input;
        let sent = session
            .send_then("WebMCP.invokeTool", params, deadline, |result| started(text(result, "invocationId")));
        let tool = tool.to_owned();
        Box::pin(async move {
            match sent.await {
                Ok(result) => Ok(text(&result, "invocationId").to_owned()),
                Err(BrowserError::Protocol { message, .. }) if message.contains("found") => {
                    Err(BrowserError::ToolGone(tool))
                }
                Err(error) => Err(error),
            }
        })
    }

    fn cancel(&self, session: &Session, invocation: &str) {
        session.post("WebMCP.cancelInvocation", json!({"invocationId": invocation}));
    }
}

/// The protocol refuses an input with a field name that is not ASCII.
fn has_wide_name(input: &Value) -> bool {
    match input {
        Value::Object(fields) => fields.iter().any(|(name, field)| !name.is_ascii() || has_wide_name(field)),
        Value::Array(items) => items.iter().any(has_wide_name),
        _ => false,
    }
}

fn read_tool(tool: &Value) -> Tool {
    let frames = tool["stackTrace"]["callFrames"].as_array().into_iter().flatten();
    let mut in_page =
        frames.filter(|frame| !text(frame, "url").is_empty() && !text(frame, "url").starts_with(OWN_SCRIPT));
    let counted = |frame: &Value, field| {
        frame[field].as_u64().and_then(|number| u32::try_from(number).ok()?.checked_add(1))
    };
    Tool {
        name: text(tool, "name").into(),
        description: text(tool, "description").into(),
        input_schema: tool.get("inputSchema").cloned(),
        output_schema: tool.get("outputSchema").cloned(),
        annotations: serde_json::from_value(tool["annotations"].clone()).unwrap_or_default(),
        kind: if tool.get("backendNodeId").is_some() { ToolKind::Declarative } else { ToolKind::Imperative },
        source: in_page.next().map(|frame| Source {
            file: text(frame, "url").into(),
            line: counted(frame, "lineNumber"),
            column: counted(frame, "columnNumber"),
        }),
        ..Tool::default()
    }
}

fn read_answer(mut response: Value, large_output: Option<&str>, size: usize) -> Answer {
    let error_text = text(&response, "errorText").to_owned();
    match (text(&response, "status"), response.get("exception")) {
        ("Completed", _) if size > MAX_REPLY_BYTES => Answer::Oversized(size),
        ("Completed", _) => match large_output {
            Some(output) => read_large_output(output),
            None => Answer::returned(read_output(take(&mut response, "/output"))),
        },
        ("Canceled", _) => Answer::Cancelled(error_text),
        (_, Some(thrown)) if thrown.is_object() => Answer::Threw(read_thrown(thrown)),
        _ => Answer::Failed(error_text),
    }
}

/// Chromium 156 cannot parse JSON whose only characters beyond ASCII are Latin-1, such as `é`, and sends its text.
fn latin_text(output: &Value) -> Option<&str> {
    output.as_str().filter(|text| !text.is_ascii() && text.chars().all(|character| character <= '\u{ff}'))
}

fn read_output(output: Value) -> Value {
    latin_text(&output).and_then(|text| serde_json::from_str(text).ok()).unwrap_or(output)
}

fn read_large_output(output: &str) -> Answer {
    let decoded = if output.starts_with('"') { large::value_of(output) } else { Value::Null };
    Answer::returned_large(latin_text(&decoded).filter(|text| large::is_container(text)).unwrap_or(output))
}

fn read_thrown(thrown: &Value) -> Thrown {
    match (thrown.get("value"), thrown["objectId"].as_str()) {
        (Some(value), _) => Thrown::Text(wmcp_types::json::plain(value)),
        (_, Some(id)) if thrown["subtype"] != "error" && !text(thrown, "description").contains(':') => {
            Thrown::Object { id: id.into() }
        }
        _ => Thrown::Text(thrown["description"].as_str().map_or("undefined".into(), without_own_frames)),
    }
}
