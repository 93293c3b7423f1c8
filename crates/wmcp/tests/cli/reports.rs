//! `--report` in every format, and `wmcp report`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{Project, calls, case, model};
use crate::support::fixtures;

const ALL: &str = "--report r.json --report r.xml --report r.sarif --report r.md --report r.html";

/// Checks what holds of every report. Gives the JUnit's failures, errors and skips, and the SARIF's run.
fn checked(project: &Project) -> ([usize; 3], Value) {
    let json = |name| serde_json::from_str::<Value>(&project.read(name)).unwrap();
    let schema = project.run("report --schema", &[]).json();
    jsonschema::validate(&schema, &json("r.json")).unwrap();
    assert_eq!(project.run("report r.json again.xml again.sarif again.md again.html", &[]).code, 0);
    for extension in ["xml", "sarif", "md", "html"] {
        let text = project.read(&format!("r.{extension}"));
        assert!(
            text == project.read(&format!("again.{extension}")),
            "{extension} is rendered otherwise the second time"
        );
        assert!(!text.contains(['\0', '\x1b', '\u{202e}', '\u{ffff}']), "{extension}");
        assert!(text.contains(wmcp_types::SPECIFICATION) && text.contains("Seed"), "{extension}");
    }
    assert!(!project.read("r.html").contains("<img id=injected"));
    let xml = project.read("r.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    (
        ["failure", "error", "skipped"]
            .map(|tag| junit.descendants().filter(|node| node.has_tag_name(tag)).count()),
        json("r.sarif")["runs"][0].take(),
    )
}

fn place(result: &Value) -> String {
    let location = &result["locations"][0]["physicalLocation"];
    format!("{}:{}", location["artifactLocation"]["uri"].as_str().unwrap(), location["region"]["startLine"])
}

