//! The pages of one site, and the one way to bring a page into a known state.

use std::sync::{Mutex, MutexGuard, PoisonError};

use wmcp_browser::{Browser, BrowserError, Context, Page};
use wmcp_types::Isolation;

use super::known_state::KnownState;
use super::loading::{Preloader, clean_page};
use super::options::SiteOptions;
use super::site::Site;
use crate::error::VerifyError;

pub(crate) struct Pool<'b> {
    pub site: Site<'b>,
    isolation: Isolation,
    idle: Mutex<Vec<Lease>>,
}

/// The use of one page at a time. It has none while that could not be loaded.
#[derive(Default)]
pub(crate) struct Lease {
    /// With the state that it was last brought into.
    page: Option<(Page, KnownState)>,
    /// The page is still in that state.
    is_untouched: bool,
    preloader: Option<Preloader>,
    /// Some page has dealt with a server, through which another that loads meanwhile could disturb it.
    has_used_server: bool,
}

impl<'b> Pool<'b> {
    /// Visits the site. The lease has the first page, in the site's starting state.
    pub async fn open(
        browser: &'b Browser,
        options: SiteOptions,
        context: Context,
        isolation: Isolation,
    ) -> Result<(Self, Lease), VerifyError> {
        let (site, page) = Site::visit(browser, options, context).await?;
        let first = Lease { page: Some((page, site.start.clone())), is_untouched: true, ..Lease::default() };
        Ok((Self { site, isolation, idle: Mutex::default() }, first))
    }

    pub fn reuses_pages(&self) -> bool {
        self.isolation == Isolation::Auto
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Lease>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One that was given back, if there is any.
    pub fn lease(&self) -> Lease {
        self.idle().pop().unwrap_or_default()
    }

    pub fn give_back(&self, lease: Lease) {
        if lease.is_untouched || self.reuses_pages() {
            self.idle().push(lease);
        }
    }

    /// Gives the lease a page in `state`. If an action fails, the lease keeps the page as that left it.
    pub async fn enter<'l>(&self, lease: &'l mut Lease, state: &KnownState) -> Result<&'l Page, VerifyError> {
        let was_untouched = std::mem::take(&mut lease.is_untouched);
        let held = lease.page.as_ref().filter(|_| was_untouched);
        let actions = match held.and_then(|(_, held)| state.actions_since(held)) {
            Some(remaining) => remaining,
            None => {
                lease.page = Some((self.load(lease, state).await?, state.clone()));
                &state.actions
            }
        };
        let page = lease.page()?;
        self.site.perform(page, actions).await?;
        Ok(page)
    }

    async fn load(&self, lease: &mut Lease, state: &KnownState) -> Result<Page, VerifyError> {
        let reusable = lease.page.take().filter(|(_, held)| self.reuses_pages() && held.loads_like(state));
        let used = reusable.map(|(page, _)| page);
        lease.has_used_server |= used.as_ref().is_some_and(|page| page.timeline().has_used_server());
        if lease.has_used_server {
            lease.stop_preloading().await;
        }
        match &mut lease.preloader {
            Some(preloader) if state.loads_like(&self.site.start) => {
                preloader.exchange(&self.site, used).await
            }
            _ => clean_page(&self.site, state, used).await,
        }
    }

    /// From now on, the lease's next page loads ahead if that is safe.
    /// Every tool must have been called, to see whether it uses a server.
    pub fn start_preloading(&self, lease: &mut Lease) {
        lease.preloader = (self.reuses_pages() && !self.site.resets_server()).then(Preloader::new);
    }
}

impl Lease {
    pub fn page(&self) -> Result<&Page, VerifyError> {
        self.page.as_ref().map(|(page, _)| page).ok_or(BrowserError::PageGone.into())
    }

    /// For a page that is never reset.
    pub fn keep(self) -> Result<Page, VerifyError> {
        self.page.map(|(page, _)| page).ok_or(BrowserError::PageGone.into())
    }

    /// Whether its page crashed, or could not be loaded.
    pub fn has_lost_page(&self) -> bool {
        self.page.as_ref().is_none_or(|(page, _)| !page.is_alive() || page.has_crashed_frame())
    }

    pub async fn stop_preloading(&mut self) {
        if let Some(preloader) = self.preloader.take() {
            preloader.close().await;
        }
    }

    pub async fn close(self) {
        if let Some((page, _)) = self.page {
            page.close().await;
        }
    }
}
