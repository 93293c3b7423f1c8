//! Whoever made a request, and the person behind them.

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wmcp_browser::LiveTool;
use wmcp_types::text::{clip, escape_hidden};

use crate::RelayError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Yes,
    No,
    /// There is no way to ask.
    Unreachable,
    /// The question goes back with the reply, and the request will come again.
    Later,
}

pub trait Person: Sync {
    /// `subject` names exactly what the question is about. An answer holds for that alone, and once.
    fn confirm(&self, question: String, subject: String) -> BoxFuture<'_, Decision>;
}

/// One request's side of things.
#[derive(Default)]
pub struct Caller<'a> {
    pub cancel: CancellationToken,
    pub person: Option<&'a dyn Person>,
}

impl Caller<'_> {
    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, RelayError>>,
    ) -> Result<T, RelayError> {
        self.cancel.run_until_cancelled(work).await.unwrap_or(Err(RelayError::Cancelled))
    }

    pub(crate) async fn confirm(&self, live: &LiveTool, input: &Value) -> Result<(), RelayError> {
        let name = &live.tool.name;
        let origin = &live.origin;
        let shown = |text: &str, limit| escape_hidden(&clip(text, limit));
        let question = format!(
            "Allow the agent to call {name} on {origin}? The site marks it as consequential.\n\nInput: {}\n\nThe site describes it as: {}",
            shown(&input.to_string(), 4000),
            shown(&live.tool.description, 300),
        );
        let Some(person) = self.person else { return Err(RelayError::CannotAsk(name.clone())) };
        let asking = person.confirm(question, format!("{origin} {name} {input}"));
        match self.cancel.run_until_cancelled(asking).await.ok_or(RelayError::Cancelled)? {
            Decision::Yes => Ok(()),
            Decision::No => Err(RelayError::Declined(name.clone())),
            Decision::Unreachable => Err(RelayError::CannotAsk(name.clone())),
            Decision::Later => Err(RelayError::AwaitsConfirmation),
        }
    }
}
