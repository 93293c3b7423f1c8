//! SARIF 2.1.0. What kept wmcp from telling is a notification, not a result.
//!
//! GitHub's code scanning raises an alert for every result, suppressed or not. So what the baseline has is a property.

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use wmcp_types::Outcome;
use wmcp_types::text::escape_hidden;

use crate::Project;
use crate::digest::{Digest, Item, Tone};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn render(digest: &Digest, project: &dyn Project) -> Value {
    let found: Vec<&Item> = digest.items.iter().filter(|item| !item.rule.is_empty()).collect();
    let rules: IndexSet<&str> = found.iter().map(|item| item.rule.as_str()).collect();
    let doubts = digest
        .items
        .iter()
        .filter(|item| item.tone == Tone::Doubt)
        .map(|item| format!("{}: {}: {}", item.label, item.title, item.message));
    let notifications: Vec<Value> = doubts
        .chain(digest.warnings.clone())
        .map(|text| json!({"level": "warning", "message": message(&text)}))
        .collect();
    let version = digest
        .facts
        .iter()
        .find(|(name, _)| *name == "wmcp")
        .map_or(env!("CARGO_PKG_VERSION"), |(_, version)| version);
    let results = |are_known: bool| -> Vec<Value> {
        let chosen = found.iter().filter(|item| item.is_known == are_known);
        chosen.map(|item| result(item, rules.get_index_of(item.rule.as_str()), project)).collect()
    };
    let mut properties: Value = digest.facts.iter().cloned().collect();
    if found.iter().any(|item| item.is_known) {
        properties["baselineResults"] = results(true).into();
    }
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "wmcp", "version": version, "rules": rules.iter().map(|id| rule(id, project)).collect::<Value>()}},
            "invocations": [{"executionSuccessful": digest.outcome != Outcome::CouldNotTell, "toolExecutionNotifications": notifications}],
            "results": results(false),
            "properties": properties,
        }],
    })
}

fn rule(id: &str, project: &dyn Project) -> Value {
    let Some(rule) = project.rule(id) else {
        return json!({"id": id, "shortDescription": {"text": id.replace('-', " ")}});
    };
    json!({
        "id": id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.why},
        "help": {"text": format!("{}\nBad: {}\nGood: {}", rule.fix, rule.bad, rule.good)},
        "defaultConfiguration": {"level": rule.severity.as_str().replace("info", "note")},
    })
}

/// SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
fn message(text: &str) -> Value {
    let mut text = escape_hidden(text);
    if text.contains("](") {
        text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    }
    if text.split('{').skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit())) {
        text = text.replace('{', "{{").replace('}', "}}");
    }
    json!({"text": text})
}

fn result(item: &Item, rule_index: Option<usize>, project: &dyn Project) -> Value {
    let level = match item.tone {
        Tone::Bad => "error",
        Tone::Warning => "warning",
        _ => "note",
    };
    let subject =
        if item.title.starts_with(&item.rule) { item.title[item.rule.len()..].trim() } else { &item.title };
    let file = project.relative(item.source.as_ref().map_or(&item.suite, |source| &source.file));
    let mut region =
        json!({"startLine": item.source.as_ref().and_then(|source| source.line).unwrap_or(1).max(1)});
    if let Some(column) = item.source.as_ref().and_then(|source| source.column) {
        region["startColumn"] = column.max(1).into();
    }
    // Code scanning tells alerts apart by `primaryLocationLineHash` alone, and a tool's findings share a line.
    let fingerprint = format!("{:x}", Sha256::digest(json!([item.suite, item.title]).to_string()));
    json!({
        "ruleId": item.rule,
        "ruleIndex": rule_index,
        "level": level,
        "suppressions": Vec::from_iter(item.is_known.then(|| json!({"kind": "external", "justification": "It is in the baseline."}))),
        "message": message(format!("{subject}: {}", item.message).trim_start_matches(": ")),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": utf8_percent_encode(&file, NOT_IN_URI).to_string()}, "region": region}}],
        "partialFingerprints": {"wmcp/v1": fingerprint, "primaryLocationLineHash": fingerprint},
        "properties": {"target": item.suite, "replay": item.replay, "evidence": item.details()},
    })
}
