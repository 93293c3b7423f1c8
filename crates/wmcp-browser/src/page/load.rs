//! Loads a page and waits until it has registered its tools.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::Page;
use super::settle::Goal;
use crate::BrowserError;
use crate::state::State;
use crate::state::journal::Mark;

/// The tool set counts as complete once it has not changed for this long.
const TOOLS_QUIET: Duration = Duration::from_millis(350);
const TOOLS_DEADLINE: Duration = Duration::from_secs(3);
/// How long a page's `waitForToolsUntil` is heeded.
const PROMISED_TOOLS: Duration = Duration::from_secs(10);
const LATE_TIMERS_MS: u64 = 5000;
/// While the browser is still clearing up after a crash, it aborts navigations.
const REVIVALS: usize = 5;
const REVIVAL_PAUSE: Duration = Duration::from_millis(200);
/// A load in a tab that has just crashed can stall, so only the last try gets the whole deadline.
const REVIVAL_PATIENCE: Duration = Duration::from_secs(5);

impl Page {
    /// Loads `url` in real time, and waits for its start-up work and for its tool set to go quiet.
    pub async fn load(&self, url: &str) -> Result<(), BrowserError> {
        self.load_within(url, self.shared.options.load_timeout).await
    }

    /// The same, with its own deadline for the navigation. It also revives a tab that has crashed.
    pub async fn load_within(&self, url: &str, timeout: Duration) -> Result<(), BrowserError> {
        let mut revivals = if self.is_alive() { 0 } else { REVIVALS };
        loop {
            let arrival = async {
                if revivals > 0 {
                    self.state().gone = false;
                    // Going straight to an address with a fragment would stay in the dead document.
                    self.navigate("about:blank").await?;
                }
                self.navigate_within(url, if revivals > 1 { timeout.min(REVIVAL_PATIENCE) } else { timeout })
                    .await
            };
            match arrival.await {
                Err(
                    BrowserError::PageGone
                    | BrowserError::Unreachable { .. }
                    | BrowserError::Protocol { .. }
                    | BrowserError::LoadTimeout { .. },
                ) if revivals > 1 => revivals -= 1,
                arrival => break arrival?,
            }
            tokio::time::sleep(REVIVAL_PAUSE).await;
        }
        self.await_start_up().await
    }

    /// Waits for the start-up work of a document that has just come, and for its tool set to go quiet.
    pub async fn await_start_up(&self) -> Result<(), BrowserError> {
        let loaded = Instant::now();
        let since = self.state().journal.load;
        self.settle_load(since, false).await?;
        self.finish_loading().await?;
        if self.shared.options.frugal && !self.state().tools.is_empty() && self.is_inert().await {
            return Ok(());
        }
        self.await_late_timers().await;
        self.await_quiet_tools(loaded).await
    }

    async fn settle_load(&self, since: Mark, hurried: bool) -> Result<(), BrowserError> {
        self.settle(since, Goal::Load { hurried }).await?;
        if self.await_promised_tools().await {
            self.tell_frames("yieldToPage").await;
            self.settle(since, Goal::Load { hurried }).await?;
        }
        Ok(())
    }

    /// Heeds `waitForToolsUntil`, except from an origin that this tab has waited for in vain. True if it waited.
    async fn await_promised_tools(&self) -> bool {
        let first_promise = |state: &State| {
            let heeded = state.frames.values().filter(|frame| !state.broken_promises.contains(&frame.origin));
            heeded.filter_map(|frame| frame.promised_tools).min()
        };
        let Some(promised) = first_promise(&self.state()) else { return false };
        self.wait_until(promised + PROMISED_TOOLS, |state| first_promise(state).is_none().then_some(()))
            .await;
        let state = &mut *self.state();
        let still_promising = state.frames.values().filter(|frame| frame.promised_tools.is_some());
        state.broken_promises.extend(still_promising.map(|frame| frame.origin.clone()));
        true
    }

    /// Whether a frugal page has started nothing that could register a tool later.
    async fn is_inert(&self) -> bool {
        !self.state().has_live_sources() && self.run_in_main("isInert", json!([])).await.unwrap_or(false)
    }

    /// Whether it has loaded much code or data, which each load of it must work through.
    pub async fn is_heavy(&self) -> bool {
        self.run_in_main("isHeavy", json!([])).await.unwrap_or(false)
    }

    /// Loads a page whose tools are known, firing its start-up timers early.
    pub async fn load_again(&self, url: &str) -> Result<(), BrowserError> {
        self.load_expecting(url, &[], Duration::ZERO).await
    }

    /// The same for an app that is still starting until it has `tools`, which get `patience` to come.
    pub async fn load_expecting(
        &self,
        url: &str,
        tools: &[String],
        patience: Duration,
    ) -> Result<(), BrowserError> {
        self.navigate(url).await?;
        let since = self.state().journal.load;
        self.settle_load(since, true).await?;
        self.check_status()?;
        let is_missing = |name: &&String| self.tools_where(|live| live.tool.name == **name).is_empty();
        let deadline = Instant::now() + patience;
        while let Some(name) = tools.iter().find(is_missing)
            && self.wait_for_tool(deadline - Instant::now(), |live| live.tool.name == *name).await.is_some()
        {
            self.tell_frames("yieldToPage").await;
            self.settle_load(since, true).await?;
        }
        self.finish_loading().await
    }

