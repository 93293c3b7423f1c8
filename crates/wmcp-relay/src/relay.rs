//! The relay's tools by name: JSON in, an `Answer` out, and a record of each. It knows nothing of the transport.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use wmcp_store::Event;

use crate::context::Context;
use crate::request::{OPEN_PAGE, Request, definitions};
use crate::selection::ListChanges;
use crate::session::Session;
use crate::{Answer, Caller, LoggedCall, Records, RelayError, RelayOptions};

pub struct Relay {
    pub records: Records,
    session: Session,
    started: OnceCell<()>,
}

impl Relay {
    /// No browser starts yet.
    pub fn new(options: RelayOptions, records: Records) -> Arc<Self> {
        let session = Session::new(Context::new(options, records.clone()));
        Arc::new(Self { records, session, started: OnceCell::new() })
    }

    /// Opens the seeds and the start page, once.
    pub(crate) async fn start(&self) {
        let options = self.session.options();
        let open_all = async || {
            for url in &options.seeds {
                self.open_at_start(json!({"url": url})).await;
            }
            if let Some(start) = &options.start {
                let arguments = match &start.wait_for_text {
                    Some(text) => json!({"url": start.url, "waitForText": text}),
                    None => json!({"url": start.url}),
                };
                self.open_at_start(arguments).await;
            }
        };
        self.started.get_or_init(|| Box::pin(open_all())).await;
    }

    async fn open_at_start(&self, arguments: Value) {
        let result = self.handle(OPEN_PAGE, arguments.clone(), &Caller::default()).await;
        if let Err(error) = &result {
            self.records.log_error("start_page_failed", error);
        }
        self.records
            .log_call(&LoggedCall { is_setup: true, ..LoggedCall::of(OPEN_PAGE, arguments, &result) });
    }

    /// The definitions that `tools/list` gives.
    pub async fn tools(&self) -> Vec<Value> {
        self.start().await;
        let mut tools: Vec<Value> = definitions::all()
            .iter()
            .filter(|tool| tool.is_listed(self.session.options(), self.records.has_registry()))
            .map(|tool| tool.definition.clone())
            .collect();
        for tool in self.session.selection.listed_tools() {
            tools.push(definitions::of_page_tool(&tool));
        }
        tools
    }

    pub(crate) fn list_changes(&self) -> ListChanges {
        self.session.selection.list_changes()
    }

    /// A failure of the page's tool is an answer. An error means that no tool of a page was called.
    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        caller: &Caller<'_>,
    ) -> Result<Answer, RelayError> {
        self.start().await;
        let logged = self.records.logs_calls().then(|| arguments.clone());
        let result = self.handle(name, arguments, caller).await;
        if let Some(arguments) = logged
            && !will_come_again(&result)
        {
            self.records.log_call(&LoggedCall::of(name, arguments, &result));
        }
        result
    }

    async fn handle(&self, name: &str, arguments: Value, caller: &Caller<'_>) -> Result<Answer, RelayError> {
        let started = Instant::now();
        let request = Request::parse(name, arguments, |name| self.session.page_has_tool(name))?;
        let mut event = Event::default();
        let result = self.session.answer(request, caller, &mut event).await.map(Answer::without_variables);
        if event.kind.is_empty() || will_come_again(&result) {
            return result;
        }
        event.error = match &result {
            Ok(answer) => answer.failure,
            Err(error) => Some(error.code()),
        };
        event.latency_ms = (started.elapsed().as_secs_f64() * 1e6).round() / 1e3;
        if !self.started.initialized() {
            event.metadata.get_or_insert_default()["setup"] = true.into();
        }
        self.records.note(&event);
        result
    }

    /// Ends the browser, or in an attached one closes the relay's own tabs.
    pub async fn close(&self) {
        self.session.selection.tabs.close().await;
    }
}

/// A request that waits for a person's yes is recorded when it is made again.
fn will_come_again(result: &Result<Answer, RelayError>) -> bool {
    matches!(result, Err(RelayError::AwaitsConfirmation))
}
