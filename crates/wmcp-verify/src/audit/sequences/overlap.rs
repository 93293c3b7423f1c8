//! Two calls at once on one record, against the same two in turn.

use serde_json::Value;
use wmcp_judge::rules::lost_update::{self, Trace};
use wmcp_judge::sequence::{Record, Ruling, Sight, Spot};
use wmcp_schema::edges::with_value;
use wmcp_types::{Capture, Pick};

use super::Bench;
use super::script::{Op, OpKind};
use super::study::Landed;
use super::views::{Asking, Topic, View};
use crate::audit::model::template_of;
use crate::error::VerifyError;
use crate::trial::captures::unique;

const MAX_PAIRS: usize = 3;

/// A call, and what it leaves in the record.
#[derive(Clone)]
pub(super) struct Change {
    pub op: Op,
    pub trace: Trace,
}

impl Bench<'_, '_> {
    pub(super) async fn overlap(&mut self, index: usize) -> Result<(), VerifyError> {
        let study = &self.work[index].study;
        if study.topic.is_made {
            return self.make_two(index).await;
        }
        let Some((view, topic)) = study.views.first().cloned().map(|view| (view, study.topic.clone())) else {
            return Ok(());
        };
        let own = self.changes(index, "first");
        let mut pairs = Vec::new();
        let repeats = study.landings.iter().filter(|landed| landed.landing.accumulates);
        pairs.extend(repeats.filter_map(|landed| {
            Some([self.change(index, landed, "first", 0)?, self.change(index, landed, "second", 1)?])
        }));
        pairs.extend(
            own.iter()
                .filter(|change| matches!(change.trace, Trace::Count { .. }))
                .map(|change| [change.clone(), change.clone()]),
        );
        let is_apart = |one: &Change, other: &Change| place_of(&one.trace) != place_of(&other.trace);
        let others = self.changes(index, "second").into_iter().chain(
            self.partners(index)
                .into_iter()
                .flat_map(|other| self.changes(other, "second").into_iter().take(1)),
        );
        let first = own.first().filter(|first| matches!(first.trace, Trace::Value { .. }));
        pairs.extend(others.filter_map(|other| {
            Some([
                first
                    .filter(|first| is_apart(first, &other) && matches!(other.trace, Trace::Value { .. }))?
                    .clone(),
                other,
            ])
        }));
        for pair in pairs.into_iter().take(MAX_PAIRS) {
            if !self.work[pair[1].op.subject].study.has_finding(lost_update::RULE.id, None) {
                self.overlap_pair(index, pair, &view, &topic).await?;
            }
        }
        Ok(())
    }

    /// The other tools that change the same record, as the same reader shows.
    pub(super) fn partners(&self, index: usize) -> Vec<usize> {
        let view_of = |index: usize| {
            let study = &self.work[index].study;
            study
                .views
                .first()
                .filter(|_| !study.topic.is_made)
                .map(|view| (view.reader(), &view.spot, &study.topic.id))
        };
        (0..self.subjects.len())
            .filter(|other| *other != index && view_of(*other).is_some() && view_of(*other) == view_of(index))
            .collect()
    }

    /// One for each field that lands, or else the control's own. A new text is captured as `name`.
    pub(super) fn changes(&self, index: usize, name: &str) -> Vec<Change> {
        let study = &self.work[index].study;
        let mut changes: Vec<Change> =
            study.landings.iter().filter_map(|landed| self.change(index, landed, name, 0)).collect();
        let control = self.subjects[index].control.as_ref().filter(|_| changes.is_empty());
        if let Some((found, (Some(before), after))) = control.zip(study.sample.as_ref()) {
            let places = after
                .changes_since(before)
                .into_iter()
                .filter(|place| !Record::is_in_list(place) && !after.is_text());
            let trace = |place: &str| match after.rise(before, place) {
                Some(step) => Some(Trace::Count { place: place.into(), step }),
                None => Some(Trace::Value { place: place.into(), value: after.at(place).first()?.clone() }),
            };
            let trace = places.filter_map(trace).min_by_key(|trace| matches!(trace, Trace::Count { .. }));
            changes.extend(trace.map(|trace| Change { op: self.write(index, &found.outcome.input), trace }));
        }
        changes
    }

    /// With a value that the record does not start with: a new text, or the one at `turn` among those that landed.
    fn change(&self, index: usize, landed: &Landed, name: &str, turn: usize) -> Option<Change> {
        let Landed { path, landing, input, .. } = landed;
        let schema = self.subjects[index].usable_schema()?;
        let fresh = self.work[index].study.sample.as_ref().and_then(|(before, _)| before.as_ref());
        let is_free = wmcp_schema::Spread::is_word(&landing.values[0])
            && with_value(input, path, unique("").into()).is_some_and(|input| schema.accepts(&input));
        let value = match is_free {
            true => template_of(name).into(),
            false => landing
                .values
                .iter()
                .filter(|value| fresh.is_none_or(|fresh| !fresh.has(&landing.place, value)))
                .nth(turn)?
                .clone(),
        };
        let mut op = self.write(index, &with_value(input, path, value.clone())?);
        if is_free {
            op.step = op
                .step
                .capturing(name, Capture::Pick(Pick { unique: Some(String::new()), ..Pick::default() }));
        }
        Some(Change { op, trace: Trace::Value { place: landing.place.clone(), value } })
    }

