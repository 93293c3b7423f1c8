//! One request to a model that may use a page's tools. Nothing is scored.

use serde_json::Value;
use wmcp_types::{CallResult, Effect, Step, Tool, Turn};
use wmcp_verify::inspect::{Inspection, Maker};
use wmcp_verify::scenario::Stop;

use crate::conversation::{Conversation, Toolbox};
use crate::model::{Cast, Model, Recording, Session};

const MAX_STEPS: usize = 8;

struct Inspected<'i>(&'i Inspection<'i>);

impl Toolbox for Inspected<'_> {
    async fn tools(&mut self) -> Result<Vec<Tool>, Stop> {
        self.0.page().await_quiet_tools(tokio::time::Instant::now()).await?;
        Ok(self.0.listing().tools)
    }

    async fn call(&mut self, tool: &Tool, arguments: &Value) -> Result<(Value, Option<Vec<Effect>>), Stop> {
        let is_shared = self.0.listing().tools.iter().filter(|other| other.name == tool.name).count() > 1;
        let step =
            Step { frame: is_shared.then(|| tool.frame.clone()), ..Step::new(&tool.name, arguments.clone()) };
        let CallResult { reply, .. } = self.0.call(&step, Maker::Model).await?;
        Ok((reply.error.map_or(reply.output, |error| serde_json::json!({"error": error})), None))
    }
}

/// What was said and called, and why it broke off if it did.
pub async fn ask(model: &Model, request: &str, page: &Inspection<'_>) -> (Vec<Turn>, Option<String>) {
    let (mut conversation, mut session) = (
        Conversation::default(),
        Session::new(Some(Cast::of(model)), Recording::new("", &model.label(), 1, request)),
    );
    conversation.hear(request);
    let trouble = match conversation.respond(&mut session, &mut Inspected(page), MAX_STEPS, |_| true).await {
        Ok(Some(_)) => None,
        Ok(None) => Some(format!("the model was stopped after {MAX_STEPS} steps")),
        Err(stop) => Some(stop.failure.message),
    };
    (conversation.transcript, trouble)
}
