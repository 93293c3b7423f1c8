//! Joins the reports that the shards of `eval agent` or `eval harness run` gave.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{agent, harness};

/// `positions` says where each item stands in the whole run.
pub fn in_order<T>(items: impl IntoIterator<Item = T>, positions: &[usize]) -> Vec<T> {
    positions.iter().zip(items).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// How many cases a report has results for.
pub fn case_count(report: &Value) -> usize {
    report["runs"].as_array().or(report["results"].as_array()).map_or(0, Vec::len)
}

/// Paths and other facts are those of the first part.
pub fn join(parts: &[Value], positions: &[usize]) -> Value {
    let Some(mut whole) = parts.first().filter(|first| first.is_object()).cloned() else {
        return Value::Null;
    };
    let all = |field: &'static str| parts.iter().map(move |part| &part[field]);
    whole["startedAt"] = all("startedAt").filter_map(Value::as_str).min().into();
    whole["finishedAt"] = all("finishedAt").filter_map(Value::as_str).max().into();
    whole["durationMs"] = all("durationMs").filter_map(Value::as_f64).reduce(f64::max).into();
    whole["caseCount"] = positions.len().into();

    let list = if whole["type"] == "harness-run" { "runs" } else { "results" };
    let items = in_order(all(list).filter_map(Value::as_array).flatten().cloned(), positions);
    whole["summary"] = match whole["type"].as_str() {
        Some("harness-run") => {
            whole["score"] = join(&all("score").cloned().collect::<Vec<_>>(), positions);
            harness::run_summary(&items, &whole["score"])
        }
        Some("harness-score") => harness::score_summary(&items),
        _ => agent::summary(&items),
    };
    whole[list] = items.into();
    whole
}
