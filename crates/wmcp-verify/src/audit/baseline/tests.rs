use serde_json::{Value, json};
use wmcp_types::{AuditReport, Environment, Outcome, Phase};

use super::{Baseline, Scope};

/// Each row is a tool, a constraint or a rule, and its verdict. A violated one is a finding too.
fn report(target: &str, rows: &[(&str, &str, &str)]) -> AuditReport {
    let phases = vec![Phase::Probes, Phase::Effects];
    let mut report = json!(AuditReport::new(Environment { phases, ..Environment::default() }));
    let tools: Vec<Value> = rows.iter().map(|(tool, ..)| json!({"name": tool})).collect();
    report["targets"] = json!([{"target": target, "url": "", "tools": tools, "diagnosis": []}]);
    let mut push = |list: &str, item| report[list].as_array_mut().unwrap().push(item);
    for (tool, measure, verdict) in rows {
        let (path, keyword) =
            measure.split_once(' ').map_or((None, *measure), |(path, keyword)| (Some(path), keyword));
        let item = json!({"target": target, "tool": tool, "frame": "", "verdict": verdict, "reason": "why",
            "path": path, "keyword": keyword, "rule": keyword, "input": 1, "replay": "", "constraint": 1, "control": 1});
        push(if path.is_some() { "probes" } else { "checks" }, item);
        if *verdict == "VIOLATED" {
            let rule = if path.is_some() { "schema-violation" } else { keyword };
            push(
                "findings",
                json!({"rule": rule, "severity": "error", "tool": tool, "message": "", "path": path, "target": target}),
            );
        }
    }
    serde_json::from_value(report).unwrap()
}

const OLD: [(&str, &str, &str); 4] = [
    ("add", "/qty minimum", "VIOLATED"),
    ("add", "/qty type", "HONOURED"),
    ("add", "no-effect", "VIOLATED"),
    ("get", "/id type", "HONOURED"),
];

/// The outcome, what is lost and what is fixed, with `OLD` as the baseline and `change` in place of its row.
fn gate(change: (usize, Option<&str>), scope: &Scope) -> (Outcome, String, String) {
    let mut rows = OLD.to_vec();
    match change {
        (row, Some(verdict)) => rows[row].2 = verdict,
        (row, None) => drop(rows.remove(row)),
    }
    let mut now = report("localhost:2", &rows);
    let text = Baseline::of(&report("localhost:1", &OLD)).to_text();
    serde_json::from_str::<Baseline>(&text).unwrap().apply(&mut now, scope);
    let lost = now.gate.lost.iter().map(|lost| format!("{} {}", lost.tool, lost.measures.join(",")));
    (now.outcome(now.fail_on), lost.collect(), now.gate.fixed.iter().map(|fixed| fixed.title()).collect())
}

#[test]
fn a_change_is_known_new_fixed_or_lost() {
    use Outcome::{CouldNotTell, Failed, Passed};
    for (change, outcome, lost, fixed) in [
        ((0, Some("VIOLATED")), Passed, "", ""),
        ((3, Some("VIOLATED")), Failed, "", ""),
        ((0, Some("HONOURED")), Passed, "", "schema-violation add /qty"),
        ((2, Some("HONOURED")), Passed, "", "no-effect add"),
        ((0, Some("NOT_MEASURED")), CouldNotTell, "add /qty minimum", ""),
        ((2, Some("NOT_MEASURED")), CouldNotTell, "add no-effect", ""),
        ((3, None), CouldNotTell, "get /id type", ""),
        ((1, None), Passed, "", ""),
    ] {
        assert_eq!(gate(change, &Scope::default()), (outcome, lost.into(), fixed.into()), "{change:?}");
    }
}

#[test]
fn what_a_run_leaves_out_is_neither_lost_nor_fixed() {
    let only_add = Scope { tools: vec!["add".into()], ..Scope::default() };
    assert_eq!(gate((3, None), &only_add), (Outcome::Passed, String::new(), String::new()));
    let mut silenced = Scope::default();
    silenced.levels.set("no-effect", Some("add"), None);
    assert_eq!(gate((2, None), &silenced), (Outcome::Passed, String::new(), String::new()));
}

#[test]
fn the_file_does_not_depend_on_the_order_of_the_work() {
    let reversed: Vec<_> = OLD.into_iter().rev().collect();
    assert_eq!(Baseline::of(&report("a", &OLD)).to_text(), Baseline::of(&report("a", &reversed)).to_text());
}

#[test]
fn a_floor_is_held_to_the_share_of_probes_and_a_pass_names_the_rest() {
    let mut half = report("a", &[("add", "/a type", "HONOURED"), ("add", "/b type", "NOT_MEASURED")]);
    for (floor, verdict) in [(50.0, "Passed, with 1 of 2 probes not measured"), (50.5, "Could not tell")] {
        half.gate.min_measured = Some(floor);
        assert_eq!(half.verdict(), verdict);
    }
}

#[test]
fn a_new_fault_explains_a_loss_of_its_own_tool_only() {
    for (faulty, outcome) in [(1, Outcome::Failed), (3, Outcome::CouldNotTell)] {
        let mut rows = OLD;
        (rows[2].2, rows[faulty].2) = ("NOT_MEASURED", "VIOLATED");
        let mut now = report("a", &rows);
        super::apply_baseline(&mut now, &report("a", &OLD));
        assert_eq!(now.outcome(now.fail_on), outcome);
    }
}
