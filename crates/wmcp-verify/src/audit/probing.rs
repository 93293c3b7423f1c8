//! Has one tool's probes sent and judged.

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::judge;
use wmcp_schema::{PlannedProbe, Schema};
use wmcp_types::json::split_pointer;
use wmcp_types::{Probe, ShownStep, ToolKind, Verdict};

use super::model::Model;
use super::options::{AuditTarget, Event};
use super::plan::probes::{Case, On, Order, Planner, Policy, Probed, Report};
use super::replays::ToolReplays;
use super::runner::{Calling, Look, Need, Runner};
use super::subject::Subject;
use crate::error::VerifyError;

/// One tool's probes, from their planning to their verdicts. It can be left and taken up again.
#[derive(Default)]
pub(super) struct Probing {
    probes: Vec<Probe>,
    /// The positions of the probes that are yet to be judged, grouped by the valid input that they were made from.
    groups: VecDeque<Vec<usize>>,
    /// For the first group.
    planner: Option<Planner>,
    /// The positions of those that a form has turned into valid inputs.
    coerced: Vec<usize>,
    /// The steps that show each probe that a finding may rest on, by its replay.
    steps: IndexMap<String, Vec<ShownStep>>,
}

impl Probing {
    pub fn plan(subject: &Subject, model: &Model, seed: u64, target: &AuditTarget) -> Self {
        let obstacle = subject.obstacle();
        let can_send = subject.usable_schema().is_some() && subject.control.is_some() && obstacle.is_none();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut probes: Vec<Probe> = Vec::new();
        for planned in subject.probes(&model.clues_on(subject.route), seed) {
            let is_sendable = can_send && planned.mutation.is_ok();
            let probe = unsent(planned, subject, target, obstacle.as_ref());
            match groups.iter_mut().find(|group| probes[group[0]].control == probe.control) {
                _ if !is_sendable => {}
                Some(group) => group.push(probes.len()),
                None => groups.push(vec![probes.len()]),
            }
            probes.push(probe);
        }
        Self { probes, groups: groups.into(), ..Self::default() }
    }

    /// Sends probes until all are judged, or the runner is late. True if all are.
    pub async fn advance(
        &mut self,
        runner: &mut Runner<'_>,
        subject: &Subject,
        target: &AuditTarget,
        listener: &dyn Fn(Event<'_>),
    ) -> Result<bool, VerifyError> {
        let Some(found) = &subject.control else { return Ok(true) };
        let total = self.probes.len();
        while let Some(group) = self.groups.front() {
            let control = &self.probes[group[0]].control;
            let planner = self.planner.get_or_insert_with(|| {
                let cases = group.iter().map(|index| case_of(&self.probes[*index], subject)).collect();
                Planner::new(cases, &found.outcome, *control == found.outcome.input, policy(runner))
            });
            planner.policy = policy(runner);
            planner.resume();
            let earlier = total - self.groups.iter().map(Vec::len).sum::<usize>();
            while let Some(order) = planner.order() {
                let calling = Calling { accepted: planner.probed().accepted(), ..subject.calling(found) };
                let report =
                    obey(runner, calling, order, control, &|case| &self.probes[group[case]].input).await?;
                planner.policy = policy(runner);
                planner.record(report);
                listener(Event::Probing {
                    tool: &subject.tool.name,
                    done: earlier + planner.probed().answered(),
                    total,
                });
            }
            if !planner.is_done() {
                return Ok(false);
            }
            self.judge_group(subject, target, "");
        }
        Ok(true)
    }

    /// The verdicts so far. A probe that has none gets `excuse` as its reason.
    pub fn finish(
        mut self,
        subject: &Subject,
        target: &AuditTarget,
        excuse: &str,
    ) -> (Vec<Probe>, IndexMap<String, Vec<ShownStep>>) {
        while !self.groups.is_empty() {
            self.judge_group(subject, target, excuse);
        }
        (without_coerced(self.probes, &self.coerced), self.steps)
    }

    fn judge_group(&mut self, subject: &Subject, target: &AuditTarget, excuse: &str) {
        let group = self.groups.pop_front().unwrap_or_default();
        let mut probed = self.planner.take().map(Planner::finish);
        for (case, index) in group.into_iter().enumerate() {
            match probed.as_mut().and_then(|probed| Some((probed.take(case)?, &*probed))) {
                None => self.probes[index].reason = excuse.into(),
                Some((Err(reason), _)) => self.probes[index].reason = reason,
                Some((Ok(outcome), probed)) => {
                    self.judge_probe(index, outcome, probed, ToolReplays { subject, target })
                }
            }
        }
    }

    fn judge_probe(&mut self, index: usize, mut outcome: Outcome, probed: &Probed, replays: ToolReplays<'_>) {
        let probe = &mut self.probes[index];
        if replays.subject.usable_schema().is_some_and(|schema| was_coerced(schema, &outcome, &probe.path)) {
            probe.reason = "the browser turned the value into a valid one before the page saw it".into();
            probe.input = Value::Null;
            self.coerced.push(index);
            return;
        }
        if outcome.input.is_null() {
            outcome.input = probe.input.take();
        }
        // The ids are those of the page that it was sent on.
        for reference in replays.subject.references().iter().filter(|reference| reference.path != probe.path)
        {
            if let Some((id, sent)) =
                probe.control.pointer_mut(&reference.path).zip(outcome.input.pointer(&reference.path))
            {
                *id = sent.clone();
            }
        }
        let judgement = judge(&outcome, probed.controls());
        probe.verdict = judgement.verdict();
        probe.reason = judgement.reason();
        probe.after = outcome.trail.extra;
        if !outcome.was_held_back() {
            probe.replay = replays.of_call(&outcome, "probes");
        }
        if probe.verdict != Verdict::Honoured && outcome.trail.extra == 0 {
            self.steps.insert(probe.replay.clone(), replays.of_steps(&outcome, 1));
        }
        probe.refused_by = probe.result.insert(outcome.result()).refused_by;
        probe.input = outcome.input;
    }
}

fn policy(runner: &Runner<'_>) -> Policy {
    Policy {
        reuses_pages: runner.reuses_pages(),
        spares_pages: runner.spares_pages(),
        confirms: runner.can_afford_load(),
        resets_server: runner.site().resets_server(),
        pauses: runner.is_late(),
    }
}

async fn obey<'p>(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    order: Order,
    control: &Value,
    input_of: &dyn Fn(usize) -> &'p Value,
) -> Result<Report, VerifyError> {
    let need = |page| match page {
        On::Clean => Need::Clean,
        On::Renewed => Need::Renewed,
        On::Same => Need::Any,
    };
    let inputs = |cases: Vec<usize>| -> Vec<&Value> { cases.into_iter().map(input_of).collect() };
    let mut traceless = Vec::new();
    let last = async {
        match order {
            Order::Control(page) => runner.call(calling, control, need(page)).await,
            Order::Sift(case) => {
                runner.call(Calling { look: Look::Glance, ..calling }, input_of(case), Need::Any).await
            }
            Order::Row(page, cases) => {
                if page != On::Same {
                    runner.ready(calling.setup, Some(&calling.step.tool), need(page)).await?;
                }
                let inputs = inputs(cases);
                runner.in_a_row(calling, inputs[0], &inputs[1..], &mut traceless).await
            }
            Order::AtOnce(refused) => runner.at_once(calling, &inputs(refused), control).await,
        }
    };
    let last = VerifyError::unless_fatal(last.await)?;
    Ok(Report { traceless, last, lost_page: runner.has_lost_page() })
}

