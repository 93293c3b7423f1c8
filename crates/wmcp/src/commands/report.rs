//! `wmcp report` and `wmcp report merge`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use wmcp_evals::{rates, shards};
use wmcp_project::{files, reports};
use wmcp_report::merge::{PeerFormats, Shards};
use wmcp_report::{Format, Report, terminal};
use wmcp_types::Outcome;

use super::eval::outcome_of_cases;
use crate::error::CliError;
use crate::flags::Common;
use crate::output;

const PEER_FORMATS: PeerFormats =
    PeerFormats { case_count: shards::case_count, join: shards::join, results: rates::peer_results };
/// How many missing shards a warning names.
const MOST_NAMED: usize = 20;

#[derive(Debug, Args)]
#[command(subcommand_negates_reqs = true)]
pub struct ReportArgs {
    #[command(subcommand)]
    pub command: Option<ReportCommand>,
    /// What --json or --report FILE.json gave (- for standard input)
    #[arg(value_name = "RESULT.json", required_unless_present = "schema")]
    pub result: Option<PathBuf>,
    /// Files to write, as .json, .xml (JUnit), .sarif, .md or .html
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Another way to name a file to write (repeatable)
    #[arg(long = "report", short = 'o', alias = "output", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// Print it in this format [default: as its command did, unless a file is named]
    #[arg(long, value_parser = ["json", "junit", "xml", "sarif", "markdown", "md", "html"])]
    pub format: Option<String>,
    /// Print the JSON Schema of a result
    #[arg(long, conflicts_with = "result")]
    pub schema: bool,
}

#[derive(Debug, Subcommand)]
pub enum ReportCommand {
    /// Join the results of a run's shards, and exit as the whole run would have
    Merge {
        #[arg(required = true, value_name = "SHARD.json")]
        shards: Vec<PathBuf>,
        /// Save the result as .json, .xml (JUnit), .sarif, .md or .html too (repeatable)
        #[arg(long = "report", short = 'o', alias = "output", value_name = "FILE")]
        reports: Vec<PathBuf>,
    },
}

/// Rendering exits 0 whatever the result says, since that is all that is asked.
pub fn run(args: &ReportArgs, common: &Common) -> Result<Outcome, CliError> {
    if let Some(ReportCommand::Merge { shards, reports }) = &args.command {
        return merge(shards, reports, common);
    }
    let Some(path) = &args.result else {
        output::print(wmcp_report::SCHEMA);
        return Ok(Outcome::Passed);
    };
    let report = reports::read(path)?;
    let paths = [args.files.as_slice(), &args.reports].concat();
    // A shell's `*.json` would otherwise overwrite every result with the first.
    if let Some(other) = args.files.iter().find(|file| file.exists() && files::extension(file) == "json") {
        return Err(CliError::malformed(
            files::name_of(other),
            "it exists, and one result is rendered at a time",
            "To overwrite it, name it with --report",
        ));
    }
    reports::check(&paths)?;
    reports::save(&paths, &report)?;
    match args.format.as_deref().and_then(Format::named).or(common.json.then_some(Format::Json)) {
        Some(format) => output::print(&reports::render(&report, format)),
        None if paths.is_empty() => output::print(&for_terminal(&report)),
        None => {}
    }
    Ok(Outcome::Passed)
}

fn merge(paths: &[PathBuf], destinations: &[PathBuf], common: &Common) -> Result<Outcome, CliError> {
    reports::check(destinations)?;
    let mut shards = Shards::new(PEER_FORMATS);
    for path in paths {
        let refused =
            |error| CliError::malformed(files::name_of(path), error, "Give each shard of one run once");
        shards.add(reports::read(path)?).map_err(refused)?;
    }
    let missing: Vec<String> = shards.missing().take(MOST_NAMED).map(|index| index.to_string()).collect();
    if !missing.is_empty() {
        output::warn(&format!("of {} shards, these are missing: {}", shards.count(), missing.join(", ")));
    }
    let merged = shards.merge().expect("clap requires a shard");
    output::print_either(common.json, &merged, &for_terminal(&merged));
    reports::save(destinations, &merged)?;
    Ok(match &merged {
        Report::Audit(report) => report.outcome(report.fail_on),
        Report::Check(proof) => proof.verdict.outcome(),
        Report::Suite(report) => report.outcome(),
        Report::Eval(report) => report.outcome(),
        Report::Relay(report) => outcome_of_cases(report),
    })
}

/// As its command printed it.
fn for_terminal(report: &Report) -> String {
    match report {
        Report::Audit(report) => terminal::audit(report, false),
        Report::Check(proof) => terminal::check(proof),
        Report::Suite(report) => terminal::suite(report, false),
        Report::Eval(report) => terminal::eval(report, false),
        Report::Relay(_) => reports::render(report, Format::Markdown),
    }
}
