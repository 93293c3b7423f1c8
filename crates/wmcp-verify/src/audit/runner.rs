//! Runs the trials that the audit's planners ask for, on one page at a time.

use std::borrow::Cow;

use serde_json::Value;
use wmcp_browser::{BrowserError, Page, Settling};
use wmcp_judge::check::{Case, Verdict};
use wmcp_judge::observer::Noise;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::Recording;
use wmcp_types::{Claim, Mode, Step};

use crate::check::Inquiry;
use crate::error::VerifyError;
use crate::trial::{Action, Lease, Observing, Pool, Site, Trial, TrialOptions};

/// Each costs the whole timeout, so a site is given up after this many in a row.
const STALLED_LOADS: usize = 3;

pub(super) struct Runner<'b> {
    pool: Pool<'b>,
    lease: Lease,
    /// The noise of the first page, once it is known.
    first_noise: Option<Noise>,
    /// Why the latest load did not reach the site.
    outage: Option<String>,
    stalled_loads: usize,
}

/// How to call one tool.
#[derive(Clone, Copy)]
pub(super) struct Calling<'a> {
    /// The calls that follow the site's own on a clean page.
    pub setup: &'a [Step],
    /// Names the tool and its frame.
    pub step: &'a Step,
    /// A call that it accepted, which helps to read its replies.
    pub accepted: Option<&'a Outcome>,
    /// Cancel the call as soon as it is under way.
    pub cancel: bool,
}

impl<'b> Runner<'b> {
    pub fn new(pool: Pool<'b>, first: Lease) -> Self {
        Self { pool, lease: first, first_noise: None, outage: None, stalled_loads: 0 }
    }

