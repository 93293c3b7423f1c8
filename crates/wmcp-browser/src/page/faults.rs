//! Loses the answer to a request that the server has already taken, or keeps a page from its servers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use wmcp_types::recording::Request;

use super::Page;
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::state::State;
use crate::state::journal::body_of;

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
        let mut params = self.page.shared.interception.patterns().unwrap_or_else(|| json!({"patterns": []}));
        if let Some(patterns) = params["patterns"].as_array_mut() {
            patterns.push(json!({"urlPattern": "*", "requestStage": "Response"}));
        }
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
