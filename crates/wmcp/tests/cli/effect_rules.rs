//! The audit's `effects` phase, and tools that appear only after a call.

use serde_json::Value;

use self::Expected::{Breaks, Honours};
use crate::smoke::audit_and_export;
use crate::support::{audit, distinct, items, probe, replay, rules, violated, wmcp};

/// What the audit says of a tool, under one rule.
#[derive(Clone, Copy)]
enum Expected {
    /// This rule and no other has a finding.
    Breaks(&'static str),
    /// This rule was measured, and no rule has a finding.
    Honours(&'static str),
}

#[track_caller]
fn expect(cases: &[(&str, Expected)], exported_rules: &[&str]) -> Value {
    let report = audit_and_export("effects", cases.iter().map(|(tool, _)| *tool), exported_rules);
    for &(tool, expected) in cases {
        let (rule, verdict, raised) = match expected {
            Breaks(rule) => (rule, "VIOLATED", rule),
            Honours(rule) => (rule, "HONOURED", ""),
        };
        let checks = items(&report, "checks", tool);
        let of_rule = checks.iter().copied().filter(|check| check["rule"] == rule);
        assert_eq!(distinct(of_rule, "verdict"), verdict, "{tool}: {checks:#?}");
        assert_eq!(rules(&report, tool), raised, "{tool}: {checks:#?}");
    }
    report
}

fn replayed(report: &Value, tool: &str) -> Value {
    replay(items(report, "findings", tool)[0]["replay"].as_str().unwrap(), &[]).json()
}

#[test]
fn the_rules_on_what_a_call_changes() {
    let cases = [
        ("save_nothing", Breaks("no-effect")),
        ("save_shown", Honours("no-effect")),
        ("save_in_memory", Honours("no-effect")),
        ("choose_second", Honours("no-effect")),
        ("store_then_refuse", Breaks("silent-effect")),
        ("refuse_then_store", Honours("silent-effect")),
        ("get_and_mark", Breaks("read-only-writes")),
        ("get_and_track", Honours("read-only-writes")),
        ("append", Breaks("duplicate-effect")),
        ("pay_ignoring_key", Breaks("duplicate-effect")),
        ("pay_by_key", Honours("duplicate-effect")),
        ("save_regardless", Breaks("ignores-cancel")),
        ("save_unless_cancelled", Honours("ignores-cancel")),
    ];
    let report = expect(&cases, &["no-effect", "read-only-writes", "duplicate-effect", "ignores-cancel"]);
    assert_eq!(replayed(&report, "save_nothing")["verdict"]["code"], "FALSE_SUCCESS");
    assert_eq!(
        ["append", "pay_ignoring_key"].map(|tool| distinct(items(&report, "findings", tool), "severity")),
        ["info", "error"]
    );
    assert_eq!(replayed(&report, "append")["verdict"]["code"], "DUPLICATE_EFFECT");
}

#[test]
fn the_rules_on_what_becomes_of_an_input() {
    let cases = [
        ("show_markup", Breaks("markup-injection")),
        ("flash_markup", Breaks("markup-injection")),
        ("show_text", Honours("markup-injection")),
        ("echo", Breaks("unmarked-echo")),
        // The hint exempts it from `unmarked-echo`. The other rule about text shows that it was sent some.
        ("echo_marked", Honours("markup-injection")),
        ("encode", Breaks("crash-on-valid-input")),
        ("pick", Breaks("crash-on-valid-input")),
    ];
    let report = expect(&cases, &["markup-injection"]);
    assert!(replayed(&report, "show_markup")["effects"].to_string().contains("#label > wmcp-marker"));
}

#[test]
fn tools_behind_a_call_are_audited_with_the_way_there() {
    let names = |report: &Value| distinct(report["targets"][0]["tools"].as_array().unwrap(), "name");
    let report = probe("deep.html", &[]);
    assert_eq!(names(&report), "go_to open_wrapping set_quantity");
    assert_eq!(violated(&report, "set_quantity"), "maximum minimum required type");
    assert_eq!(replayed(&report, "set_quantity")["claim"], "success");

    assert_eq!(names(&audit("deep.html", &["--only", "effects", "--depth", "0"])), "go_to");
    let deeper = audit("deep.html", &["--only", "effects", "--depth", "2", "--tool", "set_ribbons"]);
    assert_eq!(
        (names(&deeper), distinct(deeper["targets"][0]["tools"][0]["reachedBy"].as_array().unwrap(), "tool")),
        ("set_ribbons".into(), "go_to open_wrapping".into())
    );
    wmcp(&["audit", "deep.html", "--tool", "set_ribbons"]).assert_error(&["no tool named `set_ribbons`"]);
}
