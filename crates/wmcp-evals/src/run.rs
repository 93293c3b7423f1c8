//! `eval run`: a tool is discovered on its page, looked up by its intent, and called.

use serde::Deserialize;
use serde_json::{Value, json};
use wmcp_relay::{Answer, Caller, Relay, RelayError};
use wmcp_store::Event;
use wmcp_types::NOT_FINISHED;

use crate::BadCase;
use crate::cases::{items, one_or_many};
use crate::report::{Clock, mean, rate};
use crate::stopping::{never, note_unfinished, unless_stopped};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub id: String,
    intent: String,
    pub site_url: String,
    #[serde(default, deserialize_with = "one_or_many")]
    expected_tool_names: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    expected_url_includes: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    expected_registry_ids: Vec<String>,
    limit: Option<f64>,
    wait_for_text: Option<String>,
    input: Option<Value>,
    #[serde(default, deserialize_with = "one_or_many")]
    expected_output_includes: Vec<String>,
}

pub fn read(file: Value) -> Result<Vec<Case>, BadCase> {
    let cases: Vec<Case> = items(file, "case")?;
    match cases
        .iter()
        .find(|case| case.expected_tool_names.is_empty() && case.expected_registry_ids.is_empty())
    {
        Some(case) => Err(BadCase::new(
            format!("case `{}`", case.id),
            "it has neither expectedToolNames nor expectedRegistryIds, so it could never pass",
        )),
        None => Ok(cases),
    }
}

/// The cases share the relay's browser and registry. Only the loss of the browser is an error. `more` holds further fields of the report.
pub async fn run(
    relay: &Relay,
    cases: &[Case],
    more: Value,
    on_result: &dyn Fn(&Value),
) -> Result<Value, RelayError> {
    run_until(&never, relay, cases, more, on_result).await
}

/// The same, with a partial report once `stop` returns.
pub async fn run_until(
    stop: &impl AsyncFn(),
    relay: &Relay,
    cases: &[Case],
    mut more: Value,
    on_result: &dyn Fn(&Value),
) -> Result<Value, RelayError> {
    let (clock, mut results) = (Clock::start(), Vec::new());
    for case in cases {
        let own = Clock::start();
        let mut result = json!({"id": case.id, "intent": case.intent, "siteUrl": case.site_url, "expectedToolNames": case.expected_tool_names, "phases": {}});
        let ending = match unless_stopped(stop, case.phases(relay, &mut result["phases"])).await {
            Some(Err(RelayError::Browser(error))) if error.is_fatal() => return Err(error.into()),
            Some(ending) => ending,
            None => {
                results.push(
                    json!({"id": case.id, "intent": case.intent, "success": false, "error": NOT_FINISHED}),
                );
                continue;
            }
        };
        let passed = ending.is_ok()
            && result["phases"]
                .as_object()
                .is_some_and(|phases| phases.values().all(|phase| phase["success"] == true));
        (result["success"], result["durationMs"]) = (passed.into(), own.milliseconds().into());
        ending.err().into_iter().for_each(|error| result["error"] = error.to_string().into());
        // Telemetry holds no output.
        let metadata =
            Some(json!({"id": case.id, "success": passed, "rank": result["phases"]["lookup"]["rank"]}));
        let (url, query) = (Some(case.site_url.clone()), Some(case.intent.clone()));
        relay.records.note(&Event {
            kind: "eval_case",
            url,
            query,
            latency_ms: own.milliseconds(),
            error: (!passed).then_some("failed"),
            metadata,
            ..Event::default()
        });
        on_result(&result);
        results.push(result);
    }
    note_unfinished(&mut more, &results);
    let summary = summary(&results);
    more["results"] = results.into();
    Ok(clock.report(cases.len(), summary, more))
}

