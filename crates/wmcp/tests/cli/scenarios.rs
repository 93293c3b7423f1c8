//! `wmcp test`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::browser;
use crate::support::{Run, command, distinct, saved, wmcp};

const BISTRO: &str = "../../../../examples/bistro.test.yaml";

/// Screenshots go beside the file.
fn test(text: &str, flags: &[&str]) -> (tempfile::TempDir, Run) {
    let (folder, path) = saved("a.test.yaml", text);
    let shots = folder.path().display().to_string();
    let ran = wmcp(&[&["test", &path, "--target", "scenario.html", "-o", &shots], flags].concat());
    (folder, ran)
}

#[track_caller]
fn assert_passes(args: &[&str], count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let ran = wmcp(&[&["test", "--json", "-o", &folder.path().display().to_string()], args].concat());
    let report = ran.json();
    let failures: Vec<&Value> =
        report["tests"].as_array().unwrap().iter().filter(|test| test["outcome"] != "passed").collect();
    assert_eq!((ran.code, json!(failures), &report["summary"]["passed"]), (0, json!([]), &json!(count)));
    assert_eq!(report["disagreements"], json!([]));
}

#[test]
fn the_bistros_scenarios_pass_under_both_runtimes() {
    assert_passes(&[BISTRO, "--runtime", "both"], 12);
}

#[test]
fn every_kind_of_step_works_over_the_protocol_and_in_the_mock() {
    assert_passes(&["scenario.test.yaml", "--runtime", "both", "--jobs", "2"], 16);
}

#[test]
fn every_kind_of_step_works_through_the_page() {
    assert_passes(&["scenario.test.yaml", "--via", "page", &browser::full_flag()], 8);
}

#[test]
fn the_mock_needs_no_webmcp_in_the_browser() {
    let off = "--chrome-arg=--disable-features=WebMCP";
    assert_passes(&[BISTRO, "--runtime", "mock", "--filter", "GUEST", off], 2);
    wmcp(&[
        "test",
        BISTRO,
        "--filter",
        "confirms",
        "--timeout",
        "3000",
        "-o",
        env!("CARGO_TARGET_TMPDIR"),
        off,
    ])
    .assert_error(&["switched off"]);
}

