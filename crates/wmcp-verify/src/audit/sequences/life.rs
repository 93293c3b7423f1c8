//! Calls on a record that does not exist: one that never did, and one that has been deleted.

use serde_json::Value;
use wmcp_judge::rules::false_success;
use wmcp_judge::rules::readable_after_delete::{self, Reading};
use wmcp_judge::sequence::{Ruling, Sight, Spot};
use wmcp_schema::edges::with_value;
use wmcp_types::text::words;

use super::Bench;
use super::script::{Op, OpKind};
use super::views::Asking;
use crate::error::VerifyError;
use crate::trial::Captures;

/// How many tools are tried on a deleted record.
const MAX_CHANGERS: usize = 2;

impl Bench<'_, '_> {
    pub(super) async fn try_unknown_id(&mut self, index: usize) -> Result<(), VerifyError> {
        let (subject, study) = (&self.subjects[index], &self.work[index].study);
        let Some((found, schema)) = subject.control.as_ref().zip(subject.usable_schema()) else {
            return Ok(());
        };
        let control = &found.outcome.input;
        let required = subject.required_fields();
        let parent = found
            .references
            .iter()
            .map(|reference| &reference.path)
            .find(|path| required.iter().any(|name| path[1..] == *name));
        let Some(path) = study.topic.path.as_ref().or(parent).cloned() else { return Ok(()) };
        let fits =
            |id: &Value| with_value(control, &path, id.clone()).is_some_and(|input| schema.accepts(&input));
        let Some(id) = control.pointer(&path).map(unknown_ids).unwrap_or_default().into_iter().find(fits)
        else {
            return Ok(());
        };
        let mut call = self.write(index, control).observed();
        call.step.input = with_value(&found.template(control), &path, id.clone()).unwrap_or_default();
        call.kind = OpKind::Write;
        let topic = study.topic.clone();
        call.place.handles.retain(|handle| Some(*handle) != topic.handle || topic.is_made);
        let has_shown_work = study.sample.as_ref().is_none_or(|(before, after)| {
            before.as_ref().is_some_and(|before| !after.changes_since(before).is_empty())
        }) || !study.landings.is_empty();
        let views = if topic.is_made || !has_shown_work { Vec::new() } else { study.views.clone() };
        let real = study.call.clone().unwrap_or_else(|| found.outcome.clone());
        let mut unknown = Captures::default();
        if let Some(handle) = topic.handle {
            unknown.set(&self.model.handles[handle].name, id.clone());
        }
        let asked = views.iter().filter(|view| view.asking != Asking::ByLabel).take(2);
        let reads: Vec<Op> = asked
            .clone()
            .map(|view| {
                let mut read = view.read.clone();
                read.step.input = unknown.fill(&read.step.input);
                for value in read
                    .step
                    .input
                    .as_object_mut()
                    .into_iter()
                    .flat_map(|fields| fields.values_mut())
                    .filter(|value| **value == topic.id)
                {
                    *value = id.clone();
                }
                read.place.bound = None;
                read.place.handles.retain(|handle| Some(*handle) != topic.handle);
                read
            })
            .collect();
        let played =
            self.play_on(&[call.clone()], crate::audit::runner::Need::Renewed, Default::default()).await?;
        let mut has_appeared = None;
        if played[0].call.is_accepted() && !reads.is_empty() {
            let again = self
                .play_on(
                    &[vec![call.clone()], reads].concat(),
                    crate::audit::runner::Need::Renewed,
                    Default::default(),
                )
                .await?;
            let is_shown = |(view, read): (&super::views::View, &super::script::Played)| {
                Spot::find(&read.call, &id, None, false)
                    .is_some_and(|spot| spot != Spot::Lines || view.asking != Asking::ById)
            };
            has_appeared = Some(asked.zip(&again[1..]).any(is_shown));
        }
        self.work[index].study.refuses_unknown_id = played[0].call.is_refusal();
        let ruling = false_success::of_unknown_id(&played[0].call, &real, &path, has_appeared)
            .map(|fault| (fault, vec![call]));
        self.rule(index, &false_success::RULE, ruling).await
    }

