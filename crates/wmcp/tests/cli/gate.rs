//! `--baseline`, `--update-baseline` and `--min-measured`, and how each face words a pass.

use serde_json::json;

use crate::model::Project;

/// With `?gone`, `find` accepts nothing. With `?mended`, it checks its input.
const PAGE: &str = r#"<script>
  document.modelContext.registerTool({
    name: "find", description: "Finds a record.", annotations: { readOnlyHint: true },
    inputSchema: { type: "object", properties: { id: { type: "string", description: "Its id" } } },
    execute: ({ id = "" }) => ({ ok: location.search ? location.search === "?mended" && typeof id === "string" : true }),
  });
</script>"#;

#[test]
fn a_baseline_is_the_same_each_time_and_names_what_is_fixed_or_lost() {
    let project = Project::with(&[("index.html", json!(PAGE)), ("mine.json", json!({"a": 1}))]);
    let audit = |rest: &str| project.run(&format!("audit --only probes {rest}"), &[]);
    assert_eq!(["a", "b"].map(|name| audit(&format!(". --update-baseline {name}.json")).code), [0, 0]);
    assert_eq!(project.read("a.json"), project.read("b.json"));
    audit(". --update-baseline mine.json").assert_error(&["is no baseline"]);

    let mended = audit(".?mended --baseline a.json");
    assert!(
        mended.code == 0 && mended.stdout.contains("fixed  schema-violation find /id"),
        "{}",
        mended.stdout
    );
    audit(".?gone --baseline a.json --update-baseline b.json --report r.xml")
        .assert_error(&["no longer measured  find  /id type", "b.json was not written"]);
    assert!(project.read("r.xml").contains("<error") && project.read("a.json") == project.read("b.json"));
}

#[test]
fn a_pass_says_what_it_did_not_measure_and_a_floor_refuses_it() {
    let settings = json!("[tools.find.rules]\nschema-violation = 'warning'");
    let project = Project::with(&[
        ("index.html", json!(PAGE.replace("Its id\"", "Its id\", format: \"odd\""))),
        ("wmcp.toml", settings),
    ]);
    let ran = project.run("audit . --only probes --report r.html --report r.md", &[]);
    let words = "assed, with 1 of 6 probes not measured";
    assert_eq!(ran.code, 0, "{}", ran.stdout);
    for face in [ran.stdout, project.read("r.md"), project.read("r.html")] {
        assert!(face.contains(words), "{face}");
    }
    assert!(project.read("r.html").contains(r#"<h1><span class="badge doubt">"#));
    project.run("audit . --only probes --min-measured 90", &[]).assert_error(&["only 5 of 6 probes (83%)"]);
}
