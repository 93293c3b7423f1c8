//! Keeps a tab signed in at the sites that the project has a login for.

use std::time::Duration;

use wmcp_browser::{Browser, Moment};
use wmcp_types::net::origin_of;
use wmcp_verify::trial::Entry;
use wmcp_verify::{SiteOptions, VerifyError};

use super::tab::Tab;
use crate::RelayError;
use crate::sync::lock;

impl Tab {
    pub(super) fn login_for(&self, url: &str) -> Option<&SiteOptions> {
        let logins = self.options().logins.iter();
        logins.filter(|_| self.browser.strong_count() > 0).find(|site| origin_of(&site.url) == origin_of(url))
    }

    /// If the login fails, the agent is told, and the page is loaded all the same so that a person can sign in.
    pub(super) async fn load_signed_in(
        &self,
        site: &SiteOptions,
        url: &str,
        timeout: Duration,
    ) -> Result<(), RelayError> {
        let Some(browser) = self.browser.upgrade() else { return self.load_as_it_is(url, timeout).await };
        match self.enter(&browser, site, url, timeout).await {
            Ok(loaded) => loaded,
            Err(VerifyError::Browser(error)) => Err(error.into()),
            Err(error) => {
                self.warn(format!("The page may not be signed in, because {error}."));
                self.load_as_it_is(url, timeout).await
            }
        }
    }

    async fn enter(
        &self,
        browser: &Browser,
        site: &SiteOptions,
        url: &str,
        timeout: Duration,
    ) -> Result<Result<(), RelayError>, VerifyError> {
        let mut entry = Entry::begin(browser, site, url).await?;
        loop {
            // The tabs share all but session storage, and may have moved on from what the sign-in gave.
            let given = entry.sign_ins();
            let is_new = lock(&self.context.sessions).insert(site.url.clone(), given) != Some(given);
            let is_new_to_tab = self.state().sessions.insert(site.url.clone(), given) != Some(given);
            self.page.unblock().await;
            if is_new {
                self.page.storage().seed(entry.state()).await?;
            } else if is_new_to_tab {
                self.page.storage().seed(&entry.state().of_one_tab()).await?;
            }
            let loaded = match self.load_as_it_is(url, timeout).await {
                Ok(()) if self.page.dialogs().current().is_none() => Ok(()),
                Err(RelayError::Browser(error)) => Err(error),
                other => return Ok(other),
            };
            if entry.accepts(&self.page, loaded).await? {
                return Ok(Ok(()));
            }
        }
    }

    /// After a call at `url` that failed, signs in again if that was why.
    pub async fn renew_login(&self, url: &str, since: Moment) {
        let (Some(site), Some(browser)) = (self.login_for(url), self.browser.upgrade()) else { return };
        let Some(login) = &site.login else { return };
        let Ok(Some(denial)) = login.ended_on(&browser, site, &self.page, since, true).await else { return };
        let warnings = self.state().warnings.len();
        let is_renewed = self.load(url, self.options().timeout).await.is_ok();
        if is_renewed && self.state().warnings.len() == warnings {
            self.warn(format!(
                "The session seems to have ended ({}). wmcp has signed in and loaded the page again, so make the call again.",
                denial.words
            ));
        }
    }
}
