//! The latest console messages and requests of a tab.

use std::collections::VecDeque;

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::clip;

use super::journal::body_of;
use crate::cdp::{Session, text};
use crate::route::{OWN_SCRIPT, without_own_frames};

const KEPT: usize = 500;
const KEPT_TEXT: usize = 2000;

#[derive(Debug, Clone)]
pub struct ConsoleMessage {
    pub id: u64,
    /// `log`, `warn`, `error` and the like.
    pub kind: String,
    pub text: String,
    pub stack: Vec<String>,
    /// From before the main frame's last navigation.
    pub is_old: bool,
}

#[derive(Debug, Clone, Default)]
pub struct NetworkRecord {
    pub id: u64,
    pub method: String,
    pub url: String,
    /// `document`, `fetch`, `script` and the like.
    pub kind: String,
    pub status: Option<u64>,
    pub failure: Option<String>,
    /// `name: value`, a line each.
    pub request_headers: String,
    pub response_headers: String,
    /// Its beginning.
    pub request_body: String,
    /// From before the main frame's last navigation.
    pub is_old: bool,
}

pub(crate) struct Logged {
    pub record: NetworkRecord,
    pub request_id: String,
    pub session: Session,
}

#[derive(Default)]
pub(crate) struct LogBuffer {
    pub console: VecDeque<ConsoleMessage>,
    pub network: VecDeque<Logged>,
}

fn keep<T>(log: &mut VecDeque<T>, entry: T) {
    if log.len() == KEPT {
        log.pop_front();
    }
    log.push_back(entry);
}

fn header_lines(headers: &Value) -> String {
    let lines = headers
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name}: {}\n", clip(&plain(value).replace('\n', ", "), 300)));
    clip(&lines.collect::<String>(), KEPT_TEXT)
}

/// A logged value as a console would show it.
fn shown(object: &Value) -> String {
    let fields = object["preview"]["properties"].as_array().filter(|_| object["subtype"] != "error");
    match (object.get("value"), fields) {
        (Some(value), _) => plain(value),
        (_, Some(fields)) => format!(
            "{{{}}}",
            fields
                .iter()
                .map(|field| format!("{}: {}", text(field, "name"), text(field, "value")))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        _ => without_own_frames(object["description"].as_str().unwrap_or(text(object, "type"))),
    }
}

impl LogBuffer {
    pub fn record(&mut self, method: &str, params: &Value, session: &Session, main_id: &str) {
        match method {
            "Runtime.consoleAPICalled" => {
                let parts: Vec<String> = params["args"].as_array().into_iter().flatten().map(shown).collect();
                self.add_message(text(params, "type"), &parts.join(" "), params);
            }
            "Runtime.exceptionThrown" => {
                let details = &params["exceptionDetails"];
                self.add_message(
                    "error",
                    &format!("{} {}", text(details, "text"), shown(&details["exception"])),
                    details,
                );
            }
            "Log.entryAdded" => self.add_message(
                text(&params["entry"], "level"),
                text(&params["entry"], "text"),
                &params["entry"],
            ),
            "Page.frameNavigated" if params["frame"]["id"] == main_id => {
                for message in &mut self.console {
                    message.is_old = true;
                }
                // A document's request has the id of its loader.
                for logged in &mut self.network {
                    logged.record.is_old = params["frame"]["loaderId"] != *logged.request_id;
                }
            }
            "Network.requestWillBeSent" => {
                self.answer(params, &params["redirectResponse"]);
                let sent = &params["request"];
                let record = NetworkRecord {
                    id: self.network.back().map_or(1, |last| last.record.id + 1),
                    method: text(sent, "method").into(),
                    url: clip(text(sent, "url"), 500),
                    kind: text(params, "type").to_lowercase(),
                    request_headers: header_lines(&sent["headers"]),
                    request_body: clip(&body_of(sent), KEPT_TEXT),
                    ..NetworkRecord::default()
                };
                keep(
                    &mut self.network,
                    Logged { record, request_id: text(params, "requestId").into(), session: session.clone() },
                );
            }
            "Network.responseReceived" => self.answer(params, &params["response"]),
            "Network.loadingFailed" => {
                if let Some(record) = self.request(params) {
                    record.failure = Some(text(params, "errorText").into());
                }
            }
            _ => {}
        }
    }

    fn add_message(&mut self, kind: &str, said: &str, traced: &Value) {
        let frames = traced["stackTrace"]["callFrames"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|frame| !text(frame, "url").starts_with(OWN_SCRIPT));
        let line = |frame: &Value| {
            clip(
                &format!(
                    "{} {}:{}",
                    text(frame, "functionName"),
                    text(frame, "url"),
                    frame["lineNumber"].as_u64().unwrap_or(0).saturating_add(1)
                ),
                200,
            )
        };
        let id = self.console.back().map_or(1, |last| last.id + 1);
        let kind = if kind == "warning" { "warn" } else { kind }.into();
        keep(
            &mut self.console,
            ConsoleMessage {
                id,
                kind,
                text: clip(said, KEPT_TEXT),
                stack: frames.take(5).map(line).collect(),
                is_old: false,
            },
        );
    }

    fn request(&mut self, params: &Value) -> Option<&mut NetworkRecord> {
        self.network
            .iter_mut()
            .rev()
            .find(|logged| params["requestId"] == *logged.request_id)
            .map(|logged| &mut logged.record)
    }

    fn answer(&mut self, params: &Value, response: &Value) {
        if let Some(record) = self.request(params).filter(|_| response.is_object()) {
            record.status = response["status"].as_u64();
            record.response_headers = header_lines(&response["headers"]);
        }
    }
}
