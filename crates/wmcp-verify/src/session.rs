//! One open page on which tools are listed and called as asked.

use wmcp_browser::{Browser, Context, Page, Settling};
use wmcp_types::{CallResult, Isolation, Listing, Proof, Step};

use crate::check::{CheckOptions, check_on};
use crate::error::VerifyError;
use crate::trial::{Pool, SiteOptions, TrialOptions};

#[derive(Debug, Clone, Copy, Default)]
pub struct SessionOptions {
    pub accept_dialogs: bool,
    /// The page outlives the command, so its timers keep to the clock.
    pub lasting: bool,
}

pub struct Session<'b> {
    pool: Pool<'b>,
    page: Page,
    options: SessionOptions,
    /// The address, without its query, whose noise is known.
    learned: Option<String>,
    /// Whether the page is wmcp's own and ends with the session.
    disposable: bool,
}

impl<'b> Session<'b> {
    /// With a profile or an attached browser, the page has the user's own cookies and storage.
    pub async fn open(
        browser: &'b Browser,
        site: SiteOptions,
        options: SessionOptions,
    ) -> Result<Self, VerifyError> {
        let disposable = !browser.holds_user_state();
        let context = if disposable { Context::Fresh } else { Context::Shared };
        let (pool, first) = Pool::open(browser, site, context, Isolation::Strict).await?;
        Ok(Self {
            pool,
            page: first.keep()?,
            options,
            learned: None,
            disposable: disposable && !options.lasting,
        })
    }

    /// The tools as they were once the page had loaded and its set-up calls had run.
    pub fn listing(&self) -> Listing {
        self.pool.site.listing()
    }

    /// The same, with the line that defines each tool in place of the one that registers it.
    pub async fn located_listing(&mut self) -> Listing {
        crate::definition::locate(&self.page, &mut self.pool.site.report.tools).await;
        self.listing()
    }

    pub fn page(&self) -> &Page {
        &self.page
    }

    /// The options that later calls are made with.
    pub fn options_mut(&mut self) -> (&mut SiteOptions, &mut SessionOptions) {
        (&mut self.pool.site.options, &mut self.options)
    }

    /// Loads the page again if it has crashed, with its storage kept.
    pub async fn revive(&self) -> Result<(), VerifyError> {
        if !self.page.is_alive() {
            self.page.load(&self.pool.site.options.url).await?;
        }
        Ok(())
    }

    /// Makes set-up calls, and lists the tools as they are then.
    pub async fn prepare(&mut self, steps: &[Step]) -> Result<Listing, VerifyError> {
        self.revive().await?;
        let mut captures = self.pool.site.captures.clone();
        self.pool.site.perform(&self.page, steps, &mut captures).await?;
        self.pool.site.captures = captures;
        self.pool.site.report = self.page.report().await?;
        self.pool.site.url = self.page.url();
        Ok(self.located_listing().await)
    }

    /// A check on the page as it is.
    pub async fn check(&mut self, options: &CheckOptions) -> Result<Proof, VerifyError> {
        let address = self.page.url();
        match check_on(&mut self.pool, &self.page, options, Settling::Faithful, false).await {
            Err(VerifyError::SignedOut(_)) => {
                self.renew(&address).await?;
                check_on(&mut self.pool, &self.page, options, Settling::Faithful, false).await
            }
            checked => checked,
        }
    }

    /// Signs the page in again at `address`, where its session ended.
    async fn renew(&mut self, address: &str) -> Result<(), VerifyError> {
        self.learned = None;
        self.pool.site.renew_on(&self.page, address).await
    }

    /// Sends the input unvalidated. With `is_last`, the call's timers are fired early, since no later call depends on them.
    /// A call that no server took, since the session had ended, is made again with a new one.
    pub async fn call(&mut self, step: &Step, is_last: bool) -> Result<CallResult, VerifyError> {
        let result = self.call_unparsed(step, is_last).await?;
        Ok(CallResult { reply: result.reply.parsed(), ..result })
    }

    /// The same for a result that is only written out. A large output stays in the reply's `large_output`.
    pub async fn call_unparsed(&mut self, step: &Step, is_last: bool) -> Result<CallResult, VerifyError> {
        let (address, since) = (self.page.url(), self.page.timeline().now());
        let is_session_new = self.learned.is_none() && !self.options.lasting;
        let called = self.call_as_it_is(step, is_last).await;
        if is_session_new || called.as_ref().is_err_and(VerifyError::is_fatal) {
            return called;
        }
        match self.pool.site.check_session(&self.page, since, true).await {
            Err(VerifyError::SignedOut(_)) => {
                self.renew(&address).await?;
                self.call_as_it_is(step, is_last).await
            }
            checked => checked.and(called),
        }
    }

    async fn call_as_it_is(&mut self, step: &Step, is_last: bool) -> Result<CallResult, VerifyError> {
        self.revive().await?;
        if self.page.has_crashed_frame() && self.page.tools().iter().all(|live| live.tool.name != step.tool) {
            self.page.load(&self.pool.site.options.url).await?;
        }
        let mut captures = self.pool.site.captures.clone();
        self.pool.site.arrive(&self.page, step, &captures).await?;
        let address = wmcp_types::net::without_query(&self.page.url()).to_owned();
        if self.learned.as_ref() != Some(&address) {
            self.pool.site.learn_noise(&self.page).await?;
            self.learned = Some(address);
        }
        let settling = if is_last && self.disposable { Settling::Throwaway } else { Settling::Faithful };
        let accept_dialogs = self.options.accept_dialogs;
        let options = TrialOptions { settling, accept_dialogs, ..self.pool.site.trial_options() };
        let call = Step { goto: None, reload: false, click: None, ..step.clone() };
        let outcome = self.pool.site.take(&self.page, &call, &mut captures, options).await?;
        self.pool.site.captures = captures;
        let known = self.page.tools().into_iter().map(|live| live.tool.name).collect();
        Ok(outcome.ok_or(VerifyError::NoSuchTool { name: String::new(), known })?.result())
    }

    pub async fn close(self) {
        self.page.close().await;
    }
}
