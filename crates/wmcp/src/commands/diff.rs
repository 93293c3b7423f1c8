//! `wmcp diff`.

use std::path::{Path, PathBuf};

use clap::Args;
use wmcp_project::{ProjectError, files};
use wmcp_report::terminal;
use wmcp_types::{ContractDiff, Outcome};

use super::list;
use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// What `wmcp list --json` gave
    #[arg(value_name = "OLD.json")]
    pub old: PathBuf,
    /// The pages, or a newer list
    #[arg(value_name = "TARGET|NEW.json", required = true)]
    pub new: Vec<String>,
    /// Follow links and client-side routes [default: `crawl` in wmcp.toml]
    #[arg(long)]
    pub crawl: bool,
}

pub async fn run(
    DiffArgs { old, new: targets, crawl }: &DiffArgs,
    common: &Common,
) -> Result<Outcome, CliError> {
    let new = &targets[0];
    let before = files::read_tools(old)?;
    let is_list = new == "-" || (files::extension(Path::new(new)) == "json" && !new.contains("://"));
    let after = if is_list && targets.len() == 1 {
        files::read_tool_list(Path::new(new))?
    } else {
        let tools = list::of_targets(targets, *crawl, &setup::read(common)?).await?.tools;
        // A page that failed to register anything says nothing of its contract. The diagnosis has been shown.
        if tools.is_empty() {
            let problem = "it has no tools to compare".into();
            return Err(ProjectError::Target { target: new.into(), problem }.into());
        }
        tools
    };
    let diff = ContractDiff::new(wmcp_schema::contract::compare(&before, &after));
    output::print_either(common.json, &diff, &terminal::contract(&diff));
    Ok(diff.outcome())
}
