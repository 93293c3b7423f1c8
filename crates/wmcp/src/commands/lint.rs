//! `wmcp lint`.

use std::path::PathBuf;

use clap::Args;
use wmcp_project::{Config, definitions};
use wmcp_types::Outcome;

use super::audit;
use crate::error::CliError;
use crate::flags::{Common, VerdictArgs};

#[derive(Debug, Args)]
pub struct LintArgs {
    /// A list of tools, or the output of `wmcp list --json` (- for standard input)
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub verdict: VerdictArgs,
}

pub fn run(args: &LintArgs, common: &Common) -> Result<Outcome, CliError> {
    let config = Config::load(common.config.as_deref())?;
    let mut report = definitions::lint_files(&args.files, &config)?;
    audit::conclude(&mut report, None, &args.verdict, common)
}
