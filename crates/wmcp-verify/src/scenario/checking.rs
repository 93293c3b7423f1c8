//! A `check` step: the calls and the verdict of `wmcp check`, on the test's page.

use std::time::Duration;

use serde_json::json;
use wmcp_browser::Settling;
use wmcp_types::json::plain;
use wmcp_types::{CheckStatus, CheckVerdict, MadeCall, Mode, Step};

use super::expect::hold;
use super::{Expectations, Player, Stop};
use crate::check::Inquiry;
use crate::trial::TrialOptions;

impl Player<'_> {
    /// With no `verdict` expected, it must pass. One that is inconclusive is never held to anything.
    pub(super) async fn check(
        &mut self,
        step: &Step,
        mode: Mode,
        expect: Option<&Expectations>,
        line: Option<u64>,
        patience: Duration,
    ) -> Result<(), Stop> {
        let (site, page) = (self.site, self.page);
        site.check_consent(&self.resolve(step, patience).await?.tool)?;
        let options =
            TrialOptions { settling: Settling::Throwaway, submit: step.submit, ..site.trial_options() };
        let state = self.way.as_ref().map(|way| (site.start.then(way), self.captures.clone()));
        let home = page.url();
        let mut inquiry = Inquiry::open(site, page, step, options, state).await?;
        let mut calls = vec![inquiry.call().await?];
        if mode == Mode::Retry {
            site.return_to(page, &home, &step.tool).await?;
            calls.push(inquiry.call().await?);
        }
        let (case, verdict) = inquiry.conclude(calls).await?;
        self.made.extend(case.calls.iter().map(|call| MadeCall {
            line,
            tool: step.tool.clone(),
            input: step.input.clone(),
            result: call.result(),
        }));

        let CheckVerdict { status, code, reason, .. } = verdict.into();
        let said = format!("{}: {reason}", plain(&json!(code)));
        match (status, expect.and_then(|expect| expect.get("verdict"))) {
            (CheckStatus::Inconclusive, _) => Err(Stop::error(said)),
            (_, Some(pattern)) => hold("the verdict", pattern, &[json!(code)]).map_err(|mut stop| {
                stop.failure.message = said;
                stop
            }),
            (CheckStatus::Fail, None) => Err(Stop::failed(said)),
            (CheckStatus::Pass, None) => Ok(()),
        }
    }
}
