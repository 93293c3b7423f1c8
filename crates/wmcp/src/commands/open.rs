//! `wmcp open` and `wmcp close`, which take agent-webmcp's flags, and the hidden `wmcp hold-page`.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, Parser};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wmcp_project::{ProjectError, Setup, SetupOptions, Target};
use wmcp_relay::pages::{self, Failure, Handle, HoldOptions, Terms};
use wmcp_report::terminal;
use wmcp_types::text::counted;
use wmcp_types::{Outcome, Step};
use wmcp_verify::SiteOptions;

use super::{Cli, Command};
use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup, signals};

#[derive(Debug, Args)]
pub struct OpenArgs {
    /// The page
    pub target: String,
    /// Close the page when no command has used it for this long
    #[arg(long, env = "WMCP_IDLE_TIMEOUT", default_value_t = 1_800_000, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..=2_592_000_000))]
    pub idle_timeout: u64,
    /// No debugging port is opened.
    #[arg(long, hide = true)]
    pub port: Option<u16>,
}

#[derive(Debug, Args)]
pub struct CloseArgs {
    #[arg(required_unless_present = "all", value_name = "HANDLE")]
    pub handles: Vec<String>,
    /// Close every open page
    #[arg(long, conflicts_with = "handles")]
    pub all: bool,
    #[arg(long, hide = true)]
    pub yes: bool,
}

/// What `open` tells `hold-page`.
#[derive(Serialize, Deserialize)]
struct Brief {
    /// The command line of `open`.
    arguments: Vec<String>,
    /// Already read, since they may have come on standard input.
    steps: Vec<Step>,
}

pub async fn open(args: &OpenArgs, common: &Common, arguments: &[OsString]) -> Result<Outcome, CliError> {
    let arguments = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let brief = Brief { arguments, steps: setup::read(common)?.steps };
    let mut host = std::process::Command::new(std::env::current_exe().map_err(CliError::Runtime)?);
    host.arg("hold-page");
    let page = pages::start(host, &brief).await?;
    if Target::remote(&args.target).is_err() || std::path::Path::new(&args.target).exists() {
        output::warn(
            "wmcp serves this page on a port that ends with it, so a custom tool saved for it will not come back",
        );
    }
    output::print_either(
        output::wants_json(common),
        &page,
        &terminal::open_pages(std::slice::from_ref(&page)),
    );
    if output::check().is_err() {
        // Nobody has learnt its handle.
        Handle::required(&page.handle, Terms::default())?.close().await?;
    }
    Ok(Outcome::Passed)
}

/// The process that `open` leaves behind. Its errors are for `open` to report.
pub async fn hold_page() -> Outcome {
    if let Err(error) = hold().await {
        pages::report_failure(Failure { message: error.to_string(), code: error.code().into() });
    }
    Outcome::Passed
}

async fn hold() -> Result<(), CliError> {
    let Brief { arguments, steps } = pages::detach()?;
    let Ok(Cli { command: Command::Open(args), common, .. }) = Cli::try_parse_from(arguments) else {
        return Err(ProjectError::NoTarget.into());
    };
    let setup = Setup::read(SetupOptions { steps: None, ..setup::options(&common) })?;
    let target = Target::open(&args.target).await?;
    let options = HoldOptions {
        browser: setup.browser_options([&target]),
        site: SiteOptions { setup: steps, logged: true, ..setup.site_options_for_looking(&target)? },
        workshop: setup.workshop.clone(),
        idle: Duration::from_millis(args.idle_timeout),
        localize: &|source| target.localize(source),
    };
    Ok(pages::hold(&options, signals::interruption()).await?)
}

pub async fn close(args: &CloseArgs, common: &Common) -> Result<Outcome, CliError> {
    let handles = if args.all {
        Handle::all()?
    } else {
        args.handles.iter().map(|name| Handle::required(name, Terms::default())).collect::<Result<_, _>>()?
    };
    let mut closed = Vec::new();
    let mut failed = Vec::new();
    for handle in &handles {
        match handle.close().await {
            Ok(()) => closed.push(&handle.name),
            Err(error) if handles.len() == 1 && !args.all => return Err(error.into()),
            Err(error) => {
                output::complain(&error.to_string());
                failed.push(json!({"handle": handle.name, "reason": error.to_string()}));
            }
        }
    }
    output::print_either(
        output::wants_json(common),
        &json!({"closed": closed, "failed": failed}),
        &format!("Closed {}.\n", counted(closed.len(), "page")),
    );
    Ok(if failed.is_empty() { Outcome::Passed } else { Outcome::CouldNotTell })
}
