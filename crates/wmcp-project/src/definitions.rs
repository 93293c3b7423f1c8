//! The lint and the probes of tool definitions in a file, which need no browser.

use std::path::{Path, PathBuf};
use std::time::Instant;

use indexmap::IndexMap;
use serde_json::{Value, json};
use wmcp_schema::lint::{Origin, lint};
use wmcp_schema::{Clues, Fill, InputMaker, Picks, PlannedProbe, Schema, plan_probes};
use wmcp_types::json::empty_object;
use wmcp_types::{AuditReport, Finding, Phase, Source, TargetReport, Tool};
use wmcp_verify::{Replay, Secrets, VerifyError};

use crate::config::Config;
use crate::environment::environment;
use crate::error::ProjectError;
use crate::files;

pub fn lint_files(paths: &[PathBuf], config: &Config) -> Result<AuditReport, ProjectError> {
    let started = Instant::now();
    let mut report = AuditReport::new(environment(vec![Phase::Lint]));
    for path in paths {
        let name = wmcp_os::paths::portable(path);
        let mut tools = files::read_tools(path)?;
        // A file may gather the tools of many pages, which an agent never sees together.
        let mut pages = IndexMap::<String, Vec<Tool>>::new();
        for tool in &mut tools {
            tool.source.get_or_insert_with(|| Source { file: name.clone(), line: None, column: None });
            pages.entry(tool.frame.clone()).or_default().push(tool.clone());
        }
        let replay = Replay::new(&name, Secrets::default()).lint();
        let findings = pages.values().flat_map(|tools| lint(tools, Origin::File));
        report.findings.extend(findings.map(|finding| Finding {
            target: Some(name.clone()),
            replay: Some(replay.clone()),
            ..finding
        }));
        report.targets.push(TargetReport { target: name, tools, ..TargetReport::default() });
    }
    config.levels.apply(&mut report.findings);
    report.summarize(started.elapsed().as_secs_f64());
    Ok(report)
}

/// The audit's probes of the tools in `only`, or of all if that is empty, as `runProbes` of wmcp-kit takes them.
pub fn probes(path: &Path, only: &[String], seed: u64, config: &Config) -> Result<Vec<Value>, ProjectError> {
    let tools = files::read_tools(path)?;
    let known: Vec<String> = tools.iter().map(|tool| tool.name.clone()).collect();
    if let Some(name) = only.iter().find(|name| !known.contains(name)) {
        return Err(VerifyError::NoSuchTool { name: name.clone(), known }.into());
    }
    let chosen = tools.iter().filter(|tool| only.is_empty() || only.contains(&tool.name));
    let examples = |tool: &Tool| config.tools.get(&tool.name).map_or(&[][..], |settings| &settings.examples);
    Ok(chosen.flat_map(|tool| probes_of(tool, examples(tool), seed)).collect())
}

fn probes_of(tool: &Tool, examples: &[Value], seed: u64) -> Vec<Value> {
    let planned = match Schema::compile(tool.input_schema.as_ref().unwrap_or(&empty_object())) {
        Ok(schema) => {
            let maker = InputMaker {
                tool,
                schema: &schema,
                clues: &Clues::default(),
                seed,
                today: jiff::Zoned::now().date(),
            };
            let given =
                examples.iter().map(|example| maker.completed(example)).chain(maker.declared_inputs());
            let made = [Fill::Required, Fill::All]
                .into_iter()
                .filter_map(|fill| Some(maker.make(fill, &Picks::new())?.input));
            plan_probes(&maker, given.chain(made).find(|input| schema.accepts(input)).as_ref())
        }
        Err(error) => vec![PlannedProbe {
            path: String::new(),
            keyword: "inputSchema".into(),
            constraint: Value::Null,
            mutation: Err(error.to_string()),
        }],
    };
    let written = |PlannedProbe { path, keyword, constraint, mutation }| {
        let mut probe = json!({"tool": tool.name, "path": path, "keyword": keyword, "constraint": constraint, "input": null, "control": null});
        match mutation {
            Ok(mutation) => {
                probe["input"] = mutation.input;
                probe["control"] = mutation.control;
            }
            Err(reason) => probe["reason"] = json!(reason),
        }
        probe
    };
    planned.into_iter().map(written).collect()
}
