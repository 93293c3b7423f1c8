//! The flags of calls, audits, suites and models.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use wmcp_evals::model::{Provider, Tuning, Variables};
use wmcp_evals::models::Models;
use wmcp_project::CallOptions;
use wmcp_project::shard::Share;

/// How a named tool is called.
#[derive(Debug, Args)]
pub struct Calling {
    /// How to answer alert, confirm and prompt
    #[arg(long, default_value = "dismiss")]
    pub dialogs: Dialogs,
    /// Submit a form tool that waits for a person
    #[arg(long)]
    pub submit: bool,
    /// Reset the server first, through `reset_url` in wmcp.toml
    #[arg(long)]
    pub reset: bool,
    /// Part of the URL of the tool's frame, where several frames use its name
    #[arg(long, value_name = "URL")]
    pub frame: Option<String>,
    /// Confirm the call of a consequential custom tool
    #[arg(long)]
    pub yes: bool,
}

impl Calling {
    pub fn options(&self) -> CallOptions {
        CallOptions {
            accept_dialogs: self.dialogs == Dialogs::Accept,
            confirmed: self.yes,
            reset: self.reset,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Dialogs {
    Accept,
    Dismiss,
}

#[derive(Debug, Args)]
pub struct VerdictArgs {
    /// Exit 1 on findings of this severity or above
    #[arg(long, default_value = "error", value_name = "SEVERITY")]
    pub fail_on: FailOn,
    /// Save the result as .json, .xml (JUnit), .sarif, .md or .html too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// Show every finding and the evidence for every violated probe
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Info,
    #[value(alias = "none")]
    Never,
}

impl FailOn {
    pub fn severity(self) -> Option<wmcp_types::Severity> {
        match self {
            Self::Error => Some(wmcp_types::Severity::Error),
            Self::Warning => Some(wmcp_types::Severity::Warning),
            Self::Info => Some(wmcp_types::Severity::Info),
            Self::Never => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum IsolationArg {
    /// Reset the page whenever a trial may have changed it
    #[value(alias = "default")]
    Auto,
    /// Give every trial a new browser context
    Strict,
}

impl From<IsolationArg> for wmcp_types::Isolation {
    fn from(isolation: IsolationArg) -> Self {
        if isolation == IsolationArg::Strict { Self::Strict } else { Self::Auto }
    }
}

/// How tests or cases are run.
#[derive(Debug, Args)]
pub struct SuiteArgs {
    /// Run only those whose name has this text, in any case (repeatable)
    #[arg(long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// How many run at once [default: up to 4 while they wait, until one writes to a server]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: Option<u16>,
    /// Do only this share of the run, such as 2/4. `wmcp report merge` joins the results
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Share>,
    /// How each gets its clean page
    #[arg(long, default_value = "auto")]
    pub isolation: IsolationArg,
    /// Save the result as .json, .xml (JUnit), .sarif, .md or .html too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// Where the screenshots of failures go
    #[arg(long, short, default_value = "wmcp-results", value_name = "DIR")]
    pub output_dir: PathBuf,
    /// Confirm the calls of consequential custom tools
    #[arg(long)]
    pub yes: bool,
    /// Show every call
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(Debug, Args)]
pub struct Asking {
    /// With `ollama`, a model without a provider is Ollama's, not Google's
    #[arg(long, short, value_parser = ["vercel", "gemini", "ollama"], help_heading = "Model")]
    pub backend: Option<String>,
    /// [default: the provider's]
    #[arg(long, help_heading = "Model")]
    pub temperature: Option<f64>,
    /// The longest answer [default: the provider's; 4096 for Anthropic]
    #[arg(long, value_name = "TOKENS", help_heading = "Model")]
    pub max_output_tokens: Option<u32>,
    /// Sent as reasoning_effort to an OpenAI-compatible server
    #[arg(long, value_name = "EFFORT", help_heading = "Model")]
    pub openai_reasoning_effort: Option<String>,
}

impl Asking {
    pub fn models(&self, variables: Variables) -> Models {
        let is_ollama = self.backend.as_deref() == Some("ollama");
        Models {
            variables,
            unprefixed: if is_ollama { Provider::Ollama } else { Provider::Google },
            tuning: Tuning {
                temperature: self.temperature,
                max_output_tokens: self.max_output_tokens,
                reasoning_effort: self.openai_reasoning_effort.clone(),
            },
        }
    }
}
