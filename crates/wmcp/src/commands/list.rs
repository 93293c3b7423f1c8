//! `wmcp list`.

use clap::Args;
use serde_json::json;
use wmcp_project::{CallOptions, Setup, Target};
use wmcp_relay::pages::{Action, Handle};
use wmcp_report::terminal;
use wmcp_types::{Listing, OpenPage, Outcome};
use wmcp_verify::{Session, SessionOptions, VerifyError};

use crate::error::CliError;
use crate::flags::Common;
use crate::{output, setup};

#[derive(Debug, Args)]
pub struct ListArgs {
    /// The page. Without one, the open pages are listed
    pub target: Option<String>,
    /// More pages, or the name of the one tool to list
    #[arg(value_name = "TOOL|TARGET")]
    pub more: Vec<String>,
    /// Only this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Follow links and client-side routes [default: `crawl` in wmcp.toml]
    #[arg(long)]
    pub crawl: bool,
}

/// Whether it is written as no tool's name is, or names a file that no tool is likely to be called after.
fn is_target(word: &str) -> bool {
    word.contains(['/', ':', '?', '#', '@']) || word.ends_with(".html") || word.ends_with(".htm")
}

pub async fn run(args: &ListArgs, common: &Common) -> Result<Outcome, CliError> {
    let Some(target) = &args.target else { return open_pages(common).await };
    let setup = setup::read(common)?;
    let (tool, more) = match args.more.as_slice() {
        [only] if args.tool.is_none() && !is_target(only) => (Some(only), &[][..]),
        more => (args.tool.as_ref(), more),
    };
    let mut listing = of_targets(&[std::slice::from_ref(target), more].concat(), args.crawl, &setup).await?;
    if let Some(name) = tool.map(String::as_str) {
        let known = listing.tools.iter().map(|tool| tool.name.clone()).collect();
        listing.tools.retain(|tool| tool.name == name);
        listing.tools.first().ok_or(VerifyError::NoSuchTool { name: name.into(), known })?;
    }
    if common.json {
        output::print_json(&listing);
    } else if !listing.tools.is_empty() {
        output::print(&terminal::listing(&listing));
    }
    Ok(if listing.tools.is_empty() { Outcome::CouldNotTell } else { Outcome::Passed })
}

async fn open_pages(common: &Common) -> Result<Outcome, CliError> {
    let mut pages: Vec<OpenPage> = Vec::new();
    for handle in Handle::all()? {
        // One that does not answer is closing.
        pages.extend(handle.ask(Action::Describe).await.ok());
    }
    output::print_either(common.json, &json!({"pages": pages}), &terminal::open_pages(&pages));
    Ok(Outcome::Passed)
}

/// An open page is crawled only if the flag says so.
pub async fn of_targets(names: &[String], crawl: bool, setup: &Setup) -> Result<Listing, CliError> {
    let is_open_page = setup.handle(&names[0], CallOptions::default()).is_some();
    match (names, crawl || (setup.config.crawl && !is_open_page)) {
        ([only], false) => of_target(only, setup).await,
        (_, crawl) => Ok(announced(wmcp_project::listing::of_all(names, crawl, setup).await?, None, setup)),
    }
}

pub async fn of_target(name: &str, setup: &Setup) -> Result<Listing, CliError> {
    if let Some(handle) = setup.handle(name, CallOptions::default()) {
        return of_open_page(&handle, setup).await;
    }
    let target = Target::open(name).await?;
    let site = setup.site_options_for_looking(&target)?;
    let list = async |session: &mut Session<'_>| Ok(session.located_listing().await);
    let mut listing = setup.with_session(&target, site.clone(), SessionOptions::default(), list).await?;
    wmcp_project::listing::trace(&mut listing, &target, &site, setup).await;
    Ok(announced(listing, Some(&target), setup))
}

/// The tools of an open page, after the calls of `--setup`.
pub async fn of_open_page(handle: &Handle, setup: &Setup) -> Result<Listing, CliError> {
    Ok(announced(handle.ask(Action::List(setup.named_steps())).await?, None, setup))
}

/// The listing as it is reported. What keeps any tool from an agent is said on standard error.
pub fn announced(mut listing: Listing, target: Option<&Target>, setup: &Setup) -> Listing {
    setup.config.levels.apply(&mut listing.findings);
    if let Some(target) = target {
        for tool in &mut listing.tools {
            target.localize(&mut tool.source);
        }
        for finding in &mut listing.findings {
            target.localize(&mut finding.source);
        }
    }
    output::note(&if listing.tools.is_empty() {
        terminal::diagnosis(&listing.url, &listing.diagnosis)
    } else {
        terminal::findings(&listing.findings)
    });
    listing
}
