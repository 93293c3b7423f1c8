//! `wmcp check`: whether a tool did what it said, once and on retry.

mod inquiry;
mod module;
mod options;
mod others;
mod run;
mod sources;
mod trials;
mod twin;
mod watch;

use wmcp_browser::{Browser, Context, Settling};
pub use wmcp_judge::check::Expectation;
use wmcp_types::{Isolation, Listing, Proof};

pub(crate) use self::inquiry::Inquiry;
pub use self::options::{CheckOptions, Observer};
pub(crate) use self::run::check_on;
pub use self::watch::{BadWatch, Watch};
use crate::error::VerifyError;
use crate::trial::{Pool, SiteOptions};

/// A failure of the harness is an error, never a verdict. `on_listing` sees the page's tools before any call.
pub async fn check(
    browser: &Browser,
    site: SiteOptions,
    options: &CheckOptions,
    on_listing: impl FnOnce(Listing),
) -> Result<Proof, VerifyError> {
    let site = site.with_copy_of_user_state(browser).await?.with_login();
    let (mut pool, first) = Pool::open(browser, site.clone(), Context::Fresh, Isolation::Strict).await?;
    on_listing(pool.site.listing());
    match check_on(&mut pool, first.page()?, options, Settling::Throwaway, true).await {
        Err(VerifyError::SignedOut(_)) => {
            let (mut pool, first) = Pool::open(browser, site, Context::Fresh, Isolation::Strict).await?;
            check_on(&mut pool, first.page()?, options, Settling::Throwaway, true).await
        }
        checked => checked,
    }
}