    /// Two new records at once must both be in the list.
    async fn make_two(&mut self, index: usize) -> Result<(), VerifyError> {
        let study = &self.work[index].study;
        let handle = study.topic.handle.map(|handle| &self.model.handles[handle]);
        let list = study.views.iter().find(|view| view.asking == Asking::ForAll);
        let Some(((handle, label), list)) =
            handle.and_then(|handle| Some((handle, handle.label()?))).zip(list)
        else {
            return Ok(());
        };
        let (place, step) = &handle.calls[0];
        let (view, topic) = (View { spot: Spot::Whole, ..list.clone() }, Topic::default());
        let making = |name: &str| {
            let mut step = step.with_input(with_value(&step.input, &label.path, template_of(name).into())?);
            step.capture = [(name.to_owned(), step.capture.remove(&label.name)?)].into();
            Some(Op::new(index, place, step, OpKind::Write))
        };
        let Some((first, second)) = making("first").zip(making("second")) else { return Ok(()) };
        let played = self.play(&[first.clone(), view.read.clone()]).await?;
        let (Sight::Seen(record), Some(text)) =
            (view.sight(&topic, &played[1]), played[1].captures.get("first"))
        else {
            return Ok(());
        };
        let Some((place, _)) = record.places().find(|(place, _)| record.has(place, text)) else {
            return Ok(());
        };
        let change = |op, name| Change {
            op,
            trace: Trace::Value { place: place.into(), value: template_of(name).into() },
        };
        self.overlap_pair(index, [change(first, "first"), change(second, "second")], &view, &topic).await
    }

    async fn overlap_pair(
        &mut self,
        index: usize,
        [first, second]: [Change; 2],
        view: &View,
        topic: &Topic,
    ) -> Result<(), VerifyError> {
        let mut traces = vec![first.trace, second.trace];
        traces.dedup();
        let at_once = [first.op.clone(), Op { overlaps: true, ..second.op.clone() }];
        let Some((has_all, before, after)) = self.keeps_both(&at_once, &traces, view, topic).await? else {
            return Ok(());
        };
        if has_all {
            return self
                .rule(index, &lost_update::RULE, Ruling::Holds("two calls at once keep both changes".into()))
                .await;
        }
        // One call may replace what the other did by design.
        for in_turn in [[first.op.clone(), second.op.clone()], [second.op.clone(), first.op]] {
            if !self.keeps_both(&in_turn, &traces, view, topic).await?.is_some_and(|(has_all, ..)| has_all) {
                return Ok(());
            }
        }
        let fault = lost_update::fault(
            &traces,
            before.as_ref(),
            &after,
            &second.op.step.tool,
            view.reader(),
            &topic.id,
        );
        let has_count = traces.iter().any(|trace| matches!(trace, Trace::Count { .. }));
        let script = [at_once.as_slice(), std::slice::from_ref(&view.read)].concat();
        let fault = if has_count {
            self.counted_from_clean_page(&traces, &script, view, topic).await?.unwrap_or(fault)
        } else {
            fault
        };
        self.rule(index, &lost_update::RULE, Ruling::Broken((fault, script))).await
    }

    /// What a count should reach depends on where it starts.
    async fn counted_from_clean_page(
        &mut self,
        traces: &[Trace],
        script: &[Op],
        view: &View,
        topic: &Topic,
    ) -> Result<Option<wmcp_judge::sequence::Fault>, VerifyError> {
        let played = self
            .play_on(std::slice::from_ref(&view.read), crate::audit::runner::Need::Clean, Default::default())
            .await?;
        let start = view.sight(topic, &played[0]);
        Ok(start.record().map(|start| {
            lost_update::fault(traces, Some(start), start, &script[1].step.tool, view.reader(), &topic.id)
        }))
    }

    /// With the record before the calls and after them. `None` if one was not accepted, or the record was not read.
    async fn keeps_both(
        &mut self,
        calls: &[Op; 2],
        traces: &[Trace],
        view: &View,
        topic: &Topic,
    ) -> Result<Option<(bool, Option<Record>, Record)>, VerifyError> {
        let script = [view.read.clone(), calls[0].clone(), calls[1].clone(), view.read.clone()];
        let played = match self.play(&script).await {
            Err(VerifyError::Apart) => return Ok(None),
            other => other?,
        };
        let [before, after] =
            [&played[0], &played[3]].map(|played| view.sight(topic, played).record().cloned());
        let after = after.filter(|after| {
            after.can_be_named()
                && played[1..3].iter().all(|played| played.call.reading.claim == wmcp_types::Claim::Success)
        });
        let fill = |value: &Value| played[3].captures.fill(value);
        Ok(after.map(|after| (lost_update::has_all(traces, before.as_ref(), &after, fill), before, after)))
    }
}

fn place_of(trace: &Trace) -> &str {
    let (Trace::Value { place, .. } | Trace::Count { place, .. }) = trace;
    place
}
