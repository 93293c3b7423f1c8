//! Every command. Each has one file, with its flags and the function that runs it.
//!
//! To add one, write `NAME.rs` with a `NameArgs` and a `run`, as `diff.rs` does. Then give it a variant in
//! [`Command`], whose comment is its line of help, and an arm in [`run`]. That `run` turns flags into
//! options, calls the crate that does the work, and prints the result.

mod audit;
mod call;
mod check;
mod collect;
mod custom;
mod diff;
mod discover;
mod doctor;
mod eval;
mod explain;
mod export;
mod help;
mod init;
mod lint;
mod list;
mod login;
mod open;
mod probes;
mod registry;
mod relay;
#[cfg(test)]
mod released;
mod report;
mod reprove;
mod suite;
mod test;
mod ui;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use wmcp_types::Outcome;

use self::eval::EvalCommand;
use crate::error::CliError;
use crate::flags::{Common, RuntimeArg, TelemetryFile, ViaArg};
use crate::output;

const AFTER_HELP: &str = "\
A TARGET is a URL (localhost:3000 will do), a folder, an HTML file, the handle of an open page,
demo:tasks, demo:shop, demo:bistro or demo:refunds.
Exit codes: 0 passed, 1 the site failed, 2 could not tell.

Try: wmcp audit demo:shop";

/// Proves what the WebMCP tools of a page accept and do in real Chromium, and relays them to agents
#[derive(Debug, Parser)]
#[command(name = "wmcp", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
    /// The words that it was parsed from.
    #[arg(skip)]
    pub arguments: Vec<OsString>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Find out, for each tool and each constraint of its schema, whether it holds
    #[command(after_help = AFTER_HELP)]
    Audit(Box<audit::AuditArgs>),
    /// Prove that a tool did what it said, once or on retry
    #[command(after_help = AFTER_HELP)]
    Check(check::CheckArgs),
    /// Run scenario tests, in which a tool's calls and a person's actions interleave
    #[command(after_help = AFTER_HELP)]
    Test(test::TestArgs),
    /// Look into a page's tools in your browser: call them, watch their calls, audit them
    #[command(after_help = AFTER_HELP)]
    Ui(ui::UiArgs),
    /// Write wmcp.toml, a first test and a first evals.json from a page's tools
    #[command(after_help = AFTER_HELP)]
    Init(init::InitArgs),
    /// Sign in by hand in a window, and save the login for other commands
    Login(login::LoginArgs),
    /// Render a saved JSON result in another format
    Report(report::ReportArgs),
    /// Compare two versions of a page's tools, and exit 1 on a breaking change
    Diff(diff::DiffArgs),
    /// List the tools of a page, or say why it has none
    #[command(after_help = AFTER_HELP)]
    List(list::ListArgs),
    /// Call a tool with the input as given, and show its reply beside what changed
    #[command(visible_alias = "execute", after_help = AFTER_HELP)]
    Call(call::CallArgs),
    /// Open a page that stays open, and give its handle
    Open(open::OpenArgs),
    /// Close open pages
    Close(open::CloseArgs),
    /// Show what is needed to write a tool for a page
    Discover(discover::DiscoverArgs),
    /// Prove a tool of your own on an open page, and save it for every later visit
    Register(custom::RegisterArgs),
    /// Take a custom tool off an open page
    Unregister(custom::UnregisterArgs),
    /// Run the fixtures of saved tools again, and exit 1 if any has rotted
    Reprove(reprove::ReproveArgs),
    /// Let the custom tools in a project's .wmcp/tools run in your pages
    Trust(custom::TrustArgs),
    #[command(hide = true)]
    HoldPage,
    #[command(name = wmcp_sandbox::COMMAND, hide = true)]
    RunScript,
    /// Serve MCP: give an agent the tools of the pages that it opens
    Relay(Box<relay::RelayArgs>),
    /// Look into the tools that relays have met
    Registry(registry::RegistryArgs),
    /// Receive the records of pages that are instrumented with wmcp-kit
    Collect(collect::CollectArgs),
    /// Show the use, outcomes and latency of each tool, from relays and from `wmcp collect`
    Telemetry(TelemetryFile),
    /// Run evals from case files
    #[command(subcommand)]
    Eval(EvalCommand),
    /// Check tool definitions in a JSON file, with no browser
    Lint(lint::LintArgs),
    /// Print the probes for the tools in a JSON file, for unit tests with wmcp-kit
    Probes(probes::ProbesArgs),
    /// Explain a rule, or list them all
    Explain(explain::ExplainArgs),
    /// Check that a browser can be started and that WebMCP works in it
    Doctor,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub async fn run(Cli { command, common, arguments }: &Cli) -> Result<Outcome, CliError> {
    check_route(command, common)?;
    match command {
        Command::Audit(args) => audit::run(args, common).await,
        Command::Check(args) => check::run(args, common).await,
        Command::Test(args) => test::run(args, common).await,
        Command::Ui(args) => ui::run(args, common).await,
        Command::Init(args) => init::run(args, common).await,
        Command::Login(args) => login::run(args, common).await,
        Command::Report(args) => report::run(args, common),
        Command::Diff(args) => diff::run(args, common).await,
        Command::List(args) => list::run(args, common).await,
        Command::Call(args) => call::run(args, common).await,
        Command::Open(args) => open::open(args, common, arguments).await,
        Command::Close(args) => open::close(args, common).await,
        Command::Discover(args) => discover::run(args, common).await,
        Command::Register(args) => custom::register(args, common).await,
        Command::Unregister(args) => custom::unregister(args, common).await,
        Command::Reprove(args) => reprove::run(args, common).await,
        Command::Trust(args) => custom::trust(args, common),
        Command::HoldPage => Ok(open::hold_page().await),
        Command::RunScript => {
            wmcp_sandbox::serve();
            Ok(Outcome::Passed)
        }
        Command::Relay(args) => relay::run(args, common).await,
        Command::Registry(args) => registry::run(args, common),
        Command::Collect(args) => collect::run(args, common).await,
        Command::Telemetry(file) => registry::telemetry(file, common),
        Command::Eval(command) => eval::run(command, common).await,
        Command::Lint(args) => lint::run(args, common),
        Command::Probes(args) => probes::run(args, common),
        Command::Explain(args) => explain::run(args, common),
        Command::Doctor => Ok(doctor::run(common).await),
        Command::Completions { shell } => Ok(completions(*shell)),
    }
}

