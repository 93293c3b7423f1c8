//! What a server does to an audit is no verdict on the tool.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{probe, verdicts, wmcp};

const RELAYS: &str = "({qty}) => post('/api', {qty}).then((answer) => ({ok: answer.ok}))";

/// `api` is told how many calls came before, and whether the input is valid.
fn site(execute: &'static str, api: impl Fn(usize, bool) -> Response + Send + Sync + 'static) -> Server {
    let calls = AtomicUsize::new(0);
    Server::start(move |request| match request.path.as_str() {
        "/" => Some(page(execute)),
        "/api" => {
            let qty = serde_json::from_str::<Value>(&request.body).unwrap_or_default()["qty"].as_i64();
            Some(api(calls.fetch_add(1, Ordering::SeqCst), matches!(qty, Some(1..=9))))
        }
        _ => None,
    })
}

fn page(execute: &str) -> Response {
    Html(format!("<script src=tools.js></script><script>tool('save', {execute}, QTY)</script>"))
        .into_response()
}

fn status(code: u16) -> Response {
    StatusCode::from_u16(code).unwrap().into_response()
}

fn verdicts_of(server: &Server) -> String {
    verdicts(&probe(&server.url("/"), &[]), "save")
}

#[test]
fn a_passing_outage_is_not_taken_for_validation() {
    for code in [500, 503] {
        let server =
            site(RELAYS, move |earlier, _| status(if (1..5).contains(&earlier) { code } else { 200 }));
        assert_eq!(verdicts_of(&server), "VIOLATED", "{code}");
    }
    let fetches = "({qty}) => fetch('/api?qty=' + qty).then((answer) => ({ok: answer.ok}))";
    let server = site(fetches, |earlier, _| status(if (1..5).contains(&earlier) { 429 } else { 200 }));
    assert_eq!(verdicts_of(&server), "VIOLATED");
}

#[test]
fn only_an_error_that_the_input_causes_is_a_refusal() {
    for (code, expected) in [(422, "HONOURED"), (500, "HONOURED"), (503, "NOT_MEASURED")] {
        let server = site(RELAYS, move |_, is_valid| status(if is_valid { 200 } else { code }));
        assert_eq!(verdicts_of(&server), expected, "{code}");
    }
    let always_broken = "async ({qty}) => (await fetch('/api'), {ok: isQty(qty)})";
    assert_eq!(verdicts_of(&site(always_broken, |_, _| status(503))), "HONOURED");
}

#[test]
fn a_failing_background_poll_casts_no_doubt_on_a_refusal() {
    // The poll fails during each call with a bad value, and during no other.
    let outlasts_a_poll = "(setInterval(() => window.onPoll && fetch(window.polled).then(window.onPoll), 20), async ({qty}) => {
        await fetch('/');
        window.polled = isQty(qty) ? '/' : '/api';
        await new Promise((resolve) => (window.onPoll = resolve));
        window.onPoll = null;
        return {ok: isQty(qty)};
    })";
    assert_eq!(verdicts_of(&site(outlasts_a_poll, |_, _| status(503))), "HONOURED");
}

#[test]
fn a_refusal_whose_write_the_server_confirmed_is_no_pass() {
    let checks_late = "({qty}) => (post('/api', {qty}), {ok: isQty(qty)})";
    let found = verdicts_of(&site(checks_late, |_, _| json!({"ok": true}).to_string().into_response()));
    let report = probe(&site(checks_late, |_, _| status(201)).url("/"), &[]);
    let maximum = report["probes"].as_array().unwrap().iter().find(|probe| probe["keyword"] == "maximum");
    assert_eq!(maximum.unwrap()["verdict"], "NOT_MEASURED");
    assert_eq!(found, verdicts(&report, "save"));
    let validates = site(checks_late, |_, is_valid| json!({"valid": is_valid}).to_string().into_response());
    assert_eq!(verdicts_of(&validates), "HONOURED");
}

#[test]
fn an_answer_that_the_page_ignores_is_read_and_left_whole() {
    let headers = [("cache-control", "no-store"), ("content-type", "application/octet-stream")];
    let uncached = move |_, _| (headers, r#"{"ok": false}"#).into_response();
    let call = |execute| {
        let server = site(execute, uncached);
        wmcp(&["call", &server.url("/"), "save", r#"{"qty": 7}"#, "--json"]).json()
    };
    assert_eq!(call(RELAYS)["effects"][0]["delivery"], "rejected");
    assert_eq!(call("(input) => post('/api', input).then((answer) => answer.json())")["output"]["ok"], false);
}

#[test]
fn a_site_that_goes_down_in_an_audit_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let stalls = format!(
        "<script>const request = new XMLHttpRequest(); request.open('GET', 'http://{}', false); request.send()</script>",
        silent.local_addr().unwrap()
    );
    for (code, body, most_loads) in
        [(StatusCode::BAD_GATEWAY, String::new(), 40), (StatusCode::OK, stalls, 8)]
    {
        let down = move || (code, Html(body.clone())).into_response();
        let loads = AtomicUsize::new(0);
        let server = Server::start(move |request| {
            let is_up = || loads.fetch_add(1, Ordering::SeqCst) < 3;
            (request.path == "/").then(|| if is_up() { page("() => ({ok: true})") } else { down() })
        });
        let flags = ["--only", "probes", "--isolation", "strict", "--timeout", "2500", "--json"];
        let ran = wmcp(&[&["audit", &server.url("/")], flags.as_slice()].concat());
        assert_eq!((ran.code, &ran.json()["targets"][0]["diagnosis"][0]["code"]), (2, &json!("site-down")));
        assert_eq!(verdicts(&ran.json(), "save"), "NOT_MEASURED VIOLATED");
        assert!(server.received("/").len() <= most_loads);
    }
}
