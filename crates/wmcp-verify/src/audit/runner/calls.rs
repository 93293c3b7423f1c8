//! The kinds of trial that the runner makes.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use wmcp_browser::Settling;
use wmcp_judge::check::{Case, Verdict};
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::Recording;
use wmcp_types::json::plain;
use wmcp_types::{Claim, Mode, Step, Tier};

use super::{Need, RETURNING_TOOL, Runner, Wear};
use crate::check::Inquiry;
use crate::error::VerifyError;
use crate::trial::captures::template_of;
use crate::trial::{Observing, Trial, TrialOptions};

/// How to call one tool.
#[derive(Clone, Copy)]
pub(in crate::audit) struct Calling<'a> {
    /// The steps that follow the site's own on a clean page.
    pub setup: &'a [Step],
    pub references: &'a [Reference],
    /// Names the tool and its frame.
    pub step: &'a Step,
    /// A call that it accepted, which helps to read its replies.
    pub accepted: Option<&'a Outcome>,
    /// Cancel the call as soon as it is under way.
    pub cancel: bool,
    pub look: Look,
}

/// How much of a call's work is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::audit) enum Look {
    Whole,
    /// Its work is waited for, but the page is not read.
    Unread,
    /// Only its reply is needed.
    Glance,
}

/// A place in an input whose value each page captures for itself.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::audit) struct Reference {
    pub path: String,
    pub name: String,
    /// What was captured when the input was made.
    pub value: Value,
}

impl<'a> Calling<'a> {
    pub fn new(setup: &'a [Step], step: &'a Step) -> Self {
        Self { setup, references: &[], step, accepted: None, cancel: false, look: Look::Whole }
    }
}

/// `input` with `{{name}}` for each value at a reference that `is_captured` under that name.
pub(in crate::audit) fn templated(
    input: &Value,
    references: &[Reference],
    is_captured: impl Fn(&Reference, &Value) -> bool,
) -> Value {
    let mut template = input.clone();
    for reference in references {
        // A probe may repeat an item of a list.
        let (path, is_item) =
            reference.path.strip_suffix("/0").map_or((reference.path.as_str(), false), |list| (list, true));
        let places = match template.pointer_mut(path) {
            Some(Value::Array(items)) if is_item => items.iter_mut().collect(),
            place => Vec::from_iter(place.filter(|_| !is_item)),
        };
        for place in places {
            let is_same_kind = place.is_string() == reference.value.is_string();
            if *place == reference.value || (is_same_kind && is_captured(reference, place)) {
                *place = template_of(&reference.name).into();
            }
        }
    }
    template
}

