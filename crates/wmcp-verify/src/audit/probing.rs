//! Plans one tool's probes, has them sent, and judges them.

use indexmap::IndexMap;
use serde_json::Value;
use wmcp_schema::{Clues, Fill, Mutation, Picks, PlannedProbe, Schema, plan_probes};
use wmcp_types::json::split_pointer;
use wmcp_types::{Probe, Status, Verdict};

use super::judge::judge;
use super::sending::{Case, Run};
use super::stage::Stage;
use super::subject::Subject;
use super::{AuditOptions, AuditTarget, Event};
use crate::VerifyError;
use crate::outcome::Outcome;

const COERCED: &str = "the browser turned the value into a valid one before the page saw it";

pub(super) async fn probe(
    stage: &mut Stage<'_>,
    subject: &Subject,
    clues: &Clues,
    target: &AuditTarget,
    options: &AuditOptions,
    listener: &dyn Fn(Event<'_>),
) -> Result<Vec<Probe>, VerifyError> {
    let planned = plan(subject, clues, options.seed);
    let unsent = |planned: &PlannedProbe, reason: String| Probe {
        tool: subject.tool.name.clone(),
        path: planned.path.clone(),
        keyword: planned.keyword.clone(),
        input: planned.mutation.as_ref().map_or(Value::Null, |mutation| mutation.input.clone()),
        verdict: Verdict::NotMeasured,
        reason,
        replay: subject.audit_replay(target),
        target: target.name.clone(),
        frame: subject.tool.frame.clone(),
        constraint: planned.constraint.clone(),
        control: planned.mutation.as_ref().map_or(Value::Null, |mutation| mutation.control.clone()),
        coercion: planned.mutation.as_ref().is_ok_and(|mutation| mutation.coercion),
        refused_by: None,
        result: None,
    };
    let obstacle = obstacle(subject);
    let mut probes: Vec<Probe> = planned
        .iter()
        .map(|planned| {
            unsent(planned, obstacle.clone().or(planned.mutation.clone().err()).unwrap_or_default())
        })
        .collect();
    let (Some(schema), Some(found), None) = (subject.usable_schema(), &subject.control, obstacle) else {
        return Ok(probes);
    };

    let mut groups = IndexMap::<String, Vec<(usize, &Mutation)>>::new();
    for (index, mutation) in planned
        .iter()
        .enumerate()
        .filter_map(|(index, planned)| Some((index, planned.mutation.as_ref().ok()?)))
    {
        groups.entry(mutation.control.to_string()).or_default().push((index, mutation));
    }
    let (total, mut done) = (groups.values().map(Vec::len).sum(), 0);
    for group in groups.into_values() {
        let cases: Vec<Case> = group
            .iter()
            .map(|&(index, mutation)| Case {
                path: &planned[index].path,
                keyword: &planned[index].keyword,
                input: &mutation.input,
            })
            .collect();
        let progress =
            |count| listener(Event::Probing { tool: &subject.tool.name, done: done + count, total });
        let mut run = Run::new(stage, &subject.step, found, &cases);
        let outcomes = run.send(&group[0].1.control, &progress).await?;
        done += group.len();
        for ((index, mutation), outcome) in group.into_iter().zip(outcomes) {
            let probe = &mut probes[index];
            match outcome {
                Err(reason) => probe.reason = reason,
                Ok(outcome) if was_coerced(schema, &outcome, &probe.path) => {
                    (probe.reason, probe.input) = (COERCED.into(), Value::Null)
                }
                Ok(outcome) => {
                    (probe.verdict, probe.reason) = judge(&outcome, run.controls());
                    if outcome.held_back().is_none() {
                        probe.replay = subject.replay(target, &mutation.input);
                    }
                    let result = outcome.trial.result(outcome.reading);
                    (probe.refused_by, probe.result) = (result.refused_by, Some(result));
                }
            }
        }
    }
    Ok(without_coerced(probes))
}

pub(super) fn plan(subject: &Subject, clues: &Clues, seed: u64) -> Vec<PlannedProbe> {
    let Some(maker) = subject.maker(clues, seed) else {
        let cause = subject.schema.as_ref().err().map(ToString::to_string);
        let dropped = subject
            .tool
            .schema_dropped
            .as_ref()
            .map(|cause| format!("the schema never reaches an agent: {cause}"));
        return vec![PlannedProbe {
            path: String::new(),
            keyword: "inputSchema".into(),
            constraint: Value::Null,
            mutation: Err(dropped.or(cause).unwrap_or_default()),
        }];
    };
    let made = || {
        [Fill::All, Fill::Required]
            .into_iter()
            .find_map(|fill| maker.make(fill, &Picks::new()))
            .map(|draft| draft.input)
    };
    plan_probes(
        &maker,
        subject.control.as_ref().map(|found| found.outcome.trial.input.clone()).or_else(made).as_ref(),
    )
}

/// Why the tool gets no more calls.
pub(super) fn obstacle(subject: &Subject) -> Option<String> {
    let unusable = subject.control.as_ref().map(|found| &found.outcome.trial.reply).filter(|reply| {
        matches!(reply.status, Status::Timeout | Status::Crashed) || reply.dropped_bytes.is_some()
    });
    let unusable = unusable.map(|reply| format!("not sent: even for a valid input, {}", reply.text()));
    subject.objection.clone().or_else(|| subject.failure.clone()).or(unusable)
}

/// A form that held valid values when it was submitted gave the page nothing to refuse.
fn was_coerced(schema: &Schema, outcome: &Outcome, path: &str) -> bool {
    let field =
        path.split('/').nth(1).and_then(|name| split_pointer(&format!("/{name}")).map(|(_, name)| name));
    let held = outcome
        .trial
        .submitted
        .as_ref()
        .filter(|_| outcome.trial.tool.kind == wmcp_types::ToolKind::Declarative);
    held.zip(field).is_some_and(|(held, field)| !schema.objects_to_field(held, &field))
}

/// A coerced value is no probe. One is kept, unmeasured, where a constraint has no other.
fn without_coerced(probes: Vec<Probe>) -> Vec<Probe> {
    let is_needed = |index: usize, probe: &Probe| {
        let mut siblings = probes
            .iter()
            .enumerate()
            .filter(|(_, other)| (&other.path, &other.keyword) == (&probe.path, &probe.keyword));
        siblings.all(|(position, other)| other.reason == COERCED && position >= index)
    };
    probes
        .iter()
        .enumerate()
        .filter(|(index, probe)| probe.reason != COERCED || is_needed(*index, probe))
        .map(|(_, probe)| probe.clone())
        .collect()
}