#[test]
fn an_audit_of_a_hostile_page_stays_text_and_works_in_a_browser() {
    let project = Project::with(&[]);
    let ran = project.run(
        &format!("audit {} --only lint,probes --json {ALL}", fixtures().join("hostile.html").display()),
        &[],
    );
    let ([failures, errors, _], sarif) = checked(&project);
    let report = ran.json();
    assert_eq!((ran.code, json!(failures), errors), (1, report["summary"]["errors"].clone(), 0));
    assert_eq!(sarif["results"].as_array().unwrap().len(), report["findings"].as_array().unwrap().len());
    assert!(place(&sarif["results"][0]).ends_with("tests/fixtures/hostile.html:9"));
    let steps = json!([
        {"dom": "#injected", "expect": {"exists": false}},
        {"dom": "[src]:not([src^='data:']), [href]:not([href^='#'], [href^='data:'])", "expect": {"exists": false}},
        {"click": "a.cell.bad"},
        {"dom": ".item[open]:has(summary:focus) img[src^='data:image/jpeg']", "expect": {"count": 2}},
        {"dom": ".item:has(summary:focus) .pair pre", "expect": {"text": {"$contains": "<img id=injected"}}},
        {"fill": "#search", "value": "qty error"},
        {"dom": ".item.bad:not([hidden])"},
        {"fill": "#search", "value": ""},
        {"click": "#filters input[value=error]"},
        {"goto": "narrow.html"},
        {"dom": "output", "expect": {"text": "true"}},
        {"back": true},
        {"dom": "#filters input[value=error]", "expect": {"value": false}},
        {"dom": ".item.bad:not([hidden], :target)", "expect": {"exists": false}},
        {"press": "j"},
        {"dom": ".item:not(.bad) > summary:focus"},
        {"press": "/"},
        {"press": "§"},
        {"dom": "#none", "expect": {"visible": true}},
        {"click": "#theme"},
        {"dom": "html[style*=dark]"},
    ]);
    let fits = "[...contentDocument.querySelectorAll('a.cell, h1 .badge')].every((cell) => cell.getBoundingClientRect().right <= 390)";
    project.write(
        "narrow.html",
        &format!(r#"<output></output><iframe width=390 src=r.html onload="previousSibling.value = {fits}">"#),
    );
    project.write(
        "report.test.json",
        &json!({"target": "r.html", "tests": [{"name": "report", "steps": steps}]}).to_string(),
    );
    let shown = project.run("test report.test.json", &[]);
    assert_eq!(shown.code, 0, "{}{}", shown.stdout, shown.stderr);
}

#[test]
fn sarif_points_through_a_source_map_from_the_root_of_the_repository() {
    let project = Project::with(&[]);
    ["web/dist", "web/src", ".git"]
        .iter()
        .for_each(|folder| std::fs::create_dir_all(project.0.path().join(folder)).unwrap());
    project.write("web/src/my tools.ts", "");
    project.write(
        "web/dist/index.html",
        "<script src=app.js></script>\n\n<form toolname=ask tooldescription=x><input name=q></form>",
    );
    project.write("web/dist/app.js", "document.modelContext.registerTool({name:'a',description:'x',inputSchema:{required:['b']},execute(){}})\n//# sourceMappingURL=app.js.map");
    project.write(
        "web/dist/app.js.map",
        r#"{"version": 3, "sources": ["../src/my tools.ts"], "names": [], "mappings": "AASA"}"#,
    );
    project.run(&format!("audit web/dist --only lint {ALL}"), &[]);
    let places: std::collections::BTreeSet<String> =
        checked(&project).1["results"].as_array().unwrap().iter().map(place).collect();
    assert_eq!(Vec::from_iter(places), ["web/dist/index.html:3", "web/src/my%20tools.ts:10"]);
}

#[test]
fn checks_tests_and_evals_have_every_format() {
    let test = |name: &str, steps: Value| json!({"name": name, "steps": [steps]});
    let tests = [
        test("passes", json!({"call": "get_menu"})),
        test("fails", json!({"call": "get_menu", "expect": {"claim": "refusal"}})),
        test("cannot tell", json!({"dom": "[["})),
    ];
    let project = Project::with(&[
        ("a.json", json!({"target": "demo:bistro", "tests": tests})),
        ("evals.json", json!([case("Hi", Value::Null)])),
    ]);
    project.run(&format!("test a.json {ALL}"), &[]);
    let (counts, sarif) = checked(&project);
    assert_eq!(
        (counts, place(&sarif["results"][0]), &sarif["invocations"][0]["executionSuccessful"]),
        ([1, 1, 0], "a.json:1".into(), &json!(false))
    );
    assert!(project.read("r.html").contains("data:image/png"));

    let check = project.run(
        &format!(
            r#"check {} --tool add_row --input {{"text":"it's"}} --watch css:#rows>li --json {ALL}"#,
            fixtures().join("checks.html").display()
        ),
        &[],
    );
    let (counts, sarif) = checked(&project);
    assert_eq!((counts, &sarif["results"][0]["ruleId"]), ([1, 0, 0], &json!("duplicate-effect")));
    assert_eq!(
        crate::support::replay(check.json()["replay"].as_str().unwrap(), &[]).json()["verdict"],
        check.json()["verdict"]
    );

    project.ask(
        &model(|asked| asked.in_turn(&[calls("get_menu", json!({}))])),
        &format!("eval browser -u demo:bistro -e evals.json -m openai:m {ALL}"),
    );
    assert_eq!(checked(&project).0, [1, 0, 0]);
    assert!(
        ["0/1 0% (0–79%)", "openai:m", "Onion soup"]
            .iter()
            .all(|text| project.read("r.html").contains(text) && project.read("r.md").contains(text))
    );
}

#[test]
fn a_page_that_was_not_audited_is_an_error_in_every_format() {
    let project = Project::with(&[("index.html", json!("<p>No tools"))]);
    assert_eq!(project.run(&format!("audit . {ALL}"), &[]).code, 2);
    let ([failures, errors, _], sarif) = checked(&project);
    assert_eq!(
        (failures, errors > 0, &sarif["invocations"][0]["executionSuccessful"]),
        (0, true, &json!(false))
    );
    assert!(project.read("r.md").starts_with("# wmcp audit: could not tell"));
}

#[test]
fn bad_names_and_files_are_refused() {
    let project = Project::with(&[("a.json", json!({"version": 99})), ("b.json", json!([]))]);
    project.run("audit demo:shop --report r.pdf", &[]).assert_error(&["r.pdf", ".sarif"]);
    project.run("audit demo:shop --report a.json/r.md", &[]).assert_error(&["a.json is in the way"]);
    project.run("audit demo:bistro --only lint --report known.json", &[]);
    project
        .run("audit demo:bistro --baseline known.json --report ./known.json", &[])
        .assert_error(&["it is the baseline"]);
    project.run("report a.json", &[]).assert_error(&["newer wmcp"]);
    project.run("report b.json", &[]).assert_error(&["no result"]);
}

#[test]
fn code_scanning_gets_no_result_that_the_baseline_has() {
    let project = Project::with(&[]);
    let sarif = |flags: &str| {
        project.run(&format!("audit demo:shop --only lint --report r.sarif {flags}"), &[]);
        serde_json::from_str::<Value>(&project.read("r.sarif")).unwrap()["runs"][0].take()
    };
    let hashes = |results: &Value| -> BTreeSet<String> {
        let hash = |result: &Value| {
            result["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().into()
        };
        results.as_array().unwrap().iter().map(hash).collect()
    };

    let first = sarif("--report known.json");
    let again = sarif("--baseline known.json");

    assert_eq!(hashes(&first["results"]).len(), first["results"].as_array().unwrap().len());
    assert_eq!(again["results"], json!([]));
    assert_eq!(hashes(&again["properties"]["baselineResults"]), hashes(&first["results"]));
}
