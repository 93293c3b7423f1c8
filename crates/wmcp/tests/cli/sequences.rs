//! Faults that need several calls, and the routes and ids that lead to them.

use serde_json::Value;

use crate::support::{audit, distinct, items, probe, replay, rules, saved, verdicts, wmcp};

fn finding<'a>(report: &'a Value, tool: &str, rule: &str) -> &'a Value {
    let found = items(report, "findings", tool).into_iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("{tool} has no {rule}: {report:#}"))
}

fn tools_of(finding: &Value) -> Vec<&str> {
    finding["steps"].as_array().unwrap().iter().map(|step| step["tool"].as_str().unwrap()).collect()
}

#[test]
fn the_faults_of_the_tasks_demo_come_with_steps_that_replay() {
    let report = audit("demo:tasks", &["--only", "sequences"]);
    let errors =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
    assert_eq!(distinct(errors, "tool"), "delete_task update_task");
    let shots = tempfile::tempdir().unwrap();
    for (tool, rule) in [("update_task", "wrong-effect"), ("delete_task", "readable-after-delete")] {
        let finding = finding(&report, tool, rule);
        assert_eq!(tools_of(finding), ["create_task", tool, "get_task"]);
        let line = format!("{} -o {}", finding["replay"].as_str().unwrap(), shots.path().display());
        assert_eq!(replay(&line, &[]).code, 1, "{rule}");
    }
}

#[test]
fn a_reload_an_overlap_and_an_unknown_id_each_show_their_fault() {
    let report = audit("notes.html", &["--only", "sequences"]);
    for (tool, rule) in
        [("set_colour", "not-persisted"), ("add_tag", "lost-update"), ("set_rank", "false-success")]
    {
        assert!(finding(&report, tool, rule)["steps"].as_array().unwrap().len() <= 5, "{rule}");
        let findings = items(&report, "findings", tool).into_iter();
        assert_eq!(distinct(findings.filter(|found| found["rule"] != "duplicate-effect"), "rule"), rule);
    }
}

#[test]
fn a_tools_set_up_steps_capture_the_id_of_its_example() {
    let (_folder, config) = saved(
        "wmcp.toml",
        r#"[tools.set_colour]
           setup = [{ tool = "create_note", input = { title = "Mine" }, capture = { note = "/id" } }]
           examples = [{ id = "{{note}}", colour = "blue" }]"#,
    );
    let report = probe("notes.html", &["--config", &config, "--tool", "set_colour"]);
    let control = items(&report, "controls", "set_colour")[0];
    assert_eq!((&control["accepted"], &control["references"]["/id"]), (&true.into(), &"note".into()));
    assert_eq!(control["input"]["colour"], "blue");
}

#[test]
fn a_crawl_reaches_each_route_and_a_walk_breaks_an_invariant() {
    let (_folder, config) = saved(
        "wmcp.toml",
        r#"crawl = true
           [[invariants]]
           name = "no overbooking"
           call = "count_seats"
           expect = { output = { free = { "$gte" = 0 } } }"#,
    );
    let report = audit("routes.html", &["--config", &config]);
    let tools = report["targets"][0]["tools"].as_array().unwrap();
    assert_eq!((tools.len(), distinct(tools, "name").as_str()), (3, "count_seats get_show take_seat"));
    assert_eq!(verdicts(&report, "get_show"), "HONOURED");
    assert!(rules(&report, "get_show").contains("output-breaks-schema"), "{report:#}");
    assert_eq!(
        tools_of(finding(&report, "take_seat", "invariant-broken")),
        ["take_seat", "take_seat", "take_seat", "count_seats"]
    );
}

#[test]
fn without_a_crawl_the_summary_says_that_links_were_left() {
    let ran = wmcp(&["audit", "routes.html", "--only", "probes"]);
    assert!(ran.stdout.contains("--crawl") && !ran.stdout.contains("take_seat"), "{}", ran.stdout);
}

#[test]
fn a_tool_needs_to_be_on_one_target_only() {
    let report = probe("plain.html", &["demo:tasks", "--tool", "list_tasks"]);
    assert_eq!(verdicts(&report, "list_tasks"), "HONOURED");
}
