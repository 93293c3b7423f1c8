//! Verdicts, controls and isolation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{audit, distinct, items, probe, replay, rules, saved, verdicts, violated, wmcp};

#[test]
fn each_row_of_the_verdict_table() {
    let report = probe("verdicts.html", &[]);
    for (tool, expected, raised) in [
        ("strict", "HONOURED", ""),
        ("lax", "VIOLATED", "schema-violation"),
        ("coercing", "HONOURED VIOLATED", "schema-violation"),
        ("closed", "NOT_MEASURED", ""),
        ("mute_lax", "VIOLATED", "schema-violation"),
        ("mute_strict", "NOT_MEASURED", ""),
        ("finnish", "NOT_MEASURED", ""),
        ("welsh", "NOT_MEASURED", ""),
        ("hinting", "NOT_MEASURED", ""),
        ("asking", "NOT_MEASURED", ""),
        ("accident", "HONOURED", "crash-on-invalid-input"),
        ("deliberate", "HONOURED", ""),
        ("sly", "VIOLATED", "schema-violation silent-effect"),
    ] {
        assert_eq!(
            (verdicts(&report, tool).as_str(), rules(&report, tool).as_str()),
            (expected, raised),
            "{tool}: {:#}",
            json!(items(&report, "probes", tool))
        );
    }
    assert_eq!(distinct(items(&report, "findings", "coercing"), "severity"), "warning");
    assert_eq!(items(&report, "findings", "lax").len(), 1);
    assert!(
        items(&report, "probes", "closed")[0]["reason"]
            .as_str()
            .unwrap()
            .contains(r#"examples = [{ "qty" = … }]"#)
    );
}

fn each_verdict(report: &Value, tool: &str) -> Vec<String> {
    let probes = items(report, "probes", tool);
    probes.iter().map(|probe| format!("{} {}", probe["input"], probe["verdict"])).collect()
}

#[test]
fn no_verdict_depends_on_an_earlier_probe() {
    let report = probe("stateful.html#start", &[]);
    for tool in [
        "lockout",
        "once_in_memory",
        "poisoned",
        "once_stored",
        "throttled",
        "throttled_slowly",
        "undone",
        "debounced",
        "untracked",
        "untracked_slowly",
        "first_call",
    ] {
        assert_eq!(
            (violated(&report, tool).as_str(), verdicts(&report, tool).as_str()),
            ("maximum", "HONOURED VIOLATED"),
            "{tool}"
        );
    }
    assert_eq!(verdicts(&report, "strict_draft"), "HONOURED");
    assert_eq!(verdicts(&report, "strict_spinning"), "HONOURED");
    let strict = probe(
        "stateful.html#start",
        &["--tool", "lockout", "--tool", "once_stored", "--isolation", "strict"],
    );
    for tool in ["lockout", "once_stored"] {
        assert_eq!(each_verdict(&report, tool), each_verdict(&strict, tool), "{tool}");
    }
}

#[test]
fn a_heavy_app_is_not_accused_of_what_it_stores_by_itself() {
    let server = Server::start(|request| {
        (request.path == "/bulk.js").then(|| format!("//{}", "x".repeat(110_000)).into_response())
    });
    let report = audit(&server.url("/heavy.html"), &["--only", "probes,effects"]);
    for (tool, expected, raised) in [
        ("strict", "HONOURED", false),
        ("lax", "HONOURED VIOLATED", false),
        ("sly", "HONOURED VIOLATED", true),
        ("filed", "NOT_MEASURED", false),
    ] {
        assert_eq!(verdicts(&report, tool), expected, "{tool}: {:#}", json!(items(&report, "probes", tool)));
        assert_eq!(rules(&report, tool).contains("silent-effect"), raised, "{tool}");
    }
    let checks = items(&report, "checks", "count");
    let writes = checks.iter().find(|check| check["rule"] == "read-only-writes").unwrap();
    assert_eq!(writes["verdict"], "NOT_MEASURED");
}

#[test]
fn what_the_budget_leaves_is_not_measured() {
    let page = r#"<script src="/tools.js"></script><script>
        for (const name of ["first", "last"]) tool(name, async ({ qty }) => (await sleep(900), { ok: isQty(qty) }), QTY);
    </script>"#;
    let server = Server::start(move |request| (request.path == "/slow").then(|| Html(page).into_response()));
    let report = audit(&server.url("/slow"), &["--budget", "8"]);
    for tool in ["first", "last"] {
        let probes = items(&report, "probes", tool);
        let left = probes.into_iter().filter(|probe| probe["reason"].as_str().unwrap().contains("--budget"));
        assert_eq!(distinct(left, "verdict"), "NOT_MEASURED", "{tool}: {report:#}");
    }
}

#[test]
fn the_storage_of_another_origins_frame_is_reset_too() {
    let server = Server::plain();
    let report = probe(&server.url("/frames/index.html"), &["--tool", "keep_far"]);
    assert_eq!(
        (violated(&report, "keep_far").as_str(), verdicts(&report, "keep_far").as_str()),
        ("maximum", "HONOURED VIOLATED")
    );
}

#[test]
fn a_server_that_remembers_needs_a_reset_url() {
    let taken = AtomicBool::new(false);
    let server = Server::start(move |request| match request.path.as_str() {
        "/book" => Some(
            json!({"ok": !taken.swap(true, Ordering::SeqCst), "message": "One booking a day"})
                .to_string()
                .into_response(),
        ),
        "/reset" => {
            taken.store(false, Ordering::SeqCst);
            Some(().into_response())
        }
        _ => None,
    });
    let report = probe(&server.url("/server.html"), &["--tool", "book"]);
    assert_eq!(verdicts(&report, "book"), "NOT_MEASURED");
    assert!(report["probes"][0]["reason"].as_str().unwrap().contains("reset_url"));

    let (_folder, config) = saved("wmcp.toml", "reset_url = '/reset'");
    let report = probe(&server.url("/server.html"), &["--tool", "book", "--config", &config]);
    assert_eq!(verdicts(&report, "book"), "VIOLATED");
    assert_eq!(replay(report["probes"][0]["replay"].as_str().unwrap(), &[]).json()["claim"], "success");
}

#[test]
fn no_page_loads_while_another_deals_with_the_server() {
    // Each load of the page ends the session of the one before.
    let session = AtomicUsize::new(0);
    let server = Server::start(move |request| match request.path.as_str() {
        "/" => {
            let id = session.fetch_add(1, Ordering::SeqCst) + 1;
            let execute = format!("async () => (await sleep(150), (await fetch('/session/{id}')).json())");
            Some(
                Html(format!("<script src=tools.js></script><script>tool('lax', {execute}, QTY)</script>"))
                    .into_response(),
            )
        }
        path => {
            let is_current = path.strip_prefix("/session/")? == session.load(Ordering::SeqCst).to_string();
            Some(json!({"ok": is_current}).to_string().into_response())
        }
    });
    assert_eq!(verdicts(&probe(&server.url("/"), &[]), "lax"), "VIOLATED");
}

#[test]
fn controls_come_from_many_places() {
    let report = probe("controls.html", &[]);
    let refused =
        report["controls"].as_array().unwrap().iter().filter(|control| control["accepted"] == false);
    assert_eq!(distinct(refused, "tool"), "by_example");
    assert_eq!(verdicts(&report, "pin_note"), "HONOURED");
    assert_eq!(
        replay(items(&report, "controls", "pin_note")[0]["replay"].as_str().unwrap(), &[]).json()["claim"],
        "success"
    );

    let (_folder, config) = saved("wmcp.toml", "[tools.by_example]\nexamples = [{ code = 'zq-7-hidden' }]");
    let cases = json!([{"messages": [], "expectedCall": [{"functionName": "by_example", "arguments": {"code": "zq-7-hidden"}}]}]);
    let (_other, evals) = saved("evals.json", &cases.to_string());
    for flags in [["--config", &config], ["--evals", &evals]] {
        assert_eq!(
            verdicts(
                &probe("controls.html", &[&["--tool", "by_example"], &flags[..]].concat()),
                "by_example"
            ),
            "HONOURED"
        );
    }
}

#[test]
fn forms_get_verdicts_and_say_who_refused() {
    let report = audit("forms.html", &["--only", "lint,probes"]);
    let guests = |tool, keyword: &str| {
        let probes = items(&report, "probes", tool)
            .into_iter()
            .filter(|probe| probe["path"] == "/guests" && probe["keyword"] == keyword);
        format!("{} {}", distinct(probes.clone(), "verdict"), distinct(probes, "refusedBy"))
    };
    for keyword in ["required", "minimum", "maximum", "multipleOf"] {
        assert_eq!(guests("checked", keyword), "HONOURED browser", "{keyword}");
        assert_eq!(guests("page_checked", keyword), "HONOURED page", "{keyword}");
        assert_eq!(guests("unchecked", keyword), "VIOLATED null", "{keyword}");
        assert_eq!(guests("navigating", keyword), "VIOLATED null", "{keyword}");
    }
    assert_eq!(violated(&report, "checked"), "", "a slider clamps its value, which is no violation");
    assert!(rules(&report, "sloppy").contains("form-issue"));
    let violation = items(&report, "findings", "unchecked")[0];
    assert_eq!(violation["source"], "forms.html:7");
    assert_eq!(replay(violation["replay"].as_str().unwrap(), &[]).json()["claim"], "success");
}

#[test]
fn one_bad_tool_does_not_end_the_audit() {
    let report = audit("troubled.html", &["--timeout", "2500"]);
    for (tool, rule) in [
        ("deep", "invalid-schema"),
        ("crashingly_deep", "invalid-schema"),
        ("endless", "invalid-schema"),
        ("banana", "invalid-schema"),
        ("hangs", "never-returns"),
        ("loops", "never-returns"),
        ("crashes", "never-returns"),
        ("wordy", "long-output"),
        ("bad name", "registration-failed"),
    ] {
        assert!(rules(&report, tool).contains(rule), "{tool}: {}", rules(&report, tool));
    }
    for tool in ["deep", "crashingly_deep", "endless", "hangs"] {
        assert_eq!(verdicts(&report, tool), "NOT_MEASURED", "{tool}");
    }
    assert_eq!(violated(&report, "banana"), "enum required");
    assert_eq!(
        (verdicts(&report, "loops").as_str(), verdicts(&report, "sound").as_str()),
        ("HONOURED NOT_MEASURED", "HONOURED")
    );
}

#[test]
fn the_bistro_is_clean() {
    let ran = wmcp(&["audit", "demo:bistro", "--allow-consequential", "--fail-on", "info", "--json"]);
    let report = ran.json();
    assert_eq!((ran.code, &report["findings"], &report["version"]), (0, &json!([]), &json!(1)));
    assert_eq!(verdicts(&report, "find_tables"), "HONOURED");
    assert_eq!(items(&report, "controls", "book_table")[0]["result"]["status"], "awaiting_user");
}

#[test]
fn the_shop_shows_its_faults_with_evidence() {
    let ran = wmcp(&["audit", "demo:shop"]);
    assert_eq!(ran.code, 1);
    for expected in [
        "VIOLATED  /quantity",
        "demo/shop/app.js:",
        "storage localStorage:cart /lines/0",
        "silent-effect",
        "example-breaks-schema",
        "9 violated",
        "0 not measured",
    ] {
        assert!(ran.stdout.contains(expected), "`{expected}` is not in:\n{}", ran.stdout);
    }
    assert!(ran.stdout.lines().count() < 80 && ran.stderr.contains("add_to_cart"));
    let line = ran
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("replay").filter(|line| line.contains("add_to_cart")))
        .unwrap();
    assert_eq!(replay(line, &[]).json()["claim"], "success");
}

#[test]
fn measuring_nothing_is_no_pass() {
    wmcp(&["audit", "verdicts.html", "--tool", "closed"]).assert_error(&["Nothing was measured"]);
    wmcp(&["audit", "verdicts.html", "--tool", "stritc"]).assert_error(&["Did you mean `strict`?"]);
}
