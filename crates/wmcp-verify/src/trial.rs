//! The trial: snapshot, call, settle, snapshot.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use wmcp_browser::{BrowserError, CallOptions, LiveTool, Observed, Page, Settling, Snapshot};
use wmcp_types::json::edit_strings;
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Claim, Effect, Refuser, Reply, Status, Step, Tier, Tool, ToolKind};

use crate::VerifyError;
use crate::claim::{Convention, Question, Reading, read_claim};
use crate::observer::{Noise, Observation, observe};
use crate::site::Site;

const LISTED_EFFECTS_PER_TIER: usize = 40;
const LISTED_VALUES: usize = 10;
const LISTED_TEXT: usize = 500;

/// What one call said and did. Judging it needs no browser.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trial {
    pub tool: Tool,
    pub input: Value,
    pub reply: Reply,
    pub observation: Observation,
    pub page_errors: Vec<String>,
    /// What a form tool held when it was submitted.
    pub submitted: Option<Value>,
    /// The page had a tool of this name once the call had settled.
    pub is_still_offered: bool,
    /// In an audit, the tools that the page had by then and lacked at the first visit.
    pub new_tools: Vec<LiveTool>,
    /// Kept only after a navigation, where a retry is judged by comparing the pages that it ends on.
    pub landing: Option<Arc<Snapshot>>,
    /// The call was cancelled before it had sent anything. Its effects are those that came afterwards.
    pub cancelled_in_time: bool,
    /// From the call to its reply.
    pub took: Duration,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TrialOptions {
    pub settling: Settling,
    pub accept_dialogs: bool,
    /// Cancel the call as soon as it is under way.
    pub cancel: bool,
    /// Wait this long after the reply, on top of settling.
    pub extra_wait: Duration,
}

impl TrialOptions {
    pub const fn new(settling: Settling) -> Self {
        Self { settling, accept_dialogs: false, cancel: false, extra_wait: Duration::ZERO }
    }

    /// Firing the timers of a call that still waits would run its own timeout.
    pub fn settling_after(&self, reply: &Reply) -> Settling {
        let waits = matches!(reply.status, Status::AwaitingUser | Status::Timeout);
        if waits { Settling::Faithful } else { self.settling }
    }
}

impl Site<'_> {
    pub async fn trial(&self, page: &Page, step: &Step, options: TrialOptions) -> Result<Trial, VerifyError> {
        let live = self.resolve(page, step).await?;
        self.check_consent(&live.tool)?;
        let trial = Trial::run(page, &live, step, options, self.options.call_timeout, &self.noise).await?;
        page.report_call(&live, &step.input, &trial.reply);
        Ok(trial)
    }

    pub fn check_consent(&self, tool: &Tool) -> Result<(), VerifyError> {
        let needs_yes = tool.authorship.is_some() && tool.annotations.consequential_hint;
        if needs_yes && !self.options.confirmed {
            Err(VerifyError::Unconfirmed(tool.name.clone()))
        } else {
            Ok(())
        }
    }

    /// Makes set-up calls in real time. One that is refused or does not end is an error.
    pub async fn prepare(&self, page: &Page, steps: &[Step]) -> Result<(), VerifyError> {
        for step in steps {
            let failed = |cause| VerifyError::Setup { tool: step.tool.clone(), cause };
            let trial = match self.trial(page, step, TrialOptions::new(Settling::Faithful)).await {
                Err(error) if !error.is_fatal() => return Err(failed(error.to_string())),
                other => other?,
            };
            if let Some(request) = &trial.observation.held_back {
                return Err(failed(format!(
                    "its request {request} was blocked; --allow-writes lets it through"
                )));
            }
            if !trial.result(trial.read(&self.options.convention, None)).passed() {
                return Err(failed(clip(&trial.reply.text(), 300)));
            }
        }
        Ok(())
    }
}

/// A strict custom tool is not called with an input that fails its schema.
pub(crate) fn strict_objection(tool: &Tool, input: &Value) -> Option<String> {
    let schema =
        tool.input_schema.as_ref().filter(|_| tool.authorship.is_some_and(|authorship| authorship.strict))?;
    let schema = wmcp_schema::Schema::compile(schema).ok()?;
    let objection = schema.objection(input).or_else(|| schema.unlisted_field(input))?;
    Some(format!("[args-rejected] invalid input: {objection}"))
}

