//! Finding a page's tools, and saying why there are none.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use serde_json::json;

use crate::browser;
use crate::server::{ClosedPort, Server};
use crate::support::{batch, distinct, probe, verdicts, wmcp};

#[test]
fn late_and_repeated_registrations_are_listed_once() {
    let listing = wmcp(&["list", "late.html", "--json"]).json();
    let tools = listing["tools"].as_array().unwrap();
    assert_eq!(
        (tools.len(), distinct(tools, "name").as_str(), &listing["findings"]),
        (2, "late twice", &json!([]))
    );
    assert_eq!(
        json!([
            tools[0]["title"],
            tools[0]["kind"],
            tools[0]["source"],
            tools[0]["annotations"]["readOnlyHint"]
        ]),
        json!(["Title of twice", "imperative", "late.html:6", false])
    );
}

#[test]
fn every_frame_is_listed() {
    let server = Server::plain();
    let listing = wmcp(&["list", &server.url("/frames/index.html"), "--json"]).json();
    let frames: Vec<_> = listing["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["name"] == "where")
        .map(|tool| tool["frame"].as_str().unwrap().rsplit('/').next().unwrap())
        .collect();
    assert_eq!(frames, ["index.html", "child.html?same", "child.html?far"]);
}

#[test]
fn the_old_api_works_through_an_adapter() {
    let listing = wmcp(&["list", "legacy.html", "--json"]).json();
    assert_eq!(distinct(listing["tools"].as_array().unwrap(), "name"), "asking provided");
    assert_eq!(listing["findings"][0]["rule"], "legacy-api");
    assert_eq!(batch("legacy.html", &["asking"], json!({}), &[])[0]["claim"], "success");
    assert_eq!(verdicts(&probe("legacy.html", &[]), "provided"), "VIOLATED");
}

#[test]
fn a_page_with_no_tools_gets_a_diagnosis() {
    let registers =
        "<script>document.modelContext.registerTool({name: 'a', description: 'b', execute() {}})</script>";
    let server = Server::start(move |request| {
        Some(match request.path.as_str() {
            "/permissions-policy" => ([("permissions-policy", "tools=()")], Html(registers)).into_response(),
            "/registration-failed" => ([("origin-agent-cluster", "?0")], Html(registers)).into_response(),
            "/script-error" => Html("<script>missing()</script>").into_response(),
            "/script-missing" => Html("<script src='/http-status'></script>").into_response(),
            "/polyfill" => Html("<script>Object.defineProperty(document, 'modelContext', {value: {registerTool() {}}})</script>").into_response(),
            "/form-without-description" => Html("<form toolname=a></form>").into_response(),
            "/login" => Html("<input type=password>").into_response(),
            "/http-status" => (StatusCode::NOT_FOUND, Html(registers)).into_response(),
            "/insecure-page" => axum::response::Redirect::to(&format!("http://other.test:{}/login", request.headers["host"].to_str().unwrap().rsplit(':').next().unwrap())).into_response(),
            _ => Html("<p>Nothing</p>").into_response(),
        })
    });
    let causes = "permissions-policy registration-failed script-error script-missing polyfill form-without-description login http-status insecure-page nothing-registered";
    let urls: Vec<String> = causes.split(' ').map(|cause| server.url(&format!("/{cause}"))).collect();
    let flags = ["audit", "--json", "--chrome-arg=--host-resolver-rules=MAP other.test 127.0.0.1"];
    let ran = wmcp(&flags.into_iter().chain(urls.iter().map(String::as_str)).collect::<Vec<_>>());
    let found: Vec<String> = ran.json()["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|page| page["diagnosis"][0]["code"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!((ran.code, found.join(" ").as_str()), (2, causes));
    wmcp(&["list", &server.url("/script-error")]).assert_error(&["missing is not defined"]);
}

#[test]
fn an_address_that_does_not_answer_is_named() {
    let closed = ClosedPort::hold();
    wmcp(&["list", &format!("localhost:{}", closed.number())])
        .assert_error(&["connection refused", "Start the server"]);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    wmcp(&["list", &silent.local_addr().unwrap().to_string(), "--timeout", "1000"])
        .assert_error(&["did not load within 1000 ms"]);
}

#[test]
fn a_folder_serves_its_routes_and_nothing_hidden() {
    let page = "<script>document.modelContext.registerTool({name: 'get', description: 'é', execute: async ({url}) => [(await fetch(url)).status, location.pathname]});
        document.modelContext.registerTool({name: 'go', description: 'Goes', execute: () => void (location.href = '/orders/7')})</script>";
    let (folder, _) = crate::support::saved("index.html", &format!("\u{feff}{page}"));
    std::fs::write(folder.path().join(".env"), "KEY=1").unwrap();
    let results = batch(folder.path().to_str().unwrap(), &["go", "get"], json!({"url": "/.env"}), &[]);
    assert_eq!(results[1]["output"], json!([404, "/orders/7"]));
}

#[test]
fn the_doctor_calls_a_real_tool() {
    let ran = wmcp(&["doctor", "--json", &browser::full_flag()]);
    assert_eq!((ran.code, &ran.json()["ok"]), (0, &json!(true)), "{}", ran.stdout);
    wmcp(&["doctor", "--chrome", "no-such-browser"]).assert_error(&["FAIL", "no-such-browser"]);
}

#[cfg(target_os = "linux")]
#[test]
fn under_wsl_the_doctor_says_how_to_reach_a_browser() {
    let mut doctor = crate::support::command(&["doctor", "--chrome", "no-such-browser"]);
    doctor.env("WSL_DISTRO_NAME", "Debian");
    crate::support::run(doctor, "").assert_error(&["WSL", "in the distribution", "--devtools-url"]);
}

#[test]
fn schemas_and_replies_with_latin_1_letters_arrive_whole() {
    let tools = wmcp(&["list", "accents.html", "--json"]).json()["tools"].to_string();
    assert!(tools.contains(r#""größe":{"enum":["groß"]}"#) && tools.contains("Prénom"), "{tools}");
    let called = wmcp(&["call", "accents.html", "waehlen", r#"{"größe": "groß"}"#, "--json"]).json();
    assert_eq!(called["output"]["größe"], "groß");
}
