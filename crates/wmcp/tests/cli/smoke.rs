//! `wmcp eval smoke`, and the cases that an audit exports.

use serde_json::{Value, json};

use crate::support::{Run, audit, distinct, saved, wmcp};

fn smoke(target: &str, text: &str) -> Run {
    let (folder, path) = saved("evals.json", text);
    wmcp(&["eval", "smoke", "-u", target, "-e", &path, "--json", "-o", &folder.path().display().to_string()])
}

fn call(tool: &str, more: Value) -> Value {
    let mut call = json!({"functionName": tool, "arguments": {}});
    more.as_object().unwrap().iter().for_each(|(key, value)| call[key] = value.clone());
    json!({"messages": [{"role": "user", "type": "message", "content": "Café?"}], "expectedCall": [call]})
}

#[test]
fn each_case_gets_the_outcome_that_its_calls_earn() {
    let with = |mut case: Value, key: &str, value: Value| {
        case[key] = value;
        case
    };
    let add = || call("add", json!({"arguments": {"text": {"$contains": "thé"}}, "result": {"count": 1}}));
    let rows = |text: &str| json!([{"type": "dom", "selector": "#rows li", "expect": {"text": text}}]);
    let made = json!({"arguments": {"quantity": {"$gt": 4}, "sku": {"$contains": "42"}}, "result": {"input": {"quantity": 8, "sku": {"$pattern": "^TEA-\\d{3}$"}}}});
    let cases = [
        (with(add(), "assertions", rows("thé")), "passed"),
        (add(), "passed"),
        (with(add(), "assertions", rows("tea")), "failed"),
        (with(add(), "setup", json!([{"functionName": "add", "arguments": {"text": "a"}}])), "failed"),
        (call("order", made), "passed"),
        (call("order", json!({"arguments": {"quantity": {"$gt": 4, "$lt": 8}}})), "error"),
        (call("wrapped", json!({"result": {"id": 7}})), "passed"),
        (call("silent", json!({"result": "Success"})), "passed"),
        (call("hide", json!({})), "passed"),
        (call("refuse", json!({})), "failed"),
        (call("refuse", json!({"result": {"$type": "object"}})), "failed"),
        (call("refuse", json!({"result": {"code": "SOLD_OUT"}})), "passed"),
        (call("throws", json!({"result": {"error": {"$contains": "ink"}}})), "passed"),
        (call("sign", json!({"result": "pending form submission"})), "passed"),
        (
            with(
                call("sign", json!({"result": {"signed": {"ink": "blue"}}})),
                "person",
                json!([{"click": "#send"}]),
            ),
            "passed",
        ),
        (call("remove", json!({})), "failed"),
        (with(call("remove", json!({})), "person", json!([{"dialog": "accept"}])), "passed"),
        (call("refuse", json!({"optional": true})), "skipped"),
        (
            json!({"expectedCall": [{"unordered": [{"functionName": "leave"}, {"ordered": [{"functionName": "add"}]}]}]}),
            "failed",
        ),
    ];
    let text = serde_json::to_string_pretty(&cases.iter().map(|(case, _)| case).collect::<Vec<_>>()).unwrap();
    let report = smoke("scenario.html", &format!("\u{feff}{}", text.replace('\n', "\r\n"))).json();
    for ((case, outcome), result) in cases.iter().zip(report["tests"].as_array().unwrap()) {
        assert_eq!(result["outcome"], *outcome, "{case}: {}", result["failure"]);
    }
    assert_eq!((&report["tests"][0]["name"], &report["tests"][0]["line"]), (&json!("Café?"), &json!(2)));
}

#[test]
fn a_mistake_in_the_file_exits_2_before_any_call() {
    let file = |more| json!([call("add", more)]).to_string();
    smoke("scenario.html", &file(json!({"result": {"$regex": "a"}})))
        .assert_error(&["evals.json:1", "no operator `$regex`"]);
    smoke("scenario.html", &file(json!({"reslut": 1}))).assert_error(&["Did you mean `result`?"]);
}

/// Audits one phase of `rules.html`. Each of the `rules` must be exported as cases, and they must all fail.
#[track_caller]
pub fn audit_and_export<'a>(phase: &str, tools: impl Iterator<Item = &'a str>, rules: &[&str]) -> Value {
    let (folder, yaml) = saved("tests.yaml", "# mine");
    let [evals, shots] = ["evals.json", "shots"].map(|name| folder.path().join(name).display().to_string());
    let mut flags = vec!["--only", phase, "--export", &yaml, "--export", &evals];
    for tool in tools {
        flags.extend(["--tool", tool]);
    }
    let audited = audit("rules.html", &flags);
    assert_eq!(std::fs::read_to_string(format!("{yaml}.1.bak")).unwrap(), "# mine");
    let tests = wmcp(&["test", &yaml, "--json", "-o", &shots]).json();
    let cases = wmcp(&["eval", "smoke", "-u", "rules.html", "-e", &evals, "--json", "-o", &shots]).json();
    for report in [&tests, &cases] {
        assert_eq!(distinct(report["tests"].as_array().unwrap(), "outcome"), "failed", "{report}");
    }
    let raised = distinct(audited["findings"].as_array().unwrap(), "rule");
    let names = distinct(tests["tests"].as_array().unwrap(), "name");
    for rule in rules {
        assert!(raised.contains(rule) && names.contains(rule), "{rule}: {names}");
    }
    audited
}

#[test]
fn exported_probes_fail_while_the_faults_are_there() {
    let tools = ["store_then_refuse", "pick"].into_iter();
    audit_and_export("probes", tools, &["schema-violation", "silent-effect"]);
}
