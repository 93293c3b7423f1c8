//! A run that is broken on purpose ends, gives no false verdict, and leaves nothing behind.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use axum::response::{Html, IntoResponse};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::browser;
use crate::lifetime::{browsers, entries, kill_browser, processes};
use crate::listening::Listening;
use crate::model::Project;
use crate::server::Server;
use crate::support::{command, eventually, wmcp};

/// A wmcp with a temporary folder of its own. It has the full browser, whose processes all name their profile.
struct Running {
    child: Child,
    stderr: BufReader<std::process::ChildStderr>,
    temporary: tempfile::TempDir,
}

impl Running {
    /// Returns once its progress has said `words`.
    fn until(words: &str, project: &Project, line: &str) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let mut child = command(&line.split(' ').collect::<Vec<_>>())
            .current_dir(project.0.path())
            .env("TMPDIR", temporary.path())
            .env("WMCP_CHROME", browser::full())
            .stdout(std::fs::File::create(project.0.path().join("stdout")).unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        assert!(stderr.by_ref().lines().any(|said| said.unwrap().contains(words)), "it never said {words}");
        Self { child, stderr, temporary }
    }

    /// Its exit code, and the rest of what it said.
    fn end(mut self) -> (i32, String) {
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        let code = self.child.wait().unwrap().code().unwrap();
        eventually("the browser has ended", || browsers(self.temporary.path()).is_empty());
        assert_eq!(entries(self.temporary.path()), 0);
        (code, said)
    }

    fn interrupt(self) -> i32 {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.end().0
    }
}

#[test]
fn ctrl_c_writes_a_partial_report() {
    let slow = json!({"name": "slow", "steps": [{"dom": "#never", "timeout": 600_000}]});
    let project = Project::with(&[(
        "a.test.json",
        json!({"target": "demo:bistro", "tests": [{"name": "quick", "steps": [{"call": "get_menu"}]}, slow]}),
    )]);
    let report = || serde_json::from_str::<Value>(&project.read("r.json")).unwrap();
    assert_eq!(Running::until("passed quick", &project, "test --report r.json").interrupt(), 130);
    assert_eq!(
        (&report()["partial"], &report()["summary"]["passed"], &report()["summary"]["errors"]),
        (&json!(true), &json!(1), &json!(1))
    );

    let audit = Running::until(
        "loading demo:shop",
        &project,
        "audit demo:bistro demo:shop --only probes --report r.json --report r.md",
    );
    assert_eq!(audit.interrupt(), 130);
    assert_eq!(
        (&report()["partial"], &report()["targets"][1]["diagnosis"][0]["code"]),
        (&json!(true), &json!("interrupted"))
    );
    assert!(
        report()["summary"]["honoured"].as_u64() > Some(10)
            && project.read("r.md").contains("This report is partial")
    );
}

#[derive(Debug, Clone, Copy)]
enum Fault {
    KilledBrowser,
    KilledRenderers,
    CtrlC,
}

/// What a report says of the page, without what it left unmeasured.
fn claims(report: &Value) -> BTreeSet<String> {
    let claim = |item: &Value| {
        json!(["tool", "rule", "path", "input", "verdict"].map(|field| &item[field])).to_string()
    };
    let items =
        ["probes", "checks", "findings"].into_iter().flat_map(|list| report[list].as_array().unwrap());
    items.filter(|item| item["verdict"] != "NOT_MEASURED").map(claim).collect()
}

impl Fault {
    fn strike(self, audit: &Running) {
        match self {
            Self::KilledBrowser => kill_all(audit.temporary.path(), ""),
            Self::KilledRenderers => kill_all(audit.temporary.path(), "--type=renderer"),
            Self::CtrlC => kill_process(Pid::from_child(&audit.child), Signal::INT).unwrap(),
        }
    }
}

/// Kills the processes under `folder` that have `flag`, once there are some.
fn kill_all(folder: &Path, flag: &str) {
    eventually("a process is killed", || {
        let victims = processes(folder, flag).into_iter().filter_map(Pid::from_raw);
        // One may have ended since it was listed.
        victims.filter(|victim| kill_process(*victim, Signal::KILL).is_ok()).count() > 0
    });
}

const PAGE: &str = "/verdicts.html";

/// Answers `free` loads of the page, and no more until the sender is dropped.
fn holding_after(free: usize) -> (Server, mpsc::Sender<()>) {
    let (hold, released) = mpsc::channel();
    let released = Mutex::new(released);
    let loads = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if request.path == PAGE && loads.fetch_add(1, Ordering::SeqCst) >= free {
            released.lock().unwrap().recv().unwrap_err();
        }
        None
    });
    (server, hold)
}

