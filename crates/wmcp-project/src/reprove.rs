//! Runs the fixtures of saved custom tools again.

use wmcp_browser::{Browser, BrowserError};
use wmcp_store::library::Saved;
use wmcp_types::net::origin_of;
use wmcp_types::{Outcome, Reproof, Standing};
use wmcp_verify::custom::Prover;
use wmcp_verify::{Session, SessionOptions, VerifyError};

use crate::error::ProjectError;
use crate::setup::Setup;
use crate::target::Target;

fn unproved(origin: &str, name: &str, status: Standing, reason: String) -> Reproof {
    Reproof { origin: origin.into(), name: name.into(), status, reason, calls: Vec::new() }
}

/// The tools of one origin, or of the whole library.
pub async fn perform(origin: Option<&str>, setup: &Setup) -> Result<Vec<Reproof>, ProjectError> {
    let library = setup.workshop.library();
    let origins = match origin {
        Some(origin) => vec![web_target(origin)?.url.origin().ascii_serialization()],
        None if !setup.headers.is_empty() => {
            return Err(ProjectError::malformed(
                "--header",
                "it would go to every origin in the library",
                "Name the origin",
            ));
        }
        None => library.origins(),
    };
    let mut results = Vec::new();
    let mut runs = Vec::new();
    for origin in &origins {
        let (tools, unreadable) = library.tools(origin);
        for tool in unreadable {
            results.push(unproved(origin, &tool.name, Standing::NotMeasured, tool.reason));
        }
        for saved in tools {
            if saved.spec.fixtures().is_empty() {
                let reason = if saved.spec.is_consequential() {
                    "it is consequential, and is never run unasked"
                } else {
                    "it has no fixture"
                };
                results.push(unproved(origin, &saved.spec.name, Standing::Skipped, reason.into()));
            } else {
                let page = saved.spec.url.as_deref().filter(|url| origin_of(url).as_ref() == Some(origin));
                runs.push((web_target(page.unwrap_or(origin))?, saved));
            }
        }
    }
    if !runs.is_empty() {
        let browser = Browser::start(setup.browser_options(runs.iter().map(|(target, _)| target))).await?;
        for (target, saved) in &runs {
            results.push(match reprove(&browser, setup, target, saved).await {
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => {
                    unproved(&saved.origin, &saved.spec.name, Standing::NotMeasured, error.to_string())
                }
                Ok(reproof) => setup.secrets(target).redact_report(reproof),
            });
        }
        browser.close().await;
    }
    Ok(results)
}

pub fn outcome(results: &[Reproof]) -> Outcome {
    let any = |status| results.iter().any(|result| result.status == status);
    if any(Standing::Rotten) {
        Outcome::Failed
    } else if any(Standing::Proved) && !any(Standing::NotMeasured) {
        Outcome::Passed
    } else {
        Outcome::CouldNotTell
    }
}

fn web_target(address: &str) -> Result<Target, ProjectError> {
    Target::remote(address).map_err(|_| {
        ProjectError::malformed(
            format!("`{address}`"),
            "it is no origin",
            "Write it like https://shop.example or localhost:3000",
        )
    })
}

/// Each tool gets a clean page. One that is gone from its address has rotted; a server that is down says nothing of it.
async fn reprove(
    browser: &Browser,
    setup: &Setup,
    target: &Target,
    saved: &Saved,
) -> Result<Reproof, ProjectError> {
    let site = setup.site_options_unasked(target)?;
    let session = match Session::open(browser, site.clone(), SessionOptions::default()).await {
        Err(VerifyError::Browser(error @ BrowserError::HttpStatus { status: 404 | 410, .. }))
            if saved.spec.url.is_some() =>
        {
            return Ok(setup.workshop.rotten(saved, error.to_string(), Vec::new())?);
        }
        session => session?,
    };
    let prover = Prover {
        page: session.page(),
        timeout: site.call_timeout,
        convention: &site.convention,
        ignored: &site.ignored,
    };
    let reproof = setup.workshop.reprove(&prover, saved).await;
    session.close().await;
    Ok(reproof?)
}
