//! Sends the probes that share a control, so that none depends on what an earlier one left behind.
//!
//! A page is reused only after a refusal with no lasting effect. It may still hold state in memory, so
//! results from a reused page count only if that page then accepts an input; otherwise they are
//! taken again, each from a clean page. Anything but such a refusal is always taken from a clean page.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;
use wmcp_types::{Status, Step};

use super::judge::Controls;
use super::stage::{Stage, THROWAWAY};
use super::subject::Found;
use crate::VerifyError;
use crate::outcome::Outcome;
use crate::trial::Trial;

/// Each hang costs the whole timeout, so a field's other probes are left once this many have hung.
const HANGS_PER_FIELD: usize = 2;
/// A refusal that came this fast may be that of a limit on the rate of calls, which waiting would lift.
const QUICK: Duration = Duration::from_millis(250);

/// An outcome, or why there is none.
pub(super) type Sent = Result<Outcome, String>;

pub(super) struct Case<'a> {
    /// Of the field that is wrong.
    pub path: &'a str,
    pub keyword: &'a str,
    pub input: &'a Value,
}

impl Case<'_> {
    /// Those that get furthest into a tool go first, so that they meet a page whose memory no refusal has touched.
    fn turn(&self) -> u8 {
        match self.keyword {
            "required" | "dependentRequired" => 2,
            "type" => 1,
            _ => 0,
        }
    }
}

pub(super) struct Run<'a, 's> {
    stage: &'a mut Stage<'s>,
    step: &'a Step,
    setup: &'a [Step],
    cases: &'a [Case<'a>],
    control: Outcome,
    /// The control again, after the probes.
    closing: Option<Outcome>,
    errors_repeat: bool,
    /// By the position of the case, as are the lists below.
    results: Vec<Option<Sent>>,
    waiting: VecDeque<usize>,
    /// Refusals from the present page that count once it has accepted an input.
    unvouched: Vec<usize>,
    /// Refusals from earlier pages, which then accepted a probe.
    vouched: Vec<usize>,
    /// The present page has had trials, and all were quiet refusals.
    page_is_quiet: bool,
    reuses_pages: bool,
}

