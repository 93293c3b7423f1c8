//! Headers, storage states, profiles and attached browsers.

use axum::response::IntoResponse;
use serde_json::json;

use crate::browser;
use crate::listening::Listening;
use crate::server::Server;
use crate::support::{audit, batch, eventually, probe, replay, saved, verdicts, wmcp};

/// Answers `/whoami` with the request's credentials, as a careless server might.
fn echoing() -> Server {
    Server::start(|request| {
        let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
        (request.path == "/whoami")
            .then(|| format!("{} {}", header("authorization"), header("cookie")).into_response())
    })
}

#[test]
fn a_header_goes_to_the_target_alone_and_into_no_report() {
    let (server, other) = (echoing(), Server::plain());
    let url = server.url(&format!("/server.html?elsewhere={}", other.url("")));
    let flags = [
        "--header",
        "Authorization: Bearer key-abc-123",
        "--header",
        "Cookie: sid=cookie-abc-123",
        "--tool",
        "whoami",
        "--tool",
        "read_elsewhere",
    ];
    let report = audit(&url, &flags);
    assert!(!report.to_string().contains("abc-123"), "{report:#}");
    assert!(!other.received("/read")[0].headers.contains_key("authorization"));
    let variables = [("WMCP_HEADER_AUTHORIZATION", "Bearer again"), ("WMCP_HEADER_COOKIE", "sid=again")];
    assert_eq!(
        replay(report["probes"][0]["replay"].as_str().unwrap(), &variables).json()["output"]["server"],
        "Bearer again sid=again"
    );
}

#[test]
fn every_clean_page_starts_from_the_storage_state() {
    let server = echoing();
    let state = json!({
        "cookies": [{"name": "sid", "value": "state-abc-123", "domain": "127.0.0.1", "path": "/", "expires": -1, "httpOnly": false, "secure": false, "sameSite": "Lax"}],
        "origins": [{"origin": server.url(""), "localStorage": [{"name": "token", "value": "token-abc-123"}]}],
    });
    let (_folder, path) = saved("state.json", &state.to_string());
    let report = audit(
        &server.url("/server.html"),
        &["--storage-state", &path, "--tool", "members_only", "--tool", "whoami"],
    );
    assert_eq!(verdicts(&report, "members_only"), "HONOURED");
    assert!(!report.to_string().contains("abc-123"), "{report:#}");
}

#[test]
fn set_up_calls_run_on_every_clean_page() {
    let (_folder, path) = saved("setup.jsonl", "{\"tool\": \"sign_in\"}\n");
    let report = audit("server.html", &["--setup", &path, "--tool", "members_only"]);
    assert_eq!(
        (verdicts(&report, "members_only").as_str(), &report["controls"][0]["setup"]),
        ("HONOURED", &json!([]))
    );
    let (_other, failing) = saved("setup.jsonl", "{\"tool\": \"members_only\"}\n");
    wmcp(&["call", "server.html", "read", "--setup", &failing])
        .assert_error(&["set-up call of `members_only` failed"]);
}

/// Signs in, audits, and checks that the audit used the login and left the user's own state as it was.
fn audits_a_copy(flags: &[&str]) {
    let server = echoing();
    let url = server.url("/server.html");
    batch(&url, &["sign_in"], json!({}), flags);
    let report = probe(&url, &[flags, &["--tool", "members_only", "--tool", "whoami"]].concat());
    assert_eq!(verdicts(&report, "members_only"), "HONOURED");
    assert!(!report.to_string().contains("-123"), "{report:#}");
    assert_eq!(
        batch(&url, &["was_used"], json!({}), flags)[0]["output"],
        json!({"ok": true, "used": "no", "token": "profile-token-123"})
    );
}

#[test]
fn a_profile_is_audited_as_a_copy() {
    let profile = tempfile::tempdir().unwrap();
    audits_a_copy(&["--profile", profile.path().to_str().unwrap(), &browser::full_flag()]);
}

#[test]
fn an_attached_browser_is_audited_as_a_copy_and_keeps_its_tabs() {
    let browser = Listening::start(&browser::full(), &["--enable-features=WebMCP"]);
    eventually("the user's tab is open", || browser.tabs().iter().any(|tab| !tab.is_empty()));
    let before = browser.tabs();
    audits_a_copy(&["--devtools-url", &browser.address()]);
    eventually("only the user's tab is left", || browser.tabs() == before);
}

#[test]
fn an_attached_browser_without_the_feature_is_diagnosed() {
    let browser = Listening::start(&browser::full(), &[]);
    wmcp(&["list", "demo:shop", "--devtools-url", &browser.address()])
        .assert_error(&["feature-off", "--enable-features=WebMCP"]);
}
