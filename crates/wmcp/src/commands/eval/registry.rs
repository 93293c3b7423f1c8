//! `wmcp eval run` and `wmcp eval search`. Both print their report as JSON, as webmcp-relay does.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use wmcp_evals::case_files::read_all;
use wmcp_evals::{run, search};
use wmcp_project::reports;
use wmcp_relay::{Records, Relay, RelayOptions};
use wmcp_store::{Registry, Telemetry, places};
use wmcp_types::Outcome;

use super::cases::{git_commit, note_result};
use crate::error::CliError;
use crate::flags::{Common, RelayFlags};
use crate::{output, setup, signals};

/// An expected text may stand anywhere in an output.
const WHOLE_OUTPUT: usize = 16 << 20;

#[derive(Debug, Args)]
pub struct RelayRunArgs {
    #[command(flatten)]
    pub eval: EvalArgs,
    /// Keep the record of calls in this file
    #[arg(long, value_name = "FILE")]
    pub telemetry_db: Option<PathBuf>,
    #[arg(long, hide = true)]
    pub url: Option<String>,
    #[arg(long, hide = true)]
    pub wait_for_text: Option<String>,
    #[command(flatten)]
    pub shared: Box<RelayFlags>,
}

#[derive(Debug, Args)]
pub struct SearchArgs {
    #[command(flatten)]
    pub eval: EvalArgs,
    /// How deep to look, unless a case or its suite says
    #[arg(long, default_value_t = 10)]
    pub limit: usize,
}

#[derive(Debug, Args)]
pub struct EvalArgs {
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Save the report here too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// Use and keep this registry [default: a temporary one]
    #[arg(long, value_name = "FILE")]
    pub registry_db: Option<PathBuf>,
}

pub fn search(SearchArgs { eval, limit }: &SearchArgs) -> Result<Outcome, CliError> {
    reports::check(&eval.reports)?;
    let suites = read_all(&eval.files, search::read)?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    conclude(eval, &search::run(&mut open_registry(eval, scratch.path())?, &suites, *limit)?)
}

pub async fn run(args: &RelayRunArgs, common: &Common) -> Result<Outcome, CliError> {
    let RelayRunArgs { eval, telemetry_db, shared: flags, .. } = args;
    reports::check(&eval.reports)?;
    let cases = read_all(&eval.files, run::read)?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    let path = telemetry_db.clone().unwrap_or(scratch.path().join(places::TELEMETRY));
    let telemetry = (!flags.no_telemetry).then(|| Telemetry::open(&path)).transpose()?;
    conclude(eval, &run_cases(&cases, flags, common, open_registry(eval, scratch.path())?, telemetry).await?)
}

fn open_registry(eval: &EvalArgs, scratch: &Path) -> Result<Registry, CliError> {
    Ok(Registry::open(&eval.registry_db.clone().unwrap_or(scratch.join(places::REGISTRY)))?)
}

fn conclude(eval: &EvalArgs, report: &Value) -> Result<Outcome, CliError> {
    output::print_json(report);
    let (passed, total) = (&report["summary"]["success"], &report["summary"]["total"]);
    output::note(&format!("{passed} of {total} cases passed\n"));
    reports::save(&eval.reports, report)?;
    Ok(if passed == total { Outcome::Passed } else { Outcome::Failed })
}

async fn run_cases(
    cases: &[run::Case],
    flags: &RelayFlags,
    common: &Common,
    registry: Registry,
    telemetry: Option<Telemetry>,
) -> Result<Value, CliError> {
    let mut options = flags.options(&setup::read(common)?)?;
    let plain_http = cases
        .iter()
        .map(|case| &case.site_url)
        .filter(|url| url.starts_with("http:") && !wmcp_types::net::is_loopback(url));
    options.browser.insecure_origins = plain_http.filter_map(|url| wmcp_types::net::origin_of(url)).collect();
    let fields = json!({"gitSha": git_commit(), "nodeVersion": null, "registryPath": registry.path(), "telemetryPath": telemetry.as_ref().map(Telemetry::path)});
    // A case names its tool, so that is called as asked.
    let relay = Relay::new(
        RelayOptions { allow_consequential: true, max_output: WHOLE_OUTPUT, ..options },
        Records::new(Some(registry), telemetry, flags.open_log()?),
    );
    let report = run::run_until(&signals::interruption, &relay, cases, fields, &note_result).await;
    relay.close().await;
    Ok(report?)
}
