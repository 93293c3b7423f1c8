//! `wmcp eval`, and what the evals with webmcp-relay's files share.

mod agent;
mod batch;
mod harness;
pub mod models;
mod registry;
mod reports;
mod smoke;
mod with_model;

use std::path::PathBuf;

use serde_json::Value;
use wmcp_evals::BadCase;
use wmcp_types::json::plain;
use wmcp_types::text::escape_hidden;
use wmcp_types::{Coverage, Outcome, Shard};

use crate::cli::{Common, EvalCommand};
use crate::error::CliError;
use crate::{files, output};

pub async fn run(command: &EvalCommand, common: &Common) -> Result<Outcome, CliError> {
    match command {
        EvalCommand::Smoke(args) => smoke::run(args, common).await,
        EvalCommand::Local(args) => with_model::local(args, common).await,
        EvalCommand::Browser(args) => with_model::browser(args, common).await,
        EvalCommand::Simulate(args) => with_model::simulate(args, common).await,
        EvalCommand::Compare { before, after } => reports::compare(before, after, common),
        EvalCommand::Analyze(args) => reports::analyze(args, common).await,
        EvalCommand::Agent(args) => agent::run(args, common).await,
        EvalCommand::Harness(command) => harness::run(command, common).await,
        EvalCommand::Search { eval, limit } => registry::search(eval, *limit),
        EvalCommand::Run { eval, shared, telemetry_db, .. } => {
            registry::run(eval, shared, telemetry_db.as_deref(), common).await
        }
    }
}

fn read_all<T>(paths: &[PathBuf], read: fn(Value) -> Result<Vec<T>, BadCase>) -> Result<Vec<T>, CliError> {
    let mut all = Vec::new();
    for path in paths {
        let malformed = |error| {
            CliError::malformed(
                files::name_of(path),
                error,
                "The format is webmcp-relay's; see docs/relay-evals.md",
            )
        };
        all.extend(read(files::read_json(path)?).map_err(malformed)?);
    }
    Ok(all)
}

/// Prints and saves the report of an agent's cases.
fn conclude(mut report: Value, shard: Option<Shard>, destinations: &[PathBuf]) -> Result<Outcome, CliError> {
    Coverage { shard, ..Coverage::of(&report) }.write_to(&mut report);
    output::print_json(&report);
    crate::reports::save(destinations, &report)?;
    Ok(outcome_of_cases(&report))
}

/// For `eval agent` and `eval harness`. A result with criteria that could not be judged is no pass.
pub fn outcome_of_cases(report: &Value) -> Outcome {
    let outcome = |result: &Value| match result["success"] == true {
        true => Outcome::Passed,
        false if result["error"].is_null() && result["scoredSuccess"] != true => Outcome::Failed,
        false => Outcome::CouldNotTell,
    };
    let of_results = match report["score"]["results"].as_array().or(report["results"].as_array()) {
        Some(results) => results.iter().map(outcome).max(),
        None => (report["summary"]["failedProcess"] == 0).then_some(Outcome::Passed),
    };
    Coverage::of(report).outcome().or(of_results).unwrap_or(Outcome::CouldNotTell)
}

/// A line of progress for one case, with the reason if it did not pass.
fn note_result(result: &Value) {
    let (label, reason) = match (&result["error"], &result["score"]["reasons"], &result["unscoredCriteria"]) {
        _ if result["success"] == true => ("pass", String::new()),
        (Value::String(error), ..) => ("ERROR", format!(": {error}")),
        (_, Value::Array(reasons), _) if !reasons.is_empty() => {
            ("FAIL", format!(": {}", reasons.iter().map(plain).collect::<Vec<_>>().join("; ")))
        }
        (_, _, Value::Array(open)) if !open.is_empty() => (
            "ERROR",
            format!(
                ": the records cannot decide {}",
                open.iter().map(plain).collect::<Vec<_>>().join(" or ")
            ),
        ),
        _ => ("FAIL", String::new()),
    };
    output::note(&format!("{label} {}\n", escape_hidden(&(plain(&result["id"]) + &reason))));
}

/// The commit of the working folder, if it is in a repository.
fn git_commit() -> Option<String> {
    let output = std::process::Command::new("git")
        .args(["rev-parse", "HEAD"])
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
