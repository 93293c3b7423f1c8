//! Serves a script until it ends or passes a limit.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::time::Instant;
use wmcp_sandbox::{Message, Sandbox};

use super::steps::Steps;
use crate::Answer;

/// Calls, and pages that are opened, found or closed.
const MAX_STEPS: usize = 1000;
/// Further steps wait for their turn.
const AT_ONCE: usize = 8;
/// How long the calls under way get to reply once the script has failed, so that its account is true.
const LAST_CALLS: Duration = Duration::from_secs(2);
/// How often the time is checked at the least, since it stops and starts with each question to the person.
const CLOCK: Duration = Duration::from_millis(250);

pub(super) async fn until_end(mut sandbox: Sandbox, steps: Steps<'_>, limit: Duration) -> Answer {
    let started = Instant::now();
    let mut queued = VecDeque::new();
    let mut under_way = FuturesUnordered::new();
    let mut asked = 0;
    let ending: Result<Option<Value>, String> = loop {
        while under_way.len() < AT_ONCE
            && let Some((id, ask)) = queued.pop_front()
        {
            let steps = &steps;
            under_way.push(Box::pin(async move { (id, steps.take(ask).await) }));
        }
        let with_person = steps.time_with_person();
        let left = with_person
            .map_or(Duration::MAX, |with_person| (limit + with_person).saturating_sub(started.elapsed()));
        if left.is_zero() {
            break Err(format!(
                "the script did not end within {} ms, and was stopped; `timeout` allows more",
                limit.as_millis()
            ));
        }
        tokio::select! {
            biased;
            () = steps.cancel.cancelled() => break Err("the request was cancelled".into()),
            () = tokio::time::sleep(left.min(CLOCK)) => {}
            Some((id, (value, failure))) = under_way.next() => sandbox.answer(id, value, failure),
            message = sandbox.next() => match message {
                Message::Ask { .. } if asked == MAX_STEPS => {
                    break Err(format!("the script was stopped at its limit of {MAX_STEPS} calls"));
                }
                Message::Ask { id, ask } => {
                    asked += 1;
                    queued.push_back((id, ask));
                }
                Message::Log { text } => steps.log(&text),
                Message::Warning { text } => steps.warn(text),
                Message::Returned { output } => break Ok(output),
                Message::Failed { error } => break Err(error),
            },
        }
    };
    drop(sandbox);
    let _ = tokio::time::timeout(LAST_CALLS, under_way.by_ref().count()).await;
    steps.cancel.cancel();
    under_way.count().await;
    steps.conclude(ending).await
}
