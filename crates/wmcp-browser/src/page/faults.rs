//! Answers a request in its server's place, loses the answer to one that it has taken, or keeps a page from its servers.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join_all;
use serde_json::{Value, json};
use wmcp_types::recording::Request;

use super::{Page, Shared};
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::state::journal::body_of;
use crate::state::{State, Stub, StubAnswer};

const WORKER_DEADLINE: Duration = Duration::from_secs(1);

/// Failures of the network that a page is made to meet.
#[derive(Clone, Copy)]
pub struct Faults<'a> {
    pub(super) page: &'a Page,
}

impl Faults<'_> {
    /// Fails the first non-GET request that `is_write` picks, once its response has come.
    pub async fn drop_next_ack(
        self,
        is_write: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Result<(), BrowserError> {
        self.page.state().ack_to_drop = Some(Arc::new(is_write));
        self.intercept().await
    }

    /// Answers the requests that `stub` matches from now on.
    pub async fn stub(self, stub: Stub) -> Result<(), BrowserError> {
        self.page.state().stubs.push((stub, 0));
        self.intercept().await
    }

    /// How many requests each stub has taken, in their order.
    pub fn stub_uses(self) -> Vec<u64> {
        self.page.state().stubs.iter().map(|(_, uses)| *uses).collect()
    }

    pub fn remove_stubs(self) {
        self.page.state().stubs.clear();
    }

    async fn intercept(self) -> Result<(), BrowserError> {
        let Some(params) = patterns(&self.page.shared, &self.page.state()) else { return Ok(()) };
        let sessions: Vec<Session> =
            self.page.state().frames.values().map(|frame| frame.session.clone()).collect();
        for session in sessions {
            session.send("Fetch.enable", params.clone()).await?;
        }
        let workers = self.page.state().workers.clone();
        // Only a service worker has requests of its own to pause, and it may have ended.
        join_all(
            workers.iter().map(|worker| worker.send_within("Fetch.enable", params.clone(), WORKER_DEADLINE)),
        )
        .await;
        Ok(())
    }

    /// Stops even the GET requests of a sealed page, since a tool may write with one.
    pub fn cut_off(self, is_cut_off: bool) {
        self.page.state().is_cut_off = is_cut_off;
    }

    /// Lets every answer through again.
    pub fn keep_acks(self) {
        self.page.state().ack_to_drop = None;
    }
}

/// The parameters of `Fetch.enable`, if there are faults to make.
pub(super) fn patterns(shared: &Shared, state: &State) -> Option<Value> {
    let mut own = Vec::from_iter((!state.stubs.is_empty()).then(|| json!({"urlPattern": "*"})));
    own.extend(state.ack_to_drop.is_some().then(|| json!({"urlPattern": "*", "requestStage": "Response"})));
    if own.is_empty() {
        return None;
    }
    let mut params = shared.interception.patterns().unwrap_or_else(|| json!({"patterns": []}));
    params["patterns"].as_array_mut()?.append(&mut own);
    Some(params)
}

/// Answers a paused request that a stub matches, or its preflight. False if none does.
pub(super) fn answer_by_stub(state: &mut State, session: &Session, paused: &Value) -> bool {
    let (request, id) = (&paused["request"], &paused["requestId"]);
    let header = |name: &str| {
        let mut headers = request["headers"].as_object().into_iter().flatten();
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).and_then(|(_, value)| value.as_str())
    };
    let announced = header("Access-Control-Request-Method");
    let (method, url) = (announced.unwrap_or(text(request, "method")), text(request, "url"));
    let is_meant = |(stub, uses): &&mut (Stub, u64)| {
        stub.times.is_none_or(|times| *uses < times) && (stub.matches)(method, url)
    };
    let Some((stub, uses)) = state.stubs.iter_mut().rfind(is_meant) else { return false };
    let permission = StubAnswer { status: 204, headers: Vec::new(), body: String::new() };
    let answer = if announced.is_some() { Some(&permission) } else { stub.answer.as_ref() };
    *uses += u64::from(announced.is_none());
    let Some(StubAnswer { status, headers, body }) = answer else {
        session.post("Fetch.failRequest", json!({"requestId": id, "errorReason": "ConnectionRefused"}));
        return true;
    };
    // The page could not read an answer from another origin without these.
    let cors = [
        ("Access-Control-Allow-Origin", header("Origin")),
        ("Access-Control-Allow-Credentials", Some("true")),
        ("Access-Control-Allow-Methods", announced),
        ("Access-Control-Allow-Headers", header("Access-Control-Request-Headers")),
    ];
    let is_unset = |name: &str| !headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    let cors = cors.into_iter().filter_map(|(name, value)| Some((name, value.filter(|_| is_unset(name))?)));
    let all = headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(cors);
    let all: Vec<Value> = all.map(|(name, value)| json!({"name": name, "value": value})).collect();
    // The browser knows no phrase for some codes, and takes no answer without one.
    let answer = json!({
        "requestId": id,
        "responseCode": status,
        "responsePhrase": "Stubbed",
        "responseHeaders": all,
        "body": STANDARD.encode(body),
    });
    session.post("Fetch.fulfillRequest", answer);
    true
}

/// Whether a sealed page may not make this request.
pub(super) fn breaks_seal(state: &State, paused: &Value) -> bool {
    let is_file = matches!(text(paused, "resourceType"), "Script" | "Stylesheet" | "Font");
    !matches!(text(&paused["request"], "method"), "GET" | "HEAD") || (state.is_cut_off && !is_file)
}

/// Decides on a request that is paused with its response.
pub(super) fn answer(state: &mut State, session: &Session, paused: &Value) {
    let (sent, id) = (&paused["request"], &paused["requestId"]);
    let status = paused["responseStatusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
    let request = Request {
        method: text(sent, "method").into(),
        url: text(sent, "url").into(),
        body: body_of(sent),
        beacon: paused["resourceType"] == "Ping",
        ..Request::default()
    };
    let taken = status
        .filter(|status| *status < 400 && !matches!(request.method.as_str(), "GET" | "HEAD" | "OPTIONS"));
    match taken.filter(|_| state.ack_to_drop.take_if(|is_write| is_write(&request)).is_some()) {
        Some(status) => {
            state.journal.note_dropped_ack(text(paused, "networkId"), status);
            session.post("Fetch.failRequest", json!({"requestId": id, "errorReason": "ConnectionReset"}));
        }
        None => session.post("Fetch.continueRequest", json!({"requestId": id})),
    }
}
