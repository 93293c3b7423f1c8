//! A target for runs that need many clean pages. An open page stands for its address, cookies and storage.

use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::BrowserOptions;
use wmcp_relay::Workshop;
use wmcp_relay::pages::{Action, PageCopy};
use wmcp_store::library::Marks;
use wmcp_verify::audit::AuditTarget;

use crate::error::ProjectError;
use crate::login::NOBODY;
use crate::setup::{CallOptions, Setup};
use crate::target::Target;

/// Adds what the target needs to `browser`.
pub async fn open(
    name: &str,
    setup: &Setup,
    call_timeout: Duration,
    browser: &mut BrowserOptions,
) -> Result<(Target, AuditTarget), ProjectError> {
    open_as(name, None, setup, call_timeout, browser).await
}

/// The same for one of the project's users.
pub async fn open_as(
    name: &str,
    user: Option<&str>,
    setup: &Setup,
    call_timeout: Duration,
    browser: &mut BrowserOptions,
) -> Result<(Target, AuditTarget), ProjectError> {
    let copy: Option<PageCopy> = match setup.handle(name, CallOptions::default()) {
        Some(handle) => Some(handle.ask(Action::Copy).await?),
        None => None,
    };
    let mut target = Target::open(copy.as_ref().map_or(name, |copy| &copy.url)).await?;
    let mut site = setup.site_options_as(&target, user.or(copy.as_ref().map(|_| NOBODY)), call_timeout)?;
    let mut library = setup.workshop.library();
    if let Some(copy) = copy {
        target.name = name.into();
        if user.is_none() {
            site.state = copy.state;
        }
        site.setup = setup.named_steps();
        library = copy.library;
        site.headers.extend(copy.headers);
        browser.offline |= copy.offline;
        browser.args.extend(copy.browser_args);
    }
    browser.insecure_origins.extend(target.insecure_origin());
    site.custom = Some(Arc::new(Workshop::new(library, Marks::in_home()?, false)));
    let mut replay = setup.replay(&target);
    for (name, value) in &site.headers {
        replay.secrets_mut().add_header(name, value);
    }
    let audited = AuditTarget { name: target.name.clone(), site, replay };
    Ok((target, audited))
}
