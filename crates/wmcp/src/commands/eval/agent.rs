//! `wmcp eval agent`, and the command line of the relay that an agent gets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;
use wmcp_evals::agent::{self, Case, Launch, Options};
use wmcp_evals::model::{Model, ModelError, Provider, Tuning};
use wmcp_store::places;
use wmcp_types::Outcome;

use super::models::{Models, variables};
use super::{conclude, git_commit, note_result, read_all};
use crate::cli::{AgentArgs, Common, RelayUnderTest};
use crate::error::CliError;
use crate::shard::deal;
use crate::signals::interruption;

pub async fn run(args: &AgentArgs, common: &Common) -> Result<Outcome, CliError> {
    crate::reports::check(&args.relay.reports)?;
    let terms = (&args.provider, &args.model, args.max_steps);
    let (cases, shard) = deal(args.shard, read_cases(&args.files)?, &terms);
    let model = (args.provider != "scripted").then(|| model(args)).transpose()?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    let registry = args.relay.registry_db.clone().unwrap_or(scratch.path().join(places::REGISTRY));
    let telemetry = args.relay.telemetry_db.clone().unwrap_or(scratch.path().join(places::TELEMETRY));
    let mut relay = launch(&args.relay, common)?;
    relay.args.extend([
        format!("--registry-db={}", registry.display()),
        format!("--telemetry-db={}", telemetry.display()),
    ]);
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
    let mut variables = variables()?;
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
    Models { variables, unprefixed: Provider::OpenAi, tuning }.open(name.as_deref())
}

/// A `*` is expanded, and the files are sorted.
pub fn read_cases(patterns: &[PathBuf]) -> Result<Vec<Case>, CliError> {
    let mut paths = BTreeSet::new();
    for pattern in patterns {
        let text = pattern.to_string_lossy();
        if pattern.exists() || !text.contains('*') {
            paths.insert(pattern.clone());
            continue;
        }
        let found: Vec<PathBuf> = glob::glob(&text).into_iter().flatten().flatten().collect();
        if found.is_empty() {
            return Err(CliError::malformed(text, "no file matches", "Name the files of the agent cases"));
        }
        paths.extend(found);
    }
    read_all(&Vec::from_iter(paths), agent::read)
}

/// Everything is a flag, and every path absolute, since an agent starts its servers elsewhere and with few variables.
pub fn launch(relay: &RelayUnderTest, common: &Common) -> Result<Launch, CliError> {
    if !common.headers.is_empty() {
        return Err(CliError::malformed(
            "--header",
            "it would stand in the relay's command line",
            "Log in with --storage-state or --profile",
        ));
    }
    fn word(value: &impl ValueEnum) -> Option<String> {
        Some(value.to_possible_value()?.get_name().into())
    }
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into()).display().to_string();
    let local_or_plain =
        |name: &String| if Path::new(name).exists() { absolute(Path::new(name)) } else { name.clone() };
    let flags = &relay.flags;
    let config = common.config.clone().or(Some("wmcp.toml".into()).filter(|path: &PathBuf| path.is_file()));
    let values = [
        ("url", relay.url.as_ref().map(local_or_plain)),
        ("wait-for-text", relay.wait_for_text.clone()),
        ("validate", word(&flags.validate)),
        ("log-level", word(&flags.log_level)),
        ("timeout", common.timeout.map(|timeout| timeout.to_string())),
        ("chrome", common.chrome.as_ref().map(local_or_plain)),
        ("channel", common.channel.as_ref().and_then(word)),
        ("devtools-url", common.devtools_url.clone()),
        ("config", config.as_deref().map(absolute)),
        ("library", common.library.as_deref().map(absolute)),
        ("storage-state", common.storage_state.as_deref().map(absolute)),
        ("profile", common.profile.as_deref().map(absolute)),
    ];
    let lists = [("chrome-arg", &common.chrome_args), ("chrome-features", &flags.chrome_features)];
    let switches = [
        ("headless", flags.headless),
        ("no-isolated", flags.no_isolated),
        ("no-telemetry", flags.no_telemetry),
        ("no-log", flags.no_log),
        ("verbose", flags.verbose),
        ("allow-consequential", relay.allow_consequential),
        ("no-sandbox", common.no_sandbox),
        ("offline", common.offline),
    ];
    let mut args = vec!["relay".to_owned()];
    args.extend(values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    args.extend(
        lists.into_iter().flat_map(|(name, list)| list.iter().map(move |value| format!("--{name}={value}"))),
    );
    args.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--{name}")));
    Ok(Launch { program: std::env::current_exe().map_err(CliError::Runtime)?, args })
}
