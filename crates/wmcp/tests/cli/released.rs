//! What the first release printed is still printed, and what it stored opens whole. See `tests/released/README.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use axum::Json;
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use crate::model::{Asked, CHAT, Project, calls, completion, says};
use crate::server::Server;
use crate::support::Run;

/// Each by the name of its output. `PAGE` is the page, and `HANDLE` the open one.
const LINES: [(&str, &str); 33] = [
    ("list", "list PAGE"),
    ("diff", "diff list.out.json tools.json"),
    ("lint", "lint tools.json"),
    ("probes", "probes tools.json"),
    ("explain", "explain schema-violation"),
    ("doctor", "doctor"),
    ("error", "lint missing.json"),
    ("audit", "audit PAGE"),
    ("check", r#"check PAGE --tool add_note --input {"text":"Café"}"#),
    ("test", "test a.test.json"),
    ("smoke", "eval smoke -u PAGE -e evals.json"),
    ("local", "eval local -t tools.json -e evals.json -m openai:m --record recordings/local"),
    ("browser", "eval browser -u PAGE -e evals.json -m openai:m --record recordings/browser"),
    ("simulate", "eval simulate -u PAGE -s simulations.json -m openai:m --user-model openai:user"),
    ("compare", "eval compare local.out.json browser.out.json"),
    ("search", "eval search search.json"),
    ("run", "eval run run.json --headless --registry-db home/registry.sqlite"),
    ("agent", "eval agent agent.json --provider scripted --headless --telemetry-db home/telemetry.sqlite"),
    ("prepare", "eval harness prepare agent.json --out harness"),
    ("registry-list", "registry list"),
    ("registry-search", "registry search note"),
    ("registry-stats", "registry stats"),
    ("telemetry", "telemetry"),
    ("open", "open PAGE --idle-timeout 60000"),
    ("pages", "list"),
    ("call", r#"call HANDLE add_note {"text":"Café"}"#),
    ("discover", "discover HANDLE"),
    ("register", "register HANDLE @spec.json @body.txt --yes"),
    ("unregister", "unregister HANDLE count_notes --yes"),
    ("close", "close HANDLE"),
    ("reprove", "reprove"),
    ("init", "init PAGE"),
    ("trust", "trust"),
];

const REPORTS: &str = "audit lint check test smoke local browser simulate search run agent score";

fn released(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(path)
}

fn read(path: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(released(path)).unwrap()).unwrap()
}

fn output(name: &str) -> Value {
    read(&format!("outputs/{name}.json"))["output"].take()
}

/// A project with the page and a model on one server.
struct Notes {
    project: Project,
    server: Server,
}

impl Notes {
    fn with(folders: &[&str]) -> Self {
        let project = Project::with(&[]);
        for folder in folders {
            copy(&released(folder), project.0.path(), project.0.path());
        }
        let page = project.read("index.html");
        let server = Server::start(move |request| {
            if request.path != CHAT {
                return Some(Html(page.clone()).into_response());
            }
            let asked = Asked(serde_json::from_str(&request.body).unwrap());
            let agent = asked.in_turn(&[calls("add_note", json!({"text": "Café"}))]);
            Some(
                Json(completion(if asked.0["model"] == "user" { says("A note") } else { agent }))
                    .into_response(),
            )
        });
        Self { project, server }
    }

    /// The server is the browser's proxy, so that the page has one origin in every run, as a custom tool needs.
    fn run(&self, line: &str) -> Run {
        let line = line.replace("PAGE", "http://notes.localhost/");
        let proxy = format!("--chrome-arg=--proxy-server=127.0.0.1:{}", self.server.port);
        let flags = ["--json", &proxy, "--chrome-arg=--proxy-bypass-list=<-loopback>"];
        // The doctor loads a page of its own.
        let flags = &flags[..if line == "doctor" { 1 } else { 3 }];
        let words: Vec<&str> = line.split(' ').chain(flags.iter().copied()).collect();
        let mut wmcp = self.project.command(&words);
        wmcp.env("WMCP_HOME", self.project.0.path().join("home"))
            .env("OPENAI_BASE_URL", self.server.url("/v1"))
            .env("OPENAI_API_KEY", crate::model::KEY);
        crate::support::run(wmcp, "")
    }
}

fn copy(from: &Path, to: &Path, folder: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        match std::fs::read_to_string(&from) {
            _ if from.is_dir() => copy(&from, &to, folder),
            Ok(text) => {
                std::fs::write(to, text.replace("{folder}", &wmcp_os::paths::portable(folder))).unwrap()
            }
            Err(_) => drop(std::fs::copy(from, to).unwrap()),
        }
    }
}

