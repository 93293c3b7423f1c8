//! A list of calls, and playing it on a page. The steps between them are found anew, so a call can be left out.

use std::time::Duration;

use serde_json::Value;
use wmcp_judge::outcome::{Outcome, Trail};
use wmcp_types::Step;

use super::Bench;
use crate::audit::model::{Journey, Model, Place};
use crate::audit::runner::Need;
use crate::error::VerifyError;
use crate::trial::{Captures, Observing};

#[derive(Debug, Clone)]
pub(super) struct Op {
    /// The position of its tool among the subjects.
    pub subject: usize,
    pub place: Place,
    pub step: Step,
    pub kind: OpKind,
    /// The page is reloaded before it.
    pub reloads: bool,
    /// It begins before the one before it has replied.
    pub overlaps: bool,
    /// It may be refused, and left out if the fault shows without it.
    pub is_optional: bool,
    /// What it changes in the page is needed.
    pub is_observed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OpKind {
    Read,
    Write,
    /// It makes the record of this handle anew.
    Make(usize),
}

impl Op {
    pub fn new(subject: usize, place: &Place, step: Step, kind: OpKind) -> Self {
        Self {
            subject,
            place: place.clone(),
            step,
            kind,
            reloads: false,
            overlaps: false,
            is_optional: false,
            is_observed: false,
        }
    }

