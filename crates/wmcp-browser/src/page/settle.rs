//! Waits until the observed work is over: its requests, its timers, two frames and a quiet spell.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_types::recording::{Request, Snapshot};

use super::{Moment, Page};
use crate::BrowserError;
use crate::state::State;
use crate::state::journal::Mark;

/// Timers due within this time of the reply are awaited.
const AWAITED_TIMERS_MS: u64 = 2000;
/// Timers due within this time of the reply are fired early.
const FORWARDED_TIMERS_MS: u64 = 10_000;
const BRIEF_TIMERS_MS: u64 = 250;
const QUIET_MS: f64 = 25.0;
const POLL_MS: f64 = 8.0;
/// A page that never stops rendering is taken as settled after this.
const RESTLESS: Duration = Duration::from_millis(600);
pub(super) const REQUEST_PATIENCE: Duration = Duration::from_secs(5);
/// Analytics and images prove nothing, so they get less time.
const INCIDENTAL_PATIENCE: Duration = Duration::from_millis(400);
const SETTLE_DEADLINE: Duration = Duration::from_secs(10);
const MAX_GLIMPSES: usize = 4;
const MAX_FORWARD_ROUNDS: usize = 30;

/// How the timers of a call are treated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settling {
    /// Later calls depend on this page: wait for timers, and hurry only those that hide something.
    Faithful,
    /// Nothing depends on this page's sense of time: fire the timers early.
    Throwaway,
    /// What follows looks at the page as a person would, toasts and all: wait only for the shortest timers.
    Brief,
    /// The reply has decided already: wait for requests, and for nothing else.
    Glance,
    /// Other calls are under way, and must not be waited for.
    Skipped,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pulse {
    pub quiet_ms: f64,
    pub working: bool,
    pub rendering: bool,
    /// It depends on frames being drawn.
    needs_frames: bool,
    pub markers: Vec<String>,
    pub timers: usize,
    pub single_timers: usize,
    background_requests: Vec<String>,
    background_frames: Vec<String>,
}

impl Pulse {
    fn join(mut self, other: Self) -> Self {
        self.quiet_ms = self.quiet_ms.min(other.quiet_ms);
        self.working |= other.working;
        self.rendering |= other.rendering;
        self.needs_frames |= other.needs_frames;
        self.markers.extend(other.markers);
        self.timers += other.timers;
        self.single_timers += other.single_timers;
        self.background_requests.extend(other.background_requests);
        self.background_frames.extend(other.background_frames);
        self
    }

    /// Whether background work sent this request. Each of its requests accounts for one.
    pub fn claims(&mut self, request: &Request) -> bool {
        let (list, key) = match request.method.as_str() {
            "WS" => (&mut self.background_frames, request.body.clone()),
            method => (&mut self.background_requests, format!("{method} {}", request.url)),
        };
        list.iter().position(|entry| *entry == key).map(|index| list.remove(index)).is_some()
    }
}

/// What settling is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Call(Settling),
    /// As `Throwaway`, with no look at the page between its timers, and no quiet spell before one.
    Unseen,
    /// A page that has loaded. Its start-up timers are awaited, or fired early if `hurried`.
    Load {
        hurried: bool,
    },
}

#[derive(Default)]
pub(super) struct Settled {
    /// The page between timers, where toasts show.
    pub glimpses: Vec<Snapshot>,
    /// The deadline passed with work still under way.
    pub cut_short: bool,
    /// Timers or frames of the work were not waited for.
    pub left_pending: bool,
}

impl Page {
    /// From here on, work that no older timer or request started is the observed work.
    pub async fn begin_work(&self) {
        self.tell_frames("begin").await;
    }

    /// Waits for the requests, the navigation and the shortest timers of the observed work.
    pub async fn settle_briefly(&self, since: Moment) {
        self.tell_frames("replied").await;
        // What follows finds out what became of the page.
        let _ = self.settle(since.0, Goal::Call(Settling::Brief)).await;
    }

    /// Runs `action`, then waits for the requests and the navigation that it started.
    pub async fn act<T, E>(&self, action: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let since = self.state().journal.mark();
        let document = self.document();
        let done = action.await?;
        // The action is done, whatever becomes of the page.
        let _ = self.settle(since, Goal::Load { hurried: false }).await;
        if self.document() != document {
            self.tell_frames("end").await;
        }
        Ok(done)
    }

    /// The state of the observed work in all frames. Fails if the main frame does not answer.
    pub(super) async fn pulse(&self, horizon_ms: u64, from_now: bool) -> Result<Pulse, BrowserError> {
        let (main, others) = self.main_and_others::<Pulse>("pulse", json!([horizon_ms, from_now])).await?;
        let pulse = others.into_iter().fold(main, Pulse::join);
        if pulse.needs_frames && self.state().is_minimized {
            self.display().minimize(false).await;
        }
        Ok(pulse)
    }

    /// Whether a request of the observed work is unanswered and younger than `patience`.
    pub(super) fn awaits_request(&self, since: Mark, pulse: &mut Pulse, patience: Duration) -> bool {
        let state = self.state();
        let mut own = state.journal.exchanges(since).filter(|exchange| !pulse.claims(&exchange.request));
        own.any(|exchange| {
            let incidental = exchange.request.beacon || exchange.is_decoration();
            exchange.is_pending(if incidental { INCIDENTAL_PATIENCE } else { patience })
        })
    }

