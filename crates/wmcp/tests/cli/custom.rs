//! Open pages and custom tools, on a page whose policy allows no script at all.

use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{Run, command, distinct, run, verdicts};

const ADD: &str = "({ text }) => {\n  document.querySelector('#notes').append(Object.assign(document.createElement('li'), { textContent: text }));\n  return { count: document.querySelectorAll('li').length };\n}";

fn spec(more: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string", "maxLength": 9}}, "required": ["text"]});
    let mut spec = json!({"name": "add_note", "description": "Adds a note", "inputSchema": schema, "fixtureInput": {"text": "oolong"}});
    more.as_object().unwrap().iter().for_each(|(field, value)| spec[field] = value.clone());
    spec
}

/// A site whose markup can change, and a data folder. Its pages are closed at the end.
struct Desk {
    server: Server,
    markup: Arc<Mutex<&'static str>>,
    home: tempfile::TempDir,
}

impl Desk {
    fn new() -> Self {
        let markup = Arc::new(Mutex::new("<ul id=notes></ul>"));
        let served = Arc::clone(&markup);
        let page = move || {
            ([("content-security-policy", "default-src 'none'")], Html(*served.lock().unwrap()))
                .into_response()
        };
        Self {
            server: Server::start(move |request| match request.path.as_str() {
                "/" => Some(page()),
                "/quiet" => Some(StatusCode::NO_CONTENT.into_response()),
                "/gone" => Some(StatusCode::NOT_FOUND.into_response()),
                _ => None,
            }),
            markup,
            home: tempfile::tempdir().unwrap(),
        }
    }

    fn wmcp(&self, args: &[&str]) -> Run {
        let mut command = command(&[args, &["--json"]].concat());
        command.env("WMCP_HOME", self.home.path()).current_dir(self.home.path());
        run(command, "")
    }

    fn open(&self, path: &str) -> String {
        let opened = self.wmcp(&["open", &self.server.url(path)]);
        opened.json()["handle"].as_str().unwrap_or_else(|| panic!("{}", opened.stderr)).into()
    }

    fn register(&self, handle: &str, more: Value, body: &str) -> Run {
        self.wmcp(&["register", handle, &spec(more).to_string(), body, "--yes"])
    }