    /// Waits until no tool has come or gone for a moment, counting from `since` at the earliest.
    pub async fn await_quiet_tools(&self, since: Instant) -> Result<(), BrowserError> {
        self.await_promised_tools().await;
        let deadline = Instant::now() + TOOLS_DEADLINE;
        loop {
            let quiet_at = self.state().tools_changed.max(since) + TOOLS_QUIET;
            if Instant::now() >= quiet_at.min(deadline) {
                return self.check_alive();
            }
            tokio::time::sleep_until(quiet_at.min(deadline)).await;
        }
    }

    /// Waits for start-up timers that are too long for settling but may still register a tool.
    async fn await_late_timers(&self) {
        let has_tools = !self.state().tools.is_empty();
        let waits = self.gather::<f64>("startupSpan", json!([LATE_TIMERS_MS, has_tools])).await;
        let longest = (waits.into_iter().fold(0.0, f64::max) as u64).min(LATE_TIMERS_MS);
        if longest > 0 {
            tokio::time::sleep(Duration::from_millis(longest + 50)).await;
        }
    }

    async fn finish_loading(&self) -> Result<(), BrowserError> {
        self.tell_frames("end").await;
        {
            let mut state = self.state();
            state.journal.loaded = state.journal.mark();
            state.load_time = state.departed.elapsed();
        }
        self.check_status()
    }

    pub(super) async fn navigate(&self, url: &str) -> Result<(), BrowserError> {
        self.navigate_within(url, self.shared.options.load_timeout).await
    }

    async fn navigate_within(&self, url: &str, timeout: Duration) -> Result<(), BrowserError> {
        let deadline = Instant::now() + timeout;
        let timed_out = || BrowserError::LoadTimeout { url: url.into(), after: timeout };
        let document = {
            let mut state = self.state();
            state.depart();
            state.accept_dialogs = false;
            state.main().document
        };
        let answer = self.shared.session.send_within("Page.navigate", json!({"url": url}), timeout).await;
        self.state().leaving = false;
        let answer = answer.map_err(|error| {
            if matches!(error, BrowserError::NoAnswer { .. }) { timed_out() } else { error }
        })?;
        if let Some(cause) = answer["errorText"].as_str().filter(|cause| !cause.is_empty()) {
            let status = self.state().journal.status_of(crate::cdp::text(&answer, "loaderId"));
            return Err(match (status, cause) {
                (Some(status @ 400..), _) => BrowserError::HttpStatus { url: url.into(), status },
                (_, "net::ERR_INVALID_AUTH_CREDENTIALS") => {
                    BrowserError::HttpStatus { url: url.into(), status: 401 }
                }
                _ => BrowserError::Unreachable {
                    url: url.into(),
                    cause: describe(cause),
                    remedy: remedy(cause),
                },
            });
        }
        // Without a loader, only the fragment changed.
        if answer.get("loaderId").is_some() {
            self.wait_until(deadline, |state| {
                (state.gone || state.main().document != document).then_some(())
            })
            .await
            .ok_or_else(timed_out)?;
        }
        if !self.await_navigation(deadline).await {
            return Err(timed_out());
        }
        self.check_alive()?;
        self.check_status()
    }

    pub(super) fn check_status(&self) -> Result<(), BrowserError> {
        let state = self.state();
        match state.main().http_status {
            Some(status @ 400..) => Err(BrowserError::HttpStatus { url: state.main().url.clone(), status }),
            _ => Ok(()),
        }
    }
}

/// `net::ERR_CONNECTION_REFUSED` as "connection refused (net::ERR_CONNECTION_REFUSED)".
fn describe(cause: &str) -> String {
    format!("{} ({cause})", cause.trim_start_matches("net::ERR_").replace('_', " ").to_lowercase())
}

fn remedy(cause: &str) -> &'static str {
    match cause.trim_start_matches("net::ERR_") {
        "CONNECTION_REFUSED" => "Start the server, or check the port",
        "NAME_NOT_RESOLVED" => "Check the host name. With --offline or WMCP_OFFLINE, only loopback resolves",
        "UNSAFE_PORT" => "Chromium does not connect to this port; serve the page on another",
        "SSL_PROTOCOL_ERROR" => "If the server speaks plain http, start the address with http://",
        "BLOCKED_BY_CLIENT" => "It is, or redirects to, an origin that --allow-origin does not name",
        "ABORTED" => "The address gives a download or no content; name a page",
        "TOO_MANY_REDIRECTS" => {
            "If the page needs a login, give wmcp.toml a [login], or pass --header, --storage-state or --profile"
        }
        code if code.starts_with("CERT_") => {
            "For a test certificate, pass --chrome-arg=--ignore-certificate-errors"
        }
        _ => "Check that the address opens in a browser",
    }
}
