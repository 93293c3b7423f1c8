//! What happened in a tab, in order: requests, dialogs, errors and form submissions.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use wmcp_types::Dialog;
use wmcp_types::recording::Request;

use crate::cdp::text;
use crate::intercept::is_remote_write;

const KEPT_ENTRIES: usize = 5000;
/// In bytes, of a request or an answer.
pub(crate) const MAX_BODY: usize = 1 << 21;

/// A `toolactivated` or `toolcancel` event.
#[derive(Debug, Clone, Deserialize)]
pub struct ToolEvent {
    #[serde(rename = "type")]
    pub kind: String,
    pub tool: String,
}

pub(crate) enum Entry {
    Request(Exchange),
    Dialog(Dialog),
    /// An uncaught exception.
    Error(String),
    /// What a form tool held when it was submitted.
    Submitted(Value),
    ToolEvent(ToolEvent),
    /// A call that nobody records has replied, and its work goes on.
    LaterWork,
}

pub(crate) struct Exchange {
    pub id: String,
    kind: String,
    frame_id: String,
    pub request: Request,
    started: Instant,
    finished: bool,
    /// How many bytes of the answer have come.
    received: usize,
    pub failure: Option<String>,
}

impl Exchange {
    /// The page scripts know when a body is being read; one that nobody reads never finishes.
    pub fn is_pending(&self, patience: Duration) -> bool {
        let endless = matches!(
            self.kind.as_str(),
            "EventSource" | "Media" | "WebSocket" | "Other" | "Manifest" | "Preflight"
        );
        let answered = self.request.status.is_some() && matches!(self.kind.as_str(), "Fetch" | "Ping");
        !(self.finished || endless || answered) && self.started.elapsed() < patience
    }

    pub fn may_write(&self) -> bool {
        self.is_sent_data() && !self.request.beacon
    }

    pub fn is_empty_document_of(&self, frame_id: &str) -> bool {
        self.kind == "Document" && self.frame_id == frame_id && matches!(self.request.status, Some(204 | 205))
    }

    pub fn is_script(&self) -> bool {
        self.kind == "Script"
    }

    pub fn is_decoration(&self) -> bool {
        matches!(self.kind.as_str(), "Image" | "Font")
    }

    /// The browser asks for a tab's icon by itself.
    pub fn is_icon(&self) -> bool {
        self.kind == "Other" && !self.is_sent_data()
    }

    pub fn is_from_script(&self) -> bool {
        matches!(self.kind.as_str(), "Fetch" | "XHR")
    }

    /// Whether it went out for data or a document, and not for a static file.
    pub fn asks_server(&self) -> bool {
        (self.is_from_script() || self.kind == "Document") && !self.request.blocked
    }

    pub fn is_sent_data(&self) -> bool {
        !matches!(self.request.method.as_str(), "GET" | "HEAD") && self.kind != "Preflight"
    }
}

/// A position in the journal.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mark(usize);

#[derive(Default)]
pub(crate) struct Journal {
    entries: VecDeque<Entry>,
    dropped: usize,
    sockets: HashMap<String, String>,
    /// The requests of a service worker that repeat one of the page's, and the id of that.
    passed_on: HashMap<String, String>,
    /// A request's id and status. The browser can tell of the answer before the renderer tells of the request.
    dropped_ack: Option<(String, u16)>,
    /// Where the main frame's latest navigation by wmcp began.
    pub load: Mark,
    /// Where the start-up work of that document ended.
    pub loaded: Mark,
    /// A server can push changes at any time.
    pub has_live_channel: bool,
}

impl Journal {
    pub fn push(&mut self, entry: Entry) {
        self.entries.push_back(entry);
        if self.entries.len() > KEPT_ENTRIES {
            self.entries.pop_front();
            self.dropped += 1;
        }
    }

    pub fn forget_before(&mut self, mark: Mark) {
        self.entries.drain(..mark.0.saturating_sub(self.dropped));
        self.dropped = self.dropped.max(mark.0);
    }

    pub fn mark(&self) -> Mark {
        Mark(self.dropped + self.entries.len())
    }

    pub fn since(&self, mark: Mark) -> impl Iterator<Item = &Entry> {
        self.entries.iter().skip(mark.0.saturating_sub(self.dropped))
    }

    pub fn has_later_work(&self, mark: Mark) -> bool {
        self.since(mark).any(|entry| matches!(entry, Entry::LaterWork))
    }

