//! Loads clean pages: on demand, or ahead while a trial runs on another.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use wmcp_browser::Page;

use super::known_state::KnownState;
use super::site::Site;
use crate::error::VerifyError;

/// A page that has waited longer may differ from one that has just loaded.
const MAX_AGE: Duration = Duration::from_millis(500);

/// A newly loaded page, before any action of `state`. `used` must have the same login.
pub(super) async fn clean_page(
    site: &Site<'_>,
    state: &KnownState,
    used: Option<Page>,
) -> Result<Page, VerifyError> {
    let page = blank_page(site, state, used).await?;
    site.reset_server(state).await?;
    page.load_again(&state.address).await?;
    Ok(page)
}

/// A page that is ready to be loaded: `used` once it is wiped, or else a new one.
async fn blank_page(site: &Site<'_>, state: &KnownState, used: Option<Page>) -> Result<Page, VerifyError> {
    if let Some(page) = used
        && page.storage().wipe().await
    {
        return Ok(page);
    }
    site.new_page(state).await
}

/// Keeps a second page loading the site's starting address.
pub(super) struct Preloader {
    /// One page at most, with the time at which it was ready. `None` if its load failed.
    loading: JoinSet<Option<(Page, Instant)>>,
    /// It waits here while trials are so slow that it would be too old for the next.
    blank: Option<Page>,
    last_handed_over: Instant,
}

impl Preloader {
    pub fn new() -> Self {
        Self { loading: JoinSet::new(), blank: None, last_handed_over: Instant::now() }
    }

    /// A clean page in exchange for a used one. The site must have no server to reset.
    pub async fn exchange(&mut self, site: &Site<'_>, used: Option<Page>) -> Result<Page, VerifyError> {
        let was_brief = self.last_handed_over.elapsed() < MAX_AGE;
        // Both pages load at once until the other is ready.
        let recycled = blank_page(site, &site.start, used).await?;
        let page = if self.loading.is_empty() {
            if was_brief {
                let blank = match self.blank.take() {
                    Some(blank) => blank,
                    None => blank_page(site, &site.start, None).await?,
                };
                self.load(site, blank);
            }
            recycled.load_again(&site.start.address).await?;
            recycled
        } else {
            let mut earlier = std::mem::take(&mut self.loading);
            if was_brief {
                self.load(site, recycled);
            } else {
                self.blank = Some(recycled);
            }
            match earlier.join_next().await.and_then(Result::ok).flatten() {
                Some((page, ready)) if ready.elapsed() < MAX_AGE => page,
                unfit => clean_page(site, &site.start, unfit.map(|(page, _)| page)).await?,
            }
        };
        self.last_handed_over = Instant::now();
        Ok(page)
    }

    fn load(&mut self, site: &Site<'_>, blank: Page) {
        let url = site.start.address.clone();
        self.loading
            .spawn(async move { blank.load_again(&url).await.ok().map(|()| (blank, Instant::now())) });
    }

    /// Returns once it makes no more requests.
    pub async fn close(self) {
        let loaded = self.loading.join_all().await.into_iter().flatten().map(|(page, _)| page);
        for page in loaded.chain(self.blank) {
            page.close().await;
        }
    }
}
