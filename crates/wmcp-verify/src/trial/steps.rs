//! Takes the steps of a known state on a page.

use wmcp_browser::{Page, Settling};
use wmcp_judge::outcome::Outcome;
use wmcp_types::text::clip;
use wmcp_types::{Pick, Reply, Step};

use super::captures::{Captures, picked, templated_texts};
use super::operation::{Observing, TrialOptions};
use super::site::Site;
use crate::error::VerifyError;
use crate::template::{Name, placeholder};

const QUOTED_REPLY: usize = 300;

impl Site<'_> {
    /// A call that is refused or does not end is an error.
    pub async fn perform(
        &self,
        page: &Page,
        steps: &[Step],
        captures: &mut Captures,
    ) -> Result<(), VerifyError> {
        for step in steps {
            self.set_up(page, step, captures).await?;
        }
        Ok(())
    }

    /// The outcome of the step's call, if it has one.
    pub async fn set_up(
        &self,
        page: &Page,
        step: &Step,
        captures: &mut Captures,
    ) -> Result<Option<Outcome>, VerifyError> {
        let failed = |cause| VerifyError::Setup { tool: step.name().into(), cause };
        let mut options = self.trial_options();
        if self.options.frugal {
            (options.settling, options.observing) = (Settling::Throwaway, Observing::Requests);
        }
        let outcome = match self.take(page, step, captures, options).await {
            Err(error) if error.is_fatal() || !step.calls() => return Err(error),
            Err(error @ VerifyError::Setup { .. }) => return Err(error),
            other => other.map_err(|error| failed(error.to_string()))?,
        };
        match &outcome {
            Some(Outcome { observation, .. }) if let Some(request) = &observation.held_back => {
                Err(failed(format!("its request {request} was blocked; --allow-writes lets it through")))
            }
            Some(outcome) if !outcome.passed() => Err(failed(clip(&outcome.reply.text(), QUOTED_REPLY))),
            _ => Ok(outcome),
        }
    }

    /// Moves, calls and captures. A call that does not pass captures nothing, and is no error.
    pub async fn take(
        &self,
        page: &Page,
        step: &Step,
        captures: &mut Captures,
        options: TrialOptions,
    ) -> Result<Option<Outcome>, VerifyError> {
        self.arrive(page, step, captures).await?;
        captures.prepare(step);
        let mut outcome = None;
        if step.calls() {
            let call = step.with_input(captures.fill(&step.input));
            outcome = Some(self.trial(page, &call, options, None).await?);
        }
        if outcome.as_ref().is_none_or(Outcome::passed) {
            let no_reply = Reply::default();
            let reply = outcome.as_ref().map_or(&no_reply, |outcome| &outcome.reply);
            self.capture(page, step, reply, captures).await?;
        }
        Ok(outcome)
    }

    /// What `step` does before its call.
    pub async fn arrive(&self, page: &Page, step: &Step, captures: &Captures) -> Result<(), VerifyError> {
        captures.check(step).map_err(|cause| VerifyError::Setup { tool: step.name().into(), cause })?;
        if let Some(address) = &step.goto {
            let address = captures.fill_text(address);
            let url = web_address(&page.url(), &address).ok_or_else(|| VerifyError::Setup {
                tool: step.name().into(),
                cause: format!("`{address}` is no path, and no http or https URL"),
            })?;
            page.history().follow(&url).await?;
        }
        if step.reload {
            page.history().reload().await?;
        }
        if let Some(selector) = &step.click {
            page.input().click_selector(&captures.fill_text(selector)).await?;
        }
        Ok(())
    }

    pub async fn capture(
        &self,
        page: &Page,
        step: &Step,
        reply: &Reply,
        captures: &mut Captures,
    ) -> Result<(), VerifyError> {
        let failed = |cause| VerifyError::Setup { tool: step.name().into(), cause };
        for (name, capture) in &step.capture {
            let pick = capture.pick();
            if pick.unique.is_some() {
                continue;
            }
            let pick = Pick { having: pick.having.map(|text| captures.fill_text(&text)), ..pick };
            let value = picked(page, &pick, reply).await.map_err(failed)?.pop();
            let place = serde_json::to_string(capture).unwrap_or_default();
            captures.set(
                name,
                value.ok_or_else(|| failed(format!("there is nothing at {place} to capture as `{name}`")))?,
            );
        }
        Ok(())
    }
}

/// `address` as seen from `base`, unless it leads off the web.
pub(crate) fn web_address(base: &str, address: &str) -> Option<String> {
    let url = url::Url::parse(base).ok()?.join(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.into())
}

/// Says what is wrong with `steps`, which follow `earlier`. Where nothing is captured, `{{name}}` is text like any other.
pub fn check_steps(earlier: &[Step], steps: &[Step]) -> Result<(), String> {
    let has_captures = earlier.iter().chain(steps).any(|step| !step.capture.is_empty());
    let mut names: Vec<&String> = earlier.iter().flat_map(|step| step.capture.keys()).collect();
    for step in steps {
        if !step.calls() && !step.moves() && step.capture.is_empty() {
            return Err(
                "missing field `tool`; a step needs `tool`, `goto`, `click`, `reload` or `capture`".into()
            );
        }
        let (made, found): (Vec<_>, Vec<_>) =
            step.capture.iter().partition(|(_, capture)| capture.pick().unique.is_some());
        names.extend(made.into_iter().map(|(name, _)| name));
        let texts = templated_texts(step);
        for found in placeholder().captures_iter(&texts).filter(|_| has_captures) {
            match Name::read(&found[1]) {
                Some(Name::Capture { name, .. }) if !names.iter().any(|known| *known == name) => {
                    return Err(format!("no earlier step captures `{name}`"));
                }
                _ => {}
            }
        }
        for (name, capture) in found {
            let pick = capture.pick();
            if !pick.pointer.is_empty() && !pick.pointer.starts_with('/') {
                return Err(format!("the capture `{name}` must be a JSON Pointer, like `/{}`", pick.pointer));
            }
            if pick.reads_reply() && !step.calls() {
                return Err(format!("the capture `{name}` reads a reply, and its step has no `tool`"));
            }
            names.push(name);
        }
    }
    Ok(())
}
