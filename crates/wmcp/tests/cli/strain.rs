//! Output that cannot be written, a full disk, signals, and patterns and data that could block.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};

use axum::response::{Html, IntoResponse};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::model::Project;
use crate::server::Server;
use crate::support::{Run, command, eventually, run, shell, wmcp};

/// `note` tells its server of each call, and `hang` never answers.
fn site() -> Server {
    let page = "<script src=tools.js></script><script>
        tool('note', async ({text}) => (await fetch('/called'), {ok: true, text}));
        tool('hang', () => new Promise(() => fetch('/called')))</script>";
    Server::start(move |request| (request.path == "/").then(|| Html(page).into_response()))
}

fn tools() -> Project {
    Project::with(&[("tools.json", json!([{"name": "note", "description": "Keeps a note for later."}]))])
}

/// A limit on the size of files stands in for a full disk.
fn with_full_disk(project: &Project, script: &str) -> Run {
    let mut limited = shell(&format!("ulimit -f 0; {script}"));
    limited.current_dir(project.0.path());
    run(limited, "")
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn output_that_cannot_be_written_is_no_pass() {
    let project = tools();
    for line in ["lint tools.json --json", "lint tools.json", "--help"] {
        with_full_disk(&project, &format!("wmcp {line} > result"))
            .assert_error(&["cannot write to standard output"]);
    }
}

#[test]
fn a_closed_pipe_stops_a_batch() {
    let server = site();
    let mut batch = command(&["call", &server.url("/"), "--batch", "-", "--json"]);
    let mut child = batch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all("{\"tool\": \"note\"}\n".repeat(50).as_bytes()).unwrap();

    assert_eq!((child.wait().unwrap().code(), server.received("/called").len()), (Some(2), 1));
}

#[test]
fn a_file_that_cannot_be_written_stays_as_it_was() {
    let project = tools();
    project.write("report.json", "earlier");
    with_full_disk(&project, "wmcp lint tools.json --report report.json")
        .assert_error(&["report.json", "size of files"]);

    assert_eq!(project.read("report.json"), "earlier");
    assert_eq!(crate::lifetime::entries(project.0.path()), 2);
}

#[test]
fn a_full_disk_is_not_called_a_damaged_registry() {
    let ran = with_full_disk(&tools(), "wmcp registry list --registry-db registry.sqlite");

    ran.assert_error(&["registry.sqlite", "disk may be full"]);
    assert!(!ran.stderr.contains("damaged"), "{}", ran.stderr);
}

#[test]
fn a_pattern_that_runs_away_is_an_error_and_the_next_test_runs() {
    let server = site();
    let test = |text: String| {
        let expect = json!({"output": {"text": {"$pattern": "^(a+)+$"}}});
        json!({"name": text, "steps": [{"call": "note", "input": {"text": text}, "expect": expect}]})
    };
    let tests = [test("a".repeat(60) + "!"), test("aa".into())];
    let project = Project::with(&[("a.test.json", json!({"target": server.url("/"), "tests": tests}))]);
    let ran = project.run("test --json --jobs 1", &[]);

    ran.assert_error(&["backtracks too much"]);
    assert_eq!((&ran.json()["summary"]["errors"], &ran.json()["summary"]["passed"]), (&json!(1), &json!(1)));
}

#[test]
fn a_check_says_that_a_hang_up_has_ended_it() {
    let server = site();
    let mut check = command(&["check", &server.url("/"), "--tool", "hang", "--json"]);
    let child = check.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the call is under way", || !server.received("/called").is_empty());
    // Whoever runs the tests under `nohup` has it ignored.
    let is_ignored = shell("kill -HUP $$").status().unwrap().success();
    signal(&child, if is_ignored { Signal::TERM } else { Signal::HUP });
    let ended = child.wait_with_output().unwrap();

    assert_eq!(ended.status.code(), Some(130));
    assert_eq!(serde_json::from_slice::<Value>(&ended.stdout).unwrap()["code"], "interrupted");
    assert!(String::from_utf8_lossy(&ended.stderr).contains("interrupted"));
}

#[test]
fn under_nohup_a_hang_up_is_ignored_and_ctrl_c_ends_a_read_that_blocks() {
    let project = tools();
    let mut lint = shell("trap '' HUP; mkfifo slow.json; echo made; exec wmcp lint slow.json");
    let mut child =
        lint.current_dir(project.0.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
    said.next();
    // This returns once wmcp has opened it too.
    let _held = std::fs::File::create(project.0.path().join("slow.json")).unwrap();
    signal(&child, Signal::HUP);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(child.try_wait().unwrap(), None);

    signal(&child, Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_second_ctrl_c_ends_a_report_that_nobody_reads() {
    let server = site();
    let tests = json!([{"name": "x".repeat(200_000), "steps": [{"call": "hang"}]}]);
    let project = Project::with(&[("a.test.json", json!({"target": server.url("/"), "tests": tests}))]);
    let mut child =
        project.command(&["test", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the call is under way", || !server.received("/called").is_empty());
    signal(&child, Signal::INT);
    let mut report = BufReader::new(child.stdout.take().unwrap());
    report.read_line(&mut String::new()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(child.try_wait().unwrap(), None);

    signal(&child, Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_sitemap_that_lists_itself_or_drips_is_named_as_the_cause() {
    for (root, entry) in [("sitemapindex", "sitemap"), ("urlset", "url")] {
        let itself = format!("<{root}><{entry}><loc>https://shop.example/map.xml</loc></{entry}></{root}>");
        let server = Server::start(move |_| Some(itself.clone().into_response()));
        wmcp(&["audit", "--sitemap", &server.url("/map.xml")]).assert_error(&["lists only itself"]);
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("{}/map.xml", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        BufReader::new(&client).read_line(&mut String::new()).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n<urlset>").unwrap();
        while client.write_all(b" ").is_ok() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    wmcp(&["audit", "--sitemap", &address, "--timeout", "300"]).assert_error(&["after 300 ms", "--timeout"]);
}
