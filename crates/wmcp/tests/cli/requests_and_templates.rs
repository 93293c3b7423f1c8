//! What a test needs on a real app: templates, shared steps, stubs, files and checks.

use std::sync::Mutex;

use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;

use crate::model::Project;
use crate::server::Server;

/// With the fault, each close lowers the count again.
fn desk(has_fault: bool) -> Server {
    let open = Mutex::new(100);
    Server::start(move |request| {
        let mut open = open.lock().unwrap();
        if request.method == "POST" {
            *open = if has_fault { *open - 1 } else { 99 };
        }
        (request.path == "/api/open").then(|| Json(json!({"open": *open})).into_response())
    })
}

#[test]
fn each_step_passes_fails_or_is_an_error_as_it_should() {
    let cases = [
        (
            "{call: echo, input: {a: '{{first.input.id}}-{{early}}'}, expect: {output: {input: {a: x1-8}}}}",
            "passed",
            "",
        ),
        (
            "{call: echo, expect: {output: {numbers: {$not: {$contains: '{{first.numbers[0]}}'}}}}}",
            "failed",
            "differs",
        ),
        ("{call: echo, input: {a: '{{first.nothing}}'}}", "error", "there is no `first.nothing`"),
        ("{call: echo, input: {a: '{{env.WORD}}'}, expect: {output: {input: {a: b}}}}", "failed", "$WORD"),
        ("{call: echo, input: {a: '{{env.WMCP_UNSET}}'}}", "error", "WMCP_UNSET is not set"),
        (
            "{stub: POST /api/*, status: 422, body: {error: full}, times: 1}, \
             {call: close_issue, expect: {output: {error: full}}}, {call: close_issue}",
            "passed",
            "",
        ),
        ("{fail: /api/open}, {call: close_issue, expect: {status: threw}}", "passed", ""),
        (
            "{stub: /api/open, body: {open: 5}}, {reload: true}, {dom: '#open', expect: {text: 5}}",
            "passed",
            "",
        ),
        ("{dom: '#open', expect: {text: 99}}", "passed", ""),
        ("{stub: /api/opne}, {call: echo}", "failed", "no request matched"),
        (
            "{fill: label, value: [a.txt, b.txt]}, {dom: '#files', expect: {text: 'a.txt:A b.txt:B'}}",
            "passed",
            "",
        ),
        ("{fill: input, value: c.txt}", "error", "no file"),
    ];
    let tests: String =
        cases.iter().map(|(steps, ..)| format!("- {{name: t, steps: [{steps}]}}\n")).collect();
    let file =
        format!("beforeEach: [{{call: echo, input: {{id: x1}}, capture: {{first: ''}}}}]\ntests:\n{tests}");
    let settings = "setup = [{ tool = 'echo', capture = { early = '/numbers/1' } }]";
    let files = [
        ("a.test.yaml", json!(file)),
        ("wmcp.toml", json!(settings)),
        ("a.txt", json!("A")),
        ("b.txt", json!("B")),
    ];
    let server = desk(false);
    let line = format!("test --json --jobs 1 --target {}", server.url("/desk.html"));
    let ran = Project::with(&files).run(&line, &[("WORD", "from-the-environment")]);
    for ((steps, outcome, words), test) in cases.iter().zip(ran.json()["tests"].as_array().unwrap()) {
        assert!(
            test["outcome"] == *outcome && test["failure"].to_string().contains(words),
            "{steps}: {test}"
        );
    }
    assert_eq!(ran.json()["tests"].as_array().unwrap().len(), cases.len());
    assert!(!ran.stdout.contains("from-the-environment"));
    assert_eq!(server.received("/api/open").iter().filter(|request| request.method == "POST").count(), 1);
}

#[test]
fn an_exported_test_fails_until_its_fault_is_mended() {
    let (faulty, mended, project) = (desk(true), desk(false), Project::with(&[]));
    let page = faulty.url("/desk.html");
    project.run(&format!("audit {page} --only effects --tool close_issue --export t.yaml"), &[]);
    let codes = [page, mended.url("/desk.html")]
        .map(|page| project.run(&format!("test t.yaml --target {page}"), &[]).code);
    assert_eq!(codes, [1, 0], "{}", project.read("t.yaml"));
}