    pub fn site(&self) -> &Site<'b> {
        &self.pool.site
    }

    pub fn page(&self) -> Result<&Page, VerifyError> {
        self.lease.page()
    }

    pub fn reuses_pages(&self) -> bool {
        self.pool.reuses_pages()
    }

    pub fn has_lost_page(&self) -> bool {
        self.lease.has_lost_page()
    }

    pub fn start_preloading(&mut self) {
        self.pool.start_preloading(&mut self.lease);
    }

    pub async fn stop_preloading(&mut self) {
        self.lease.stop_preloading().await;
    }

    /// Takes a clean page, and makes the site's set-up calls and `setup` on it.
    pub async fn enter(&mut self, setup: &[Step]) -> Result<(), VerifyError> {
        if self.stalled_loads >= STALLED_LOADS {
            self.check_site()?;
        }
        let state = self.pool.site.start.then(Action::calls(setup));
        let entered = self.pool.enter(&mut self.lease, &state).await.map(drop);
        let failure = match &entered {
            Err(VerifyError::Browser(error)) => Some(error),
            _ => None,
        };
        let has_stalled = matches!(failure, Some(BrowserError::LoadTimeout { .. }));
        let is_down =
            matches!(failure, Some(BrowserError::Unreachable { .. } | BrowserError::HttpStatus { .. }));
        self.stalled_loads = if has_stalled { self.stalled_loads + 1 } else { 0 };
        self.outage = failure.filter(|_| has_stalled || is_down).map(ToString::to_string);
        entered
    }

    /// Fails if the latest load did not reach the site.
    pub fn check_site(&self) -> Result<(), VerifyError> {
        match &self.outage {
            Some(cause) => Err(VerifyError::SiteDown(cause.clone())),
            None => Ok(()),
        }
    }

    /// Learns the noise of the page as it is now, and forgets that of any but the first page.
    pub async fn learn_noise(&mut self) -> Result<(), VerifyError> {
        let site = &mut self.pool.site;
        if let Some(first) = &self.first_noise {
            site.noise = first.clone();
        }
        site.learn_noise(self.lease.page()?).await?;
        self.first_noise.get_or_insert_with(|| site.noise.clone());
        Ok(())
    }

    /// If the page is lost, the trial gets a second try: the system may have ended the renderer for reasons of its own.
    pub async fn on_clean_page(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
    ) -> Result<Outcome, VerifyError> {
        let outcome = self.try_on_clean_page(calling, input).await;
        if self.has_lost_page() { self.try_on_clean_page(calling, input).await } else { outcome }
    }

    async fn try_on_clean_page(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
    ) -> Result<Outcome, VerifyError> {
        self.enter(calling.setup).await?;
        self.on_same_page(calling, input).await
    }

    /// A trial on the page as the last one left it.
    pub async fn on_same_page(&self, calling: Calling<'_>, input: &Value) -> Result<Outcome, VerifyError> {
        let step = calling.step.with_input(input.clone());
        self.site().trial(self.page()?, &step, self.options(calling), calling.accepted).await
    }

    /// The calls of `wmcp check` on a clean page, and its verdict.
    pub async fn check(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
        mode: Mode,
    ) -> Result<(Case, Verdict), VerifyError> {
        self.enter(calling.setup).await?;
        let (site, page, step) = (self.site(), self.page()?, calling.step.with_input(input.clone()));
        let (state, home) = (site.start.then(Action::calls(calling.setup)), page.url());
        let mut inquiry = Inquiry::open(site, page, &step, self.options(calling), Some(state)).await?;
        let mut calls = vec![inquiry.call().await?];
        if mode == Mode::Retry {
            site.return_to(page, &home, &step.tool).await?;
            calls.push(inquiry.call().await?);
        }
        inquiry.conclude(calls).await
    }

    /// Calls the tool with `first` and then `others` under one recording, with no wait after a refusal that
    /// left no trace. Those go to `traceless`. Any other call, or the last, is settled and returned.
    /// Its recording covers the whole row, so whatever an earlier call did late shows among its changes.
    pub async fn in_a_row(
        &self,
        calling: Calling<'_>,
        first: &Value,
        others: &[&Value],
        traceless: &mut Vec<Outcome>,
    ) -> Result<Outcome, VerifyError> {
        let (site, page) = (self.site(), self.page()?);
        let live = site.callable(page, calling.step).await?;
        let mut trial = Trial::start(page, Cow::Borrowed(&live), first, self.options(calling)).await?;
        let (mut input, mut others) = (first, others.iter());
        loop {
            let (reply, took) = trial.timed_reply().await?;
            page.custom_tools().report_call(&live, input, &reply);
            let judge = |recording| site.judge(page, Recording { took, ..recording }, calling.accepted);
            if site.context(calling.accepted).read(&live.tool, input, &reply).claim == Claim::Refusal
                && let Some(next) = others.next()
                && let Some(refusal) = trial.peek(&reply).await.map(judge).filter(Outcome::left_no_trace)
            {
                traceless.push(refusal);
                input = next;
                trial.call_again(input).await?;
            } else {
                return Ok(judge(trial.finish_after(reply).await));
            }
        }
    }

    /// Calls the tool with each input, and then makes a trial of `last`.
    /// By the page's clock they all come at once, however slow the machine is.
    pub async fn at_once(
        &self,
        calling: Calling<'_>,
        inputs: &[&Value],
        last: &Value,
    ) -> Result<Outcome, VerifyError> {
        let page = self.page()?;
        page.share_time_among_calls().await;
        let unobserved = TrialOptions { observing: Observing::Off, ..self.options(calling) };
        for input in inputs {
            let live = self.site().resolve(page, calling.step).await?;
            let reply = Trial::run(page, &live, input, unobserved).await?.reply;
            page.custom_tools().report_call(&live, input, &reply);
        }
        self.on_same_page(calling, last).await
    }

    fn options(&self, calling: Calling<'_>) -> TrialOptions {
        TrialOptions {
            settling: Settling::Throwaway,
            submit: calling.step.submit,
            cancel: calling.cancel,
            ..self.site().trial_options()
        }
    }

    pub async fn close(self) {
        self.lease.close().await;
    }
}
