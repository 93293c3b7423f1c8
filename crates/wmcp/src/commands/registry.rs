//! `wmcp registry` and `wmcp telemetry`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use wmcp_report::terminal;
use wmcp_store::places;
use wmcp_types::Outcome;
use wmcp_types::text::counted;

use crate::error::CliError;
use crate::flags::{Common, RegistryFile, TelemetryFile};
use crate::output;

#[derive(Debug, Args)]
pub struct RegistryArgs {
    #[command(subcommand)]
    pub command: RegistryCommand,
    /// How many tools to give
    #[arg(long, short = 'n', global = true, default_value_t = 20)]
    pub limit: usize,
    #[command(flatten)]
    pub file: RegistryFile,
}

#[derive(Debug, Subcommand)]
pub enum RegistryCommand {
    /// List tools, the most recently used first
    List,
    /// Find tools by what they do
    Search {
        #[arg(required_unless_present = "query")]
        words: Vec<String>,
        #[arg(long, short, allow_hyphen_values = true)]
        query: Option<String>,
    },
    /// Show one tool
    Show {
        #[arg(required_unless_present = "flag")]
        id: Option<String>,
        #[arg(long = "id", hide = true)]
        flag: Option<String>,
    },
    /// Count tools, pages and uses
    Stats,
    /// Remove a tool, or all tools of a URL, an origin or a host
    Forget {
        #[arg(required_unless_present = "all", value_name = "ID|URL|ORIGIN")]
        what: Option<String>,
        /// Remove every tool
        #[arg(long, conflicts_with = "what")]
        all: bool,
    },
    /// Take in the tools of another registry, which is only read
    Import {
        /// [default: webmcp-relay's own]
        file: Option<PathBuf>,
    },
}

pub fn run(args: &RegistryArgs, common: &Common) -> Result<Outcome, CliError> {
    let mut registry = args.file.open()?;
    let path = registry.path().to_owned();
    let (data, text) = match &args.command {
        RegistryCommand::List => {
            let tools = registry.list(args.limit)?;
            (
                json!({"registryPath": path, "tools": tools}),
                terminal::entries(
                    tools.iter(),
                    "The registry is empty. A relay fills it as its agent opens pages.",
                ),
            )
        }
        RegistryCommand::Search { words, query } => {
            let query = query.clone().unwrap_or_else(|| words.join(" "));
            let matches = registry.search(&query, args.limit)?;
            (
                json!({"registryPath": path, "query": query, "matches": matches}),
                terminal::entries(matches.iter().map(|found| &found.entry), "No tool matches."),
            )
        }
        RegistryCommand::Show { id, flag } => {
            let id = flag.as_ref().or(id.as_ref()).cloned().unwrap_or_default();
            let entry = registry.get(&id)?.ok_or(CliError::NotInRegistry(id))?;
            (json!(entry), terminal::entry(&entry))
        }
        RegistryCommand::Stats => {
            registry.stats().map(|stats| (json!(stats), terminal::registry_stats(&stats)))?
        }
        RegistryCommand::Forget { what, .. } => match (registry.forget(what.as_deref())?, what) {
            (0, Some(what)) => return Err(CliError::NotInRegistry(what.clone())),
            (count, _) => (
                json!({"registryPath": path, "forgotten": count}),
                format!("Forgot {}.\n", counted(count, "tool")),
            ),
        },
        RegistryCommand::Import { file } => {
            let file = file
                .clone()
                .map_or_else(|| places::webmcp_relay_home().map(|home| home.join(places::REGISTRY)), Ok)?;
            let count = registry.import(&file)?;
            (
                json!({"registryPath": path, "from": file, "imported": count}),
                format!("Imported {}.\n", counted(count, "tool")),
            )
        }
    };
    output::print_either(common.json, &data, &text);
    Ok(Outcome::Passed)
}

pub fn telemetry(file: &TelemetryFile, common: &Common) -> Result<Outcome, CliError> {
    let telemetry = file.open()?;
    let tools = telemetry.figures()?;
    output::print_either(
        common.json,
        &json!({"telemetryPath": telemetry.path(), "tools": tools}),
        &terminal::telemetry(&tools),
    );
    Ok(Outcome::Passed)
}
