//! Trials in a row under one recording, with no wait after a refusal that left no trace.
//!
//! The last of a row is settled like any trial, and its recording covers the whole row.
//! So whatever an earlier call did late shows among the effects of the last.

use std::time::Duration;

use wmcp_browser::LiveTool;
use wmcp_types::{Claim, Reply, Step};

use super::stage::{Stage, THROWAWAY};
use crate::VerifyError;
use crate::claim::{Question, read_claim};
use crate::outcome::Outcome;
use crate::trial::{self, Trial};

impl Stage<'_> {
    /// Calls one tool with `first` and then `others`, until a call is anything but a refusal without a trace.
    /// Returns that call's outcome, or the last. Those before it go to `unsettled`.
    pub async fn in_a_row(
        &self,
        first: Step,
        mut others: impl Iterator<Item = Step>,
        accepted: Option<&Trial>,
        unsettled: &mut Vec<Outcome>,
    ) -> Result<Outcome, VerifyError> {
        let (site, page, mut step) = (&self.site, self.page()?, first);
        let live = site.resolve(page, &step).await?;
        site.check_consent(&live.tool)?;
        let watch = page.watch(Some(&live)).await?;
        loop {
            let (reply, took) = self.call(&live, &step).await?;
            let outcome = |observed| {
                let trial = Trial::of(page, &live, &step.input, reply.clone(), observed, &site.noise);
                self.outcome(Trial { took, ..trial }, accepted)
            };
            let question = Question {
                tool: &live.tool,
                input: &step.input,
                convention: &site.options.convention,
                accepted: accepted.map(|trial| (&trial.input, &trial.reply)),
            };
            if read_claim(&reply, question).claim == Claim::Refusal
                && let Some(next) = others.next()
                && let Some(traceless) = watch.peek().await.map(outcome).filter(left_no_trace)
            {
                unsettled.push(traceless);
                step = next;
            } else {
                return Ok(outcome(watch.finish(THROWAWAY.settling_after(&reply)).await));
            }
        }
    }

    /// Calls one tool with each step at once, and records nothing.
    pub async fn unobserved(&self, steps: &[Step]) -> Result<(), VerifyError> {
        for step in steps {
            self.call(&self.site.resolve(self.page()?, step).await?, step).await?;
        }
        Ok(())
    }

    async fn call(&self, live: &LiveTool, step: &Step) -> Result<(Reply, Duration), VerifyError> {
        let page = self.page()?;
        let (reply, took) = trial::call(page, live, step, THROWAWAY, self.site.options.call_timeout).await?;
        page.report_call(live, &step.input, &reply);
        Ok((reply, took))
    }
}

fn left_no_trace(outcome: &Outcome) -> bool {
    let Trial { observation, page_errors, is_still_offered, .. } = &outcome.trial;
    outcome.is_quiet_refusal()
        && *is_still_offered
        && observation.effects.is_empty()
        && observation.unseen_act.is_none()
        && page_errors.is_empty()
}
