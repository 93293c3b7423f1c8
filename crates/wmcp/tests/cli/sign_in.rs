//! `[login]`, `[users]` and `wmcp login`, on a site whose sessions end.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::model::Project;
use crate::server::{Received, Server};
use crate::support::{command, distinct, verdicts, violated};

const PASSWORD: &str = "correct-horse";
const SIGNED_IN: [(&str, &str); 1] = [("PASSWORD", PASSWORD)];

#[derive(Default)]
struct Members {
    /// The user of each.
    sessions: HashMap<String, String>,
    sign_ins: usize,
    writes: usize,
    /// Every session ends before the writes of these numbers, from 1.
    restarts: Vec<usize>,
    /// The sign-ins of these numbers give a session that lasts for one request.
    forgotten: Vec<usize>,
    /// What the person types.
    typed: String,
}

impl Members {
    fn answer(&mut self, request: &Received) -> Option<Response> {
        let route = request.path.strip_prefix("/api/")?;
        let refuse =
            |status: StatusCode| Some((status, Json(json!({"error": status.to_string()}))).into_response());
        if route == "person" {
            return Some(std::mem::take(&mut self.typed).into_response());
        }
        if route == "login" {
            let Some(user) = request.body.strip_suffix(&format!(" {PASSWORD}")) else {
                return refuse(StatusCode::UNAUTHORIZED);
            };
            self.sign_ins += 1;
            let cookie = format!("sid=session-number-{}", self.sign_ins);
            self.sessions.insert(cookie.clone(), user.into());
            return Some([("set-cookie", format!("{cookie}; Path=/; HttpOnly"))].into_response());
        }
        self.writes += usize::from(route == "seats");
        if route == "seats" && self.restarts.contains(&self.writes) {
            self.sessions.clear();
        }
        let cookie = request.headers.get("cookie").map_or("", |cookie| cookie.to_str().unwrap());
        let Some(user) = self.sessions.get(cookie).cloned() else { return refuse(StatusCode::UNAUTHORIZED) };
        if self.forgotten.contains(&self.sign_ins) {
            self.sessions.clear();
        }
        // Nothing checks the maximum.
        let seats = serde_json::from_str::<Value>(&request.body).unwrap_or_default()["seats"].as_u64();
        if route == "seats" && seats.is_none_or(|seats| seats < 1) {
            return refuse(StatusCode::BAD_REQUEST);
        }
        Some(
            Json(json!({"user": user, "seats": seats, "careless": format!("{cookie} {PASSWORD}")}))
                .into_response(),
        )
    }
}

fn site(restarts: &[usize]) -> (Server, Arc<Mutex<Members>>) {
    let members = Arc::new(Mutex::new(Members { restarts: restarts.into(), ..Members::default() }));
    let own = Arc::clone(&members);
    (Server::start(move |request| own.lock().unwrap().answer(request)), members)
}

fn steps(user: &str) -> String {
    format!(
        r#"steps = [{{ goto = "/sign-in.html" }}, {{ fill = "[name=user]", value = "{user}" }}, {{ fill = "[name=password]", value = "{{{{env.PASSWORD}}}}" }}, {{ click = "button" }}]"#
    )
}

fn project(server: &Server, settings: &str) -> Project {
    let target = server.url("/members.html");
    Project::with(&[("wmcp.toml", json!(format!("targets = ['{target}']\n{settings}")))])
}

#[test]
fn an_audit_signs_in_again_and_counts_no_refusal_of_a_dead_session() {
    let (server, members) = site(&[1, 5, 11]);
    let project = project(&server, &format!("reset_url = '/api/reset'\n[login]\n{}", steps("ada")));
    let ran = project.run("audit --only probes --json --report r.html", &SIGNED_IN);
    let report = ran.json();
    assert_eq!(
        (verdicts(&report, "set_seats"), violated(&report, "set_seats")),
        ("HONOURED VIOLATED".into(), "maximum".into())
    );
    assert_eq!(members.lock().unwrap().sign_ins, 4);
    assert!(!report["probes"].to_string().contains("401"), "{report:#}");
    assert!(server.received("/api/reset").iter().all(|reset| reset.headers.contains_key("cookie")));
    for output in [ran.stdout, ran.stderr, project.read("r.html")] {
        assert!(!output.contains(PASSWORD) && !output.contains("session-number"), "{output}");
    }
}

#[test]
fn a_bad_password_is_tried_once_and_never_shown() {
    let (server, _) = site(&[]);
    let project = project(&server, &format!("[login]\n{}", steps("ada")));
    project.run("audit", &[]).assert_error(&["needs the variable PASSWORD"]);
    project.run("audit --user bob", &SIGNED_IN).assert_error(&["no user `bob`"]);
    for name in ["a", "b"] {
        project.write(&format!("{name}.test.yaml"), "tests: [{name: t, steps: [{call: whoami}]}]");
    }
    project.run("test", &[("PASSWORD", "1234")]).assert_error(&[
        "the sign-in failed: POST /api/login was answered with HTTP 401",
        "ada $PASSWORD is wrong",
    ]);
    assert_eq!(server.received("/api/login").len(), 1);
}