fn case_of(probe: &Probe, subject: &Subject) -> Case {
    let leaves_out = matches!(probe.keyword.as_str(), "required" | "dependentRequired");
    Case {
        path: probe.path.clone(),
        keyword: probe.keyword.clone(),
        is_coercion: probe.coercion,
        needs_clean_page: leaves_out && subject.tool.kind == ToolKind::Declarative,
    }
}

fn unsent(
    planned: PlannedProbe,
    subject: &Subject,
    target: &AuditTarget,
    obstacle: Option<&String>,
) -> Probe {
    let PlannedProbe { path, keyword, constraint, mutation } = planned;
    let reason = obstacle.or(mutation.as_ref().err()).cloned().unwrap_or_default();
    let (input, control, coercion) =
        mutation.map(|made| (made.input, made.control, made.coercion)).unwrap_or_default();
    Probe {
        tool: subject.tool.name.clone(),
        path,
        keyword,
        input,
        verdict: Verdict::NotMeasured,
        reason,
        replay: ToolReplays { subject, target }.of_audit(None),
        target: target.name.clone(),
        frame: subject.tool.frame.clone(),
        constraint,
        control,
        coercion,
        refused_by: None,
        after: 0,
        result: None,
    }
}

/// A form that held valid values when it was submitted gave the page nothing to refuse.
fn was_coerced(schema: &Schema, outcome: &Outcome, path: &str) -> bool {
    let field =
        path.split('/').nth(1).and_then(|name| split_pointer(&format!("/{name}")).map(|(_, name)| name));
    let held = outcome.submitted.as_ref().filter(|_| outcome.tool.kind == ToolKind::Declarative);
    held.zip(field).is_some_and(|(held, field)| !schema.objects_to_field(held, &field))
}

/// A coerced value is no probe. One is kept, unmeasured, where a constraint has no other.
fn without_coerced(probes: Vec<Probe>, coerced: &[usize]) -> Vec<Probe> {
    let constraint = |index: usize| (&probes[index].path, &probes[index].keyword);
    let has_other = |index: &usize| {
        let mut siblings = (0..probes.len()).filter(|other| constraint(*other) == constraint(*index));
        siblings.any(|other| other < *index || !coerced.contains(&other))
    };
    let dropped: Vec<usize> = coerced.iter().copied().filter(has_other).collect();
    let kept = probes.into_iter().enumerate().filter(|(index, _)| !dropped.contains(index));
    kept.map(|(_, probe)| probe).collect()
}