    /// Whether the observed work has left nothing to wait for, as far as can be told without waiting.
    pub(super) async fn is_at_rest(&self, since: Mark) -> bool {
        self.tell_frames("yieldToPage").await;
        let Ok(mut pulse) = self.pulse(FORWARDED_TIMERS_MS, false).await else { return false };
        let state = self.state();
        !(pulse.working || pulse.rendering || pulse.timers > 0)
            && state.frames.values().all(|frame| !frame.is_loading())
            && state
                .journal
                .exchanges(since)
                .all(|exchange| exchange.is_icon() || pulse.claims(&exchange.request))
    }

    /// Waits for the main frame's navigation, if there is one. False if it is still under way at `deadline`.
    pub(super) async fn await_navigation(&self, deadline: Instant) -> bool {
        // `is_loading` also changes with time alone, so events are not enough.
        loop {
            let step = deadline.min(Instant::now() + Duration::from_millis(50));
            if self
                .wait_until(step, |state| (state.gone || !state.main().is_loading()).then_some(()))
                .await
                .is_some()
            {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
        }
    }

    pub(super) async fn settle(&self, since: Mark, goal: Goal) -> Result<Settled, BrowserError> {
        let hurried =
            matches!(goal, Goal::Call(Settling::Throwaway) | Goal::Unseen | Goal::Load { hurried: true });
        let is_call = matches!(goal, Goal::Call(_) | Goal::Unseen);
        let patience = if is_call { REQUEST_PATIENCE } else { Duration::from_secs(3) };
        let horizon = match goal {
            Goal::Call(Settling::Skipped) => return Ok(Settled::default()),
            Goal::Call(Settling::Throwaway) | Goal::Unseen => FORWARDED_TIMERS_MS,
            Goal::Call(Settling::Brief) => BRIEF_TIMERS_MS,
            _ => AWAITED_TIMERS_MS,
        };
        let started = Instant::now();
        let deadline = started + SETTLE_DEADLINE;
        let mut settled = Settled::default();
        let mut last_work = started;
        let mut rounds = 0;
        // How long a frugal page waits before it is asked again. Any other waits for two frames.
        let mut wait_ms = 0.0;
        while Instant::now() < deadline && self.await_navigation(deadline).await {
            self.check_alive()?;
            let document = self.state().main().document;
            let pulse = async {
                self.run_in_main::<Value>("twoFrames", json!([wait_ms])).await?;
                self.pulse(horizon, false).await
            };
            let mut pulse = match pulse.await {
                Ok(pulse) => pulse,
                Err(error @ BrowserError::NoAnswer { .. }) => return Err(error),
                Err(_) if self.navigated_since(document).await => continue,
                Err(error) => return Err(error),
            };
            wait_ms = POLL_MS;
            let young = started.elapsed() < patience;
            let frames_loading = young && self.state().frames.values().any(|frame| frame.is_loading());
            let navigating = self.state().main().is_loading();
            if navigating
                || frames_loading
                || (young && pulse.working)
                || self.awaits_request(since, &mut pulse, patience)
            {
                last_work = Instant::now();
                continue;
            }
            if goal == Goal::Call(Settling::Glance) {
                return Ok(Settled { left_pending: pulse.rendering || pulse.timers > 0, ..settled });
            }
            let is_quiet =
                pulse.quiet_ms >= QUIET_MS || (goal == Goal::Unseen && !self.state().has_live_sources());
            let restless = (pulse.rendering || !is_quiet) && last_work.elapsed() < RESTLESS;
            if pulse.timers > 0 && !hurried {
                last_work = Instant::now();
                if started.elapsed() < Duration::from_millis(AWAITED_TIMERS_MS) + patience {
                    continue;
                }
            }
            if restless && !(hurried && pulse.timers > 0 && !pulse.rendering) {
                wait_ms = if pulse.rendering { 0.0 } else { QUIET_MS - pulse.quiet_ms + 1.0 };
                continue;
            }
            let hiding = goal == Goal::Call(Settling::Faithful)
                && self.pulse(FORWARDED_TIMERS_MS, false).await.is_ok_and(|later| later.single_timers > 0);
            if !(hiding || (hurried && pulse.timers > 0)) || rounds == MAX_FORWARD_ROUNDS {
                return Ok(settled);
            }
            let stepwise = matches!(goal, Goal::Call(_))
                && settled.glimpses.len() < if self.shared.options.frugal { 1 } else { MAX_GLIMPSES };
            if stepwise {
                settled.glimpses.extend(self.glimpse().await);
            }
            let reach = if is_call { FORWARDED_TIMERS_MS } else { AWAITED_TIMERS_MS };
            let fired = self
                .gather::<bool>("fastForward", json!([reach, {"stepwise": stepwise, "onlyHiding": hiding}]))
                .await;
            if hiding && !fired.contains(&true) {
                return Ok(settled);
            }
            last_work = Instant::now();
            (rounds, wait_ms) = (rounds + 1, 0.0);
        }
        settled.cut_short = true;
        Ok(settled)
    }

    /// Whether a script failed only because its document was being replaced.
    async fn navigated_since(&self, document: u64) -> bool {
        let moved = |state: &mut State| {
            (state.main().is_loading() || state.main().document != document).then_some(())
        };
        self.wait_until(Instant::now() + Duration::from_millis(200), moved).await.is_some()
    }
}
