//! `wmcp eval smoke`.

use std::path::PathBuf;

use clap::Args;
use wmcp_evals::case_files::read_smoke_tests;
use wmcp_types::{Outcome, SuiteKind};

use crate::commands::suite;
use crate::error::CliError;
use crate::flags::{Common, SuiteArgs};
use crate::setup;

#[derive(Debug, Args)]
pub struct SmokeArgs {
    /// The page
    #[arg(long, short, alias = "target", value_name = "TARGET")]
    pub url: String,
    /// The cases, in webmcp-evals' format (repeatable)
    #[arg(long, short, required = true, value_name = "FILE")]
    pub evals: Vec<PathBuf>,
    /// The same seed gives the same values for patterns
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[command(flatten)]
    pub run: SuiteArgs,
}

pub async fn run(args: &SmokeArgs, common: &Common) -> Result<Outcome, CliError> {
    let setup = setup::read(common)?;
    let groups = read_smoke_tests(&args.evals, &args.url)?;
    suite::run(SuiteKind::Smoke, args.seed, groups, &args.run, common, &setup).await
}
