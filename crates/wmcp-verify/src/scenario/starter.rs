//! A first scenario and a first `evals.json`, from the inputs that a page's tools accepted.

use serde_json::{Value, json};
use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{AuditReport, Claim, Control, ShownStep, Step, TargetReport, Tool};

use super::export::{expected_call, is_plain_call, step_for, templated, test_steps};

fn accepted<'r>(
    report: &'r AuditReport,
    page: &'r TargetReport,
) -> impl Iterator<Item = (&'r Tool, &'r Control, Step)> {
    report.controls.iter().filter(|control| control.accepted && control.result.passed()).filter_map(
        |control| {
            let tool = page.tools.iter().find(|tool| tool.name == control.tool)?;
            Some((tool, control, step_for(page, tool, &templated(control, &control.input, None))))
        },
    )
}

/// `target` is how the file names the page.
pub fn first_scenario(report: &AuditReport, page: &TargetReport, target: &str) -> Value {
    let names: indexmap::IndexSet<&String> =
        page.tools.iter().filter(|tool| tool.reached_by.is_empty()).map(|tool| &tool.name).collect();
    let offers =
        json!({"name": "the page offers its tools", "steps": [{"expect": {"tools": {"includes": names}}}]});
    let test = |(tool, control, step): (&Tool, &Control, Step)| {
        let expect = if control.result.claim == Claim::Success {
            json!({"claim": "success"})
        } else {
            json!({"status": control.result.reply.status})
        };
        let last = ShownStep { expect: Some(expect), ..step.into() };
        let steps: Vec<ShownStep> =
            control.setup.iter().cloned().map(ShownStep::from).chain([last]).collect();
        json!({"name": format!("{} accepts a valid input", tool.name), "steps": test_steps(&steps)})
    };
    let tests: Value = [offers].into_iter().chain(accepted(report, page).map(test)).collect();
    json!({"target": target, "tests": tests})
}

/// The last case expects no call, so the file is never empty.
pub fn first_evals(report: &AuditReport, page: &TargetReport) -> Value {
    let case = |name: &str, request: String, expected: Value| json!({"name": name, "messages": [{"role": "user", "type": "message", "content": request}], "expectedCall": expected});
    let of_tool = |(tool, control, step): (&Tool, &Control, Step)| {
        let task = clip(tool.description.split(". ").next().unwrap_or_default().trim_end_matches('.'), 200);
        let values: Vec<String> = step
            .input
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}: {}", plain(value)))
            .collect();
        let details = if values.is_empty() { String::new() } else { format!(" ({})", values.join(", ")) };
        let mut made =
            case(&tool.name, format!("Please do this: {task}{details}."), json!([expected_call(&step)]));
        if !control.setup.is_empty() {
            made["setup"] = control.setup.iter().map(|step| json!({"functionName": step.tool, "arguments": step.input, "frame": step.frame, "submit": step.submit})).collect();
        }
        made
    };
    let offered = accepted(report, page)
        .filter(|(tool, control, _)| !tool.annotations.debugging && control.setup.iter().all(is_plain_call));
    offered
        .map(of_tool)
        .chain([case("small talk needs no tool", "Thank you, that is all.".into(), Value::Null)])
        .collect()
}
