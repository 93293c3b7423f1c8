//! `webmcp_run_script`: one script over many pages' tools, whose data never passes through the model.

mod account;
mod run;
mod steps;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use wmcp_sandbox::Sandbox;
use wmcp_store::Event;

use crate::consent::PATIENCE;
use crate::session::Session;
use crate::sync::lock;
use crate::{Answer, Caller, Decision, Person, RelayError};

const MAX_CODE: usize = 1_000_000;
/// Many clients give up after a minute, and would never learn which calls were made.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(50);

/// The scripts that wait for a yes which a later request will bring, by the subject of their question.
/// Such a script is resumed and never run again, since that would repeat its calls.
#[derive(Default)]
pub(crate) struct Scripts(Mutex<HashMap<String, (Running, Question)>>);

/// A script in a task of its own, which ends when this is dropped.
struct Running {
    result: JoinHandle<Answer>,
    questions: mpsc::UnboundedReceiver<Question>,
    cancel: CancellationToken,
    _ending: DropGuard,
}

struct Question {
    text: String,
    subject: String,
    answer: oneshot::Sender<Decision>,
}

/// Passes a script's questions to whichever request is waiting for it.
struct Messenger(mpsc::UnboundedSender<Question>);

impl Person for Messenger {
    fn confirm(&self, text: String, _: String) -> BoxFuture<'_, Decision> {
        let (answer, decision) = oneshot::channel();
        let _ = self.0.send(Question { text, subject: uuid::Uuid::new_v4().to_string(), answer });
        Box::pin(async move {
            let decision = tokio::time::timeout(PATIENCE, decision).await;
            decision.ok().and_then(Result::ok).unwrap_or(Decision::Unreachable)
        })
    }
}

impl Scripts {
    pub async fn run(
        &self,
        session: &Arc<Session>,
        code: String,
        timeout: Option<Duration>,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        event.kind = "run_script";
        let (mut running, mut unanswered) = match caller.person.and_then(Person::answered_subject) {
            Some(subject) => {
                let (running, question) = lock(&self.0).remove(&subject).ok_or(RelayError::ScriptGone)?;
                (running, Some(question))
            }
            None => (start(session, &code, timeout)?, None),
        };
        loop {
            if let Some(question) = unanswered.take() {
                match caller.ask(question.text.clone(), question.subject.clone()).await {
                    Ok(Decision::Later) => {
                        let mut waiting = lock(&self.0);
                        waiting.retain(|_, (earlier, _)| !earlier.result.is_finished());
                        waiting.insert(question.subject.clone(), (running, question));
                        return Err(RelayError::AwaitsConfirmation);
                    }
                    Ok(decision) => drop(question.answer.send(decision)),
                    Err(_) => running.cancel.cancel(),
                }
            }
            tokio::select! {
                result = &mut running.result => return result.map_err(|_| RelayError::Cancelled),
                Some(question) = running.questions.recv() => unanswered = Some(question),
                () = caller.cancel.cancelled(), if !running.cancel.is_cancelled() => running.cancel.cancel(),
            }
        }
    }
}

fn start(session: &Arc<Session>, code: &str, timeout: Option<Duration>) -> Result<Running, RelayError> {
    if code.chars().count() > MAX_CODE {
        return Err(RelayError::Arguments(format!("`code` has more than {MAX_CODE} characters")));
    }
    let sandbox = Sandbox::start(code).map_err(RelayError::NoSandbox)?;
    let (sender, questions) = mpsc::unbounded_channel();
    let (session, cancel) = (Arc::clone(session), CancellationToken::new());
    let stop = cancel.clone();
    let result = tokio::spawn(async move {
        let messenger = Messenger(sender);
        let limit = timeout.unwrap_or(DEFAULT_TIMEOUT.max(session.options().timeout));
        let steps = steps::Steps::new(&session, stop, &messenger, timeout);
        run::until_end(sandbox, steps, limit).await
    });
    Ok(Running { result, questions, _ending: cancel.clone().drop_guard(), cancel })
}
