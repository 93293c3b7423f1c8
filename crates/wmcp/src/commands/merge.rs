//! `wmcp report merge`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use wmcp_evals::rates;
use wmcp_evals::shards::{self, in_order};
use wmcp_report::{Report, terminal};
use wmcp_types::{AuditReport, Coverage, EvalReport, EvalSummary, Outcome, Shard, SuiteReport};

use crate::cli::Common;
use crate::error::CliError;
use crate::{files, output, reports};

pub fn run(paths: &[PathBuf], destinations: &[PathBuf], common: &Common) -> Result<Outcome, CliError> {
    reports::check(destinations)?;
    let (shards, parts): (Vec<Shard>, Vec<Report>) = read_shards(paths)?.into_values().unzip();
    let is_short = shards.len() < shards[0].count;
    if is_short {
        let missing: Vec<String> = (1..=shards[0].count)
            .filter(|index| shards.iter().all(|shard| shard.index != *index))
            .take(20)
            .map(|index| index.to_string())
            .collect();
        output::note(&terminal::warning(&format!(
            "of {} shards, these are missing: {}",
            shards[0].count,
            missing.join(", ")
        )));
    }
    let coverage =
        Coverage { partial: is_short || parts.iter().any(|part| part.extent().partial), shard: None };
    let positions: Vec<usize> = shards.into_iter().flat_map(|shard| shard.positions).collect();
    let (mut audits, mut suites, mut evals, mut agents) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        match part {
            Report::Audit(report) => audits.push(*report),
            Report::Suite(report) => suites.push(*report),
            Report::Eval(report) => evals.push(*report),
            Report::Relay(report) => agents.push(report),
            Report::Check(_) => {}
        }
    }
    let (outcome, merged) = if !audits.is_empty() {
        let report = AuditReport { coverage, ..join_audits(audits, &positions) };
        (report.outcome(report.fail_on), Report::Audit(report.into()))
    } else if !suites.is_empty() {
        let report = SuiteReport { coverage, ..join_suites(suites, &positions) };
        (report.outcome(), Report::Suite(report.into()))
    } else if !agents.is_empty() {
        let mut report = shards::join(&agents, &positions);
        coverage.write_to(&mut report);
        (super::eval::outcome_of_cases(&report), Report::Relay(report))
    } else {
        let report = EvalReport { coverage, ..join_evals(evals, &positions) };
        (report.outcome(), Report::Eval(report.into()))
    };
    output::print_either(common.json, &merged, &reports::for_terminal(&merged));
    reports::save(destinations, &merged)?;
    Ok(outcome)
}

/// By index. They are of one run, and never none.
fn read_shards(paths: &[PathBuf]) -> Result<BTreeMap<usize, (Shard, Report)>, CliError> {
    let mut shards = BTreeMap::<usize, (Shard, Report)>::new();
    for path in paths {
        let (report, refused) = (reports::read(path)?, |problem: &str| {
            CliError::malformed(files::name_of(path), problem, "Give each shard of one run once")
        });
        let shard = report.extent().shard.ok_or_else(|| refused("it was not made with --shard"))?;
        let held = match &report {
            Report::Audit(report) => report.targets.len(),
            Report::Suite(report) => report.tests.len(),
            Report::Eval(report) => report.cases.len(),
            Report::Relay(report) => shards::case_count(report),
            Report::Check(_) => 0,
        };
        if held != shard.positions.len() || !(1..=shard.count).contains(&shard.index) {
            return Err(refused("it has been changed since it was made"));
        }
        let kind = std::mem::discriminant::<Report>;
        if shards.values().any(|(other, of)| {
            (&other.plan, other.count, kind(of)) != (&shard.plan, shard.count, kind(&report))
        }) {
            return Err(refused("it is a shard of another run than the files before it"));
        }
        if shards.insert(shard.index, (shard, report)).is_some() {
            return Err(refused("a file before it is the same shard"));
        }
    }
    Ok(shards)
}

/// Shards run side by side, so a run takes as long as its longest.
fn longest(seconds: impl Iterator<Item = f64>) -> f64 {
    seconds.fold(0.0, f64::max)
}

fn join_audits(parts: Vec<AuditReport>, positions: &[usize]) -> AuditReport {
    let mut whole = AuditReport::new(parts[0].environment.clone());
    whole.fail_on = parts.iter().filter_map(|part| part.fail_on).min();
    whole.summary.baseline = parts.iter().map(|part| part.summary.baseline).sum();
    let seconds = longest(parts.iter().map(|part| part.summary.seconds));
    parts.into_iter().for_each(|part| whole.absorb(part));
    whole.targets = in_order(std::mem::take(&mut whole.targets), positions);
    let places: HashMap<String, usize> =
        whole.targets.iter().enumerate().map(|(place, page)| (page.target.clone(), place)).collect();
    whole.controls.sort_by_key(|control| places.get(&control.target));
    whole.probes.sort_by_key(|probe| places.get(&probe.target));
    whole.checks.sort_by_key(|check| places.get(&check.target));
    whole.findings.sort_by_key(|finding| finding.target.as_ref().and_then(|target| places.get(target)));
    whole.summarize(seconds);
    whole
}

fn join_suites(parts: Vec<SuiteReport>, positions: &[usize]) -> SuiteReport {
    let (kind, environment, seconds) =
        (parts[0].kind, parts[0].environment.clone(), longest(parts.iter().map(|part| part.summary.seconds)));
    SuiteReport::new(
        kind,
        environment,
        in_order(parts.into_iter().flat_map(|part| part.tests), positions),
        seconds,
    )
}

fn join_evals(mut parts: Vec<EvalReport>, positions: &[usize]) -> EvalReport {
    let seconds = longest(parts.iter().map(|part| part.summary.seconds));
    let warnings: indexmap::IndexSet<String> = parts.iter().flat_map(|part| part.warnings.clone()).collect();
    let cases = in_order(parts.iter_mut().flat_map(|part| std::mem::take(&mut part.cases)), positions);
    let (first, summary) = (
        parts.swap_remove(0),
        EvalSummary { seconds, ..EvalSummary::of(cases.iter().flat_map(|case| &case.runs)) },
    );
    EvalReport {
        summary,
        results: rates::peer_results(first.kind, &cases),
        cases,
        warnings: warnings.into_iter().collect(),
        ..first
    }
}
