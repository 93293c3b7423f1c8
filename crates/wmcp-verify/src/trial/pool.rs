//! The pages of one site, and the one way to bring a page into a known state.

use std::sync::{Mutex, MutexGuard, PoisonError};

use wmcp_browser::{Browser, BrowserError, Context, Page};
use wmcp_types::Isolation;

use super::captures::Captures;
use super::known_state::KnownState;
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
    /// What the steps on the page have captured.
    pub captures: Captures,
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
        let (page, captures) = (Some((page, site.start.clone())), site.captures.clone());
        let first = Lease { page, captures, is_untouched: true };
        Ok((Self { site, isolation, idle: Mutex::default() }, first))
    }

    /// A pool of other pages of the same site.
    pub fn another(&self) -> Self {
        Self { site: self.site.clone(), isolation: self.isolation, idle: Mutex::default() }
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

    /// The lease is left with no page.
    pub async fn discard(&self, lease: &mut Lease) {
        if let Some((page, _)) = std::mem::take(lease).page {
            self.site.leave(&page).await;
        }
    }

    /// Gives the lease a page in `state`. If a step fails, the lease keeps the page as that left it.
    pub async fn enter<'l>(&self, lease: &'l mut Lease, state: &KnownState) -> Result<&'l Page, VerifyError> {
        let was_untouched = std::mem::take(&mut lease.is_untouched);
        let held = lease.page.as_ref().filter(|_| was_untouched);
        let steps = match held.and_then(|(_, held)| state.steps_since(held)) {
            Some(remaining) => remaining,
            None => {
                lease.page = Some((self.load(lease, state).await?, state.clone()));
                lease.captures = Captures::default();
                &state.steps
            }
        };
        let (page, captures) = lease.parts()?;
        self.site.perform(page, steps, captures).await?;
        Ok(page)
    }

    /// A newly loaded page, before any step of `state`: the lease's own once it is wiped, or else a new one.
    async fn load(&self, lease: &mut Lease, state: &KnownState) -> Result<Page, VerifyError> {
        let used = lease.page.take();
        if let Some((page, _)) = &used {
            self.site.leave(page).await;
        }
        let reusable = used.filter(|(_, held)| self.reuses_pages() && held.loads_like(state));
        self.site.clean_page(reusable.map(|(page, _)| page), state).await
    }
}

impl Lease {
    pub fn page(&self) -> Result<&Page, VerifyError> {
        self.page.as_ref().map(|(page, _)| page).ok_or(BrowserError::PageGone.into())
    }

    pub fn parts(&mut self) -> Result<(&Page, &mut Captures), VerifyError> {
        let (page, _) = self.page.as_ref().ok_or(BrowserError::PageGone)?;
        Ok((page, &mut self.captures))
    }

    /// Says that its page is no longer in the state that it was brought into.
    pub fn touch(&mut self) {
        self.is_untouched = false;
    }

    /// For a page that is never reset.
    pub fn keep(self) -> Result<Page, VerifyError> {
        self.page.map(|(page, _)| page).ok_or(BrowserError::PageGone.into())
    }

    /// Whether its page crashed, or could not be loaded.
    pub fn has_lost_page(&self) -> bool {
        self.page.as_ref().is_none_or(|(page, _)| !page.is_alive() || page.has_crashed_frame())
    }
}