impl Cli {
    /// Ends the process if they are wrong, or ask for help.
    pub fn from_words(words: Vec<OsString>) -> Self {
        let matches = help::without_unheeded_flags(Self::command()).try_get_matches_from(words);
        let parsed = matches.and_then(|mut matches| Self::from_arg_matches_mut(&mut matches));
        parsed.unwrap_or_else(|usage| output::exit_with(&usage))
    }

    /// Whether the command serves until a signal ends it.
    pub fn is_server(&self) -> bool {
        matches!(
            self.command,
            Command::Relay(_) | Command::HoldPage | Command::RunScript | Command::Collect(_) | Command::Ui(_)
        )
    }

    /// A relay's standard output is for its client alone.
    pub fn prints_errors_as_json(&self) -> bool {
        self.common.json && !matches!(self.command, Command::Relay(_))
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wmcp", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    Outcome::Passed
}

/// A command that cannot heed `--runtime` or `--via` must not seem to.
fn check_route(command: &Command, common: &Common) -> Result<(), CliError> {
    let is_suite = matches!(command, Command::Test(_) | Command::Eval(EvalCommand::Smoke(_)));
    let is_relayed = matches!(
        command,
        Command::Relay(_)
            | Command::Eval(EvalCommand::Run(_) | EvalCommand::Agent(_) | EvalCommand::Harness(_))
    );
    if common.runtime == RuntimeArg::Both && !is_suite {
        Err(CliError::malformed(
            "--runtime both",
            "only `test` and `eval smoke` compare runtimes",
            "Choose native or mock",
        ))
    } else if is_relayed && (common.runtime, common.via) != (RuntimeArg::Native, ViaArg::Cdp) {
        Err(CliError::malformed(
            "--runtime and --via",
            "a relay uses the browser's own WebMCP",
            "Leave them out",
        ))
    } else {
        Ok(())
    }
}