#[test]
fn each_test_has_its_user_and_runs_again_if_its_session_ends() {
    let (server, members) = site(&[1]);
    let users = format!("[login]\n{}\n[users.bob]\n{}\n[users.guest]", steps("ada"), steps("bob"));
    let project = project(&server, &users);
    let tests = "tests:
      - {name: ada, steps: [{call: set_seats, input: {seats: 2}, expect: {output: {user: ada}}}]}
      - {name: bob, user: bob, steps: [{call: whoami, expect: {output: {user: bob}}}]}
      - {name: guest, user: guest, steps: [{expect: {url: /sign-in.html}}]}
      - {name: ada again, steps: [{call: whoami, expect: {output: {user: ada}}}]}";
    project.write("a.test.yaml", tests);
    let report = project.run("test --json", &SIGNED_IN).json();
    assert_eq!(distinct(report["tests"].as_array().unwrap(), "outcome"), "passed", "{report:#}");
    assert_eq!(members.lock().unwrap().sign_ins, 3);
}

#[test]
fn steps_that_have_worked_are_taken_again_if_their_session_ends_at_once() {
    let tests = "tests: [{name: t, steps: [{call: set_seats, input: {seats: 2}}]}]";
    for (forgotten, passes, sign_ins) in [(vec![2], true, 3), (vec![2, 3, 4], false, 4), (vec![1], false, 1)]
    {
        let (server, members) = site(&[1]);
        members.lock().unwrap().forgotten = forgotten;
        let project = project(&server, &format!("[login]\n{}", steps("ada")));
        project.write("a.test.yaml", tests);
        let ran = project.run("test", &SIGNED_IN);
        assert_eq!((ran.code == 0, members.lock().unwrap().sign_ins), (passes, sign_ins), "{}", ran.stdout);
    }
}

#[test]
fn an_open_page_is_signed_in_again() {
    let (server, _) = site(&[1]);
    let project = project(&server, &format!("[login]\n{}", steps("ada")));
    let opened = project.run(&format!("open {} --json", server.url("/members.html")), &SIGNED_IN).json();
    let handle = opened["handle"].as_str().unwrap_or_else(|| panic!("{opened}"));
    let called = project.run(&format!(r#"call {handle} set_seats {{"seats":2}} --json"#), &[]).json();
    project.run(&format!("close {handle}"), &[]);
    assert_eq!(called["output"]["careless"], "sid=session-number-2 $PASSWORD", "{called}");
}

#[test]
fn a_login_by_hand_is_saved_and_its_loss_is_named() {
    let (server, members) = site(&[3]);
    let project = project(&server, "[login]\nstorage_state = 'auth.json'");
    project.run("audit", &[]).assert_error(&["`wmcp login TARGET` saves it"]);
    let mut login = command(&["login", &server.url("/members.html#person"), "--chrome-arg=--headless"]);
    login.current_dir(project.0.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut login = login.spawn().unwrap();
    assert!(
        BufReader::new(login.stderr.take().unwrap()).lines().next().unwrap().unwrap().starts_with("Sign in")
    );
    members.lock().unwrap().typed = format!("ada {PASSWORD}");
    assert!(login.wait().unwrap().success());

    let ran = project.run("audit --only probes --json", &[]);
    let report = ran.json();
    assert_eq!((ran.code, &report["code"], &report["partial"]), (2, &json!("login-lost"), &json!(true)));
    assert_eq!(verdicts(&report, "set_seats"), "NOT_MEASURED");
}

#[test]
fn init_keeps_a_header_out_of_the_files_that_are_committed() {
    let (server, members) = site(&[]);
    members.lock().unwrap().sessions.insert("sid=given-by-flag".into(), "ada".into());
    let project = Project::with(&[]);
    project.run(&format!("init {} --header Cookie:sid=given-by-flag", server.url("/members.html")), &[]);
    assert_eq!(project.run("test --json", &[]).json()["summary"]["passed"], 3);
    assert!(!project.read("wmcp.toml").contains("given-by-flag"));
    assert_eq!(project.read(".wmcp-auth/.gitignore"), "*\n");
}

#[test]
fn a_token_that_each_load_uses_up_is_followed_and_saved() {
    let latest = Mutex::new(1);
    let server = Server::start(move |request| {
        let mut latest = latest.lock().unwrap();
        let is_good = request.body == format!("token-{latest}");
        *latest += usize::from(is_good);
        let status = if is_good { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
        (request.path == "/api/token").then(|| (status, format!("token-{latest}")).into_response())
    });
    let state = json!({"origins": [{"origin": server.url(""), "sessionStorage": [{"name": "pass", "value": "token-1"}]}]});
    let settings = json!("[login]\nstorage_state = 'auth.json'");
    let project =
        Project::with(&[("auth.json", state.clone()), ("old.json", state), ("wmcp.toml", settings)]);
    let page = server.url("/rotating.html");
    let report = project.run(&format!("audit {page} --only probes --json"), &[]).json();
    assert_eq!(verdicts(&report, "set_name"), "VIOLATED");
    assert!(server.received("/api/token").len() > 1);
    assert_eq!(project.run(&format!("list {page}"), &[]).code, 0);
    project
        .run(&format!("list {page} --storage-state old.json"), &[])
        .assert_error(&["was lost", "POST /api/token"]);
}
