//! `wmcp eval harness`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use wmcp_evals::harness::{self, Agent, Manifest, Preparation, Runner, Scoring, Source};
use wmcp_types::Outcome;
use wmcp_types::json::plain;
use wmcp_types::text::escape_hidden;

use super::agent::{launch, read_cases};
use super::{conclude, note_result};
use crate::cli::{Common, HarnessCommand, HarnessRunArgs, RelayUnderTest, ScoringArgs, SourceArg};
use crate::error::CliError;
use crate::output;
use crate::shard::deal;
use crate::signals::interruption;

pub async fn run(command: &HarnessCommand, common: &Common) -> Result<Outcome, CliError> {
    match command {
        HarnessCommand::Prepare { files, out, harness, relay } => {
            let manifest = harness::prepare(&read_cases(files)?, &preparation(harness, out, relay, common)?)?;
            harness::point_to(&manifest)?;
            let mut report = json!(manifest);
            report["runFile"] = json!(manifest.file());
            output::print_json(&report);
            crate::reports::save(&relay.reports, &report).map(|()| Outcome::Passed)
        }
        HarnessCommand::Run(args) => run_agent(args, common).await,
        HarnessCommand::Score { run, harness, scoring: args, telemetry_db, reports } => {
            let name = harness.as_deref().map(|name| Agent::named(name).map_or(name, |agent| agent.as_str()));
            score(
                run.as_ref(),
                name,
                &Scoring { telemetry_db: telemetry_db.clone(), ..scoring(args) },
                reports,
            )
        }
    }
}

fn preparation(
    name: &str,
    out: &Path,
    relay: &RelayUnderTest,
    common: &Common,
) -> Result<Preparation, CliError> {
    crate::reports::check(&relay.reports)?;
    Ok(Preparation {
        harness: name.into(),
        out: out.into(),
        relay: launch(relay, common)?,
        registry_db: relay.registry_db.clone(),
        telemetry_db: relay.telemetry_db.clone(),
        log_file: relay.flags.log_file.clone(),
        keep_results: false,
    })
}

fn scoring(args: &ScoringArgs) -> Scoring {
    let source = match args.source {
        SourceArg::Auto => Source::Auto,
        SourceArg::Transcript => Source::Transcript,
        SourceArg::Telemetry => Source::Telemetry,
    };
    Scoring { source, transcript_dir: args.transcript_dir.clone(), telemetry_db: None }
}

async fn run_agent(args: &HarnessRunArgs, common: &Common) -> Result<Outcome, CliError> {
    let unknown = || {
        CliError::malformed(
            &args.agent,
            "no such agent is known",
            "Name codex, claude or gemini. For another, use `eval harness prepare`",
        )
    };
    let agent = Agent::named(&args.agent).ok_or_else(unknown)?;
    let files = match &args.files[..] {
        [word, run @ ..] if word == Path::new("score") => {
            return score(
                run.first().or(args.out.as_ref()),
                Some(agent.as_str()),
                &scoring(&args.scoring),
                &args.relay.reports,
            );
        }
        [] => &["evals/agent/*.json".into()],
        files => files,
    };
    let out = args.out.clone().unwrap_or(format!("reports/{}-harness-run", agent.as_str()).into());
    let how =
        Preparation { keep_results: args.dry_run, ..preparation(agent.as_str(), &out, &args.relay, common)? };
    let terms = (agent.as_str(), &args.model, args.dry_run, args.no_score);
    let (cases, shard) = deal(args.shard, read_cases(files)?, &terms);
    let manifest = harness::prepare(&cases, &how)?;
    if !args.dry_run {
        harness::point_to(&manifest)?;
    }
    let runner = Runner {
        agent,
        command: args.runner_command.clone(),
        package: args.runner_package.clone(),
        model: args.model.clone(),
        timeout: Duration::from_millis(args.timeout_ms),
        dry_run: args.dry_run,
    };
    let progress = |run: &Value| {
        let ending = if run["status"] == "passed" {
            "exited normally".into()
        } else {
            plain(&run["status"]).replace('_', " ")
        };
        output::note(&format!("{}: {}: {ending}\n", escape_hidden(&plain(&run["id"])), agent.as_str()));
    };
    let scoring = Some(scoring(&args.scoring)).filter(|_| !args.no_score);
    let report = harness::run_until(&interruption, &manifest, &runner, scoring.as_ref(), &progress).await?;
    note_results(&report["score"]);
    conclude(report, shard, &args.relay.reports)
}

fn score(
    run: Option<&PathBuf>,
    name: Option<&str>,
    scoring: &Scoring,
    reports: &[PathBuf],
) -> Result<Outcome, CliError> {
    crate::reports::check(reports)?;
    let path = run.map_or_else(|| harness::pointed_at(name), |run| Ok(run.clone()))?;
    let report = harness::score(&Manifest::read(&path)?, scoring);
    note_results(&report);
    conclude(report, None, reports)
}

fn note_results(score: &Value) {
    score["results"].as_array().into_iter().flatten().for_each(note_result);
}
