//! `wmcp reprove`.

use clap::Args;
use serde_json::json;
use wmcp_project::reprove;
use wmcp_report::terminal;
use wmcp_types::Outcome;

use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct ReproveArgs {
    /// Only the tools of this origin
    pub origin: Option<String>,
}

pub async fn run(args: &ReproveArgs, common: &Common) -> Result<Outcome, CliError> {
    let results = reprove::perform(args.origin.as_deref(), &setup::read(common)?).await?;
    output::print_either(common.json, &json!({"tools": results}), &terminal::reproofs(&results));
    Ok(reprove::outcome(&results))
}
