//! The page that trials run on, and when it is reset.

use std::collections::HashSet;

use wmcp_browser::{BrowserError, Page, Settling};
use wmcp_types::{Isolation, Step};

use super::spare::Spare;
use crate::VerifyError;
use crate::observer::Noise;
use crate::outcome::Outcome;
use crate::site::Site;
use crate::trial::{Trial, TrialOptions};

pub(super) const THROWAWAY: TrialOptions = TrialOptions::new(Settling::Throwaway);
/// Each costs the whole timeout, so a site is given up after this many in a row.
const STALLED_LOADS: usize = 3;

pub(super) struct Stage<'s> {
    pub site: Site<'s>,
    isolation: Isolation,
    page: Option<Page>,
    /// No trial has run on the page, and it has had only the site's own set-up calls.
    untouched: bool,
    /// The noise of the first page, once it is known.
    first_noise: Option<Noise>,
    /// The names of the tools at the first visit.
    first_tools: HashSet<String>,
    spare: Option<Spare>,
    /// Some page has dealt with a server, through which another that loads meanwhile could disturb it.
    uses_server: bool,
    /// Why the latest load did not reach the site.
    outage: Option<String>,
    stalled_loads: usize,
}

impl<'s> Stage<'s> {
    pub fn new(site: Site<'s>, first_page: Page, isolation: Isolation) -> Self {
        Self {
            first_tools: site.report.tools.iter().map(|live| live.tool.name.clone()).collect(),
            site,
            isolation,
            page: Some(first_page),
            untouched: true,
            first_noise: None,
            spare: None,
            uses_server: false,
            outage: None,
            stalled_loads: 0,
        }
    }

    pub fn may_reuse_pages(&self) -> bool {
        self.isolation == Isolation::Auto
    }

    /// Whether a reset also undoes what a trial did on the server.
    pub fn resets_server(&self) -> bool {
        self.site.options.reset.is_some()
    }

    /// From now on, pages load ahead if that is safe. Every tool must have been called, to see whether it uses a server.
    pub fn start_loading_ahead(&mut self) {
        self.spare = (self.may_reuse_pages() && !self.resets_server()).then(Spare::new);
    }

    pub async fn stop_loading_ahead(&mut self) {
        if let Some(spare) = self.spare.take() {
            spare.close().await;
        }
    }

    /// A clean page, after the site's set-up calls and `setup`.
    pub async fn reset(&mut self, setup: &[Step]) -> Result<(), VerifyError> {
        if !std::mem::take(&mut self.untouched) {
            let used = self.page.take().filter(|_| self.may_reuse_pages());
            self.uses_server |= used.as_ref().is_some_and(Page::has_used_server);
            if self.uses_server {
                self.stop_loading_ahead().await;
            }
            let page = self.load(used).await?;
            let page = self.page.insert(page);
            self.site.prepare(page, &self.site.options.setup).await?;
        }
        self.site.prepare(self.page()?, setup).await
    }

    async fn load(&mut self, used: Option<Page>) -> Result<Page, VerifyError> {
        if self.stalled_loads >= STALLED_LOADS {
            self.check_site()?;
        }
        let loaded = match &mut self.spare {
            Some(spare) => spare.exchange(&self.site, used).await,
            None => self.site.clean_page(used).await,
        };
        (self.outage, self.stalled_loads) = match &loaded {
            Err(VerifyError::Browser(error @ BrowserError::LoadTimeout { .. })) => {
                (Some(error.to_string()), self.stalled_loads + 1)
            }
            Err(VerifyError::Browser(
                error @ (BrowserError::Unreachable { .. } | BrowserError::HttpStatus { .. }),
            )) => (Some(error.to_string()), 0),
            _ => (None, 0),
        };
        loaded
    }

    /// Fails if the latest load did not reach the site.
    pub fn check_site(&self) -> Result<(), VerifyError> {
        self.outage.clone().map_or(Ok(()), |cause| Err(VerifyError::SiteDown(cause)))
    }

    /// Learns the noise of the page as it is now, and forgets that of any but the first page.
    pub async fn learn_noise(&mut self) -> Result<(), VerifyError> {
        let idle = self.page()?.idle().await?;
        if let Some(first) = &self.first_noise {
            self.site.noise = first.clone();
        }
        self.site.noise.learn(&idle);
        self.first_noise.get_or_insert_with(|| self.site.noise.clone());
        Ok(())
    }

    /// A trial on a clean page, after the site's set-up calls and `setup`. `accepted` helps to read the reply.
    /// If the page is lost, it gets a second try: the system may have ended the renderer for reasons of its own.
    pub async fn on_clean_page(
        &mut self,
        setup: &[Step],
        step: &Step,
        accepted: Option<&Trial>,
        options: TrialOptions,
    ) -> Result<Outcome, VerifyError> {
        let mut is_first_try = true;
        loop {
            let outcome = match self.reset(setup).await {
                Ok(()) => self.on_same_page(step, accepted, options).await,
                Err(error) => Err(error),
            };
            if !(std::mem::take(&mut is_first_try) && self.has_lost_page()) {
                return outcome;
            }
        }
    }

    /// Whether it crashed, or could not be loaded.
    pub fn has_lost_page(&self) -> bool {
        self.page.as_ref().is_none_or(|page| !page.is_alive() || page.has_crashed_frame())
    }

    /// A trial on the page as the last one left it.
    pub async fn on_same_page(
        &self,
        step: &Step,
        accepted: Option<&Trial>,
        options: TrialOptions,
    ) -> Result<Outcome, VerifyError> {
        Ok(self.outcome(self.site.trial(self.page()?, step, options).await?, accepted))
    }

    /// Of a trial that has just ended.
    pub fn outcome(&self, mut trial: Trial, accepted: Option<&Trial>) -> Outcome {
        if let Some(page) = &self.page {
            trial.new_tools = page.tools_where(|live| !self.first_tools.contains(&live.tool.name));
        }
        Outcome { reading: trial.read(&self.site.options.convention, accepted), trial }
    }

    pub fn page(&self) -> Result<&Page, VerifyError> {
        self.page.as_ref().ok_or(BrowserError::PageGone.into())
    }

    pub async fn close(self) {
        if let Some(page) = self.page {
            page.close().await;
        }
    }
}