    pub fn observed(self) -> Self {
        Self { is_observed: true, ..self }
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

/// A step, and the position of the op whose call it is.
pub(super) type Compiled = (Step, Option<usize>);

/// `None` if two calls that should overlap are on different pages.
pub(super) fn compile(model: &Model, script: &[Op]) -> Option<Vec<Compiled>> {
    let mut journey = Journey::new(model, true);
    let mut positions = Vec::new();
    for (number, op) in script.iter().enumerate() {
        if let Some(next) = script.get(number + 1).filter(|next| next.overlaps) {
            journey.enter(&next.place, &next.step.tool);
        }
        if op.reloads {
            journey.reload();
        }
        positions.push(match op.kind {
            OpKind::Make(handle) => journey.obtain(handle, Some(&op.step.input)),
            OpKind::Read | OpKind::Write => journey.call(&op.place, op.step.clone()),
        });
        if op.overlaps && positions[number] != positions[number - 1] + 1 {
            return None;
        }
    }
    let op_at = |position| positions.iter().position(|own| *own == position);
    Some(journey.steps.into_iter().enumerate().map(|(position, step)| (step, op_at(position))).collect())
}

/// What came of one op.
#[derive(Clone)]
pub(super) struct Played {
    pub call: Outcome,
    /// As they were once its steps had been taken.
    pub captures: Captures,
}

impl Bench<'_, '_> {
    /// A record that the script makes is new on any page. Any other may have been changed by an earlier script.
    pub(super) async fn play(&mut self, script: &[Op]) -> Result<Vec<Played>, VerifyError> {
        let makes = |op: &Op| {
            let mut handles = op.place.handles.iter().chain(&op.place.bound);
            matches!(op.kind, OpKind::Make(_))
                || handles.any(|handle| self.model.handles[*handle].made.is_some())
        };
        let need = if script.iter().any(makes) { Need::Renewed } else { Need::Tidy };
        self.play_on(script, need, Duration::ZERO).await
    }

    /// `pause` goes before the last call.
    pub(super) async fn play_on(
        &mut self,
        script: &[Op],
        need: Need,
        pause: Duration,
    ) -> Result<Vec<Played>, VerifyError> {
        match self.play_once(script, need, pause).await {
            Err(VerifyError::SignedOut(_)) => self.play_once(script, need, pause).await,
            played => played,
        }
    }

    async fn play_once(
        &mut self,
        script: &[Op],
        need: Need,
        pause: Duration,
    ) -> Result<Vec<Played>, VerifyError> {
        let steps = compile(self.model, script).ok_or(VerifyError::Apart)?;
        let first = steps.iter().position(|(_, op)| op.is_some()).unwrap_or_default();
        let setup: Vec<Step> = steps[..first].iter().map(|(step, _)| step.clone()).collect();
        self.runner.ready(&setup, Some(&script[0].step.tool), need).await?;
        let mut played: Vec<Played> = Vec::new();
        let mut steps = steps[first..].iter().peekable();
        while let Some((step, op)) = steps.next() {
            let Some(number) = *op else {
                self.take_way(step, played.last_mut()).await?;
                continue;
            };
            if number + 1 == script.len() {
                tokio::time::sleep(pause).await;
            }
            let trail = Trail {
                before: self.runner.history().into(),
                extra: played.len(),
                follows_refusals: false,
                template: Some(step.input.clone()),
            };
            let calls = match steps.next_if(|(_, next)| next.is_some_and(|next| script[next].overlaps)) {
                Some((other, _)) => self.runner.overlap([step, other]).await?.into(),
                None => Vec::from_iter(self.runner.take(step, self.observing(&script[number])).await?),
            };
            for mut call in calls {
                let subject = script[played.len()].subject;
                call.trail = trail.clone();
                self.work[subject].study.check_output(&self.subjects[subject], &call);
                if call.ends_search() {
                    return Err(VerifyError::Setup { tool: call.tool.name, cause: call.reply.text() });
                }
                played.push(Played { call, captures: self.runner.captures().clone() });
            }
        }
        Ok(played)
    }

    /// The page is read around a call only where a reader or the reply cannot say what it did.
    fn observing(&self, op: &Op) -> Observing {
        let has_claim = self.subjects[op.subject]
            .control
            .as_ref()
            .is_some_and(|found| found.outcome.reading.claim == wmcp_types::Claim::Success);
        match op.kind {
            OpKind::Read => Observing::Off,
            _ if has_claim && !op.is_observed => Observing::Requests,
            _ => Observing::Alone,
        }
    }

    /// A step that only leads to the next op, or that finds the id of what the last has made.
    async fn take_way(&mut self, step: &Step, last: Option<&mut Played>) -> Result<(), VerifyError> {
        let is_reading =
            self.subjects.iter().any(|subject| subject.tool.name == step.tool && subject.reads());
        let finds_id = is_reading && step.capture.values().any(|capture| capture.pick().having.is_some());
        if finds_id && last.as_ref().is_some_and(|last| !last.call.passed()) {
            return Ok(());
        }
        if let Some(refusal) = self
            .runner
            .take(step, if is_reading { Observing::Off } else { Observing::Requests })
            .await?
            .filter(|call| !call.passed())
        {
            return Err(VerifyError::Setup { tool: step.tool.clone(), cause: refusal.reply.text() });
        }
        if let Some(last) = last.filter(|_| finds_id) {
            last.captures = self.runner.captures().clone();
        }
        Ok(())
    }

    /// The call of the subject at `index` with an input that was made from its control.
    pub(super) fn write(&self, index: usize, input: &Value) -> Op {
        let subject = &self.subjects[index];
        let Some(found) = &subject.control else {
            return Op::new(index, &Place::default(), subject.step.with_input(input.clone()), OpKind::Write);
        };
        let mut op =
            Op::new(index, &found.place, subject.step.with_input(found.template(input)), OpKind::Write);
        let Some(handle) = self.model.record_made_by(&subject.tool.name) else { return op };
        if let Some(label) = self.model.handles[handle].label() {
            let (name, place) = (&label.name, label.path.as_str());
            // A label that the smallest input lacks is still how its record is found.
            match wmcp_types::json::split_pointer(place)
                .and_then(|(parent, key)| Some((op.step.input.pointer_mut(parent)?, key)))
            {
                Some((Value::Object(fields), key)) => {
                    drop(fields.insert(key, crate::audit::model::template_of(name).into()))
                }
                _ => return op,
            }
        }
        op.kind = OpKind::Make(handle);
        op
    }
}
