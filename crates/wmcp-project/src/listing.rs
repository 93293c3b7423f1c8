//! The tools of a whole app, or of several targets, as one list.

use wmcp_types::Listing;
use wmcp_verify::SiteOptions;
use wmcp_verify::audit::AuditOptions;

use crate::auditing::{Audited, default_options, perform};
use crate::error::ProjectError;
use crate::setup::Setup;
use crate::sources::Sources;
use crate::target::Target;

/// Calls no tool. A tool that several pages have is listed once. A target that fails is an error.
pub async fn of_all(names: &[String], crawl: bool, setup: &Setup) -> Result<Listing, ProjectError> {
    let options = AuditOptions { phases: Vec::new(), crawl, ..default_options(setup) };
    let Audited { report, loss } =
        perform(names, 1, &options, setup, &|_, _| {}, std::future::pending()).await?;
    if let Some(loss) = loss {
        return Err(loss);
    }
    let mut listing = Listing { findings: report.findings, ..Listing::default() };
    for page in report.targets {
        // What a page that did not load would have added is not known.
        if let Some(cause) = page.diagnosis.iter().find(|cause| cause.remedy.is_empty()) {
            return Err(ProjectError::Target { target: page.target, problem: cause.message.clone() });
        }
        if listing.url.is_empty() {
            (listing.url, listing.diagnosis) = (page.url, page.diagnosis);
        }
        let earlier = listing.tools.len();
        for tool in page.tools {
            let is_same = |known: &wmcp_types::Tool| {
                (&known.name, &known.description, &known.input_schema)
                    == (&tool.name, &tool.description, &tool.input_schema)
            };
            if !listing.tools[..earlier].iter().any(is_same) {
                listing.tools.push(tool);
            }
        }
    }
    listing.diagnosis.retain(|_| listing.tools.is_empty());
    Ok(listing)
}

/// Follows the source maps of the tools that `target` has listed.
pub async fn trace(listing: &mut Listing, target: &Target, site: &SiteOptions, setup: &Setup) {
    Sources::new(target, site, setup.options().browser.offline).place_tools(&mut listing.tools).await;
}