impl Runner<'_> {
    /// If the page is lost, the trial gets a second try: the system may have ended the renderer for reasons of its own.
    pub async fn call(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
        need: Need,
    ) -> Result<Outcome, VerifyError> {
        let attempt = async |runner: &mut Self| {
            runner.ready(calling.setup, Some(&calling.step.tool), need).await?;
            runner.on_same_page(calling, input).await
        };
        let outcome = attempt(self).await;
        if self.has_lost_page() { attempt(self).await } else { outcome }
    }

    /// A trial on the page as the last one left it.
    pub async fn on_same_page(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
    ) -> Result<Outcome, VerifyError> {
        self.in_a_row(calling, input, &[], &mut Vec::new()).await
    }

    /// The step as a replay has it, and its input on this page.
    fn resolved(&self, calling: Calling<'_>, input: &Value) -> (Step, Value) {
        let is_captured = |reference: &Reference, value: &Value| {
            self.known.borrow().captured.contains(&(reference.name.clone(), plain(value)))
        };
        let template = templated(input, calling.references, is_captured);
        let input =
            if calling.references.is_empty() { input.clone() } else { self.captures().fill(&template) };
        (calling.step.with_input(template), input)
    }

    /// Gives `outcome` its trail, and notes what it has done to the page.
    fn traced(&mut self, calling: Calling<'_>, wear: Wear, step: Step, mut outcome: Outcome) -> Outcome {
        outcome.trail = self.trail(calling.setup);
        outcome.trail.template = (step.input != outcome.input).then(|| step.input.clone());
        self.note(wear, step, &outcome);
        outcome
    }

    /// Calls the tool with `first` and then `others` under one recording, with no wait after a refusal that
    /// left no trace. Those go to `traceless`. Any other call, or the last, is settled and returned.
    /// Its recording covers the whole row, so whatever an earlier call did late shows among its changes.
    pub async fn in_a_row(
        &mut self,
        calling: Calling<'_>,
        first: &Value,
        others: &[&Value],
        traceless: &mut Vec<Outcome>,
    ) -> Result<Outcome, VerifyError> {
        let wear = std::mem::replace(&mut self.wear, Wear::Spoilt);
        let (site, page) = (self.site(), self.page()?);
        let live = site.callable(page, calling.step).await?;
        let (mut step, mut input) = self.resolved(calling, first);
        let options = self.options(calling);
        let judge = |recording: Recording| site.judge(page, recording.with_short_output(), calling.accepted);
        if others.is_empty() {
            let mut outcome = judge(Trial::run(page, &live, &input, options).await?);
            if options.observing != Observing::Alone {
                outcome
                    .observation
                    .blind_spots
                    .push("its effects were not read, since its reply decides".into());
            }
            crate::custom::report_call(page, &live, &input, &outcome.reply).await;
            self.check_session().await?;
            return Ok(self.traced(calling, wear, step, outcome));
        }
        let mut trial = Trial::start(page, Cow::Borrowed(&live), &input, options).await?;
        let mut others = others.iter();
        let last = loop {
            let (reply, took) = trial.timed_reply().await?;
            crate::custom::report_call(page, &live, &input, &reply).await;
            let judge = |recording| judge(Recording { took, ..recording });
            if !self.is_late()
                && let Some(next) = others.next()
                && reply.large_output.is_none()
                && !wmcp_judge::outcome::is_huge(&reply.output)
                && site.context(calling.accepted).read(&live.tool, &input, &reply).claim == Claim::Refusal
                && let Some(mut refusal) = trial.peek(&reply).await.map(judge).filter(Outcome::left_no_trace)
            {
                refusal.trail = self.trail(calling.setup);
                refusal.trail.template = (step.input != input).then_some(step.input);
                traceless.push(refusal.for_probe());
                (step, input) = self.resolved(calling, next);
                trial.call_again(&input).await?;
            } else {
                break judge(trial.finish_after(reply).await);
            }
        };
        self.check_session().await.inspect_err(|_| traceless.clear())?;
        self.has_refused |= !traceless.is_empty();
        Ok(self.traced(calling, wear, step, last))
    }

    /// Calls the tool with each input, and then makes a trial of `last`.
    /// By the page's clock they all come at once, however slow the machine is.
    pub async fn at_once(
        &mut self,
        calling: Calling<'_>,
        inputs: &[&Value],
        last: &Value,
    ) -> Result<Outcome, VerifyError> {
        let page = self.page()?;
        page.share_time_among_calls().await;
        let unobserved = TrialOptions { observing: Observing::Off, ..self.options(calling) };
        for input in inputs {
            let (live, (_, input)) =
                (self.site().resolve(page, calling.step).await?, self.resolved(calling, input));
            let reply = Trial::run(page, &live, &input, unobserved).await?.reply;
            crate::custom::report_call(page, &live, &input, &reply).await;
        }
        let outcome = self.on_same_page(calling, last).await;
        if let Ok(page) = self.page() {
            page.stop_sharing_time().await;
        }
        outcome
    }

    /// The calls of `wmcp check`, and its verdict. Only a clean page has twins.
    pub async fn check(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
        mode: Mode,
        need: Need,
    ) -> Result<(Case, Verdict), VerifyError> {
        match self.check_once(calling, input, mode, need).await {
            Err(VerifyError::SignedOut(_)) => self.check_once(calling, input, mode, need).await,
            checked => checked,
        }
    }

    async fn check_once(
        &mut self,
        calling: Calling<'_>,
        input: &Value,
        mode: Mode,
        need: Need,
    ) -> Result<(Case, Verdict), VerifyError> {
        self.ready(calling.setup, Some(&calling.step.tool), need).await?;
        let wear = std::mem::replace(&mut self.wear, Wear::Spoilt);
        let (site, page, (template, input)) = (self.site(), self.page()?, self.resolved(calling, input));
        let has_twins = self.trail(calling.setup).extra == 0 && self.can_afford_twins();
        let state = has_twins.then(|| (site.start.then(calling.setup), self.captures().clone()));
        let (step, home) = (calling.step.with_input(input), page.url());
        let mut inquiry = Inquiry::open(site, page, &step, self.options(calling), state).await?;
        let mut calls = vec![inquiry.call().await?];
        if mode == Mode::Retry {
            site.return_to(page, &home, &step.tool).await?;
            calls.push(inquiry.call().await?);
        }
        let asked = std::time::Instant::now();
        let (mut case, verdict) = inquiry.in_haste(self.spares_pages()).conclude(calls).await?;
        if has_twins && !case.calls[0].reached_server() {
            self.known.borrow_mut().time_on_twins += asked.elapsed();
        }
        self.check_session().await?;
        self.wear = wear;
        for call in std::mem::take(&mut case.calls) {
            case.calls.push(self.traced(calling, self.wear, template.clone(), call));
        }
        Ok((case, verdict))
    }

    /// One step of a sequence.
    pub async fn take(&mut self, step: &Step, observing: Observing) -> Result<Option<Outcome>, VerifyError> {
        if !step.calls() || step.moves() {
            self.prepared = None;
            return self.take_set_up_step(step).await.map(|()| None);
        }
        self.expect_tool(&step.tool).await?;
        let wear = std::mem::replace(&mut self.wear, Wear::Spoilt);
        let options = TrialOptions { observing, ..self.options(Calling::new(&[], step)) };
        let (page, captures) = self.lease.parts()?;
        let from = page.url();
        let outcome = self.pool.site.take(page, step, captures, options).await;
        if page.url() != from {
            (self.has_moved, self.prepared) = (true, None);
        }
        self.check_session().await?;
        let outcome = outcome?;
        if let Some(outcome) = &outcome {
            self.note(wear, step.clone(), outcome);
        }
        if !step.capture.is_empty() {
            let replaces =
                |earlier: &Step| earlier.capture.keys().any(|name| step.capture.contains_key(name));
            self.prepared.take_if(|setup| setup.iter().any(replaces));
            self.note_captures();
        }
        Ok(outcome)
    }

    /// Two calls, of which the second begins before the first has replied.
    pub async fn overlap(&mut self, steps: [&Step; 2]) -> Result<[Outcome; 2], VerifyError> {
        self.expect_tool(&steps[0].tool).await?;
        self.expect_tool(&steps[1].tool).await?;
        let wear = std::mem::replace(&mut self.wear, Wear::Spoilt);
        let (page, captures) = self.lease.parts()?;
        let site = &self.pool.site;
        let (mut ready, mut trials, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        for (step, observing) in steps.into_iter().zip([Observing::Requests, Observing::Off]) {
            captures.prepare(step);
            let options = TrialOptions {
                observing,
                settling: Settling::Throwaway,
                submit: step.submit,
                ..site.trial_options()
            };
            let live = Cow::Owned(site.callable(page, step).await?);
            ready.push((Trial::read_state(page, live, options).await?, captures.fill(&step.input)));
        }
        let calls = ready.into_iter().map(async |(ready, input)| ready.call(&input).await);
        for trial in futures_util::future::try_join_all(calls).await? {
            trials.push((trial.timed_reply().await?.0, trial));
        }
        for (reply, trial) in trials {
            outcomes.push(site.judge(page, trial.finish_after(reply).await, None));
        }
        self.check_session().await?;
        self.wear = wear;
        for (step, outcome) in steps.into_iter().zip(&outcomes) {
            self.note(self.wear, step.clone(), outcome);
        }
        Ok([outcomes.remove(0), outcomes.remove(0)])
    }

    /// A tool that comes and goes is not waited for as long as one that a new page has yet to register.
    async fn expect_tool(&self, name: &str) -> Result<(), VerifyError> {
        if self.wear == Wear::Untouched || self.offers(Some(name), RETURNING_TOOL).await {
            return Ok(());
        }
        Err(VerifyError::NoSuchTool { name: name.into(), known: Vec::new() })
    }

    /// The steps that have changed the page.
    pub fn history(&self) -> &[Arc<Step>] {
        &self.history
    }

    fn options(&self, calling: Calling<'_>) -> TrialOptions {
        // What goes to a server or through a form must be followed, and so must a call that says nothing.
        let is_local = calling.accepted.is_some_and(|control| {
            control.reading.claim == Claim::Success
                && control.observation.served.is_empty()
                && control.changes().iter().all(|change| change.tier != Tier::Sent)
                && control.landing.is_none()
                && control.submitted.is_none()
        });
        TrialOptions {
            observing: match calling.look {
                Look::Glance if is_local => Observing::Off,
                Look::Unread => Observing::Requests,
                Look::Whole | Look::Glance => Observing::Alone,
            },
            settling: if calling.look == Look::Glance { Settling::Glance } else { Settling::Throwaway },
            submit: calling.step.submit,
            cancel: calling.cancel,
            ..self.site().trial_options()
        }
    }
}
