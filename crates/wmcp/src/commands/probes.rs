//! `wmcp probes`: the audit's probes as JSON, for `runProbes` of wmcp-kit.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use wmcp_project::{Config, definitions};
use wmcp_types::{Outcome, REPORT_VERSION};

use crate::error::CliError;
use crate::flags::Common;
use crate::output;

#[derive(Debug, Args)]
pub struct ProbesArgs {
    /// A list of tools, or the output of `wmcp list --json` (- for standard input)
    pub file: PathBuf,
    /// Only this tool (repeatable)
    #[arg(long = "tool", value_name = "NAME")]
    pub tools: Vec<String>,
    /// The same seed gives the same probes
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

pub fn run(args: &ProbesArgs, common: &Common) -> Result<Outcome, CliError> {
    let config = Config::load(common.config.as_deref())?;
    let probes = definitions::probes(&args.file, &args.tools, args.seed, &config)?;
    output::print_json(&json!({"version": REPORT_VERSION, "seed": args.seed, "probes": probes}));
    Ok(Outcome::Passed)
}
