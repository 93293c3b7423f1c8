//! `wmcp check`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use wmcp_project::{Target, checking, environment, files, reports};
use wmcp_relay::pages::Action;
use wmcp_types::{Environment, Mode, Outcome, Proof, Step};
use wmcp_verify::check::{CheckOptions, Expectation, Observer};

use super::list;
use crate::error::CliError;
use crate::flags::{Calling, Common};
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct CheckArgs {
    /// The page. A leading `run` is accepted, as Action Check has it
    #[arg(value_name = "TARGET", num_args = 0..=2)]
    pub words: Vec<String>,
    /// Another way to name the page
    #[arg(long, value_name = "TARGET")]
    pub url: Option<String>,
    /// The tool to check
    #[arg(long, value_name = "NAME")]
    pub tool: String,
    /// A JSON object, or @FILE
    #[arg(long, default_value = "{}", value_name = "JSON")]
    pub input: String,
    /// One call, or the same call twice
    #[arg(long, default_value = "retry")]
    pub mode: ModeArg,
    /// Decide by this alone: css:SELECTOR, storage:KEY, url:PATH or tool:NAME (repeatable)
    #[arg(long = "watch", value_name = "WHAT")]
    pub watches: Vec<wmcp_verify::check::Watch>,
    /// Decide by the effectCount that this ES module returns
    #[arg(long, value_name = "MODULE.mjs", conflicts_with = "watches")]
    pub observe: Option<PathBuf>,
    /// Which way a success moves effectCount [default: increase]
    #[arg(long, requires = "observe")]
    pub expect: Option<ExpectArg>,
    /// Let the first call's write reach the server, and lose its response
    #[arg(long)]
    pub drop_ack: bool,
    /// Wait this long after each reply as well, for a slow back end
    #[arg(long, default_value_t = 0, value_name = "MS", value_parser = clap::value_parser!(u64).range(..=600_000))]
    pub settle_ms: u64,
    /// Click this element first, as a person would (repeatable)
    #[arg(long = "click", value_name = "SELECTOR")]
    pub clicks: Vec<String>,
    /// Save the result as .json, .xml (JUnit), .sarif, .md or .html too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// Put screenshots in the JSON, for an HTML report later. An HTML report takes them by itself
    #[arg(long)]
    pub screenshots: bool,
    #[command(flatten)]
    pub calling: Calling,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ModeArg {
    Once,
    Retry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExpectArg {
    Increase,
    Decrease,
    Change,
}

pub async fn run(args: &CheckArgs, common: &Common) -> Result<Outcome, CliError> {
    let options = options(args, common)?;
    let setup = setup::read(common)?;
    reports::check(&args.reports)?;
    let name = target_name(args)?;
    let calling = args.calling.options();
    let mut proof: Proof = match setup.handle(name, calling) {
        Some(handle) => {
            list::of_open_page(&handle, &setup).await?;
            handle.ask(Action::Check(Box::new(options))).await?
        }
        None => {
            let target = Target::open(name).await?;
            let announce = |listing| {
                list::announced(listing, Some(&target), &setup);
            };
            checking::perform(&target, &options, calling, args.observe.as_deref(), &setup, announce).await?
        }
    };
    proof.environment = Environment { browser: proof.environment.browser, ..environment(Vec::new()) };
    // Action Check's command line always prints the proof.
    if common.json || is_action_check(args) {
        output::print_json(&proof);
    } else {
        output::print(&wmcp_report::terminal::check(&proof));
    }
    reports::save(&args.reports, &proof)?;
    Ok(proof.verdict.outcome())
}

fn is_action_check(args: &CheckArgs) -> bool {
    args.words.first().is_some_and(|word| word == "run")
        && args.words.len() + usize::from(args.url.is_some()) > 1
}

fn target_name(args: &CheckArgs) -> Result<&str, CliError> {
    let named: Vec<&String> =
        args.words.iter().skip(usize::from(is_action_check(args))).chain(&args.url).collect();
    match named.as_slice() {
        [only] => Ok(only),
        _ => Err(CliError::malformed(
            "check",
            "it takes exactly one target",
            "Write it like wmcp check localhost:3000 --tool NAME --input JSON",
        )),
    }
}

fn options(args: &CheckArgs, common: &Common) -> Result<CheckOptions, CliError> {
    if args.drop_ack && args.mode == ModeArg::Once {
        return Err(CliError::malformed(
            "--drop-ack",
            "it repeats the call, which --mode once does not",
            "Leave out --mode",
        ));
    }
    let expectation = match args.expect {
        None | Some(ExpectArg::Increase) => Expectation::Increase,
        Some(ExpectArg::Decrease) => Expectation::Decrease,
        Some(ExpectArg::Change) => Expectation::Change,
    };
    let observer = match &args.observe {
        Some(path) => Observer::Module { source: files::read_text(path)?, expectation },
        None if args.watches.is_empty() => Observer::Automatic,
        None => Observer::Watches(args.watches.clone()),
    };
    Ok(CheckOptions {
        step: Step {
            tool: args.tool.clone(),
            input: files::read_input_before(&args.input, common.setup.as_deref())?,
            frame: args.calling.frame.clone(),
            submit: args.calling.submit,
            ..Step::default()
        },
        mode: if args.mode == ModeArg::Once { Mode::Once } else { Mode::Retry },
        observer,
        clicks: args.clicks.clone(),
        drop_ack: args.drop_ack,
        accept_dialogs: args.calling.options().accept_dialogs,
        extra_wait: Duration::from_millis(args.settle_ms),
        screenshots: args.screenshots || reports::has_html(&args.reports),
    })
}