impl<'a, 's> Run<'a, 's> {
    pub fn new(stage: &'a mut Stage<'s>, step: &'a Step, found: &'a Found, cases: &'a [Case<'a>]) -> Self {
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        waiting.sort_by_key(|case| cases[*case].turn());
        Self {
            stage,
            step,
            setup: &found.setup,
            cases,
            control: found.outcome.clone(),
            closing: None,
            errors_repeat: false,
            results: vec![None; cases.len()],
            waiting: waiting.into(),
            unvouched: Vec::new(),
            vouched: Vec::new(),
            page_is_quiet: false,
            reuses_pages: false,
        }
    }

    /// One result for each case.
    pub async fn send(
        &mut self,
        control: &Value,
        progress: &dyn Fn(usize),
    ) -> Result<Vec<Sent>, VerifyError> {
        if *control != self.control.trial.input {
            match self.on_clean_page(control).await? {
                Ok(outcome) => self.control = outcome,
                Err(reason) => return Ok(vec![Err(reason); self.cases.len()]),
            }
        }
        // Only an accepted input can vouch for a reused page.
        self.reuses_pages = self.stage.may_reuse_pages() && self.control.is_accepted();
        while let Some(case) = self.waiting.pop_front() {
            self.send_from(case).await?;
            self.skip_hanging_fields();
            if self.waiting.is_empty() && !self.unvouched.is_empty() {
                self.close_page(control).await?;
            }
            progress(self.results.iter().flatten().count());
        }
        // A server remembers across resets, and may by now refuse the control too.
        if self.closing.is_none()
            && self.control.is_accepted()
            && self.results.iter().flatten().flatten().any(Outcome::is_refusal)
        {
            self.closing = self.on_clean_page(control).await?.ok();
        }
        if self.closing.as_ref().is_some_and(Outcome::is_accepted) {
            self.repeat_after_server_failures().await?;
        }
        Ok(std::mem::take(&mut self.results).into_iter().flatten().collect())
    }

    pub fn controls(&self) -> Controls<'_> {
        Controls { opening: &self.control, closing: self.closing.as_ref(), errors_repeat: self.errors_repeat }
    }

    /// The server works now, so a probe that it failed gets a second try.
    async fn repeat_after_server_failures(&mut self) -> Result<(), VerifyError> {
        let was_failed = |run: &Self, case: usize| {
            (run.outcome_of(case))
                .is_some_and(|outcome| outcome.is_refusal() && outcome.server_failure(&run.control).is_some())
        };
        self.errors_repeat = true;
        for case in 0..self.cases.len() {
            if was_failed(self, case) {
                self.results[case] = Some(self.on_clean_page(self.cases[case].input).await?);
                self.errors_repeat &= was_failed(self, case);
            }
        }
        Ok(())
    }

    /// Sends this case, and those that can follow it in a row.
    async fn send_from(&mut self, mut case: usize) -> Result<(), VerifyError> {
        let (unsettled, mut result) = self.row_from(case).await?;
        let on_used_page = self.page_is_quiet || !unsettled.is_empty();
        for outcome in unsettled {
            self.results[case] = Some(Ok(outcome));
            self.unvouched.push(case);
            case = self.waiting.pop_front().unwrap_or(case);
        }
        let was_lost = self.stage.has_lost_page();
        if on_used_page && is_quiet_refusal(&result) && !was_lost {
            self.unvouched.push(case);
        } else if on_used_page || was_lost {
            result = self.confirm(case, result).await?;
        }
        self.page_is_quiet = self.reuses_pages && is_quiet_refusal(&result);
        self.results[case] = Some(result);
        Ok(())
    }

    async fn row_from(&mut self, case: usize) -> Result<(Vec<Outcome>, Sent), VerifyError> {
        // A row that breaks is sent again later, by when a server may have changed.
        let length =
            if self.reuses_pages && !self.is_lasting(&self.control) { self.waiting.len() } else { 0 };
        let step_for = |case: &usize| self.step.with_input(self.cases[*case].input.clone());
        let mut unsettled = Vec::new();
        let row = async {
            if !self.page_is_quiet {
                self.stage.reset(self.setup).await?;
            }
            let others = self.waiting.iter().take(length).map(step_for);
            self.stage.in_a_row(step_for(&case), others, accepted(&self.control), &mut unsettled).await
        };
        let last = VerifyError::unless_fatal(row.await)?;
        Ok((unsettled, last))
    }

    /// What a clean page makes of a case that a used page did not refuse quietly, or whose page was lost.
    async fn confirm(&mut self, case: usize, on_used_page: Sent) -> Result<Sent, VerifyError> {
        let is_accepted = |result: &Sent| result.as_ref().is_ok_and(Outcome::is_accepted);
        let was_accepted = is_accepted(&on_used_page);
        // A write that the server took cannot be taken again from the same state, nor can what came before it.
        if was_accepted && on_used_page.as_ref().is_ok_and(|outcome| self.is_lasting(outcome)) {
            self.vouched.append(&mut self.unvouched);
            return Ok(on_used_page);
        }
        let result = self.on_clean_page(self.cases[case].input).await?;
        self.reuses_pages = was_accepted && is_accepted(&result);
        self.waiting.extend(self.unvouched.drain(..));
        if was_accepted != is_accepted(&result) {
            self.waiting.extend(self.vouched.drain(..));
        }
        Ok(result)
    }

    /// Sends the control to the present page, right after its quick refusals once more.
    /// By the page's clock they all come at once, however slow the machine is.
    async fn close_page(&mut self, control: &Value) -> Result<(), VerifyError> {
        let quick: Vec<Step> = (self.unvouched.iter().filter_map(|case| self.outcome_of(*case)))
            .filter(|outcome| outcome.trial.took < QUICK && outcome.trial.effects().iter().all(is_local))
            .map(|outcome| self.step.with_input(outcome.trial.input.clone()))
            .collect();
        let closing = async {
            self.stage.page()?.share_time_among_calls().await;
            self.stage.unobserved(&quick).await?;
            let step = self.step.with_input(control.clone());
            self.stage.on_same_page(&step, accepted(&self.control), THROWAWAY).await
        };
        self.closing = VerifyError::unless_fatal(closing.await)?.ok().filter(Outcome::is_accepted);
        let unvouched = std::mem::take(&mut self.unvouched);
        (self.reuses_pages, self.page_is_quiet) = (false, false);
        if self.closing.is_none() {
            self.waiting.extend(unvouched.into_iter().chain(self.vouched.drain(..)));
        }
        Ok(())
    }

    fn skip_hanging_fields(&mut self) {
        let has_hung = |case: &usize| {
            self.outcome_of(*case).is_some_and(|outcome| outcome.trial.reply.status == Status::Timeout)
        };
        let hung: Vec<&str> =
            (0..self.cases.len()).filter(has_hung).map(|case| self.cases[case].path).collect();
        self.waiting.retain(|case| {
            let hangs = hung.iter().filter(|path| **path == self.cases[*case].path).count();
            // One that has been answered and waits to be taken again does not hang.
            let is_left = hangs >= HANGS_PER_FIELD && self.results[*case].is_none();
            if is_left {
                self.results[*case] =
                    Some(Err("not sent: the tool hung on other values for this field".into()));
            }
            !is_left
        });
    }

    async fn on_clean_page(&mut self, input: &Value) -> Result<Sent, VerifyError> {
        let step = self.step.with_input(input.clone());
        VerifyError::unless_fatal(
            self.stage.on_clean_page(self.setup, &step, accepted(&self.control), THROWAWAY).await,
        )
    }

    fn outcome_of(&self, case: usize) -> Option<&Outcome> {
        self.results[case].as_ref()?.as_ref().ok()
    }

    /// Whether it wrote to a server that no reset reaches.
    fn is_lasting(&self, outcome: &Outcome) -> bool {
        outcome.reached_server() && !self.stage.resets_server()
    }
}

fn accepted(control: &Outcome) -> Option<&Trial> {
    control.is_accepted().then_some(&control.trial)
}

fn is_quiet_refusal(result: &Sent) -> bool {
    result.as_ref().is_ok_and(Outcome::is_quiet_refusal)
}

fn is_local(effect: &wmcp_types::Effect) -> bool {
    effect.tier != wmcp_types::Tier::Sent
}
