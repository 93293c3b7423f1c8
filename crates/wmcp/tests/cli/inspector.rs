//! `wmcp ui`, driven in Chromium by `wmcp test`, and through its API.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::model::{Project, calls, model};
use crate::server::{ClosedPort, Server};
use crate::support::{command, eventually, fixtures, verdicts};

struct Inspector {
    child: Child,
    url: url::Url,
    project: Project,
}

impl Inspector {
    fn start(args: &[&str], variables: &[(&str, &str)]) -> Self {
        let project = Project::with(&[]);
        let mut child = command(&[&["ui"], args].concat())
            .current_dir(project.0.path())
            .envs(variables.iter().copied())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { child, url, project }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) =
            (std::net::TcpStream::connect(self.url.authority()).unwrap(), String::new());
        write!(stream, "{line} HTTP/1.0\r\n{headers}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn api(&self, action: &str, fields: Value) -> Value {
        let line = format!("POST /api/{action}?{}", self.url.query().unwrap());
        serde_json::from_str(
            &self.send(&line, &format!("Host: {}", self.url.authority()), &fields.to_string()).1,
        )
        .unwrap()
    }

    #[track_caller]
    fn play(&self, steps: Value) {
        self.project.write(
            "ui.json",
            &json!({"target": self.url.as_str(), "tests": [{"name": "ui", "steps": steps}]}).to_string(),
        );
        let ran = self.project.run("test ui.json --timeout 60000", &[]);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    }
}

impl Drop for Inspector {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        let _ = self.child.wait();
    }
}

fn shows(selector: &str, text: &str) -> Value {
    json!({"dom": selector, "expect": {"text": {"$contains": text}}})
}

#[test]
fn a_person_calls_answers_cancels_and_saves_a_test() {
    let ui = Inspector::start(&[], &[]);
    let latest = "#calls .entry:first-child";
    ui.play(json!([
        {"fill": "#target", "value": fixtures().join("hostile.html")},
        {"press": "Enter"},
        {"dom": "#screen[src^='data:image/jpeg']"},
        {"fill": "#fields [name=qty]", "value": "99"},
        {"click": "#send"},
        shows(latest, "99 </script>"),
        {"click": format!("{latest} .rerun")},
        {"dom": "#tool-list .badge", "expect": {"text": "2"}},
        {"click": "#check-builder summary"},
        shows("#command", r#"--tool=add --input '{"qty":99}' --mode retry"#),
        {"fill": "#watch", "value": "css:#rows li"},
        {"click": "#run-check"},
        shows("#proof", "DUPLICATE_EFFECT"),
        {"click": "#tool-list button:nth-child(2)"},
        {"click": "#send"},
        shows(latest, "awaiting_user"),
        {"click": "#accept"},
        shows(latest, "success"),
        {"click": "#tool-list button:nth-child(3)"},
        {"click": "#send"},
        {"click": format!("{latest} .cancel")},
        shows(latest, "cancelled"),
        {"fill": "#filter", "value": "cancelled"},
        {"dom": "#calls .entry:not([hidden])", "expect": {"count": 1}},
        {"dom": "#injected, #trouble:not([hidden])", "expect": {"exists": false}},
    ]));
    let scenario = ui.api("scenario", json!({}));
    assert!(
        ["dialog: accept", "cancel: call 4"]
            .iter()
            .all(|step| scenario["text"].as_str().unwrap().contains(step)),
        "{scenario}"
    );
    ui.project.write("recorded.test.yaml", scenario["text"].as_str().unwrap());
    let ran = ui.project.run("test recorded.test.yaml", &[]);
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn the_log_has_the_calls_of_the_page_and_of_a_model() {
    let server = model(|asked| asked.in_turn(&[calls("add", json!({"qty": 3}))]));
    let ui = Inspector::start(
        &[fixtures().join("hostile.html").to_str().unwrap(), "-m", "openai:m"],
        &[("OPENAI_BASE_URL", &server.url("/v1"))],
    );
    ui.play(json!([{"click": "[data-panel=ask]"}, {"fill": "#request", "value": "Add three"}, {"press": "Enter"}, shows("#answer", "Done."), shows("#calls .entry", "by the model")]));
    ui.api("act", json!({"gesture": {"click": [50, 50]}}));
    let call = || ui.api("state", json!({}))["page"]["calls"][1].clone();
    eventually("the page's own call has ended", || call()["result"].is_object());
    assert_eq!(
        (&call()["by"], &call()["input"], &call()["result"]["effects"][0]["where"]),
        (&json!("page"), &json!({"qty": 7}), &json!("#rows > li"))
    );
}

#[test]
fn an_agent_drives_an_audit_through_tools_that_pass_one() {
    let ui = Inspector::start(&[], &[]);
    let closed = ClosedPort::hold();
    ui.play(json!([
        {"call": "run_audit", "input": {"target": format!("localhost:{}", closed.number())}, "expect": {"claim": "refusal"}},
        {"call": "run_audit", "input": {"target": "demo:bistro"}},
        shows("#audit-status", "passed"),
        {"call": "get_findings", "expect": {"output": {"audit": "passed"}}},
        {"call": "export_report", "input": {"format": "markdown"}},
    ]));
    assert!(ui.project.read("wmcp-results/audit.md").starts_with("# wmcp audit: passed"));
    let report = ui.project.run(&format!("audit {} --json", ui.url), &[]).json();
    assert_eq!((&report["findings"], &report["summary"]["tools"]), (&json!([]), &json!(4)));
    assert_eq!(verdicts(&report, "run_audit"), "HONOURED");
}

#[test]
fn only_its_own_page_with_the_token_is_answered() {
    let ui = Inspector::start(&[], &[]);
    let (host, token) = (format!("Host: {}", ui.url.authority()), ui.url.query().unwrap());
    let requests = [
        (format!("GET /api/state?{token}"), host.clone(), 200),
        ("GET /api/state?token=guess".into(), host.clone(), 401),
        ("GET /".into(), host.clone(), 401),
        (format!("GET /api/state?{token}"), format!("Host: rebound.test:{}", ui.url.port().unwrap()), 403),
        (format!("POST /api/state?{token}"), format!("{host}\r\nOrigin: http://127.0.0.1:1"), 403),
        (format!("GET /api/audit?target=demo:shop&{token}"), host, 405),
    ];
    for (line, headers, status) in requests {
        assert_eq!(ui.send(&line, &headers, "{}").0, status, "{line} {headers}");
    }
}

#[test]
fn a_header_stays_with_its_origin_and_a_bad_address_loses_nothing() {
    let (own, other) = (Server::plain(), Server::plain());
    let ui =
        Inspector::start(&[&own.url("/hostile.html"), "--header", "Authorization: Bearer secret-token"], &[]);
    ui.api("call", json!({"step": {"tool": "add", "input": {"qty": "secret-token"}}}));
    assert!(ui.api("open", json!({"target": "no such folder"}))["error"].is_string());
    assert_eq!(ui.api("state", json!({}))["page"]["calls"][0]["input"]["qty"], "$WMCP_HEADER_AUTHORIZATION");
    ui.api("open", json!({"target": other.url("/hostile.html")}));
    assert_eq!(
        [own, other].map(|server| server.received("/hostile.html")[0].headers.contains_key("authorization")),
        [true, false]
    );
}
