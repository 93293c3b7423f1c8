//! One file for each command.

mod audit;
mod call;
mod check;
mod collect;
pub mod copy;
mod custom;
mod diff;
mod discover;
mod doctor;
pub mod eval;
mod explain;
mod export;
mod init;
mod lint;
mod list;
mod merge;
mod open;
mod probes;
mod registry;
mod relay;
mod report;
mod reprove;
mod suite;
mod test;

use wmcp_browser::Browser;
use wmcp_types::{AuditReport, Environment, Outcome, Phase};
use wmcp_verify::{Session, SessionOptions, SiteOptions};

use crate::cli::{Cli, Command, Common, EvalCommand, RuntimeArg, VerdictArgs, ViaArg};
use crate::error::CliError;
use crate::output;
use crate::setup::Setup;
use crate::target::Target;

pub async fn run(Cli { command, common }: &Cli) -> Result<Outcome, CliError> {
    check_route(command, common)?;
    match command {
        Command::Test(args) => test::run(args, common).await,
        Command::Diff { old, new } => diff::run(old, new, common).await,
        Command::Probes(args) => probes::run(args, common),
        Command::Collect(args) => collect::run(args, common).await,
        Command::Audit(args) => audit::run(args, common).await,
        Command::Check(args) => check::run(args, common).await,
        Command::List { target: Some(target), tool } => list::run(target, tool.as_deref(), common).await,
        Command::List { target: None, .. } => open::list(common).await,
        Command::Open(args) => open::open(args, common).await,
        Command::Close(args) => open::close(args, common).await,
        Command::HoldPage => crate::pages::host().await,
        Command::Discover { target, scope } => discover::run(target, scope.clone(), common).await,
        Command::Register(args) => custom::register(args, common).await,
        Command::Unregister(args) => custom::unregister(args, common).await,
        Command::Trust { folder, revoke } => custom::trust(folder, *revoke, common),
        Command::Reprove { origin } => reprove::run(origin.as_deref(), common).await,
        Command::Call(args) => call::run(args, common).await,
        Command::Relay(args) => relay::run(args, common).await,
        Command::Registry(args) => registry::run(args, common),
        Command::Telemetry { file } => registry::telemetry(file, common),
        Command::Eval(command) => eval::run(command, common).await,
        Command::Lint(args) => lint::run(args, common),
        Command::Explain { rule } => explain::run(rule.as_deref(), common),
        Command::Report(args) => report::run(args, common),
        Command::Ui(args) => crate::ui::run(args, common).await,
        Command::Init(args) => init::run(args, common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                *shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "wmcp",
                &mut script,
            );
            output::print(&String::from_utf8_lossy(&script));
            Ok(Outcome::Passed)
        }
        Command::Doctor => Ok(doctor::run(common).await),
    }
}

/// A command that cannot heed `--runtime` or `--via` must not seem to.
fn check_route(command: &Command, common: &Common) -> Result<(), CliError> {
    let is_suite = matches!(command, Command::Test(_) | Command::Eval(EvalCommand::Smoke(_)));
    let is_relayed = matches!(
        command,
        Command::Relay(_)
            | Command::Eval(EvalCommand::Run { .. } | EvalCommand::Agent(_) | EvalCommand::Harness(_))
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

pub fn environment(phases: Vec<Phase>) -> Environment {
    Environment {
        wmcp: env!("CARGO_PKG_VERSION").into(),
        specification: wmcp_types::SPECIFICATION.into(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        phases,
        ..Environment::default()
    }
}

fn conclude(
    report: &mut AuditReport,
    loss: Option<&CliError>,
    args: &VerdictArgs,
    as_json: bool,
) -> Result<Outcome, CliError> {
    report.fail_on = args.fail_on.severity();
    let printed = output::WithError { result: &report, error: loss.map(output::error_json) };
    output::print_either(as_json, &printed, &wmcp_report::terminal::audit(report, args.verbose));
    crate::reports::save(&args.reports, report)?;
    Ok(report.outcome(report.fail_on))
}

/// Opens a page for one command, and closes its browser however that ends.
async fn with_session<T>(
    setup: &Setup<'_>,
    target: &Target,
    site: SiteOptions,
    options: SessionOptions,
    work: impl AsyncFnOnce(&mut Session<'_>) -> Result<T, CliError>,
) -> Result<T, CliError> {
    let browser = Browser::start(setup.browser_options([target])).await?;
    let done = async {
        let mut session = Session::open(&browser, site, options).await?;
        let done = work(&mut session).await;
        session.close().await;
        done
    };
    let done = done.await;
    browser.close().await;
    done
}