impl Case {
    async fn phases(&self, relay: &Relay, phases: &mut Value) -> Result<(), RelayError> {
        let call = async |name, arguments| relay.call(name, arguments, &Caller::default()).await;
        let page = call("open_page", json!({"url": self.site_url, "waitForText": self.wait_for_text}))
            .await?
            .data
            .unwrap_or_default();
        let names: Vec<&Value> =
            page["tools"].as_array().into_iter().flatten().map(|tool| &tool["name"]).collect();
        let missing: Vec<&String> =
            self.expected_tool_names.iter().filter(|name| !names.contains(&&json!(name))).collect();
        phases["discovery"] =
            json!({"success": missing.is_empty(), "discoveredToolNames": names, "missingTools": missing});

        let clock = Clock::start();
        let found = call("webmcp_search_registry", json!({"query": self.intent, "limit": self.limit}))
            .await?
            .data
            .unwrap_or_default();
        let matches = found["matches"].as_array().map_or(&[][..], Vec::as_slice);
        let place = matches.iter().position(|found| self.expects(found));
        let (top, selected) = (&found["matches"][0], place.map_or(&Value::Null, |place| &matches[place]));
        let brief = |found: &Value| json!({"id": found["id"], "toolName": found["toolName"], "url": found["url"], "rank": found["rank"], "score": found["score"]});
        phases["lookup"] = json!({
            "success": place.is_some(), "rank": place.map(|place| place + 1),
            "topToolName": top["toolName"], "topRegistryId": top["id"], "expectedUrlIncludes": self.expected_url_includes,
            "selectedRegistryId": selected["id"], "selectedUrl": selected["url"],
            "latencyMs": clock.milliseconds(), "matches": matches.iter().map(brief).collect::<Vec<_>>(),
        });

        // Whatever else came first is not called in its place.
        if let Some(input) = self.input.as_ref().filter(|_| place.is_some()) {
            let clock = Clock::start();
            let answer = match call(
                "webmcp_execute_registry_tool",
                json!({"id": selected["id"], "input": input, "waitForText": self.wait_for_text}),
            )
            .await
            {
                Err(RelayError::Browser(error)) if error.is_fatal() => return Err(error.into()),
                answer => answer.unwrap_or_else(Answer::from),
            };
            phases["execution"] = self.execution(&answer, clock.milliseconds());
        }
        Ok(())
    }

    fn expects(&self, found: &Value) -> bool {
        let url = found["url"].as_str().unwrap_or_default();
        let at_url = self.expected_url_includes.is_empty()
            || self.expected_url_includes.iter().any(|part| url.contains(part));
        self.expected_registry_ids.iter().any(|id| found["id"] == **id)
            || (at_url && self.expected_tool_names.iter().any(|name| found["toolName"] == **name))
    }

    /// Only what webmcp-relay's result has is searched, so a word of the relay's own never passes a case.
    fn execution(&self, answer: &Answer, latency: f64) -> Value {
        let data = answer.data.as_ref().unwrap_or(&Value::Null);
        let own: serde_json::Map<String, Value> = ["status", "output", "error"]
            .iter()
            .filter_map(|field| Some(((*field).to_owned(), data.get(field)?.clone())))
            .collect();
        let (text, plain) =
            (format!("{:#}", json!(own)), wmcp_types::json::plain(own.get("output").unwrap_or(&"".into())));
        let matched =
            self.expected_output_includes.iter().all(|part| text.contains(part) || plain.contains(part));
        json!({
            "success": data["status"] == "Completed" && matched, "isError": answer.failure.is_some(), "latencyMs": latency,
            "expectedOutputIncludes": self.expected_output_includes, "outputMatched": matched, "outputText": text,
        })
    }
}

fn summary(results: &[Value]) -> Value {
    let count = |pointer: &str, wanted: Value| {
        results.iter().filter(|result| result.pointer(pointer) == Some(&wanted)).count()
    };
    let passed = |phase: &str| count(&format!("/phases/{phase}/success"), true.into());
    let (total, success, first) =
        (results.len(), count("/success", true.into()), count("/phases/lookup/rank", 1.into()));
    let executed = passed("execution") + count("/phases/execution/success", false.into());
    json!({
        "total": total, "success": success, "successRate": rate(success, total),
        "discoveryPass": passed("discovery"), "discoveryPassRate": rate(passed("discovery"), total),
        "lookupPass": passed("lookup"), "lookupPassRate": rate(passed("lookup"), total),
        "lookupTop1": first, "lookupTop1Rate": rate(first, total),
        "executionPass": passed("execution"), "executionPassRate": rate(passed("execution"), executed),
        "averageDurationMs": mean(results.iter().filter_map(|result| result["durationMs"].as_f64())),
    })
}
