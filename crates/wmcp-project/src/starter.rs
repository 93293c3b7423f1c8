//! A project's first `wmcp.toml`, test and evals, from the inputs that a page's tools accept.

use indexmap::IndexMap;
use toml_edit::Key;
use wmcp_types::{AuditReport, TargetReport};
use wmcp_verify::audit::AuditOptions;
use wmcp_verify::scenario::{first_evals, first_scenario};

use crate::auditing::{Audited, default_options};
use crate::error::ProjectError;
use crate::files;
use crate::setup::Setup;

const SCENARIO_NOTE: &str =
    "# Run with `wmcp test`. Each input was accepted once; add what the reply and the page must show.\n";

pub struct Starter {
    pub target: String,
    /// Each name with its text.
    pub files: [(&'static str, String); 3],
    /// The tools that were not called, or accepted no input.
    pub untested: Vec<String>,
}

impl Starter {
    /// For an audit that only finds an input for each tool.
    pub fn audit_options(setup: &Setup, allow_writes: bool) -> AuditOptions {
        AuditOptions {
            phases: Vec::new(),
            finds_controls: true,
            crawl: true,
            allow_writes,
            ..default_options(setup)
        }
    }

    /// From that audit of one target.
    pub fn of(Audited { report, loss }: Audited, _setup: &Setup) -> Result<Self, ProjectError> {
        if let Some(loss) = loss {
            return Err(loss);
        }
        let page = &report.targets[0];
        if let Some(cause) = page.diagnosis.first() {
            return Err(ProjectError::malformed(&page.target, &cause.message, &cause.remedy));
        }
        let scenario = files::to_yaml(&first_scenario(&report, page, &page.target));
        let files = [
            ("wmcp.toml", settings(&report, page)),
            ("wmcp.test.yaml", format!("{SCENARIO_NOTE}{scenario}")),
            ("evals.json", wmcp_report::json(&first_evals(&report, page)) + "\n"),
        ];
        let is_tested = |name: &str| {
            let mut controls = report.controls.iter();
            controls.any(|control| control.tool == name && control.accepted && control.result.passed())
        };
        let names = page.tools.iter().map(|tool| tool.name.clone());
        let untested = names.filter(|name| !is_tested(name)).collect();
        Ok(Self { target: page.target.clone(), files, untested })
    }
}

fn settings(report: &AuditReport, page: &TargetReport) -> String {
    let mut examples = IndexMap::new();
    for control in report.controls.iter().filter(|control| control.accepted && control.references.is_empty())
    {
        if let Ok(toml::Value::Table(example)) = toml::Value::try_from(&control.input)
            && !example.is_empty()
        {
            examples.insert(&control.tool, toml::Value::Table(example));
        }
    }
    let target = toml::Value::from(page.target.as_str());
    let mut text = format!(
        "# Audited when no target is named.\ntargets = [{target}]\n\n# Follow links to the tools of other routes.\ncrawl = true\n\n# Called before every clean page, if your server keeps state.\n# reset_url = \"/test/reset\"\n"
    );
    for (tool, example) in examples {
        text += &format!("\n[tools.{}]\nexamples = [{example}]\n", Key::new(tool));
    }
    text
}
