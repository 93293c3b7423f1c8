//! webmcp-relay's agent cases, and how the calls of one are scored.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wmcp_relay::LoggedCall;
use wmcp_types::json::{leaves, parse, plain};

use crate::BadCase;
use crate::cases::{items, one_or_many};

const REGISTRY_CALL: &str = "webmcp_execute_registry_tool";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub id: String,
    pub goal: String,
    pub site_url: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub seed_sites: Vec<String>,
    pub reset_url: Option<String>,
    #[serde(skip_serializing)]
    pub(super) max_steps: Option<usize>,
    #[serde(default, skip_serializing)]
    pub(super) scripted_decisions: Vec<Decision>,
    #[serde(default)]
    pub(crate) success_criteria: Criteria,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Criteria {
    #[serde(deserialize_with = "one_or_many")]
    must_call_mcp_tools: Vec<String>,
    #[serde(alias = "mustCallTools", deserialize_with = "one_or_many")]
    must_call_webmcp_tools: Vec<String>,
    #[serde(alias = "expectedOutputIncludes", deserialize_with = "one_or_many")]
    must_include_outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    must_finish: Option<bool>,
    allow_errors: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Decision {
    ListTools {},
    CallTool {
        #[serde(rename = "toolName", alias = "name")]
        name: String,
        #[serde(default, alias = "args")]
        arguments: Value,
    },
    Finish {
        #[serde(default)]
        answer: Value,
    },
}

pub fn read(file: Value) -> Result<Vec<Case>, BadCase> {
    let cases: Vec<Case> = items(file, "case")?;
    match cases.iter().find(|case| case.id.trim().is_empty() || case.goal.trim().is_empty()) {
        Some(case) => {
            Err(BadCase::new(format!("case `{}`", case.id), "its id and its goal must not be empty"))
        }
        None => Ok(cases),
    }
}

impl Case {
    /// Why the case's own site never opened, if the agent tried it.
    pub(crate) fn site_failure(&self, calls: &[LoggedCall]) -> Option<String> {
        let site = self.site_url.as_deref()?.trim_end_matches('/');
        let tries: Vec<&LoggedCall> = calls
            .iter()
            .filter(|call| {
                call.name.contains("open_")
                    && call.arguments["url"].as_str().is_some_and(|url| url.trim_end_matches('/') == site)
            })
            .collect();
        let last = tries.last().filter(|_| {
            tries.iter().all(|call| call.is_error && call.arguments["waitForText"].is_null())
                && !self.success_criteria.allow_errors
        })?;
        Some(format!("the case's site did not open: {}", cause_of(last)))
    }

    /// All that an agent is told of a case.
    pub(crate) fn task(&self) -> String {
        self.site_url.as_ref().map_or(self.goal.clone(), |url| format!("{}\n\nThe site is {url}", self.goal))
    }
}

/// What is known of an agent's work.
pub(crate) struct Work<'w> {
    pub calls: &'w [LoggedCall],
    /// Whether the calls have their results.
    pub has_outputs: bool,
    /// `None` if that is not known.
    pub finished: Option<bool>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Score {
    /// Of the criteria that could be judged.
    pub success: bool,
    finished: Option<bool>,
    called_mcp_tool_names: IndexSet<String>,
    called_webmcp_tool_names: IndexSet<String>,
    missing_mcp_tool_calls: Vec<String>,
    missing_webmcp_tool_calls: Vec<String>,
    missing_output_includes: Vec<String>,
    error_call_count: usize,
    tool_call_count: usize,
    pub llm_decision_count: usize,
    output_text: String,
    /// Why it failed.
    pub reasons: Vec<String>,
    #[serde(skip)]
    pub unscored: Vec<&'static str>,
}

impl Criteria {
    pub fn score(&self, Work { calls, has_outputs, finished }: Work<'_>) -> Score {
        let called: IndexSet<String> = calls.iter().map(|call| call.name.clone()).collect();
        let reached: IndexSet<String> = calls
            .iter()
            .filter(|call| call.name != REGISTRY_CALL)
            .filter_map(|call| call.original_tool_name.clone())
            .collect();
        let outputs: Vec<String> = calls.iter().flat_map(output_texts).collect();
        let missing = |wanted: &[String], has: &dyn Fn(&String) -> bool| {
            wanted.iter().filter(|one| !has(one)).cloned().collect::<Vec<_>>()
        };
        let must_finish = self.must_finish.unwrap_or(true);
        let unscored = [
            ("mustFinish", must_finish && finished.is_none()),
            ("mustIncludeOutputs", !has_outputs && !self.must_include_outputs.is_empty()),
        ];
        let mut score = Score {
            success: false,
            finished,
            missing_mcp_tool_calls: missing(&self.must_call_mcp_tools, &|name| called.contains(name)),
            missing_webmcp_tool_calls: missing(&self.must_call_webmcp_tools, &|name| reached.contains(name)),
            missing_output_includes: missing(&self.must_include_outputs, &|text| {
                !has_outputs || outputs.iter().any(|output| output.contains(text))
            }),
            called_mcp_tool_names: called,
            called_webmcp_tool_names: reached,
            error_call_count: calls.iter().filter(|call| call.is_error).count(),
            tool_call_count: calls.len(),
            llm_decision_count: 0,
            output_text: calls.iter().map(|call| call.result_text.as_str()).collect::<Vec<_>>().join("\n"),
            reasons: Vec::new(),
            unscored: unscored
                .into_iter()
                .filter_map(|(name, is_unscored)| is_unscored.then_some(name))
                .collect(),
        };
        let failed_calls = calls
            .iter()
            .filter(|call| call.is_error && !self.allow_errors)
            .map(|call| format!("the call of `{}` failed: {}", call.name, cause_of(call)));
        let uncalled = score
            .missing_mcp_tool_calls
            .iter()
            .chain(&score.missing_webmcp_tool_calls)
            .map(|name| format!("`{name}` was not called"));
        let unsaid =
            score.missing_output_includes.iter().map(|text| format!("no tool's result has {text:?}"));
        let unfinished =
            (must_finish && finished == Some(false)).then(|| "the agent did not finish".to_owned());
        score.reasons = failed_calls.chain(uncalled).chain(unsaid).chain(unfinished).collect();
        score.success = score.reasons.is_empty();
        score
    }
}

pub(super) fn cause_of(call: &LoggedCall) -> String {
    let error = parse(&call.result_text).ok().and_then(|result| Some(plain(result.get("error")?)));
    wmcp_types::text::clip(error.as_ref().unwrap_or(&call.result_text), 300)
}

/// A result as it stands and each text in it. A search's query, a tool's definition and what a script says prove nothing.
fn output_texts(call: &LoggedCall) -> Vec<String> {
    if call.is_scripted() && call.original_tool_name.is_none() {
        return Vec::new();
    }
    let Ok(mut result) = parse(&call.result_text) else { return vec![call.result_text.clone()] };
    if call.original_tool_name.is_none() {
        drop_definitions(&mut result);
    }
    let texts = leaves(&result).into_iter().map(|(_, leaf)| plain(leaf));
    texts.chain([format!("{result:#}"), json!(result).to_string()]).collect()
}

fn drop_definitions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| {
                !["query", "title", "description", "inputSchema", "signature"].contains(&name.as_str())
            });
            fields.values_mut().for_each(drop_definitions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_definitions),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_cannot_say_the_expected_output_itself() {
        let criteria: Criteria =
            serde_json::from_value(json!({"expectedOutputIncludes": "a \"full\" refund"})).unwrap();
        let passes = |result: Value| {
            let calls = [LoggedCall { result_text: result.to_string(), ..LoggedCall::default() }];
            criteria.score(Work { calls: &calls, has_outputs: true, finished: Some(true) }).success
        };
        assert!(passes(json!({"output": "You get a \"full\" refund"})));
        assert!(!passes(json!({"query": "a \"full\" refund", "matches": []})));
        assert!(!passes(json!({"tools": [{"description": "Gives a \"full\" refund"}]})));
    }
}
