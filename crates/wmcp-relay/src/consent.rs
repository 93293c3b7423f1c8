//! Whoever made a request, and the person behind them.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wmcp_browser::LiveTool;
use wmcp_types::text::{clip, escape_hidden};

use crate::RelayError;

/// How long a person has to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15 * 60);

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

    /// If this request comes again after `Later`, the subject that it answers. Empty if that is no longer known.
    fn answered_subject(&self) -> Option<String> {
        None
    }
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

    pub(crate) async fn ask(&self, question: String, subject: String) -> Result<Decision, RelayError> {
        let Some(person) = self.person else { return Ok(Decision::Unreachable) };
        self.cancel.run_until_cancelled(person.confirm(question, subject)).await.ok_or(RelayError::Cancelled)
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
        match self.ask(question, format!("{origin} {name} {input}")).await? {
            Decision::Yes => Ok(()),
            Decision::No => Err(RelayError::Declined(name.clone())),
            Decision::Unreachable => Err(RelayError::CannotAsk(name.clone())),
            Decision::Later => Err(RelayError::AwaitsConfirmation),
        }
    }
}