    pub fn overflowed_since(&self, mark: Mark) -> bool {
        mark.0 < self.dropped
    }

    pub fn exchanges(&self, mark: Mark) -> impl Iterator<Item = &Exchange> {
        self.since(mark)
            .filter_map(|entry| if let Entry::Request(exchange) = entry { Some(exchange) } else { None })
    }

    /// Whether the page has sent data while it loaded, or asked for any since. Analytics and static files aside.
    pub fn has_used_server(&self) -> bool {
        self.has_live_channel
            || self.overflowed_since(self.load)
            || self.exchanges(self.load).any(|exchange| exchange.may_write() && !exchange.request.blocked)
            || self.exchanges(self.loaded).any(Exchange::asks_server)
    }

    /// Whether the page has dealt with a server, or asked it for data while it loaded.
    pub fn has_fetched_data(&self) -> bool {
        self.has_used_server() || self.exchanges(self.load).any(Exchange::is_from_script)
    }

    pub fn errors(&self, mark: Mark) -> Vec<String> {
        let errors = self
            .since(mark)
            .filter_map(|entry| if let Entry::Error(error) = entry { Some(error.clone()) } else { None });
        errors.take(10).collect()
    }

    /// What a form tool held when it was first submitted.
    pub fn submitted(&self, mark: Mark) -> Option<&Value> {
        self.since(mark).find_map(|entry| if let Entry::Submitted(held) = entry { Some(held) } else { None })
    }

    fn exchange(&mut self, id: &str) -> Option<&mut Exchange> {
        self.entries.iter_mut().rev().find_map(|entry| match entry {
            Entry::Request(exchange) if exchange.id == id => Some(exchange),
            _ => None,
        })
    }

    /// A document's request has the id of its loader.
    pub fn status_of(&mut self, loader: &str) -> Option<u16> {
        self.exchange(loader)?.request.status
    }

    pub fn note_dropped_ack(&mut self, id: &str, status: u16) {
        let own = self.passed_on.get(id).map_or(id, String::as_str).to_owned();
        match self.exchange(&own) {
            Some(exchange) => {
                exchange.request.status = Some(status);
                exchange.request.ack_dropped = true;
            }
            None => self.dropped_ack = Some((id.into(), status)),
        }
    }

    /// Takes an event of the `Network` domain.
    pub fn record(&mut self, method: &str, params: &Value, blocks_writes: bool) {
        let id = text(params, "requestId");
        match method {
            "Network.requestWillBeSent" => {
                self.answer(id, &params["redirectResponse"], true);
                let sent = &params["request"];
                let (method, url, kind) = (text(sent, "method"), text(sent, "url"), text(params, "type"));
                self.has_live_channel |= kind == "EventSource";
                if url.starts_with("http") {
                    let blocked = blocks_writes && is_remote_write(method, url);
                    let (method, url) = (method.into(), url.into());
                    let body = body_of(sent);
                    let request = Request {
                        method,
                        url,
                        too_large: body.is_empty() && sent["hasPostData"] == true,
                        body,
                        beacon: kind == "Ping",
                        blocked,
                        ..Request::default()
                    };
                    match self.counterpart(params, &request) {
                        Some(other) => self.join(params, other),
                        None => self.start(params, kind, request),
                    }
                }
                if let Some((_, status)) = self.dropped_ack.take_if(|(dropped, _)| dropped == id) {
                    self.note_dropped_ack(id, status);
                }
            }
            "Network.responseReceived" => self.answer(id, &params["response"], false),
            "Network.dataReceived" => {
                if let Some(exchange) = self.exchange(id) {
                    exchange.received += params["dataLength"].as_u64().unwrap_or_default() as usize;
                    exchange.request.too_large |= exchange.received > MAX_BODY;
                }
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.passed_on.retain(|_, own| own != id);
                if let Some(exchange) = self.exchange(id) {
                    exchange.finished = true;
                    exchange.failure = params["errorText"].as_str().map(str::to_owned);
                }
            }
            "Network.webSocketCreated" => {
                self.has_live_channel = true;
                self.sockets.insert(id.into(), text(params, "url").into());
            }
            "Network.webSocketClosed" => drop(self.sockets.remove(id)),
            "Network.webSocketFrameSent" => {
                let frame = &params["response"];
                let payload = if frame["opcode"] == 1 { text(frame, "payloadData") } else { "" };
                let request = Request {
                    method: "WS".into(),
                    url: self.sockets.get(id).cloned().unwrap_or_default(),
                    body: wmcp_types::text::clip(payload, MAX_BODY),
                    too_large: payload.len() > MAX_BODY,
                    ..Request::default()
                };
                self.start(params, "WebSocket", request);
            }
            _ => {}
        }
    }

