//! `wmcp eval agent`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use wmcp_evals::agent::{self, Options};
use wmcp_evals::case_files::read_agent_cases;
use wmcp_evals::model::{Model, ModelError, Provider, Tuning};
use wmcp_evals::models::Models;
use wmcp_project::reports;
use wmcp_project::shard::{Share, deal};
use wmcp_store::places;
use wmcp_types::Outcome;

use super::cases::{conclude, git_commit, note_result};
use super::launch::{RelayUnderTest, devtools_header_flags, launch};
use crate::error::CliError;
use crate::flags::Common;
use crate::setup;
use crate::signals::interruption;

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
    pub shard: Option<Share>,
    /// Tools are called natively, so no response format is ever sent
    #[arg(long, hide = true)]
    pub no_response_format: bool,
    #[command(flatten)]
    pub relay: RelayUnderTest,
}

pub async fn run(args: &AgentArgs, common: &Common) -> Result<Outcome, CliError> {
    reports::check(&args.relay.reports)?;
    let terms = (&args.provider, &args.model, args.max_steps);
    let (cases, shard) = deal(args.shard, read_agent_cases(&args.files)?, &terms);
    let model = (args.provider != "scripted").then(|| model(args)).transpose()?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    let registry = args.relay.registry_db.clone().unwrap_or(scratch.path().join(places::REGISTRY));
    let telemetry = args.relay.telemetry_db.clone().unwrap_or(scratch.path().join(places::TELEMETRY));
    let mut relay = launch(&args.relay, common)?;
    relay.args.extend([
        format!("--registry-db={}", registry.display()),
        format!("--telemetry-db={}", telemetry.display()),
    ]);
    // They stand in this process's own command line already.
    relay.args.extend(devtools_header_flags(common));
    relay.args.extend(args.relay.flags.log_file.iter().map(|path| format!("--log-file={}", path.display())));
    relay.args.extend((!args.relay.flags.headless).then(|| "--headless".into()));
    let fields = json!({
        "gitSha": git_commit(), "nodeVersion": null, "provider": args.provider, "model": model.as_ref().map(Model::label),
        "registryPath": registry, "telemetryPath": (!args.relay.flags.no_telemetry).then_some(telemetry),
    });
    let options = Options {
        relay,
        model: model.as_ref(),
        max_steps: args.max_steps.into(),
        max_result_chars: args.max_result_chars,
    };
    conclude(
        agent::run_until(&interruption, &cases, &options, fields, &note_result).await,
        shard,
        &args.relay.reports,
    )
}

fn model(args: &AgentArgs) -> Result<Model, CliError> {
    let mut variables = setup::model_variables()?;
    if let Some(name) = &args.api_key_env {
        let unset = || ModelError::Setting {
            name: "--api-key-env".into(),
            problem: "that variable is not set. Give its name, not the key".into(),
        };
        let key = variables.get(name).ok_or_else(unset)?.to_owned();
        variables.0.insert("OPENAI_API_KEY".into(), key);
    }
    if let Some(url) = &args.base_url {
        variables.0.remove("EVAL_BASE_URL");
        variables.0.insert("OPENAI_BASE_URL".into(), url.clone());
    }
    let name = args
        .model
        .as_deref()
        .or(variables.first(&["WEBMCP_RELAY_AGENT_MODEL", "OPENAI_MODEL"]))
        .map(str::to_owned);
    let tuning = Tuning { temperature: Some(args.temperature), ..Tuning::default() };
    Ok(Models { variables, unprefixed: Provider::OpenAi, tuning }.open(name.as_deref())?)
}
