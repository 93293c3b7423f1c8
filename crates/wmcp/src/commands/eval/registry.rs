//! `wmcp eval run` and `wmcp eval search`. Both print their report as JSON, as webmcp-relay does.

use std::path::Path;

use serde_json::{Value, json};
use wmcp_evals::{run, search};
use wmcp_relay::{Records, Relay, RelayOptions};
use wmcp_store::{Registry, Telemetry, places};
use wmcp_types::Outcome;

use super::{git_commit, note_result, read_all};
use crate::cli::{Common, EvalArgs, RelayFlags};
use crate::commands::relay::{open_log, shared_options};
use crate::error::CliError;
use crate::output;
use crate::setup::Setup;

/// An expected text may stand anywhere in an output.
const WHOLE_OUTPUT: usize = 16 << 20;

pub fn search(eval: &EvalArgs, limit: usize) -> Result<Outcome, CliError> {
    crate::reports::check(&eval.reports)?;
    let suites = read_all(&eval.files, search::read)?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    conclude(eval, &search::run(&mut open_registry(eval, scratch.path())?, &suites, limit)?)
}

pub async fn run(
    eval: &EvalArgs,
    flags: &RelayFlags,
    telemetry_db: Option<&Path>,
    common: &Common,
) -> Result<Outcome, CliError> {
    crate::reports::check(&eval.reports)?;
    let cases = read_all(&eval.files, run::read)?;
    let scratch = tempfile::tempdir().map_err(CliError::Runtime)?;
    let path = telemetry_db.map_or(scratch.path().join(places::TELEMETRY), Into::into);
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
    crate::reports::save(&eval.reports, report)?;
    Ok(if passed == total { Outcome::Passed } else { Outcome::Failed })
}

async fn run_cases(
    cases: &[run::Case],
    flags: &RelayFlags,
    common: &Common,
    registry: Registry,
    telemetry: Option<Telemetry>,
) -> Result<Value, CliError> {
    let mut options = shared_options(flags, common, &Setup::read(common)?)?;
    let plain_http = cases
        .iter()
        .map(|case| &case.site_url)
        .filter(|url| url.starts_with("http:") && !wmcp_types::net::is_loopback(url));
    options.browser.insecure_origins = plain_http.filter_map(|url| wmcp_types::net::origin_of(url)).collect();
    let fields = json!({"gitSha": git_commit(), "nodeVersion": null, "registryPath": registry.path(), "telemetryPath": telemetry.as_ref().map(Telemetry::path)});
    // A case names its tool, so that is called as asked.
    let relay = Relay::new(
        RelayOptions { allow_consequential: true, max_output: WHOLE_OUTPUT, ..options },
        Records::new(Some(registry), telemetry, open_log(flags)?),
    );
    let report = run::run_until(&crate::signals::interruption, &relay, cases, fields, &note_result).await;
    relay.close().await;
    Ok(report?)
}
