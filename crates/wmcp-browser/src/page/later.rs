//! Waits for the work that a call left for later, such as a route that mounts after the reply.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::{Moment, Page};
use crate::state::LiveTool;
use crate::state::journal::Mark;

const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(8);
/// What a request brought may take this long to act.
const AFTER_REQUEST: Duration = Duration::from_millis(25);

/// What is known of a call once its later work is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaterWork {
    /// It left none, so nothing was waited for.
    None,
    /// It changed only what a reload undoes.
    InMemory,
    /// It may have sent or stored something.
    MayHaveWritten,
}

impl Page {
    /// For a call of `tool` that began at `since`, was not recorded, and has replied.
    /// Its timers count if they are due within `horizon` of the reply.
    pub async fn await_later_work(&self, tool: &LiveTool, since: Moment, horizon: Duration) -> LaterWork {
        let has_work = {
            let state = self.state();
            let loads_code = state.journal.exchanges(since.0).any(|exchange| exchange.is_script());
            loads_code || state.journal.has_later_work(since.0) || state.main().is_loading()
        };
        if has_work { Box::pin(self.finish_later_work(tool, since, horizon)).await } else { LaterWork::None }
    }

    async fn finish_later_work(&self, tool: &LiveTool, since: Moment, horizon: Duration) -> LaterWork {
        let document = self.document();
        let _ = tokio::time::timeout(PATIENCE, self.rest(&tool.frame_id, since.0, horizon)).await;
        if self.is_loading() || self.document() != document {
            if self.await_navigation(Instant::now() + self.shared.options.load_timeout).await {
                // The reply stands, whatever becomes of the next page.
                let _ = self.await_start_up().await;
            }
            return LaterWork::MayHaveWritten;
        }
        let ending =
            tokio::time::timeout(PATIENCE, self.run::<bool>(&tool.frame_id, "endLaterWork", json!([])));
        if matches!(ending.await, Ok(Ok(false))) && !self.timeline().has_written_since(since) {
            LaterWork::InMemory
        } else {
            LaterWork::MayHaveWritten
        }
    }

    /// Returns once the work is over, or its document is being left.
    async fn rest(&self, frame_id: &str, since: Mark, horizon: Duration) {
        let mut requests_seen = 0;
        while !self.is_loading()
            && let Ok(is_drained) = self.run::<bool>(frame_id, "drainTasks", json!([])).await
            && let Ok(mut pulse) = self.pulse(horizon.as_millis() as u64, false).await
        {
            let is_busy = !is_drained
                || pulse.working
                || pulse.rendering
                || pulse.single_timers > 0
                || self.awaits_request(since, &mut pulse, PATIENCE);
            let requests = self.state().journal.exchanges(since).filter(|sent| !sent.is_icon()).count();
            if is_busy {
                tokio::time::sleep(POLL).await;
            } else if std::mem::replace(&mut requests_seen, requests) < requests {
                tokio::time::sleep(AFTER_REQUEST).await;
            } else {
                return;
            }
        }
    }
}
