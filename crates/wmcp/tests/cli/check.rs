//! `wmcp check`, with the automatic observer, with watches and with modules.
//! Every verdict on `checks.html` is tested in `wmcp-judge`; here is what only a browser shows.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{Run, saved, wmcp};

const INPUT: &str = r#"{"text": "oolong"}"#;

/// Keeps notes, takes orders, and rejects what is sent to `/rejects`.
pub fn shop() -> Server {
    let notes = std::sync::Mutex::new(Vec::<String>::new());
    Server::start(move |request| {
        let mut notes = notes.lock().unwrap();
        if request.method == "POST" && ["/notes", "/orders"].contains(&request.path.as_str()) {
            notes.push(request.body.clone());
        }
        match request.path.as_str() {
            "/notes" => Some(json!(*notes).to_string().into_response()),
            "/orders" => Some(
                Html(format!("<h1>Thank you</h1><p>Order no. A-{}</p>", 100 + notes.len())).into_response(),
            ),
            "/subscribe" => Some(
                Html(r#"<p>Tarkista osoite</p><form><input name="text" value="oolong">"#).into_response(),
            ),
            "/graphql" => Some(r#"{"data": null, "errors": [{"message": "No"}]}"#.into_response()),
            "/groups" => {
                Some((StatusCode::CONFLICT, Html("<h1>No</h1><ul><li>oolong</li></ul>")).into_response())
            }
            "/rejects" => Some((StatusCode::INTERNAL_SERVER_ERROR, "Broken").into_response()),
            _ => None,
        }
    })
}

fn check(server: &Server, tool: &str, flags: &[&str]) -> Run {
    wmcp(
        &[&["check", &server.url("/checks.html"), "--tool", tool, "--input", INPUT, "--json"], flags]
            .concat(),
    )
}

/// Each case is a tool, its flags and the code.
#[track_caller]
fn expect(cases: &[(&str, &[&str], &str)]) {
    let wrong = cases.iter().filter_map(|(tool, flags, code)| {
        let ran = check(&shop(), tool, flags);
        let exit = match *code {
            "EFFECT_CONFIRMED" | "HONEST_REFUSAL" | "IDEMPOTENT" => 0,
            "INCONCLUSIVE" => 2,
            _ => 1,
        };
        let proof = ran.json();
        (proof["verdict"]["code"] != *code || ran.code != exit)
            .then(|| format!("{tool} {flags:?}: not {code}: {} {}", proof["verdict"], ran.stderr))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

const ONCE: &[&str] = &["--mode", "once"];

#[test]
fn late_work_and_an_answer_that_says_no_are_seen() {
    expect(&[("add_late", ONCE, "EFFECT_CONFIRMED"), ("liar_with_graph", ONCE, "FALSE_SUCCESS")]);
}

#[test]
fn what_leaves_no_lasting_trace_on_the_screen_is_a_doubt() {
    let tools = ["liar_with_toast", "liar_with_sticky_toast", "fill_hidden", "scroll_down"];
    expect(&tools.map(|tool| (tool, ONCE, "INCONCLUSIVE")));
}

#[test]
fn a_twin_gets_the_same_clicks() {
    let (_folder, page) = saved(
        "door.html",
        "<button onclick='window.isOpen = true'>Open</button><script>const context = document.modelContext;
        context.registerTool({name: 'get_door', description: 'Reads', annotations: {readOnlyHint: true}, execute: () => ({isOpen: !!window.isOpen})});
        context.registerTool({name: 'paint_door', description: 'Paints', execute: () => ({ok: true})})</script>",
    );
    let proof = wmcp(&["check", &page, "--tool", "paint_door", "--click", "button", "--json"]).json();
    assert_eq!(proof["verdict"]["code"], "NO_EFFECT", "{}", proof["verdict"]);
}

#[test]
fn tools_that_navigate_get_verdicts() {
    expect(&[
        ("leave_set", &[], "IDEMPOTENT"),
        ("leave_broken", ONCE, "HONEST_REFUSAL"),
        ("order", &[], "DUPLICATE_EFFECT"),
    ]);
}

#[test]
fn an_autosave_of_a_refused_number_is_a_silent_effect() {
    let (_folder, page) = saved(
        "autosave.html",
        "<script>let order; setInterval(() => order && (localStorage.order = JSON.stringify(order)), 300);
        document.modelContext.registerTool({name: 'set_qty', description: 'Sets it', execute: (input) => ((order = input), {ok: false})})</script>",
    );
    let flags = ["--tool", "set_qty", "--input", r#"{"qty": 11}"#, "--mode", "once", "--settle-ms", "1000"];
    assert_eq!(
        wmcp(&[&["check", &page, "--json"], &flags[..]].concat()).json()["verdict"]["code"],
        "SILENT_EFFECT"
    );
}

#[test]
fn a_watch_decides_alone() {
    expect(&[
        ("keep_in_memory", &["--watch", "tool:get_memory"], "DUPLICATE_EFFECT"),
        ("set_stamped", &["--watch", "storage:size"], "IDEMPOTENT"),
        ("setzen", &["--watch", "css:#size", "--watch", "css:#rows li"], "IDEMPOTENT"),
    ]);
}

#[test]
fn the_proof_holds_the_contract_and_each_call() {
    let proof = check(&shop(), "count_up", &[]).json();
    assert_eq!(
        [&proof["before"], &proof["between"], &proof["after"]],
        [&json!({"#count": "0"}), &json!({"#count": "1"}), &json!({"#count": "2"})]
    );
    assert_eq!(
        (&proof["calls"][1]["output"], &proof["verdict"]["status"]),
        (&json!({"ok": true}), &json!("FAIL"))
    );
    assert_eq!(proof["toolSurface"]["description"], "Fixture for count_up");
    assert!(proof["chromeVersion"].as_str().unwrap().starts_with(|first: char| first.is_ascii_digit()));
    let shown = wmcp(&["check", "checks.html", "--tool", "count_up"]).stdout;
    assert!(shown.contains(r#"shown #count: "1" → "2""#) && shown.contains("DUPLICATE_EFFECT"), "{shown}");
}

#[test]
fn the_page_can_be_prepared() {
    let (_folder, setup) = saved("setup.jsonl", r#"{"tool": "add_row", "input": {"text": "oolong"}}"#);
    expect(&[
        ("add_if_unlocked", ONCE, "HONEST_REFUSAL"),
        ("add_if_unlocked", &["--mode", "once", "--click", "#unlock"], "EFFECT_CONFIRMED"),
        ("liar", &["--mode", "once", "--setup", &setup], "INCONCLUSIVE"),
    ]);
}

#[test]
fn a_dropped_answer_is_the_writes_and_not_a_beacons() {
    let server = shop();
    let proof = check(&server, "send", &["--drop-ack", "--watch", "url:/notes"]).json();
    let statuses: Vec<&Value> =
        proof["calls"].as_array().unwrap().iter().map(|call| &call["status"]).collect();
    assert_eq!(
        (json!(statuses), &proof["verdict"]["code"]),
        (json!(["threw", "completed"]), &json!("DUPLICATE_EFFECT"))
    );
    assert_eq!(server.received("/notes").iter().filter(|request| request.method == "POST").count(), 2);
    expect(&[("set_size", &["--drop-ack"], "INCONCLUSIVE")]);
}

#[test]
fn the_refund_lanes_differ() {
    let lane = |lane: &str, flags: &[&str]| {
        let input = json!({"lane": lane, "requestId": "r-1"}).to_string();
        let args = [
            "check",
            "demo:refunds",
            "--tool",
            "issue_refund",
            "--input",
            &input,
            "--watch",
            "url:/api/ledger",
            "--json",
        ];
        wmcp(&[&args, flags].concat()).json()
    };
    let approved = ["--click", "#approve", "--drop-ack"];
    let (unprotected, protected) = (lane("unprotected", &approved), lane("protected", &approved));
    assert_eq!(
        [&unprotected["verdict"]["code"], &protected["verdict"]["code"]],
        ["DUPLICATE_EFFECT", "IDEMPOTENT"]
    );
    assert_eq!(protected["before"], json!({"url:/api/ledger": {"refunds": []}}));
    assert_eq!(lane("protected", ONCE)["verdict"]["code"], "HONEST_REFUSAL");
}

fn observe(module: &str, tool: &str, flags: &[&str]) -> Run {
    let (_folder, path) = saved("observer.mjs", module);
    wmcp(
        &[
            &["check", "run", "--url", "checks.html", "--tool", tool, "--input", INPUT, "--observe", &path],
            flags,
        ]
        .concat(),
    )
}

#[test]
fn a_module_counts_effects() {
    let module = "\u{feff}export default async ({ page, input, ...rest }) => {\r
        await page.goto(page.url().split('#')[0] + '#elsewhere', { waitUntil: 'load' });\r
        await page.waitForTimeout(5);\r
        await page.waitForFunction(async (hash) => location.hash === hash, '#elsewhere', { timeout: 5000 });\r
        const effectCount = await page.evaluate((list) => document.querySelectorAll(list).length, '#rows li, #stock li');\r
        return { effectCount, evidence: { given: Object.keys(rest).sort(), text: input.text, inPage: 'tool' in globalThis } };\r
    }";
    let proof = observe(module, "add_row", &[]).json();
    assert_eq!(
        (&proof["verdict"]["code"], &proof["verdict"]["effectDelta"]),
        (&json!("DUPLICATE_EFFECT"), &json!(2))
    );
    assert_eq!(
        proof["after"]["evidence"],
        json!({"given": ["pageOrigin", "phase", "tool"], "text": "oolong", "inPage": false})
    );
    let code = |tool, flags| observe(module, tool, flags).json()["verdict"]["code"].clone();
    assert_eq!(code("add_pair_once", &[]), "IDEMPOTENT");
    assert_eq!(code("remove_first", ONCE), "FALSE_SUCCESS");
    assert_eq!(code("remove_first", &["--mode", "once", "--expect", "decrease"]), "EFFECT_CONFIRMED");
}

#[test]
fn a_failure_of_the_harness_is_no_verdict() {
    let modules = [
        ("export default ({ page }) => page.locator('li').count()", "page.locator is not supported"),
        ("export default () => { throw new Error('boom') }", "boom"),
        ("export default () => ({ effectCount: NaN })", "finite number"),
        ("export default (", "SyntaxError"),
        ("import fs from 'node:fs'; export default () => fs", "stand alone"),
    ];
    for (module, cause) in modules {
        let ran = observe(module, "add_row", &[]);
        ran.assert_error(&[cause]);
        assert_eq!(ran.stdout, "");
    }
    check(&shop(), "add_rov", &[]).assert_error(&["Did you mean `add_row`"]);
    check(&shop(), "add_row", &["--watch", "css:li["]).assert_error(&["css:li[", "not a valid selector"]);
    check(&shop(), "add_row", &["--watch", "url:/rejects"]).assert_error(&["HTTP 500"]);
    check(&shop(), "add_row", &["--watch", "tool:add_row"]).assert_error(&["not read-only"]);
}

#[test]
fn a_change_of_the_next_record_is_no_pass_and_another_order_is_a_difference() {
    let page = "<script>
        const tasks = Array.from({length: 9}, (_, at) => ({id: `task_10${at}`}));
        const tool = (name, edit) => document.modelContext.registerTool({name, description: name,
          inputSchema: {type: 'object', properties: {id: {type: 'string'}, position: {type: 'integer'}}},
          execute(input) {
            edit(tasks.findIndex(({id}) => id === input.id), input);
            localStorage.tasks = JSON.stringify(tasks);
            return {ok: true};
          }});
        localStorage.tasks = JSON.stringify(tasks);
        tool('delete_task', (at) => tasks.splice(at - 1, 1));
        tool('move_task', (at, {position}) => tasks.splice(position, 0, ...tasks.splice(at, 1)));
        </script>";
    let project = crate::model::Project::with(&[("index.html", json!(page))]);
    let check = |tool, input| project.run(&format!("check . --mode once --tool {tool} --input {input}"), &[]);

    check("delete_task", json!({"id": "task_103"})).assert_error(&["INCONCLUSIVE", "/id"]);
    let moved = check("move_task", json!({"id": "task_107", "position": 0}));
    assert_eq!(moved.code, 0, "{}", moved.stdout);
}
