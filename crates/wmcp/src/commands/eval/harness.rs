//! `wmcp eval harness`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};
use wmcp_evals::case_files::read_agent_cases;
use wmcp_evals::harness::{self, Agent, Manifest, Preparation, Runner, Scoring, Source};
use wmcp_project::reports;
use wmcp_project::shard::{Share, deal};
use wmcp_types::Outcome;
use wmcp_types::json::plain;
use wmcp_types::text::escape_hidden;

use super::cases::{conclude, note_result};
use super::launch::{RelayUnderTest, devtools_header_flags, launch};
use crate::error::CliError;
use crate::flags::Common;
use crate::output;
use crate::signals::interruption;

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
    pub shard: Option<Share>,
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

pub async fn run(command: &HarnessCommand, common: &Common) -> Result<Outcome, CliError> {
    match command {
        HarnessCommand::Prepare { files, out, harness, relay } => {
            let manifest =
                harness::prepare(&read_agent_cases(files)?, &preparation(harness, out, relay, common)?)?;
            harness::point_to(&manifest)?;
            let mut report = json!(manifest);
            report["runFile"] = json!(manifest.file());
            output::print_json(&report);
            reports::save(&relay.reports, &report)?;
            Ok(Outcome::Passed)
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
    reports::check(&relay.reports)?;
    if !devtools_header_flags(common).is_empty() {
        let problem = "it would be written into the folder that the agent reads";
        return Err(CliError::malformed("--devtools-header", problem, "Set WMCP_DEVTOOLS_HEADER instead"));
    }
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
    let (cases, shard) = deal(args.shard, read_agent_cases(files)?, &terms);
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
    reports::check(reports)?;
    let path = run.map_or_else(|| harness::pointed_at(name), |run| Ok(run.clone()))?;
    let report = harness::score(&Manifest::read(&path)?, scoring);
    note_results(&report);
    conclude(report, None, reports)
}

fn note_results(score: &Value) {
    for result in score["results"].as_array().into_iter().flatten() {
        note_result(result);
    }
}
