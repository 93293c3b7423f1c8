//! The check of one call on a clean page of a target.

use std::path::Path;

use wmcp_browser::{Browser, BrowserOptions};
use wmcp_types::{Listing, Proof};
use wmcp_verify::check::{CheckOptions, check};

use crate::error::ProjectError;
use crate::setup::{CallOptions, Setup};
use crate::sources::Sources;
use crate::target::Target;

/// `module` is the file of the observer, if it has one. `on_listed` gets the page's tools before the call.
pub async fn perform(
    target: &Target,
    options: &CheckOptions,
    calling: CallOptions,
    module: Option<&Path>,
    setup: &Setup,
    on_listed: impl Fn(Listing),
) -> Result<Proof, ProjectError> {
    let site = setup.site_options_for_call(target, calling)?;
    let browser = setup.browser_options([target]);
    let mut sources = Sources::new(target, &site, browser.offline);
    let browser = Browser::start(BrowserOptions { copy_profile: true, ..browser }).await?;
    let proof = check(&browser, site.clone(), options, on_listed).await;
    browser.close().await;

    let mut proof = proof?;
    sources.note_map(proof.source.as_ref(), proof.source_map.take());
    proof.original_source = sources.original(proof.source.as_ref(), &proof.url, Some(&proof.tool)).await;
    target.localize(&mut proof.source);
    let mut replay = setup.replay(target);
    replay.reset_first(calling.reset);
    if calling.confirmed {
        replay.switch("--yes");
    }
    proof.replay = Some(replay.of_check(&setup.steps, options, module.and_then(Path::to_str)));
    Ok(replay.secrets().redact_report(proof))
}