#[test]
fn a_failure_shows_its_line_both_values_the_pages_errors_and_a_picture() {
    let text = "\u{feff}tests:\r\n- name: é\r\n  steps:\r\n  - call: broken\r\n  - call: add\r\n    input: {text: \"\\e[2J\"}\r\n    expect:\r\n      output: {count: 2}\r\n";
    let (folder, ran) = test(text, &[]);
    assert_eq!(ran.code, 1);
    for part in [
        "a.test.yaml:8",
        "call: add",
        "differs at /count",
        r#"{"count":2}"#,
        r#""count":1"#,
        "TypeError",
        "\\u001b[2J",
    ] {
        assert!(ran.stdout.contains(part), "`{part}` is not in: {}", ran.stdout);
    }
    assert!(std::fs::read(folder.path().join("a-test-é-native.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn what_does_not_hold_fails_and_what_cannot_be_told_is_an_error() {
    let cases = [
        ("{call: refuse}", "failed", "was refused"),
        ("{call: ad}", "failed", "Did you mean `add`"),
        ("{call: sign, input: {name: a}, timeout: 2000}", "failed", "Use `start`"),
        ("{call: late, expect: {effects: none}, timeout: 9000}", "failed", "localStorage:late"),
        (
            "{start: stubborn, timeout: 9000}, {cancel: stubborn, expect: {effects: none}}",
            "failed",
            "localStorage:late",
        ),
        ("{call: wrapped, timeout: 9000}, {cancel: wrapped}", "failed", "status differs"),
        ("{call: wrapped, capture: {a: /b}, timeout: 9000}", "failed", "nothing at /b"),
        ("{click: '#off'}", "failed", "hidden or disabled"),
        ("{dom: '#none'}", "failed", "exists differs"),
        ("{dialog: accept}", "failed", "no alert"),
        ("{expect: {tools: [add]}}", "failed", "has the tool"),
        ("{expect: {events: {toolcancel: [add]}}}", "failed", "events differs"),
        ("{goto: none.html}", "failed", "HTTP 404"),
        ("{dom: 'li['}", "error", "not a valid selector"),
        ("{press: Entr}", "error", "is no key"),
    ];
    let tests: String =
        cases.iter().map(|(steps, ..)| format!("- {{name: t, steps: [{steps}]}}\n")).collect();
    let (_folder, ran) = test(&format!("timeout: 300\ntests:\n{tests}"), &["--json", "--jobs", "1"]);
    assert_eq!(ran.code, 2);
    for ((steps, outcome, message), test) in cases.iter().zip(ran.json()["tests"].as_array().unwrap()) {
        assert!(
            test["outcome"] == *outcome && test["failure"]["message"].to_string().contains(message),
            "{steps}: {test}"
        );
    }
}

#[test]
fn both_says_where_the_runtimes_disagree() {
    let (_folder, ran) =
        test("tests:\n- name: t\n  steps:\n  - call: silent", &["--runtime", "both", "--json"]);
    let report = ran.json();
    assert_eq!(
        (ran.code, distinct(report["tests"].as_array().unwrap(), "outcome").as_str()),
        (1, "failed passed")
    );
    let disagreement = &report["disagreements"][0];
    assert!(
        disagreement["line"] == 4 && disagreement["mock"].to_string().contains("silent threw"),
        "{disagreement}"
    );
}

#[test]
fn a_mistake_or_running_nothing_is_no_pass() {
    test("tests:\n- name: t\n  stpes: []", &[]).1.assert_error(&["a.test.yaml:3", "Did you mean `steps`?"]);
    test("tests: [{name: t, steps: [call: add]}]", &["--filter", "x"]).1.assert_error(&["--filter"]);
    test("tests: [{name: t, skip: true, steps: [call: add]}]", &[]).1.assert_error(&["not a pass"]);
    wmcp(&["list", "scenario.html", "--runtime", "both"]).assert_error(&["native or mock"]);
}

#[test]
fn the_published_schema_takes_the_scenarios() {
    let schema = wmcp_schema::Schema::compile(&wmcp(&["test", "--schema"]).json()).unwrap();
    for text in [
        include_str!("../fixtures/scenario.test.yaml"),
        include_str!("../../../../examples/bistro.test.yaml"),
    ] {
        let document = wmcp_verify::scenario::Document::from_yaml(text).unwrap();
        assert_eq!(schema.objection(document.root().value), None);
    }
    assert!(!schema.accepts(&json!({"tests": [{"name": "t", "steps": [{"call": "a", "inptu": {}}]}]})));
}

#[test]
fn a_watch_runs_again_when_the_page_changes() {
    let (folder, path) =
        saved("a.test.yaml", "target: index.html\ntimeout: 200\ntests: [{name: t, steps: [dom: b]}]");
    let page = |body: &str| {
        let html = format!("<form toolname=t tooldescription=t></form>{body}");
        std::fs::write(folder.path().join("index.html"), html).unwrap();
    };
    page("");
    let mut watching = command(&["test", &path, "--watch"]);
    let mut child =
        watching.current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut totals = lines.filter(|line| line.starts_with("1 test:"));
    let first = totals.next().unwrap();
    page("<b></b>");
    let second = totals.next().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(first.contains("1 failed") && second.contains("1 passed"), "{first} {second}");
}

#[test]
fn a_key_never_overtakes_the_call_that_was_started_before_it() {
    let steps = json!([{"start": "book_table", "input": {"date": "2027-01-08", "time": "19:00", "guests": 2}}, {"press": "Escape"}, {"await": "book_table", "expect": {"output": {"code": "declined"}}}]);
    let (_folder, file) = saved(
        "keys.json",
        &json!({"target": "demo:bistro", "tests": vec![json!({"name": "escape", "steps": steps}); 3]})
            .to_string(),
    );
    let ran = wmcp(&["test", &file, "--runtime", "both", "--timeout", "10000"]);
    assert_eq!(ran.code, 0, "{}", ran.stdout);
}
