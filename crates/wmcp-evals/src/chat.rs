//! One request to a model that may use a page's tools. Nothing is scored.

use std::cell::Cell;
use std::time::Duration;

use serde_json::Value;
use wmcp_types::{CallResult, Effect, Step, Tool, Turn};
use wmcp_verify::inspect::{Inspection, Maker};
use wmcp_verify::scenario::Stop;

use crate::conversation::{Conversation, Toolbox};
use crate::model::{Cast, Model, Recording, Session};

const MAX_STEPS: usize = 8;
const CANCELLED: &str = "you cancelled the request";
/// How often a call that is under way is told to end.
const CANCEL_INTERVAL: Duration = Duration::from_millis(20);

struct Inspected<'i> {
    page: &'i Inspection<'i>,
    is_calling: Cell<bool>,
    is_cancelled: Cell<bool>,
}

impl Inspected<'_> {
    /// Returns once no call is under way, so that each gets its end in the log.
    async fn cancel(&self) {
        self.is_cancelled.set(true);
        while self.is_calling.get() {
            self.page.cancel_calls_of(Maker::Model);
            tokio::time::sleep(CANCEL_INTERVAL).await;
        }
    }
}

impl Toolbox for &Inspected<'_> {
    async fn tools(&mut self) -> Result<Vec<Tool>, Stop> {
        self.page.page().await_quiet_tools(tokio::time::Instant::now()).await?;
        Ok(self.page.listing().tools)
    }

    async fn call(&mut self, tool: &Tool, arguments: &Value) -> Result<(Value, Option<Vec<Effect>>), Stop> {
        if self.is_cancelled.get() {
            return Err(Stop::error(CANCELLED));
        }
        let is_shared = self.page.listing().tools.iter().filter(|other| other.name == tool.name).count() > 1;
        let step =
            Step { frame: is_shared.then(|| tool.frame.clone()), ..Step::new(&tool.name, arguments.clone()) };
        self.is_calling.set(true);
        let called = self.page.call(&step, Maker::Model).await;
        self.is_calling.set(false);
        let CallResult { reply, .. } = called?;
        Ok((
            reply.error.clone().map_or(reply.parsed().output, |error| serde_json::json!({"error": error})),
            None,
        ))
    }
}

/// What was said and called, and why it broke off if it did.
pub async fn ask(model: &Model, request: &str, page: &Inspection<'_>) -> (Vec<Turn>, Option<String>) {
    ask_until(std::future::pending(), model, request, page).await
}

/// The same, cancelled once `stop` returns. A provider that failed an earlier request is tried again.
pub async fn ask_until(
    stop: impl Future<Output = ()>,
    model: &Model,
    request: &str,
    page: &Inspection<'_>,
) -> (Vec<Turn>, Option<String>) {
    model.start_afresh();
    let mut session = Session::new(Some(Cast::of(model)), Recording::new("", &model.label(), 1, request));
    let mut conversation = Conversation::default();
    conversation.hear(request);
    let mut toolbox = &Inspected { page, is_calling: Cell::new(false), is_cancelled: Cell::new(false) };
    let inspected = toolbox;
    let cancelled = async {
        stop.await;
        inspected.cancel().await;
    };
    let ending = tokio::select! {
        biased;
        () = cancelled => Err(Stop::error(CANCELLED)),
        ending = conversation.respond(&mut session, &mut toolbox, MAX_STEPS, |_| true) => ending,
    };
    let trouble = match ending {
        Ok(Some(_)) => None,
        Ok(None) => Some(format!("the model was stopped after {MAX_STEPS} steps")),
        Err(stop) => Some(stop.failure.message),
    };
    (conversation.transcript, trouble)
}
