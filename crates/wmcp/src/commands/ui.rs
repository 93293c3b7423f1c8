//! `wmcp ui`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use wmcp_evals::model::ModelError;
use wmcp_types::Outcome;
use wmcp_web::inspector::{self, InspectorOptions};

use crate::error::CliError;
use crate::flags::{Asking, Common};
use crate::{output, setup, signals};

#[derive(Debug, Args)]
pub struct UiArgs {
    /// The page to start with
    pub target: Option<String>,
    /// A port on loopback [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// Only print the address
    #[arg(long)]
    pub no_open: bool,
    /// Let audits off loopback call tools that are not read-only, and non-GET requests leave loopback
    #[arg(long)]
    pub allow_writes: bool,
    /// Let audits call tools marked consequentialHint
    #[arg(long)]
    pub allow_consequential: bool,
    /// Where an agent's export_report saves its files
    #[arg(long, short, default_value = "wmcp-results", value_name = "DIR")]
    pub output_dir: PathBuf,
    /// The model that answers requests [default: WMCP_MODEL]
    #[arg(long, short, help_heading = "Model")]
    pub model: Option<String>,
    #[command(flatten)]
    pub asking: Asking,
}

pub async fn run(args: &UiArgs, common: &Common) -> Result<Outcome, CliError> {
    let setup = setup::read(common)?;
    let model = match args.asking.models(setup::model_variables()?).open(args.model.as_deref()) {
        Err(ModelError::NotSet) => None,
        model => Some(model?),
    };
    let options = InspectorOptions {
        target: args.target.clone(),
        port: args.port,
        allow_writes: args.allow_writes,
        allow_consequential: args.allow_consequential,
        output_dir: args.output_dir.clone(),
        model,
    };
    let announce = |url: &str| {
        if common.json {
            output::print_json_line(&json!({"url": url}));
        } else {
            output::print(&format!("{url}\n"));
        }
        output::note("The inspector runs until Ctrl-C.\n");
        if !args.no_open && std::io::stdout().is_terminal() {
            output::open(url);
        }
    };
    signals::until_signal(Box::pin(inspector::serve(options, setup, announce))).await.transpose()?;
    Ok(Outcome::Passed)
}
