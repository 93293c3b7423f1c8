//! `wmcp init`.

use std::path::Path;

use serde_json::json;
use wmcp_report::terminal;
use wmcp_types::text::escape_hidden;
use wmcp_types::{AuditReport, Outcome};
use wmcp_verify::audit::AuditOptions;
use wmcp_verify::scenario::{first_evals, first_scenario};

use crate::auditing::{Audited, default_options, perform};
use crate::cli::{Common, InitArgs};
use crate::error::CliError;
use crate::output::Progress;
use crate::setup::Setup;
use crate::{files, output};

const SCENARIO_NOTE: &str =
    "# Run with `wmcp test`. Each input was accepted once; add what the reply and the page must show.\n";

pub async fn run(args: &InitArgs, common: &Common) -> Result<Outcome, CliError> {
    let (setup, progress) = (Setup::read(common)?, Progress::new());
    let options = AuditOptions {
        phases: Vec::new(),
        finds_controls: true,
        allow_writes: args.allow_writes,
        ..default_options(&setup)
    };
    let Audited { mut report, loss } =
        perform(std::slice::from_ref(&args.target), 1, &options, &setup, &|event, target| {
            progress.show(event, target)
        })
        .await?;
    drop(progress);
    if let Some(loss) = loss {
        return Err(loss);
    }
    // Every command makes the project's own set-up calls first.
    report
        .controls
        .iter_mut()
        .for_each(|control| drop(control.setup.drain(..setup.steps.len().min(control.setup.len()))));
    let page = &report.targets[0];
    if let Some(cause) = page.diagnosis.first() {
        return Err(CliError::malformed(&page.target, &cause.message, &cause.remedy));
    }
    let texts = [
        ("wmcp.toml", settings(&report)),
        (
            "wmcp.test.yaml",
            format!("{SCENARIO_NOTE}{}", files::to_yaml(&first_scenario(&report, page, &page.target))),
        ),
        ("evals.json", wmcp_report::json(&first_evals(&report, page)) + "\n"),
    ];
    let (kept, written): (Vec<_>, Vec<_>) =
        texts.into_iter().partition(|(name, _)| !args.force && Path::new(name).exists());
    for (name, text) in &written {
        files::set_aside(Path::new(name), text)?;
        files::write(Path::new(name), text)?;
    }
    let [kept, written] =
        [kept, written].map(|texts| texts.into_iter().map(|(name, _)| name).collect::<Vec<_>>());
    kept.iter().for_each(|name| {
        output::note(&terminal::warning(&format!("{name} exists, and was left as it is; --force writes it")))
    });
    let is_tested = |name: &&str| {
        report
            .controls
            .iter()
            .any(|control| control.tool == *name && control.accepted && control.result.passed())
    };
    let untested: Vec<&str> =
        page.tools.iter().map(|tool| tool.name.as_str()).filter(|name| !is_tested(name)).collect();
    let wrote: String = written.iter().map(|name| format!("wrote {name}\n")).collect();
    let gaps = if untested.is_empty() {
        String::new()
    } else {
        format!(
            "These were not called, or accepted no input, and need a test of yours: {}\n",
            escape_hidden(&untested.join(", "))
        )
    };
    let text = format!(
        "{wrote}{gaps}\nNext: wmcp audit, wmcp test, and wmcp eval smoke -u {} -e evals.json\n",
        escape_hidden(&page.target)
    );
    output::print_either(
        common.json,
        &json!({"written": written, "kept": kept, "untested": untested}),
        &text,
    );
    Ok(Outcome::Passed)
}

fn settings(report: &AuditReport) -> String {
    let target = toml::Value::from(report.targets[0].target.as_str());
    let mut text = format!(
        "# Audited when no target is named.\ntargets = [{target}]\n\n# Called before every clean page, if your server keeps state.\n# reset_url = \"/test/reset\"\n"
    );
    let accepted = report.controls.iter().filter(|control| {
        control.accepted && control.input.as_object().is_some_and(|fields| !fields.is_empty())
    });
    let examples: indexmap::IndexMap<_, _> = accepted
        .filter_map(|control| Some((&control.tool, toml::Value::try_from(&control.input).ok()?)))
        .collect();
    for (tool, example) in examples {
        let is_bare =
            tool.chars().all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
        let key = if is_bare { tool.clone() } else { json!(tool).to_string() };
        text += &format!("\n[tools.{key}]\nexamples = [{example}]\n");
    }
    text
}