    fn add(&self, target: &str) -> Value {
        self.wmcp(&["execute", target, "add_note", r#"{"text": "sencha"}"#]).json()
    }

    fn listed(&self, target: &str) -> Value {
        self.wmcp(&["list", target, "add_note"]).json()["tools"][0].clone()
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join("tools/127-0-0-1").join(name)).unwrap_or_default()
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.wmcp(&["close", "--all"]);
    }
}

#[test]
fn a_tool_is_proved_saved_and_back_on_the_next_visit() {
    let desk = Desk::new();
    let handle = desk.open("/");
    let registered =
        desk.register(&handle, json!({"fixtureInput": [{"text": "one"}, {"text": "two"}]}), ADD).json();
    assert_eq!(
        (&registered["registered"], &registered["proven"]),
        (&json!("add_note"), &json!(true)),
        "{registered}"
    );
    assert_eq!((desk.file("add_note/body.js"), desk.file("origin.txt")), (ADD.into(), desk.server.url("")));
    assert_eq!(desk.add(&handle)["output"]["count"], 3);
    assert_eq!(desk.wmcp(&["close", &handle]).json()["closed"], json!([handle]));
    desk.wmcp(&["list", &handle]).assert_error(&["is not open", "wmcp open"]);

    let again = desk.wmcp(&["open", &desk.server.url("/")]).json();
    let handle = again["handle"].as_str().unwrap();
    assert_eq!(
        (&again["reapplied"], &desk.add(handle)["output"]["count"]),
        (&json!(["add_note"]), &json!(1))
    );
    assert_eq!(
        (&desk.listed(handle)["authored"], &desk.add(&desk.server.url("/"))["claim"]),
        (&json!(true), &json!("success"))
    );
    desk.wmcp(&["unregister", handle, "add_note", "--yes"]);
    assert_eq!((desk.listed(handle), desk.file("add_note/body.js")), (Value::Null, ADD.into()));
    desk.wmcp(&["unregister", handle, "add_note", "--yes", "--delete"]);
    assert_eq!(desk.file("add_note/body.js"), "");
}

#[test]
fn a_failed_proof_leaves_the_old_tool() {
    let desk = Desk::new();
    let handle = desk.open("/");
    assert_eq!(
        (desk.register(&handle, json!({}), "() => ({ ok: true })").code, desk.listed(&handle)),
        (1, Value::Null)
    );
    desk.register(&handle, json!({}), ADD);
    for (body, cause) in [
        ("() => { throw new Error('boom') }", "boom"),
        ("() => ({ ok: false })", "refused"),
        ("({ text }) => `Added ${text}`", "changed nothing"),
    ] {
        let ran = desk.register(&handle, json!({"description": "New"}), body);
        assert!(ran.code == 1 && ran.stderr.contains(cause), "{}", ran.stderr);
    }
    assert_eq!(
        (
            &desk.listed(&handle)["description"],
            &desk.add(&handle)["output"]["count"],
            desk.file("add_note/body.js")
        ),
        (&json!("Adds a note"), &json!(2), ADD.into())
    );
    assert_eq!(
        desk.register(
            &handle,
            json!({"name": "count", "annotations": {"readOnlyHint": true}}),
            "function count() { return 2 };"
        )
        .code,
        0
    );
}

#[test]
fn a_proof_is_of_one_body_that_gave_something() {
    let desk = Desk::new();
    let handle = desk.open("/");
    let reader = json!({"annotations": {"readOnlyHint": true}});
    assert!(
        desk.register(&handle, reader.clone(), "() => document.body.missing")
            .stderr
            .contains("returned nothing")
    );
    let writer = desk.register(&handle, reader, "({ text }) => (localStorage.note = text)").json();
    assert!(writer["warnings"][0].as_str().unwrap().contains("read-only"), "{writer}");

    desk.register(&handle, json!({"strict": true}), ADD);
    let stray = desk.wmcp(&["call", &handle, "add_note", r#"{"text": "a", "more": 1}"#]).json();
    assert!(stray["error"].as_str().unwrap().contains("unknown key"));
    let proven_as = |body: String| {
        std::fs::write(desk.home.path().join("tools/127-0-0-1/add_note/body.js"), body).unwrap();
        desk.listed(&handle)["proven"].take()
    };
    assert_eq!([ADD.replace('\n', "\r\n"), ADD.replace("li", "p")].map(proven_as), [true, false]);

    let lost = desk.register(&handle, json!({}), "() => { location.href = '/gone'; return { ok: true } }");
    assert!(lost.code == 1 && lost.stderr.contains("HTTP 404"), "{}", lost.stdout);
}

#[test]
fn bad_specs_and_bodies_are_named() {
    let desk = Desk::new();
    let specs = [
        (json!({"name": ".."}), "no name"),
        (json!({"name": "a/b"}), "no name"),
        (json!({"description": " "}), "description"),
        (json!({"inputSchema": {"type": "string"}}), "object"),
        (json!({"consequental": true}), "`consequential`"),
    ];
    specs
        .into_iter()
        .for_each(|(more, cause)| desk.register("s_000000000000", more, ADD).assert_error(&[cause]));
    desk.register("s_000000000000", json!({}), " ").assert_error(&["body is empty"]);
    let handle = desk.open("/relay.html");
    desk.wmcp(&["register", &handle, "{}", ADD]).assert_error(&["--yes"]);
    desk.register(&handle, json!({}), "() => {\n  let x = ;\n}").assert_error(&["line 2, column 11"]);
    desk.register(&handle, json!({}), "42").assert_error(&["not a function"]);
    desk.register(&handle, json!({"name": "give"}), ADD).assert_error(&["of its own"]);
    desk.wmcp(&["unregister", &handle, "give", "--yes"]).assert_error(&["no custom tool"]);
    assert_eq!(desk.wmcp(&["call", &handle, "give", r#"{"value": 1}"#]).json()["output"], 1);
}

#[test]
fn strict_and_consequential_tools_hold_back_calls() {
    let desk = Desk::new();
    let handle = desk.open("/");
    assert_eq!(
        desk.register(&handle, json!({"strict": true, "consequential": true}), ADD).json()["calls"],
        json!([])
    );
    let listed = desk.listed(&handle);
    assert_eq!([&listed["annotations"]["consequentialHint"], &listed["proven"]], [true, false]);
    let call =
        |input: &str, flags: &[&str]| desk.wmcp(&[&["call", &handle, "add_note", input], flags].concat());
    call(r#"{"text": "a"}"#, &[]).assert_error(&["--yes"]);
    assert!(
        call(r#"{"text": "far too long"}"#, &["--yes"]).json()["error"].as_str().unwrap().contains("/text")
    );
    assert_eq!(call(r#"{"text": "a"}"#, &["--yes"]).json()["output"]["count"], 1);
    assert_eq!((desk.wmcp(&["reprove"]).code, desk.listed(&handle)["staleSuspect"].take()), (2, Value::Null));
}

#[test]
fn rot_is_marked_until_the_tool_is_proved_again() {
    let desk = Desk::new();
    desk.register(&desk.open("/"), json!({}), ADD);
    assert_eq!(desk.wmcp(&["reprove"]).code, 0);
    *desk.markup.lock().unwrap() = "<ul id=memos></ul>";
    let handle = desk.open("/");
    assert_eq!(
        (&desk.add(&handle)["status"], &desk.listed(&desk.server.url("/"))["staleSuspect"]),
        (&json!("threw"), &json!(true))
    );
    let reproved = desk.wmcp(&["reprove", &desk.server.url("")]);
    assert_eq!((reproved.code, &reproved.json()["tools"][0]["status"]), (1, &json!("rotten")));
    desk.register(&handle, json!({}), &ADD.replace("#notes", "#memos"));
    assert_eq!(desk.listed(&handle)["staleSuspect"], Value::Null);
}

/// As agent-webmcp writes it.
#[test]
fn a_page_that_asks_for_a_password_or_goes_elsewhere_marks_no_tool() {
    let desk = Desk::new();
    desk.register(&desk.open("/"), json!({}), ADD);
    *desk.markup.lock().unwrap() = "<input type=password>";
    let url = desk.server.url("/");

    assert_eq!(desk.add(&url)["status"], "threw");
    let reproved = desk.wmcp(&["reprove"]);

    assert_eq!((reproved.code, &reproved.json()["tools"][0]["status"]), (2, &json!("not_measured")));
    *desk.markup.lock().unwrap() = "<meta http-equiv=refresh content='0; /thanks.html'>";
    assert_eq!(desk.add(&url)["status"], "threw");
    assert_eq!(desk.listed(&url)["staleSuspect"], Value::Null);
}

#[cfg(unix)]
#[test]
fn an_interrupted_proof_runs_no_more_fixtures_and_saves_nothing() {
    use rustix::process::{Pid, Signal, kill_process};

    use crate::support::eventually;

    let desk = Desk::new();
    let handle = desk.open("/");
    desk.register(&handle, json!({}), ADD);
    let spec = spec(json!({"fixtureInput": [{"text": "first"}, {"text": "second"}]})).to_string();
    let body = "({ text }, { signal }) => new Promise((resolve) => {
        document.querySelector('#notes').append(document.createElement('li'));
        signal.onabort = resolve;
        window.open('/quiet?' + text, '_self');
    })";
    let mut registering = command(&["register", &handle, &spec, body, "--yes"]);
    let mut registering = registering.env("WMCP_HOME", desk.home.path()).spawn().unwrap();
    eventually("the fixture runs", || !desk.server.received("/quiet").is_empty());

    kill_process(Pid::from_child(&registering), Signal::INT).unwrap();

    assert_eq!(registering.wait().unwrap().code(), Some(130));
    assert_eq!(desk.add(&handle)["output"], json!({"count": 3}));
    assert_eq!((desk.file("add_note/body.js").as_str(), desk.server.received("/quiet").len()), (ADD, 1));
}

fn save_by_hand(root: &Path, origin: &str, name: &str) {
    let folder = root.join("127-0-0-1").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(root.join("127-0-0-1/origin.txt"), origin).unwrap();
    std::fs::write(
        folder.join("spec.json"),
        format!("\u{feff}{}", spec(json!({"name": name, "version": 1, "createdAt": 1_780_000_000_000_i64}))),
    )
    .unwrap();
    std::fs::write(folder.join("body.js"), ADD.replace('\n', "\r\n")).unwrap();
}

#[test]
fn a_projects_library_is_used_once_named_or_trusted_and_only_for_its_origin() {
    let (desk, other) = (Desk::new(), Desk::new());
    let (root, url) = (desk.home.path().join(".agent-webmcp/registry"), desk.server.url("/"));
    save_by_hand(&root, &desk.server.url(""), "add_note");
    desk.wmcp(&["list", &url]).assert_error(&["wmcp trust"]);
    assert_eq!(
        desk.wmcp(&["list", &url, "--library", root.to_str().unwrap()]).json()["tools"][0]["proven"],
        false
    );
    desk.wmcp(&["trust"]);
    assert_eq!(desk.add(&url)["output"]["count"], 1);

    let elsewhere = desk.wmcp(&["open", &other.server.url("/")]).json();
    assert_eq!(elsewhere["toolCount"], 0);
    desk.register(elsewhere["handle"].as_str().unwrap(), json!({"description": "Other"}), ADD);
    assert_eq!(
        [url, other.server.url("/")].map(|url| desk.listed(&url)["description"].take()),
        ["Adds a note", "Other"]
    );
}

#[test]
fn the_pages_own_tool_wins_its_name_even_when_it_comes_later() {
    let desk = Desk::new();
    ["give", "grown"]
        .iter()
        .for_each(|name| save_by_hand(&desk.home.path().join("tools"), &desk.server.url(""), name));
    let opened = desk.wmcp(&["open", &desk.server.url("/relay.html")]).json();
    assert_eq!((&opened["reapplied"], &opened["skipped"][0]["name"]), (&json!(["grown"]), &json!("give")));
    let call = |tool| desk.wmcp(&["call", opened["handle"].as_str().unwrap(), tool]).json();
    call("grow");
    assert_eq!(call("grown")["output"], "here");
}

#[test]
fn a_handle_is_a_target_and_an_audit_leaves_it_alone() {
    let desk = Desk::new();
    let handle = desk.open("/checks.html");
    let check = desk.wmcp(&["check", &handle, "--tool", "count_up"]).json();
    assert_eq!(check["verdict"]["code"], "DUPLICATE_EFFECT");
    desk.wmcp(&["call", &handle, "add_stored", r#"{"text": "mine"}"#]);
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let body = "() => (localStorage.notes ? (localStorage.clear(), { ok: true }) : { ok: false })";
    desk.register(&handle, json!({"name": "wipe", "inputSchema": schema, "fixtureInput": null}), body);
    assert_eq!(
        verdicts(&desk.wmcp(&["audit", &handle, "--tool", "wipe", "--only", "probes"]).json(), "wipe"),
        "VIOLATED"
    );
    assert_eq!(desk.wmcp(&["call", &handle, "wipe"]).json()["claim"], "success");
    assert_eq!(desk.wmcp(&["call", &handle, "count_up"]).json()["effects"][0]["after"], "3");
}

#[cfg(unix)]
#[test]
fn a_page_is_private_and_ends_when_idle_or_killed() {
    use std::os::unix::fs::PermissionsExt;

    use crate::support::eventually;

    let desk = Desk::new();
    let handle = desk.open("/");
    let record: Value = serde_json::from_slice(
        &std::fs::read(desk.home.path().join(format!("pages/{handle}.json"))).unwrap(),
    )
    .unwrap();
    let folder = Path::new(record["socket"].as_str().unwrap()).parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    desk.wmcp(&["open", &desk.server.url("/"), "--idle-timeout", "300"]);
    let open = || distinct(desk.wmcp(&["list"]).json()["pages"].as_array().unwrap(), "handle");
    eventually("the idle page has closed", || open() == handle);
    let pid = rustix::process::Pid::from_raw(record["pid"].as_i64().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    eventually("the killed page is swept", || open().is_empty() && !folder.exists());
    let closed = crate::server::ClosedPort::hold();
    desk.wmcp(&["open", &format!("http://127.0.0.1:{}/", closed.number())]).assert_error(&["cannot load"]);
}

#[test]
fn discover_gives_an_author_what_the_page_has() {
    let desk = Desk::new();
    let page = desk.wmcp(&["discover", &desk.server.url("/plain.html")]).json();
    let named = |list: &Value, name: &str| {
        list.as_array().unwrap().iter().find(|item| item["name"] == name).cloned().unwrap_or_default()
    };
    let seen = ["Order", "Off screen", "Faded", "Folded", "Far down"]
        .map(|name| named(&page["snapshot"], name)["visible"].take());
    assert_eq!(seen, [true, false, false, false, true], "{page:#}");
    assert_eq!(
        (
            &named(&page["snapshot"], "Order")["selector"],
            &named(&page["forms"][0]["fields"], "size")["options"]
        ),
        (&json!("#order"), &json!(["s", "l"]))
    );
    assert_eq!(distinct(page["globals"].as_array().unwrap(), "name"), "addToCart shop.checkout total");
    assert_eq!(
        page["endpoints"],
        json!([{"method": "POST", "url": desk.server.url("/api/cart"), "status": 200, "query": ["token"], "bodyFields": ["sku"]}])
    );
    assert!(page["consoleErrors"].to_string().contains("No prices"));
    let scoped = desk.wmcp(&["discover", &desk.server.url("/plain.html"), "--scope", "nav"]).json();
    assert_eq!(
        (distinct(scoped["snapshot"].as_array().unwrap(), "role"), &scoped["forms"]),
        ("link navigation".into(), &json!([]))
    );
}
