//! What needs no browser: lint, explain, and bad input.

use serde_json::json;

use crate::support::{command, rules, run, saved, wmcp};

fn without_browser(args: &[&str]) -> crate::support::Run {
    let mut command = command(args);
    command.env("WMCP_CHROME", "no-such-browser");
    run(command, "")
}

#[test]
fn lint_reads_a_file_and_heeds_levels() {
    let tools = json!({"tools": [{"name": "delete_all", "description": "Deletes every note.", "annotations": {"readOnlyHint": true}}]});
    let (_folder, path) = saved("tools.json", &format!("\u{feff}{tools:#}").replace('\n', "\r\n"));
    let ran = without_browser(&["lint", &path, "--json"]);
    assert_eq!((ran.code, rules(&ran.json(), "delete_all").as_str()), (0, "read-only-mismatch"));
    assert_eq!(without_browser(&["lint", &path, "--fail-on", "warning"]).code, 1);
    for (level, code) in [("error", 1), ("off", 0)] {
        let (_other, config) = saved("wmcp.toml", &format!("[rules]\nread-only-mismatch = '{level}'"));
        assert_eq!(without_browser(&["lint", &path, "--config", &config, "--fail-on", "warning"]).code, code);
    }
}

#[test]
fn lint_survives_a_very_deep_schema() {
    let schema = r#"{"properties":{"a":"#.repeat(300) + "{}" + &"}}".repeat(300);
    let (_folder, path) = saved(
        "tools.json",
        &format!(r#"[{{"name": "a", "description": "Deep one", "inputSchema": {schema}}}]"#),
    );
    let ran = without_browser(&["lint", &path]);
    assert!(ran.code == 1 && ran.stdout.contains("601 levels deep"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn bad_input_names_its_cause() {
    let (_folder, broken) = saved("broken.json", "[{\"name\": \"a\",\n}]");
    let (_other, empty) = saved("empty.json", "[]");
    for (args, words) in [
        (&["lint", &broken][..], &["broken.json", "line 2"][..]),
        (&["lint", &empty], &["no tool definitions"]),
        (&["lint", "absent.json"], &["cannot read absent.json"]),
        (&["audit"], &["no target"]),
        (&["audit", "demo:cafe"], &["demo:bistro, demo:refunds, demo:shop, demo:tasks"]),
        (&["audit", "./dist"], &["no such file or folder"]),
        (&["audit", "demo:shop", "--config", &broken], &["broken.json, line"]),
        (&["audit", "demo:shop", "--storage-state", &empty], &["neither cookies nor origins"]),
        (&["audit", "demo:shop", "--header", "secret"], &["--header", "colon"]),
        (&["call", "demo:shop", "a", "{a: 1}"], &["not valid JSON"]),
        (&["call", "demo:shop", "a", "[1]"], &["must be a JSON object"]),
        (&["list", "demo:shop"], &["no-such-browser", "--chrome"]),
        (&["explain", "schema-violaton"], &["Did you mean `schema-violation`?"]),
    ] {
        without_browser(args).assert_error(words);
    }
    assert_eq!(without_browser(&["list", "demo:shop", "--json"]).json()["code"], "no-browser");
    wmcp(&["list", "demo:shop", "--chrome", "false"]).assert_error(&["did not start"]);
}

/// `WMCP_UPDATE_DOCS=1 cargo test the_rules_page` writes the page again.
#[test]
fn the_rules_page_is_current() {
    let listed = without_browser(&["explain", "--json"]).json();
    let mut page = "# Rules\n\n`wmcp explain RULE` prints the same text. `[rules]` in [wmcp.toml](configuration.md) changes a severity or switches a rule off.\n".to_owned();
    for rule in listed["rules"].as_array().unwrap() {
        let [id, severity, summary, why, fix, bad, good] =
            ["id", "severity", "summary", "why", "fix", "bad", "good"]
                .map(|field| rule[field].as_str().unwrap());
        page += &format!(
            "\n## {id}\n\n**{severity}.** {summary} {why}\n\n{fix}\n\n```\nbad:  {bad}\ngood: {good}\n```\n"
        );
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
    if std::env::var_os("WMCP_UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page);
}
