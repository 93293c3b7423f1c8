//! An audit's findings as regression cases, which fail until the fault is mended.

use serde_json::{Value, json};
use wmcp_judge::accident::{ENGINE_WORDING, engine_error};
use wmcp_schema::Matcher;
use wmcp_types::{AuditReport, Claim, Finding, Probe, Status, Step, TargetReport, Tool, ToolKind, Verdict};

use super::template::escaped;

#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    pub name: String,
    pub target: String,
    /// The calls that come first.
    before: Vec<Step>,
    step: Step,
    expect: Value,
    is_cancelled: bool,
}

/// A finding about a definition has no call to repeat, and gives none.
pub fn regressions(report: &AuditReport) -> Vec<Regression> {
    report.findings.iter().flat_map(|finding| of_finding(report, finding).unwrap_or_default()).collect()
}

fn of_finding(report: &AuditReport, finding: &Finding) -> Option<Vec<Regression>> {
    let (name, target) = (finding.tool.as_ref()?, finding.target.as_ref()?);
    let page = report.targets.iter().find(|page| page.target == *target)?;
    let tool = page.tools.iter().find(|tool| tool.name == *name && tool.source == finding.source)?;
    let control = report.controls.iter().find(|control| control.target == *target && control.tool == *name);
    let case = |detail: &str, input: &Value, expect: Value| Regression {
        name: [&finding.rule, name, finding.path.as_deref().unwrap_or_default(), detail]
            .join(" ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        target: target.clone(),
        before: control.map_or(&tool.reached_by, |control| &control.setup).clone(),
        step: step_for(page, tool, input),
        expect,
        is_cancelled: false,
    };
    let is_own = |probe: &&Probe| {
        probe.target == *target
            && probe.tool == *name
            && probe.frame == tool.frame
            && Some(&probe.path) == finding.path.as_ref()
    };
    let probes =
        || report.probes.iter().filter(is_own).filter_map(|probe| Some((probe, probe.result.as_ref()?)));
    let evidence = finding.evidence.as_ref().map(|evidence| &evidence.input);
    let shown = |wanted: &dyn Fn(&Probe, &wmcp_types::CallResult) -> bool| {
        evidence
            .or_else(|| probes().find(|(probe, result)| wanted(probe, result)).map(|(probe, _)| &probe.input))
    };
    let no_accident = json!({"$pattern": format!("^(?![^]*({ENGINE_WORDING}))")});
    let one = match finding.rule.as_str() {
        "schema-violation" => {
            let accepted = probes().filter(|(probe, result)| {
                probe.verdict == Verdict::Violated && result.claim != Claim::Refusal
            });
            let mut cases: Vec<Regression> = accepted
                .map(|(probe, _)| case(&probe.keyword, &probe.input, json!({"claim": "refusal"})))
                .collect();
            cases.dedup_by(|later, first| later.name == first.name);
            return Some(cases);
        }
        "silent-effect" => {
            let input =
                shown(&|probe, result| probe.verdict == Verdict::Violated && result.claim == Claim::Refusal)?;
            case("", input, json!({"effects": "nothing-stored"}))
        }
        "crash-on-invalid-input" | "crash-on-valid-input" => {
            let input = shown(&|_, result| result.reply.error.as_deref().and_then(engine_error).is_some())?;
            let calls = finding.evidence.iter().flat_map(|evidence| &evidence.calls);
            calls
                .clone()
                .all(|call| call.reply.error.is_some())
                .then(|| case("", input, json!({"error": no_accident})))?
        }
        "never-returns" => {
            let input = shown(&|_, result| matches!(result.reply.status, Status::Timeout | Status::Crashed));
            case(
                "",
                input.or(control.map(|control| &control.input))?,
                json!({"status": {"$pattern": "^(?!timeout|crashed)"}}),
            )
        }
        "read-only-writes" => case("", evidence?, json!({"effects": "nothing-stored"})),
        "no-effect" => case("", evidence?, json!({"effects": "some"})),
        "ignores-cancel" => {
            Regression { is_cancelled: true, ..case("", evidence?, json!({"effects": "none"})) }
        }
        "markup-injection" => case("", evidence?, json!({"effects": "no-marker"})),
        "duplicate-effect" => {
            let mut repeated = case("", evidence?, json!({"effects": "none"}));
            repeated.before.push(repeated.step.clone());
            repeated
        }
        _ => return None,
    };
    Some(vec![one])
}

/// The step that calls a tool of a page as the audit does.
pub(super) fn step_for(page: &TargetReport, tool: &Tool, input: &Value) -> Step {
    let is_shared = page.tools.iter().filter(|other| other.name == tool.name).count() > 1;
    let origin = wmcp_types::net::origin_of(&page.url).unwrap_or_default();
    Step {
        frame: (is_shared && tool.frame != page.url)
            .then(|| tool.frame.trim_start_matches(&origin).to_owned()),
        submit: tool.kind == ToolKind::Declarative && !tool.annotations.autosubmit,
        ..Step::new(&tool.name, input.clone())
    }
}

pub(crate) fn call_step(verb: &str, step: &Step) -> Value {
    let mut written = json!({verb: step.tool, "input": step.input});
    if let Some(frame) = &step.frame {
        written["frame"] = json!(frame);
    }
    if step.submit && verb == "call" {
        written["submit"] = json!(true);
    }
    written
}

/// A scenario file. A test names its target only where that is not the first one's.
pub fn to_scenario(cases: &[Regression]) -> Value {
    let target = cases.first().map(|case| &case.target);
    let test = |case: &Regression| {
        let mut steps: Vec<Value> = case.before.iter().map(|step| call_step("call", step)).collect();
        let mut last = call_step(if case.is_cancelled { "start" } else { "call" }, &case.step);
        if case.is_cancelled {
            steps.push(std::mem::replace(&mut last, json!({"cancel": case.step.tool})));
        }
        last["expect"] = case.expect.clone();
        steps.push(last);
        let mut test = json!({"name": case.name});
        if Some(&case.target) != target {
            test["target"] = json!(case.target);
        }
        test["steps"] = escaped(steps.into());
        test
    };
    json!({"target": target, "tests": cases.iter().map(test).collect::<Vec<_>>()})
}

/// An `evals.json` for `eval smoke`. It has no way to cancel a call, so such cases are left out.
pub fn to_evals(cases: &[Regression]) -> Value {
    let case = |case: &Regression| {
        let mut last = expected_call(&case.step);
        last["expect"] = case.expect.clone();
        let request = format!("Call {} with exactly this input: {}", case.step.tool, case.step.input);
        let calls: Vec<Value> = case.before.iter().map(expected_call).chain([last]).collect();
        json!({"name": case.name, "messages": [{"role": "user", "type": "message", "content": request}], "expectedCall": calls})
    };
    cases.iter().filter(|case| !case.is_cancelled).map(case).collect()
}

pub(super) fn expected_call(step: &Step) -> Value {
    let is_literal =
        Matcher::new(&step.input).is_ok_and(|pattern| pattern.literal().as_ref() == Some(&step.input));
    let mut call = call_step("call", step);
    let fields =
        call.as_object_mut().into_iter().flat_map(|fields| std::mem::take(fields).into_iter().skip(2));
    let arguments = if is_literal { step.input.clone() } else { json!({"$eq": step.input}) };
    [("functionName".to_owned(), json!(step.tool)), ("arguments".to_owned(), arguments)]
        .into_iter()
        .chain(fields)
        .collect::<Value>()
}