/// WMCP_FAULT_ROUNDS makes the search longer.
#[test]
fn a_fault_at_any_moment_of_an_audit_gives_no_false_verdict() {
    let project = Project::with(&[]);
    let start = |server: &Server| {
        let tools = "--tool strict --tool sly";
        Running::until("loading", &project, &format!("audit {} {tools} --report r.json", server.url(PAGE)))
    };
    let report = || serde_json::from_str::<Value>(&project.read("r.json")).unwrap();

    let server = Server::plain();
    let undisturbed = start(&server);
    let started = Instant::now();
    assert_eq!(undisturbed.end().0, 1);
    let loads = server.received(PAGE).len();
    let between_loads = started.elapsed().div_f64(loads as f64);
    let whole = claims(&report());

    // The audit cannot end before its fault, since its last loads wait for it.
    // Their number varies a little, as a page that was loaded ahead may go unused.
    let free = loads * 4 / 5;
    let rounds: u64 = std::env::var("WMCP_FAULT_ROUNDS").map_or(3, |count| count.parse().unwrap());
    let faults = [Fault::KilledBrowser, Fault::KilledRenderers, Fault::CtrlC];
    for (seed, fault) in (0..rounds).zip(faults.into_iter().cycle()) {
        std::fs::remove_file(project.0.path().join("r.json")).unwrap();
        let mut random = Pcg64::seed_from_u64(seed);
        let load = random.random_range(0..free);
        let (server, hold) = holding_after(free);
        let audit = start(&server);
        for count in 1..=load {
            eventually("the page is loaded again", || server.received(PAGE).len() >= count);
        }
        std::thread::sleep(between_loads.mul_f64(random.random()));
        fault.strike(&audit);
        let loads_at_fault = server.received(PAGE).len();
        drop(hold);

        let (code, said) = audit.end();
        let report = report();
        let context = format!("seed {seed}, {fault:?} after load {load} of {loads}, exit {code}: {said}");
        assert_eq!(claims(&report).difference(&whole).next(), None, "{context}");
        match (fault, code) {
            (Fault::KilledRenderers, 1) => {
                assert!(server.received(PAGE).len() > loads_at_fault, "the audit had ended: {context}");
                assert!(report["partial"].is_null() && report["summary"]["violated"] != 0, "{context}");
            }
            (Fault::KilledBrowser | Fault::KilledRenderers, 2) => {
                assert!(report["targets"][0]["diagnosis"][0].is_object(), "{context}");
            }
            (Fault::CtrlC, 130) => assert_eq!(report["partial"], true, "{context}"),
            _ => panic!("the fault left no trace: {context}"),
        }
    }
}

#[test]
fn a_browser_that_is_killed_leaves_what_was_finished() {
    let project = Project::with(&[]);
    let audit = Running::until(
        "loading demo:shop",
        &project,
        "audit demo:bistro demo:shop --only probes --json --report r.json",
    );
    kill_browser(&audit.child);
    let ((code, said), report) =
        (audit.end(), serde_json::from_str::<Value>(&project.read("r.json")).unwrap());
    assert!(code == 2 && said.contains("connection to the browser was lost"), "{code} {said}");
    assert_eq!(
        (&report["partial"], &report["targets"][1]["diagnosis"][0]["code"]),
        (&json!(true), &json!("browser-lost"))
    );
    assert!(report["summary"]["honoured"].as_u64() > Some(10));
    let printed = || serde_json::from_str::<Value>(&project.read("stdout")).unwrap();
    assert_eq!((&printed()["code"], &printed()["summary"]), (&json!("browser-lost"), &report["summary"]));

    let init = Running::until("loading", &project, "init demo:shop --json");
    kill_browser(&init.child);
    assert_eq!((init.end().0, &printed()["code"]), (2, &json!("browser-lost")));
}

