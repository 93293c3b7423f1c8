//! What the evals with webmcp-relay's case files share.

use std::path::PathBuf;

use serde_json::Value;
use wmcp_project::reports;
use wmcp_types::json::plain;
use wmcp_types::text::escape_hidden;
use wmcp_types::{Coverage, Outcome, Shard};

use crate::error::CliError;
use crate::output;

/// Prints and saves the report of an agent's cases.
pub fn conclude(
    mut report: Value,
    shard: Option<Shard>,
    destinations: &[PathBuf],
) -> Result<Outcome, CliError> {
    Coverage { shard, ..Coverage::of(&report) }.write_to(&mut report);
    output::print_json(&report);
    reports::save(destinations, &report)?;
    Ok(outcome_of_cases(&report))
}

/// For `eval agent` and `eval harness`. A result with criteria that could not be judged is no pass.
pub fn outcome_of_cases(report: &Value) -> Outcome {
    let outcome = |result: &Value| {
        if result["success"] == true {
            Outcome::Passed
        } else if result["error"].is_null() && result["scoredSuccess"] != true {
            Outcome::Failed
        } else {
            Outcome::CouldNotTell
        }
    };
    let of_results = match report["score"]["results"].as_array().or(report["results"].as_array()) {
        Some(results) => results.iter().map(outcome).max(),
        None => (report["summary"]["failedProcess"] == 0).then_some(Outcome::Passed),
    };
    Coverage::of(report).outcome().or(of_results).unwrap_or(Outcome::CouldNotTell)
}

/// A line of progress for one case, with the reason if it did not pass.
pub fn note_result(result: &Value) {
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
pub fn git_commit() -> Option<String> {
    let output = std::process::Command::new("git")
        .args(["rev-parse", "HEAD"])
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
