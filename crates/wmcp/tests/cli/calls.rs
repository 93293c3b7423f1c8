//! Every call ends with a true status, and the next one works.

use serde_json::{Value, json};

use crate::browser;
use crate::support::{batch, wmcp};

fn summarise(results: &[Value]) -> String {
    let ending = |result: &Value| {
        format!("{}/{}", result["status"].as_str().unwrap_or("-"), result["claim"].as_str().unwrap())
    };
    results.iter().map(ending).collect::<Vec<_>>().join(" ")
}

/// In the full browser, since its window has a part in dialogs, navigations and crashes.
fn endings(tools: &[&str], flags: &[&str]) -> (String, Vec<Value>) {
    let results = batch("endings.html", tools, json!({}), &[flags, &[&browser::full_flag()]].concat());
    (summarise(&results), results)
}

#[test]
fn a_throw_is_a_refusal_with_its_text() {
    let (summary, results) = endings(&["throw_error", "throw_text", "throw_object"], &[]);
    assert_eq!(summary, "threw/refusal threw/refusal threw/refusal");
    assert!(results[0]["error"].as_str().unwrap().starts_with("Error: Out of tea"));
    assert_eq!((&results[1]["error"], &results[2]["error"]), (&json!("plain text"), &json!(r#"{"code":5}"#)));
}

#[test]
fn odd_outputs_arrive() {
    let (summary, results) = endings(&["nothing", "empty", "surrogate", "deep", "huge", "once", "echo"], &[]);
    assert_eq!(
        summary,
        "completed/unclear completed/unclear completed/unclear completed/success completed/unclear completed/success completed/success"
    );
    assert_eq!(results[2]["output"], "cut \u{fffd}");
    assert_eq!(wmcp_types::json::depth(&results[3]["output"]), 290);
    assert!(results[4]["error"].as_str().unwrap().contains("over the limit"));
}

#[test]
fn hangs_and_loops_time_out_and_leave_the_page_usable() {
    let tools = ["hang", "echo", "loop", "echo", "late_loop", "echo"];
    let results = batch("endings.html", &tools, json!({}), &["--timeout", "2500"]);
    assert_eq!(summarise(&results), ["timeout/unclear completed/success"; 3].join(" "));
    assert!(results[2]["error"].as_str().unwrap().contains("loop"));
}

#[test]
fn a_crashed_page_is_loaded_again_with_its_storage() {
    let (summary, results) = endings(&["remember", "crash", "remember"], &[]);
    assert_eq!(summary, "completed/success crashed/unclear completed/success");
    assert_eq!(results[2]["output"]["count"], 2);
    assert!(results[1]["unobserved"].is_array());
}

#[test]
fn navigation_gives_one_answer() {
    let (summary, results) = endings(
        &["reply_then_reload", "reload", "route", "routed", "leave_origin", "echo", "leaving_form"],
        &[],
    );
    assert_eq!(
        summary,
        "completed/success navigated/unclear completed/success completed/success navigated/unclear completed/success navigated/success"
    );
    assert_eq!(results[0]["output"], json!({"ok": true}));
    assert_eq!(results[6]["navigation"]["httpStatus"], 200);
}

#[test]
fn a_navigation_that_ends_in_404_is_a_refusal() {
    let ran = wmcp(&["call", "endings.html", "lost_form", "--json"]);
    assert_eq!(
        (ran.code, &ran.json()["status"], &ran.json()["claim"]),
        (1, &json!("navigated"), &json!("refusal"))
    );
}

#[test]
fn a_dialog_is_recorded_and_answered() {
    let (dismissed, results) = endings(&["confirm"], &[]);
    assert_eq!(dismissed, "completed/refusal");
    assert_eq!(results[0]["dialogs"], json!([{"type": "confirm", "message": "Sure?", "accepted": false}]));
    assert_eq!(endings(&["confirm"], &["--dialogs", "accept"]).0, "completed/success");
}

#[test]
fn waiting_for_a_person_is_no_hang() {
    let (summary, _) = endings(&["progress", "waiting_form", "fill", "modal", "echo"], &[]);
    assert_eq!(
        summary,
        "completed/success awaiting_user/unclear awaiting_user/unclear awaiting_user/unclear completed/success"
    );
    assert_eq!(wmcp(&["call", "endings.html", "waiting_form", r#"{"name": "Ada"}"#, "--submit"]).code, 0);
    assert_eq!(
        wmcp(&["call", "endings.html", "waiting_form", "--submit", "--json"]).json()["refusedBy"],
        "browser"
    );
}

#[test]
fn a_batch_goes_on_past_an_unknown_tool() {
    let (summary, results) = endings(&["ecko", "echo"], &[]);
    assert_eq!(summary, "-/unclear completed/success");
    assert!(results[0]["error"].as_str().unwrap().contains("Did you mean `echo`?"));
}

#[test]
fn what_a_page_says_cannot_steer_the_terminal() {
    for flags in [&[][..], &["--json"]] {
        let ran = wmcp(&[&["call", "endings.html", "escapes"], flags].concat());
        assert!(
            ran.stdout.contains("Done") && !ran.stdout.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn tools_in_frames_are_called_in_their_own_process() {
    let tools =
        ["where", "keep_same", "keep_far", "crash_far", "crash_same", "keep_far", "drop_frames", "keep_same"];
    let server = crate::server::Server::plain();
    let url = server.url("/frames/index.html");
    let results = batch(&url, &tools, json!({"qty": 2}), &[]);
    assert_eq!(results[0]["output"]["at"], "main");
    assert_eq!(
        (&results[1]["effects"][0]["tier"], &results[2]["effects"][0]["tier"]),
        (&json!("stored"), &json!("stored"))
    );
    assert_eq!(
        json!([results[3]["status"], results[4]["status"], results[5]["status"]]),
        json!(["crashed", "completed", "completed"])
    );
    assert_eq!(results[7]["code"], "no-such-tool");
    assert_eq!(batch(&url, &["where"], json!({}), &["--frame", "?far"])[0]["output"]["at"], "far");
}
