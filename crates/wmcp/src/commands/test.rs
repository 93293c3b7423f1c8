//! `wmcp test`.

use std::path::PathBuf;

use clap::Args;
use wmcp_project::Config;
use wmcp_project::scenarios::Scenarios;
use wmcp_project::watch::Watch;
use wmcp_types::{Outcome, SuiteKind};
use wmcp_verify::scenario::SCHEMA;

use super::suite;
use crate::error::CliError;
use crate::flags::{Common, SuiteArgs};
use crate::{output, setup, signals};

#[derive(Debug, Args)]
pub struct TestArgs {
    /// Scenario files in YAML or JSON, or folders with *.test.yaml in them [default: this folder]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Run them against this page, whatever the files say
    #[arg(long, value_name = "TARGET")]
    pub target: Option<String>,
    /// Run them again whenever a file changes
    #[arg(long)]
    pub watch: bool,
    /// Print the JSON Schema of a scenario file, for an editor
    #[arg(long, conflicts_with = "files")]
    pub schema: bool,
    #[command(flatten)]
    pub run: SuiteArgs,
}

pub async fn run(args: &TestArgs, common: &Common) -> Result<Outcome, CliError> {
    if args.schema {
        output::print(SCHEMA);
        return Ok(Outcome::Passed);
    }
    let paths = if args.files.is_empty() { vec![".".into()] } else { args.files.clone() };
    let scenarios = Scenarios { paths, target: args.target.clone() };
    if !args.watch {
        return run_once(&scenarios, &args.run, common).await;
    }
    let own_files: Vec<PathBuf> = args.run.reports.iter().chain([&args.run.output_dir]).cloned().collect();
    loop {
        let config = Config::load(common.config.as_deref()).unwrap_or_default();
        let watch = Watch::start(&scenarios.sources(&config), &own_files)?;
        if let Err(error) = run_once(&scenarios, &args.run, common).await {
            output::error(&error, common.json);
        }
        if signals::was_interrupted() {
            return Ok(Outcome::CouldNotTell);
        }
        output::check()?;
        output::note("watching for changes; Ctrl-C ends this\n");
        watch.changed().await;
    }
}

async fn run_once(scenarios: &Scenarios, args: &SuiteArgs, common: &Common) -> Result<Outcome, CliError> {
    let setup = setup::read(common)?;
    suite::run(SuiteKind::Test, 0, scenarios.read(&setup.config)?, args, common, &setup).await
}
