//! Has one tool's probes sent and judged.

use indexmap::IndexMap;
use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::judge;
use wmcp_schema::{Clues, Mutation, PlannedProbe, Schema};
use wmcp_types::json::split_pointer;
use wmcp_types::{Probe, ToolKind, Verdict};

use super::options::{AuditOptions, AuditTarget, Event};
use super::plan::probes::{Case, Order, Planner, Policy, Report};
use super::runner::{Calling, Runner};
use super::subject::Subject;
use crate::error::VerifyError;

pub(super) async fn probe(
    runner: &mut Runner<'_>,
    subject: &Subject,
    clues: &Clues,
    target: &AuditTarget,
    options: &AuditOptions,
    listener: &dyn Fn(Event<'_>),
) -> Result<Vec<Probe>, VerifyError> {
    let planned = subject.probes(clues, options.seed);
    let obstacle = subject.obstacle();
    let mut probes: Vec<Probe> =
        planned.iter().map(|planned| unsent(planned, subject, target, obstacle.as_ref())).collect();
    let (Some(schema), Some(found), None) = (subject.usable_schema(), &subject.control, obstacle) else {
        return Ok(probes);
    };

    let policy = Policy { reuses_pages: runner.reuses_pages(), resets_server: runner.site().resets_server() };
    let groups = by_control(&planned);
    let total = groups.iter().map(Vec::len).sum();
    let mut done = 0;
    let mut coerced = Vec::new();
    for group in groups {
        let case = |&(index, mutation): &(usize, _)| case_of(&planned[index], mutation);
        let cases: Vec<Case> = group.iter().map(case).collect();
        let mut planner = Planner::new(&cases, &group[0].1.control, &found.outcome, policy);
        while let Some(order) = planner.order() {
            let calling = Calling { accepted: planner.accepted(), ..subject.calling(found) };
            let report = obey(runner, calling, order).await?;
            planner.record(report);
            listener(Event::Probing { tool: &subject.tool.name, done: done + planner.answered(), total });
        }
        done += group.len();

        let probed = planner.finish();
        for (&(index, mutation), result) in group.iter().zip(probed.results.iter().flatten()) {
            let probe = &mut probes[index];
            match result {
                Err(reason) => probe.reason = reason.clone(),
                Ok(outcome) if was_coerced(schema, outcome, &probe.path) => {
                    probe.reason =
                        "the browser turned the value into a valid one before the page saw it".into();
                    probe.input = Value::Null;
                    coerced.push(index);
                }
                Ok(outcome) => {
                    let judgement = judge(outcome, probed.controls());
                    probe.verdict = judgement.verdict();
                    probe.reason = judgement.reason();
                    if !outcome.was_held_back() {
                        probe.replay = subject.replay(target, &mutation.input);
                    }
                    probe.refused_by = probe.result.insert(outcome.result()).refused_by;
                }
            }
        }
    }
    Ok(without_coerced(probes, &coerced))
}

async fn obey(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    order: Order<'_>,
) -> Result<Report, VerifyError> {
    let mut traceless = Vec::new();
    let last = async {
        match order {
            Order::OnCleanPage(input) => runner.on_clean_page(calling, input).await,
            Order::Row { on_clean_page, first, others } => {
                if on_clean_page {
                    runner.enter(calling.setup).await?;
                }
                runner.in_a_row(calling, first, &others, &mut traceless).await
            }
            Order::AtOnce { refused, control } => runner.at_once(calling, &refused, control).await,
        }
    };
    let last = VerifyError::unless_fatal(last.await)?;
    Ok(Report { traceless, last, lost_page: runner.has_lost_page() })
}

/// The probes that can be sent, each with its position, grouped by the valid input that they were made from.
fn by_control(planned: &[PlannedProbe]) -> Vec<Vec<(usize, &Mutation)>> {
    let mut groups = IndexMap::<String, Vec<_>>::new();
    for (index, planned) in planned.iter().enumerate() {
        if let Ok(mutation) = &planned.mutation {
            groups.entry(mutation.control.to_string()).or_default().push((index, mutation));
        }
    }
    groups.into_values().collect()
}

fn case_of<'a>(planned: &'a PlannedProbe, mutation: &'a Mutation) -> Case<'a> {
    Case { path: &planned.path, keyword: &planned.keyword, input: &mutation.input }
}

fn unsent(
    planned: &PlannedProbe,
    subject: &Subject,
    target: &AuditTarget,
    obstacle: Option<&String>,
) -> Probe {
    let mutation = planned.mutation.as_ref();
    Probe {
        tool: subject.tool.name.clone(),
        path: planned.path.clone(),
        keyword: planned.keyword.clone(),
        input: mutation.map_or(Value::Null, |mutation| mutation.input.clone()),
        verdict: Verdict::NotMeasured,
        reason: obstacle.or(mutation.err()).cloned().unwrap_or_default(),
        replay: subject.audit_replay(target, None),
        target: target.name.clone(),
        frame: subject.tool.frame.clone(),
        constraint: planned.constraint.clone(),
        control: mutation.map_or(Value::Null, |mutation| mutation.control.clone()),
        coercion: mutation.is_ok_and(|mutation| mutation.coercion),
        refused_by: None,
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
