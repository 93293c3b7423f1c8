//! Makes a call, and with `--effects` observes it. Without, nothing is read from the page before it.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wmcp_browser::{LiveTool, Settling};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::{Change, Noise};
use wmcp_judge::outcome::{Context, Outcome};
use wmcp_types::{Effect, Reply, StateChange, Status};
use wmcp_verify::trial::{Observing, Trial, TrialOptions, Wait};

use crate::RelayError;
use crate::tabs::Tab;

pub(super) struct Observation {
    pub state: Vec<StateChange>,
    pub effects: Vec<Effect>,
    /// What could not be seen.
    pub gaps: Vec<String>,
}

/// Waits for the first reply. The call goes on if that is `awaiting_user`.
pub(super) async fn run<'a>(
    tab: &'a Tab,
    tool: &'a LiveTool,
    input: &Value,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<(Trial<'a>, Reply, Option<Observation>), RelayError> {
    let page = &tab.page;
    let options = |observing| TrialOptions { observing, ..TrialOptions::new(timeout) };
    if tab.options().effects {
        return Box::pin(observed(tab, tool, input, options(Observing::Alone), cancel)).await;
    }
    let (trial, reply) = call(tab, tool, input, options(Observing::Off), cancel).await?;
    if reply.status == Status::Navigated {
        Box::pin(page.unless_dialog(page.await_start_up())).await;
    }
    Ok((trial, reply, None))
}

async fn observed<'a>(
    tab: &'a Tab,
    tool: &'a LiveTool,
    input: &Value,
    options: TrialOptions,
    cancel: &CancellationToken,
) -> Result<(Trial<'a>, Reply, Option<Observation>), RelayError> {
    // Effects can be told apart only while calls take turns.
    let mut turn = tab.noise.lock().await;
    let noise = present_noise(tab, &mut turn).await?;
    let (mut trial, reply) = call(tab, tool, input, options, cancel).await?;
    let recording = trial.finish(reply, Settling::Faithful).await;
    let reply = recording.reply.clone();
    let outcome =
        Outcome::of(recording, Context { noise, convention: &Convention::default(), accepted: None });
    let effects = outcome.changes().iter().map(Change::abridged).collect();
    let gaps = outcome.unobserved().cloned().collect();
    Ok((trial, reply, Some(Observation { state: outcome.state(), effects, gaps })))
}

/// The noise of the tab's present document.
async fn present_noise<'a>(tab: &Tab, known: &'a mut Option<(u64, Noise)>) -> Result<&'a Noise, RelayError> {
    let document = tab.page.document();
    let noise = match known.take() {
        Some((learned_on, noise)) if learned_on == document => noise,
        _ => {
            let mut noise = Noise::new(tab.options().ignored.clone());
            noise.learn(&tab.page.idle().await?);
            noise
        }
    };
    Ok(&known.insert((document, noise)).1)
}

async fn call<'a>(
    tab: &'a Tab,
    tool: &'a LiveTool,
    input: &Value,
    options: TrialOptions,
    cancel: &CancellationToken,
) -> Result<(Trial<'a>, Reply), RelayError> {
    let ready = Trial::read_state(&tab.page, Cow::Borrowed(tool), options).await?;
    if cancel.is_cancelled() {
        return Err(RelayError::Cancelled);
    }
    if tab.options().user_gesture {
        Box::pin(tab.page.lend_user_gesture(tool)).await;
    }
    let trial = ready.call(input).await?;
    let reply = match cancel.run_until_cancelled(trial.reply(Wait::UntilPerson)).await {
        Some(reply) => reply,
        None => Box::pin(trial.abandon("the client cancelled the call")).await,
    };
    wmcp_verify::custom::report_call(&tab.page, tool, input, &reply).await;
    Ok((trial, reply))
}