#[test]
fn a_killed_process_fails_no_test() {
    let steps = json!([{"call": "save"}]);
    for (flag, expected) in [("--type=renderer", 0), ("", 2)] {
        // Only the first call waits.
        let is_first = AtomicBool::new(true);
        let server = Server::start(move |request| {
            match request.path.as_str() {
            "/" => Some(Html("<script src=tools.js></script><script>tool('save', async () => (await sleep(await (await fetch('/pause')).json()), {ok: true}))</script>").into_response()),
            "/pause" => Some(if is_first.swap(false, Ordering::SeqCst) { "20000" } else { "0" }.into_response()),
            _ => None,
        }
        });
        let tests = json!([{"name": "first", "steps": [{"dom": "html"}]}, {"name": "saves", "steps": steps}]);
        let project = Project::with(&[("a.test.json", json!({"target": server.url("/"), "tests": tests}))]);
        let test = Running::until("first", &project, "test --jobs 1 --timeout 30000");
        eventually("the call is under way", || !server.received("/pause").is_empty());
        kill_all(test.temporary.path(), flag);
        assert_eq!(test.end().0, expected, "{}", project.read("stdout"));
    }
}

#[test]
fn a_site_that_stalls_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = wmcp(&["audit", &silent.local_addr().unwrap().to_string(), "--timeout", "1500", "--json"]);
    assert_eq!((ran.code, &ran.json()["targets"][0]["diagnosis"][0]["code"]), (2, &json!("page-timeout")));
}

#[test]
fn a_page_past_the_limit_of_tools_is_refused() {
    let page = "<script>for (let n = 0; n < 1001; n++) document.modelContext.registerTool({name: `t${n}`, description: 'x', execute() {}})</script>";
    Project::with(&[("index.html", json!(page))]).run("audit .", &[]).assert_error(&["1001 tools", "--tool"]);
}

#[test]
fn a_page_at_the_limit_of_tools_is_listed_whole_on_both_routes() {
    let page = r"<script>for (let n = 0; n < 1000; n++) document.modelContext.registerTool({
        name: `t${n}`, description: 'x', inputSchema: {type: 'object', title: `\xe9${n}`}, execute() {}})</script>";
    let project = Project::with(&[("index.html", json!(page))]);
    for via in ["cdp", "page"] {
        let listing = project.run(&format!("list . --json --via {via}"), &[]).json();
        let tools = listing["tools"].as_array().unwrap();
        assert_eq!(tools.len(), 1000, "{via}");
        for tool in tools {
            assert_eq!(
                tool["inputSchema"]["title"],
                tool["name"].as_str().unwrap().replace('t', "é"),
                "{via}"
            );
        }
    }
}

/// A browser with a debugging port, behind a gate that wants a key.
struct Hosted {
    port: u16,
    connections: Arc<Mutex<Vec<TcpStream>>>,
    _browser: Listening,
}

impl Hosted {
    fn start() -> Self {
        let browser = Listening::start(&browser::light(), &["--enable-features=WebMCP"]);
        let (inner, gate, connections) =
            (browser.port, TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (port, open) = (gate.local_addr().unwrap().port(), Arc::clone(&connections));
        std::thread::spawn(move || {
            gate.incoming().flatten().for_each(|client| open.lock().unwrap().extend(pass_on(client, inner)))
        });
        Self { port, connections, _browser: browser }
    }
}

fn pass_on(mut client: TcpStream, port: u16) -> Option<TcpStream> {
    let mut head = [0; 4096];
    let length = client.read(&mut head).ok()?;
    if !String::from_utf8_lossy(&head[..length]).contains("x-key: hosted-secret") {
        return client.write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n").ok().and(None);
    }
    let mut browser = TcpStream::connect(("127.0.0.1", port)).ok()?;
    browser.write_all(&head[..length]).ok()?;
    for (from, to) in [(&client, &browser), (&browser, &client)] {
        let (mut from, mut to) = (from.try_clone().ok()?, to.try_clone().ok()?);
        to.set_nodelay(true).ok()?;
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
    Some(client)
}

#[test]
fn a_remote_browser_takes_a_header_and_its_loss_gives_no_verdict() {
    let (hosted, project) = (Hosted::start(), Project::with(&[]));
    let line = format!("audit demo:shop --devtools-url 127.0.0.1:{}", hosted.port);
    project.run(&line, &[]).assert_error(&["401"]);
    let line = format!("{line} --devtools-header X-Key:hosted-secret");
    let linted = project.run(&format!("{line} --only lint --json"), &[]).stdout;
    assert!(linted.contains("$WMCP_DEVTOOLS_X_KEY") && !linted.contains("hosted-secret"), "{linted}");

    let audit = Running::until("probes", &project, &format!("{line} --json"));
    hosted
        .connections
        .lock()
        .unwrap()
        .iter()
        .for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    let (code, said) = audit.end();
    assert!(code == 2 && said.contains("connection to the browser was lost"), "{code} {said}");
}