/// The way to each field and its type, with `*` for the items of a list. `null` may have become anything.
fn fields(value: &Value, way: &str) -> BTreeSet<String> {
    let own = match value {
        // These hold whatever a page has.
        _ if way.ends_with("/before") || way.ends_with("/after") => Vec::new(),
        Value::Object(members) => {
            members.iter().flat_map(|(name, field)| fields(field, &format!("{way}/{name}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| fields(item, &format!("{way}/*"))).collect(),
        Value::String(_) => vec![format!("{way}: text")],
        Value::Number(_) => vec![format!("{way}: number")],
        Value::Bool(_) => vec![format!("{way}: flag")],
        Value::Null => Vec::new(),
    };
    own.into_iter().chain([way.into()]).collect()
}

/// The places at which `now` lacks what `then` had. It may have more fields.
fn lost(then: &Value, now: &Value, way: &str) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(_)) => {
            then.iter().flat_map(|(name, field)| lost(field, &now[name], &format!("{way}/{name}"))).collect()
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).flat_map(|(then, now)| lost(then, now, &format!("{way}/*"))).collect()
        }
        _ => Vec::from_iter((then != now).then(|| format!("{way}: {then} became {now}"))),
    }
}

#[test]
fn every_command_keeps_its_exit_code_and_its_fields() {
    let notes = Notes::with(&["project"]);
    let (mut handle, mut faults) = (String::new(), Vec::new());
    for (name, line) in LINES {
        let ran = notes.run(&line.replace("HANDLE", &handle));
        notes.project.write(&format!("{name}.out.json"), &ran.stdout);
        let now = ran.json();
        if name == "open" {
            handle = now["handle"].as_str().unwrap().into();
        }
        let then = read(&format!("outputs/{name}.json"));
        faults
            .extend((then["code"] != ran.code).then(|| format!("{name} exits {}: {}", ran.code, ran.stderr)));
        faults.extend(fields(&then["output"], name).difference(&fields(&now, name)).cloned());
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_field_and_word_of_a_report_is_still_in_its_schema() {
    fn names(schema: &Value) -> BTreeSet<String> {
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
        let words =
            schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).map(Value::to_string);
        let branches =
            ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        fields.chain(words).chain(branches.flat_map(names)).collect()
    }
    let now: Value = serde_json::from_str(wmcp_report::SCHEMA).unwrap();
    for (kind, then) in read("report.schema.json")["$defs"].as_object().unwrap() {
        assert_eq!(names(then).difference(&names(&now["$defs"][kind])).next(), None, "{kind}");
    }
}

#[test]
fn every_kind_of_report_opens_whole_and_in_every_format() {
    for name in REPORTS.split(' ') {
        let project = Project::with(&[("then.json", output(name))]);
        let ran = project.run("report then.json now.json now.html now.md now.xml now.sarif", &[]);

        assert_eq!(ran.code, 0, "{name}: {}", ran.stderr);
        assert_eq!(
            lost(&output(name), &serde_json::from_str(&project.read("now.json")).unwrap(), name),
            [""; 0]
        );
    }
}

#[test]
fn the_registry_and_the_telemetry_open_whole() {
    let notes = Notes::with(&["project", "stored"]);
    for (name, line) in
        LINES.into_iter().filter(|(name, _)| name.starts_with("registry") || *name == "telemetry")
    {
        let mut faults = lost(&output(name), &notes.run(line).json(), name);
        // A score is no stored value.
        faults.retain(|fault| !fault.contains("{folder}") && !fault.contains("/score"));
        assert_eq!(faults, [""; 0]);
    }
}

#[test]
fn a_custom_tool_a_baseline_recordings_and_a_harness_run_still_work() {
    let notes = Notes::with(&["project", "stored"]);
    let listed = notes.run("list PAGE count_notes").json();
    let spec: Value = serde_json::from_str(&notes.project.read("spec.json")).unwrap();
    assert_eq!(listed["tools"][0]["description"], spec["description"]);
    assert_eq!(notes.run("call PAGE count_notes").json()["output"], json!({"notes": 0}));

    notes.project.write("baseline.json", &output("audit").to_string());
    assert_eq!(notes.run("audit PAGE --only probes --tool add_note --baseline baseline.json").code, 0);

    std::fs::remove_dir_all(notes.project.0.path().join("home")).unwrap();
    for (name, line) in [("local", "eval local -t tools.json"), ("browser", "eval browser -u PAGE")] {
        let replayed = notes.run(&format!("{line} -e evals.json --replay recordings/{name}")).json();
        assert_eq!(replayed["summary"]["passed"], output(name)["summary"]["passed"], "{replayed}");
    }
    assert!(notes.server.received(CHAT).is_empty());

    let scored = notes.run("eval harness score harness").json();
    assert_eq!(scored["summary"]["strictSuccess"], output("score")["summary"]["strictSuccess"], "{scored}");
}
