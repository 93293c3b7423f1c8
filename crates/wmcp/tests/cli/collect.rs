//! `wmcp collect` and what `wmcp telemetry` makes of it. The kit's tests send to it from a real page.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{command, eventually, wmcp};

const SHOP: &str = "https://shop.test";

struct Collecting {
    child: Child,
    url: String,
    folder: tempfile::TempDir,
}

impl Collecting {
    fn start(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut collect =
            command(&[&["collect", "--listen", "0", "--json", "--allow-origin", SHOP], flags].concat());
        collect.env("WMCP_HOME", folder.path()).env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b");
        let mut child = collect.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self {
            child,
            url: serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().into(),
            folder,
        }
    }

    fn post(&self, origin: &str, body: &Value) -> u16 {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let sent =
            async { client.post(&self.url).header("origin", origin).body(body.to_string()).send().await };
        tokio::runtime::Runtime::new().unwrap().block_on(sent).unwrap().status().as_u16()
    }
}

impl Drop for Collecting {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn record(outcome: &str, duration: u32) -> Value {
    json!({"tool": "search", "path": "/teas?q=oolong#oolong", "durationMs": duration, "outcome": outcome, "input": "oolong"})
}

#[test]
fn only_known_fields_from_allowed_origins_are_kept_within_the_limits() {
    let collecting = Collecting::start(&["--rate", "24", "--max-body", "4000"]);
    let mut records: Vec<Value> =
        (1..=20).map(|duration| record(if duration > 2 { "ok" } else { "refused" }, duration)).collect();
    (records[0]["code"], records[1]["code"]) = (json!("SOLD_OUT"), json!("no oolong left"));
    let statuses = [
        collecting.post(SHOP, &json!(records)),
        collecting.post("https://shop.test.evil.test", &record("ok", 1)),
        collecting.post("http://localhost:3000", &record("ok", 1)),
        collecting.post(SHOP, &record("oolong", 1)),
        collecting.post(SHOP, &json!("a".repeat(5000))),
        collecting.post(SHOP, &json!(records)),
    ];
    assert_eq!(statuses, [204, 403, 403, 400, 413, 429]);
    let database = collecting.folder.path().join("telemetry.sqlite").display().to_string();
    let tool = &wmcp(&["telemetry", "--telemetry-db", &database, "--json"]).json()["tools"][0];
    assert_eq!(
        json!([tool["origin"], tool["source"], tool["calls"], tool["p50Ms"], tool["p95Ms"]]),
        json!([SHOP, "page", 20, 10.0, 19.0])
    );
    assert!(
        wmcp(&["telemetry", "--telemetry-db", &database])
            .stdout
            .contains("ok: 18, refused: 1, refused SOLD_OUT: 1")
    );
    for file in std::fs::read_dir(collecting.folder.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("oolong"));
    }
}

#[test]
fn a_call_is_forwarded_as_a_span_even_after_an_outage() {
    let (tries, times) = mpsc::channel();
    let was_down = AtomicBool::new(false);
    let otlp = Server::start(move |_| {
        tries.send(Instant::now()).unwrap();
        let busy = (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "1")]);
        (!was_down.swap(true, Ordering::Relaxed)).then(|| busy.into_response())
    });
    let collecting = Collecting::start(&["--otlp", &otlp.url("")]);
    assert_eq!(collecting.post(SHOP, &record("threw", 5)), 204);
    eventually("the span is sent again", || otlp.received("/v1/traces").len() == 2);
    let [first, second] = [(); 2].map(|()| times.recv().unwrap());
    assert!(second - first >= Duration::from_secs(1), "Retry-After was not heeded");
    let sent = &otlp.received("/v1/traces")[1];
    let span =
        &serde_json::from_str::<Value>(&sent.body).unwrap()["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    let nanoseconds = |field: &str| span[field].as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!((&span["name"], &span["status"]["code"]), (&json!("execute_tool search"), &json!(2)));
    assert_eq!(nanoseconds("endTimeUnixNano") - nanoseconds("startTimeUnixNano"), 5_000_000);
    assert!(sent.headers["x-key"] == "a b" && !sent.body.contains("oolong"));
}
