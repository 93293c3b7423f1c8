//! `wmcp lint`.

use std::time::Instant;

use indexmap::IndexMap;
use wmcp_schema::lint::{Origin, lint};
use wmcp_types::{AuditReport, Finding, Outcome, Phase, Source, TargetReport, Tool};
use wmcp_verify::{Replay, Secrets};

use crate::cli::{Common, LintArgs};
use crate::config::Config;
use crate::error::CliError;
use crate::files;

pub fn run(args: &LintArgs, common: &Common) -> Result<Outcome, CliError> {
    let started = Instant::now();
    let config = Config::load(common.config.as_deref())?;
    let mut report = AuditReport::new(super::environment(vec![Phase::Lint]));
    for path in &args.files {
        let name = path.display().to_string();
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
    super::conclude(&mut report, None, &args.verdict, common.json)
}