    pub(super) async fn remove(&mut self, index: usize) -> Result<(), VerifyError> {
        let (subject, study) = (&self.subjects[index], &self.work[index].study);
        let (topic, views) = (study.topic.clone(), study.views.clone());
        let Some(found) = subject.control.as_ref().filter(|_| !topic.id.is_null() && !topic.is_made) else {
            return Ok(());
        };
        if !readable_after_delete::may_delete(&subject.tool) {
            return Ok(());
        }
        if views.is_empty() {
            let reason = "no reading tool shows the record that it deletes".into();
            return self.rule(index, &readable_after_delete::RULE, Ruling::Unmeasured(reason)).await;
        }
        let delete = self.write(index, &found.outcome.input);
        let reads = || views.iter().map(|view| view.read.clone());
        let script: Vec<Op> = reads().chain([delete.clone()]).chain(reads()).collect();
        let played = self.play(&script).await?;
        let sights: Vec<Sight> = views
            .iter()
            .chain(&views)
            .zip(played.iter().take(views.len()).chain(&played[views.len() + 1..]))
            .map(|(view, played)| view.sight(&topic, played))
            .collect();
        let (before, after) = sights.split_at(views.len());
        let seen: Vec<usize> = (0..views.len())
            .filter(|position| before[*position].record().is_some_and(|record| record.can_be_named()))
            .collect();
        let reading = |position: &usize| {
            let view = &views[*position];
            Some(Reading {
                reader: view.reader(),
                is_direct: view.asking == Asking::ById,
                before: before[*position].record()?,
                after: &after[*position],
            })
        };
        let readings: Vec<Reading<'_>> = seen.iter().filter_map(reading).collect();
        let call = &played[views.len()].call;
        if !call.is_accepted() || readings.is_empty() {
            let reason = "the record that it deletes was gone before it could be read".into();
            return self.rule(index, &readable_after_delete::RULE, Ruling::Unmeasured(reason)).await;
        }
        let getters = views
            .iter()
            .filter(|view| view.asking == Asking::ById || views.len() == 1)
            .flat_map(|view| words(view.reader()));
        let of_handle = topic.handle.iter().flat_map(|handle| self.model.handles[*handle].context.clone());
        let kind: Vec<String> =
            getters.chain(of_handle).chain(topic.path.iter().flat_map(|path| words(path))).collect();
        let is_gone = readings.iter().all(|reading| *reading.after == Sight::Absent);
        match readable_after_delete::judge(call, &readings, &kind, &topic.id) {
            Ruling::Broken((position, fault)) => {
                let script = vec![delete, views[seen[position]].read.clone()];
                self.rule(index, fault.rule, Ruling::Broken((fault, script))).await
            }
            Ruling::Holds(reason) => {
                self.work[index].study.note(&readable_after_delete::RULE, Ruling::Holds(reason));
                if is_gone { self.change_deleted(index, delete).await } else { Ok(()) }
            }
            Ruling::Unmeasured(reason) => {
                self.rule(index, &readable_after_delete::RULE, Ruling::Unmeasured(reason)).await
            }
            Ruling::Moot => Ok(()),
        }
    }

    /// Calls the tools that change such a record, and that refuse one which never existed.
    async fn change_deleted(&mut self, index: usize, delete: Op) -> Result<(), VerifyError> {
        let topic = self.work[index].study.topic.clone();
        let is_changer = |other: &usize| {
            let study = &self.work[*other].study;
            *other != index
                && topic.handle.is_some()
                && study.topic.id == topic.id
                && !study.topic.is_made
                && !study.landings.is_empty()
                && study.refuses_unknown_id
        };
        let changers: Vec<usize> = (0..self.subjects.len()).filter(is_changer).take(MAX_CHANGERS).collect();
        for changer in changers {
            let change = self.write(changer, &self.work[changer].study.landings[0].input);
            let script = vec![delete.clone(), change];
            let Ok(played) = VerifyError::unless_fatal(self.play(&script).await)? else { continue };
            if let Some(fault) = readable_after_delete::of_change(
                &delete.step.tool,
                &played[1].call,
                &self.work[changer].study.landings[0].call,
            ) {
                return self.rule(index, fault.rule, Ruling::Broken((fault, script))).await;
            }
        }
        Ok(())
    }
}

/// Ids that look like `id`, and that no record is likely to have.
fn unknown_ids(id: &Value) -> Vec<Value> {
    let Some(text) = id.as_str() else { return vec![987_654.into(), 9876.into(), 97.into()] };
    let kept = text
        .chars()
        .count()
        .saturating_sub(4)
        .max(text.find(['_', '-']).filter(|at| *at < 6).map_or(0, |at| at + 1));
    let other = |(position, own): (usize, char)| match own {
        _ if position < kept => own,
        '9' => '7',
        '0'..='8' => '9',
        'f' => 'e',
        'a'..='z' => 'f',
        'F' => 'E',
        'A'..='Z' => 'F',
        _ => own,
    };
    let changed: String = text.chars().enumerate().map(other).collect();
    let is_short = text.chars().count() - kept < 4;
    let longer = is_short.then(|| format!("{changed}876"));
    longer.into_iter().chain([changed]).filter(|unknown| unknown != text).map(Value::from).collect()
}
