//! Replies and stores that are too large to be parsed whole. `bench/memory.mjs` measures what they cost.

use serde_json::json;

use crate::model::Project;
use crate::support::{batch, command, fixtures, run, wmcp};

#[test]
fn a_large_reply_is_printed_whole_and_judged_by_what_follows_its_list() {
    let lines: String = ["value", "content", "exact"]
        .map(|form| format!("{}\n", json!({"tool": "export", "input": {"as": form}})))
        .concat();
    for via in ["cdp", "page"] {
        let results =
            run(command(&["call", "large.html", "--batch", "-", "--json", "--via", via]), &lines).lines();

        assert_eq!(
            results[0]["output"]["rows"][6999],
            json!({"id": 106_999, "name": "Row 6999 €", "done": false})
        );
        assert_eq!(results[1]["output"]["content"][0]["text"], results[0]["output"].to_string());
        assert!(results[2]["output"].as_str().unwrap().contains("9007199254740993"), "{via}");
        assert!(results.iter().all(|result| result["claim"] == "refusal"), "{via}");
    }
}

#[test]
fn a_reply_that_is_mostly_spaces_does_not_hold_up_its_page() {
    assert_eq!(wmcp(&["call", "large.html", "padded", "--json"]).json()["output"], json!([1]));
}

#[test]
fn a_test_expects_and_captures_from_the_end_of_a_large_reply() {
    let last = json!({"output": {"rows": {"$contains": {"id": 106_999}}}, "claim": "refusal"});
    let steps = json!([
        {"call": "export", "input": {"as": "content"}, "expect": last, "capture": {"id": "/rows/6999/id"}},
        {"call": "rename", "input": {"id": "{{id}}", "name": "Last"}, "expect": {"effects": {"after": "Last"}}},
        {"call": "export", "expect": {"output": {"rows": {"$not": {"$contains": {"id": 106_998}}}}}},
    ]);
    let target = fixtures().join("large.html");
    let project = Project::with(&[(
        "a.test.json",
        json!({"target": target, "tests": [{"name": "a", "steps": steps}]}),
    )]);
    let report = project.run("test --json", &[]).json();

    assert!(
        report["tests"][0]["failure"]["message"].as_str().unwrap().starts_with("output differs at /rows")
    );
    assert_eq!(report["tests"][0]["calls"].as_array().unwrap().len(), 3);
}

#[test]
fn a_change_in_a_large_store_is_found_where_it_is() {
    for (tool, input, verdict, place) in [
        ("add", r#"{"name": "Tea"}"#, "DUPLICATE_EFFECT", "localStorage:rows /7001 gained"),
        ("rename", r#"{"id": 105000, "name": "Tea"}"#, "IDEMPOTENT", "localStorage:rows /5000/name went"),
        ("file", r#"{"name": "Tea"}"#, "IDEMPOTENT", "indexedDB:app/values /rows/7000 gained"),
    ] {
        let proof = wmcp(&["check", "large.html", "--tool", tool, "--input", input, "--json"]).json();

        assert_eq!(proof["verdict"]["code"], verdict, "{}", proof["verdict"]);
        assert!(proof["verdict"]["reason"].as_str().unwrap().contains(place), "{}", proof["verdict"]);
    }
}

#[test]
fn a_change_of_thousands_of_records_says_that_not_all_were_compared() {
    let results = batch("large.html", &["finish_all", "scatter"], json!({}), &[]);

    assert_eq!(results[0]["state"][0]["after"]["done"], true);
    for (result, place) in results.iter().zip(["localStorage:rows", "the page"]) {
        assert_eq!(result["effects"][0]["tier"], "stored");
        assert_eq!(
            result["unobserved"],
            json!([format!("{place} changed in more places than are compared")])
        );
    }
}
