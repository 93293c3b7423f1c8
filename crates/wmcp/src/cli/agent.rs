//! The command lines of the evals in which an agent works the relay.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::RelayFlags;

/// How the relay under test is started.
#[derive(Debug, Args)]
pub struct RelayUnderTest {
    /// Use and keep this registry
    #[arg(long, value_name = "FILE")]
    pub registry_db: Option<PathBuf>,
    /// Keep the record of calls in this file
    #[arg(long, value_name = "FILE")]
    pub telemetry_db: Option<PathBuf>,
    /// Let the agent call consequential tools
    #[arg(long)]
    pub allow_consequential: bool,
    /// Start the agent on this page
    #[arg(long, value_name = "TARGET")]
    pub url: Option<String>,
    #[arg(long, hide = true)]
    pub wait_for_text: Option<String>,
    /// Save the report here too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: RelayFlags,
}

#[derive(Debug, Args)]
pub struct AgentArgs {
    /// Agent cases, in webmcp-relay's format. A * in a name is expanded
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// With `scripted`, each case's scriptedDecisions stand in for a model
    #[arg(long, default_value = "openai-compatible", value_parser = ["openai-compatible", "scripted"], help_heading = "Model")]
    pub provider: String,
    /// A name without a provider is OpenAI's [default: WEBMCP_RELAY_AGENT_MODEL, OPENAI_MODEL, WMCP_MODEL]
    #[arg(long, short, help_heading = "Model")]
    pub model: Option<String>,
    /// In place of OPENAI_BASE_URL
    #[arg(long, value_name = "URL", help_heading = "Model")]
    pub base_url: Option<String>,
    /// The variable that holds the key, in place of OPENAI_API_KEY
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub api_key_env: Option<String>,
    #[arg(long, default_value_t = 0.0, help_heading = "Model")]
    pub temperature: f64,
    /// How often the model is asked, unless a case says
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_steps: u16,
    /// Cut what the model is told of a result
    #[arg(long, default_value_t = 12_000, value_name = "CHARACTERS")]
    pub max_result_chars: usize,
    /// Do only this share of the cases, such as 2/4. `wmcp report merge` joins the results
    #[arg(long, value_name = "I/N")]
    pub shard: Option<crate::shard::Share>,
    /// Tools are called natively, so no response format is ever sent
    #[arg(long, hide = true)]
    pub no_response_format: bool,
    #[command(flatten)]
    pub relay: RelayUnderTest,
}

#[derive(Debug, Subcommand)]
pub enum HarnessCommand {
    /// Make a folder for each case, with its prompt and its MCP configuration
    Prepare {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[arg(long, default_value = "reports/harness-run", value_name = "DIR")]
        out: PathBuf,
        /// A name for the agent that will be used
        #[arg(long, default_value = "generic", value_name = "NAME")]
        harness: String,
        #[command(flatten)]
        relay: RelayUnderTest,
    },
    /// Prepare the cases, run an agent on each, and score them
    Run(HarnessRunArgs),
    /// Score a run by what the relay saw
    Score {
        /// [default: the latest run]
        #[arg(value_name = "DIR|FILE")]
        run: Option<PathBuf>,
        /// Take the latest run of this agent
        #[arg(long, value_name = "NAME")]
        harness: Option<String>,
        #[command(flatten)]
        scoring: ScoringArgs,
        /// In place of each case's own
        #[arg(long, value_name = "FILE")]
        telemetry_db: Option<PathBuf>,
        /// Save the report here too (repeatable)
        #[arg(long = "report", value_name = "FILE")]
        reports: Vec<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub struct HarnessRunArgs {
    /// codex, claude or gemini
    pub agent: String,
    /// Agent cases, or `score` to score this agent's latest run [default: evals/agent/*.json]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// [default: reports/AGENT-harness-run]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Passed on to the agent
    #[arg(long)]
    pub model: Option<String>,
    /// The agent's program [default: claude, or npx]
    #[arg(long, value_name = "PROGRAM")]
    pub runner_command: Option<String>,
    /// The package that npx runs
    #[arg(long, value_name = "PACKAGE")]
    pub runner_package: Option<String>,
    /// End the agent after this long on one case
    #[arg(long, default_value_t = 600_000, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..=86_400_000))]
    pub timeout_ms: u64,
    /// Write the folders and the command lines, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Run the agent, and score nothing
    #[arg(long)]
    pub no_score: bool,
    /// Do only this share of the cases, such as 2/4. `wmcp report merge` joins the results
    #[arg(long, value_name = "I/N")]
    pub shard: Option<crate::shard::Share>,
    #[command(flatten)]
    pub scoring: ScoringArgs,
    #[command(flatten)]
    pub relay: RelayUnderTest,
}

#[derive(Debug, Args)]
pub struct ScoringArgs {
    /// What a case is scored from
    #[arg(long, alias = "score-source", default_value = "auto")]
    pub source: SourceArg,
    /// Take each transcript from ID.json in this folder
    #[arg(long, value_name = "DIR")]
    pub transcript_dir: Option<PathBuf>,
    /// Every event is read, since one that is left out could change a score
    #[arg(long, hide = true)]
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SourceArg {
    /// All that the relay saw, and the transcript if there is one
    Auto,
    /// The same, and a missing transcript is an error
    Transcript,
    /// The telemetry alone, which has no outputs
    Telemetry,
}