    /// A service worker that passes a request on announces it too, before or after the page. This is the id of the other.
    fn counterpart(&self, event: &Value, request: &Request) -> Option<String> {
        let is_from_page = event.get("frameId").is_some();
        let is_other = |exchange: &&Exchange| {
            let other = &exchange.request;
            exchange.frame_id.is_empty() == is_from_page
                && !exchange.finished
                && (is_from_page || other.status.is_none())
                && (&other.method, &other.url) == (&request.method, &request.url)
                && !self.passed_on.values().any(|id| *id == exchange.id)
        };
        self.exchanges(self.load).find(is_other).map(|exchange| exchange.id.clone())
    }

    /// Keeps one exchange for both, under the page's id.
    fn join(&mut self, event: &Value, other: String) {
        let id = text(event, "requestId").to_owned();
        let Some(exchange) = self.exchange(&other).filter(|exchange| exchange.frame_id.is_empty()) else {
            self.passed_on.insert(id, other);
            return;
        };
        exchange.id.clone_from(&id);
        exchange.frame_id = text(event, "frameId").into();
        exchange.kind = text(event, "type").into();
        self.passed_on.insert(other, id);
    }

    fn start(&mut self, event: &Value, kind: &str, request: Request) {
        let exchange = Exchange {
            id: text(event, "requestId").into(),
            frame_id: text(event, "frameId").into(),
            kind: kind.into(),
            request,
            started: Instant::now(),
            finished: false,
            received: 0,
            failure: None,
        };
        self.push(Entry::Request(exchange));
    }

    fn answer(&mut self, id: &str, response: &Value, finished: bool) {
        let Some(status) = response["status"].as_u64().and_then(|status| u16::try_from(status).ok()) else {
            return;
        };
        if let Some(exchange) = self.exchange(id) {
            exchange.request.status = Some(status);
            exchange.finished |= finished;
        }
    }
}

pub(crate) fn body_of(request: &Value) -> String {
    let parts = request["postDataEntries"].as_array().into_iter().flatten();
    let bytes: Vec<u8> =
        parts.filter_map(|part| STANDARD.decode(text(part, "bytes")).ok()).flatten().collect();
    if bytes.is_empty() {
        text(request, "postData").into()
    } else {
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_may_be_dropped_before_its_request_is_announced() {
        let sent = |id| json!({"requestId": id, "request": {"method": "POST", "url": "http://localhost/"}});
        let mut journal = Journal::default();

        journal.note_dropped_ack("2", 201);
        journal.record("Network.requestWillBeSent", &sent("1"), false);
        journal.record("Network.requestWillBeSent", &sent("2"), false);

        let requests = journal.exchanges(Mark::default()).map(|exchange| &exchange.request);
        let answers: Vec<_> = requests.map(|request| (request.status, request.ack_dropped)).collect();
        assert_eq!(answers, [(None, false), (Some(201), true)]);
    }

    #[test]
    fn a_request_that_a_service_worker_passes_on_is_one_whichever_announces_it_first() {
        let request = json!({"method": "POST", "url": "http://localhost/"});
        let page = json!({"requestId": "page", "frameId": "main", "request": request});
        let worker = json!({"requestId": "worker", "request": request});
        for events in [[&page, &worker], [&worker, &page]] {
            let mut journal = Journal::default();
            for event in events {
                journal.record("Network.requestWillBeSent", event, false);
            }
            journal.note_dropped_ack("worker", 201);

            let exchanges = journal.exchanges(Mark::default());
            let found: Vec<_> = exchanges.map(|it| (it.id.as_str(), it.request.ack_dropped)).collect();
            assert_eq!(found, [("page", true)]);
        }
    }

    #[test]
    fn forgetting_keeps_later_marks_and_shows_earlier_ones_as_incomplete() {
        let mut journal = Journal::default();
        let start = journal.mark();
        journal.push(Entry::Error("old".into()));
        let load = journal.mark();
        journal.push(Entry::Error("new".into()));

        journal.forget_before(load);
        journal.forget_before(start);

        assert_eq!(journal.errors(start), ["new"]);
        assert_eq!(journal.errors(load), ["new"]);
        assert!(journal.overflowed_since(start));
        assert!(!journal.overflowed_since(load));
    }
}