/// The call of a trial: its reply, and how long that took.
pub(crate) async fn call(
    page: &Page,
    live: &LiveTool,
    step: &Step,
    options: TrialOptions,
    timeout: Duration,
) -> Result<(Reply, Duration), BrowserError> {
    let TrialOptions { accept_dialogs, cancel, .. } = options;
    let options = CallOptions { timeout, accept_dialogs, submit_form: step.submit, cancel };
    let started = std::time::Instant::now();
    let reply = match strict_objection(&live.tool, &step.input) {
        Some(objection) => Reply::ended(Status::Threw, objection),
        None => page.call(live, &step.input, options).await?,
    };
    Ok((reply, started.elapsed()))
}

impl Trial {
    pub async fn run(
        page: &Page,
        live: &LiveTool,
        step: &Step,
        options: TrialOptions,
        timeout: Duration,
        noise: &Noise,
    ) -> Result<Self, BrowserError> {
        let mut watch = page.watch(Some(live)).await?;
        let (reply, took) = call(page, live, step, options, timeout).await?;
        let cancelled_in_time =
            options.cancel && reply.status == Status::Cancelled && !watch.restart().await?;
        if !options.extra_wait.is_zero() {
            tokio::time::sleep(options.extra_wait).await;
        }
        let observed = watch.finish(options.settling_after(&reply)).await;
        Ok(Self { cancelled_in_time, took, ..Self::of(page, live, &step.input, reply, observed, noise) })
    }

    /// The trial of a call that has been made and recorded.
    pub fn of(
        page: &Page,
        live: &LiveTool,
        input: &Value,
        reply: Reply,
        observed: Observed,
        noise: &Noise,
    ) -> Self {
        let is_still_offered = !page.tools_where(|other| other.tool.name == live.tool.name).is_empty();
        Self { is_still_offered, ..Self::seen(live.tool.clone(), input, reply, observed, noise) }
    }

    /// The same without the page's tools.
    pub fn seen(tool: Tool, input: &Value, mut reply: Reply, observed: Observed, noise: &Noise) -> Self {
        let observation = observe(&observed, input, tool.kind == ToolKind::Declarative, noise);
        let moved =
            observed.after.as_ref().zip(observed.before.frames.first()).is_some_and(|(after, before)| {
                after.frames.first().is_some_and(|main| main.url != before.url)
            });
        let landing = observed.after.filter(|_| moved || observed.navigation.is_some()).map(Arc::new);
        (reply.dialogs, reply.navigation) = (observed.dialogs, observed.navigation);
        Self {
            tool,
            input: input.clone(),
            reply,
            observation,
            page_errors: observed.page_errors,
            submitted: observed.submitted,
            landing,
            ..Self::default()
        }
    }

    /// `accepted` is a trial of the same tool that it accepted.
    pub fn read(&self, convention: &Convention, accepted: Option<&Trial>) -> Reading {
        let accepted = accepted.map(|trial| (&trial.input, &trial.reply));
        read_claim(&self.reply, Question { tool: &self.tool, input: &self.input, convention, accepted })
    }

    pub fn effects(&self) -> &[Effect] {
        &self.observation.effects
    }

    pub fn result(&self, reading: Reading) -> CallResult {
        let of_tier = |tier| {
            self.effects().iter().filter(move |effect| effect.tier == tier).take(LISTED_EFFECTS_PER_TIER)
        };
        let effects: Vec<Effect> = [Tier::Stored, Tier::Sent, Tier::Shown, Tier::Announced]
            .into_iter()
            .flat_map(of_tier)
            .map(abridged)
            .collect();
        let refuser = if self.reply.browser_refused { Refuser::Browser } else { Refuser::Page };
        CallResult {
            reply: self.reply.clone(),
            claim: reading.claim,
            claim_basis: reading.basis,
            refused_by: (reading.claim == Claim::Refusal).then_some(refuser),
            effects_omitted: self.effects().len() - effects.len(),
            effects,
            unobserved: self.observation.gaps.clone(),
            page_errors: self.page_errors.clone(),
        }
    }
}

pub(crate) fn abridged(effect: &Effect) -> Effect {
    let mut effect = effect.clone();
    for side in [&mut effect.before, &mut effect.after] {
        if let Value::Array(values) = side
            && values.len() > LISTED_VALUES
        {
            let more = values.split_off(LISTED_VALUES).len();
            values.push(format!("… and {more} more").into());
        }
        edit_strings(side, &|text| *text = clip(text, LISTED_TEXT));
    }
    effect
}
