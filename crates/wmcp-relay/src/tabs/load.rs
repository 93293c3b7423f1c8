//! Takes a tab to a page, and waits for it.

use std::time::Duration;

use wmcp_browser::{BrowserError, History};

use super::tab::Tab;
use crate::RelayError;

impl Tab {
    /// Returns early if the page opens a dialog. `url` has been permitted.
    pub async fn load(&self, url: &str, timeout: Duration) -> Result<(), RelayError> {
        match self.login_for(url) {
            Some(site) => Box::pin(self.load_signed_in(site, url, timeout)).await,
            None => self.load_as_it_is(url, timeout).await,
        }
    }

    pub(super) async fn load_as_it_is(&self, url: &str, timeout: Duration) -> Result<(), RelayError> {
        self.navigate(self.open_and_wait(url, timeout)).await
    }

    pub async fn traverse(&self, way: History, timeout: Duration) -> Result<(), RelayError> {
        self.navigate(self.page.history().traverse(way, timeout)).await
    }

    /// A page that looks for `navigator.modelContext` is loaded a second time, with the adapter.
    async fn open_and_wait(&self, url: &str, timeout: Duration) -> Result<(), BrowserError> {
        let page = &self.page;
        if let Some(adapter) = self.state().legacy_adapter.take() {
            page.javascript().remove_init_script(&adapter);
        }
        self.state().entry_url = url.into();
        page.load_within(url, timeout).await?;
        if page.report().await.is_ok_and(|report| report.needs_legacy_adapter()) {
            let adapter = page.javascript().add_legacy_adapter().await?;
            self.state().legacy_adapter = Some(adapter);
            page.history().traverse(History::Reload { ignore_cache: false }, timeout).await?;
        }
        Ok(())
    }

    /// Runs a navigation, and lists the tools of wherever it ends.
    async fn navigate(
        &self,
        navigation: impl Future<Output = Result<(), BrowserError>>,
    ) -> Result<(), RelayError> {
        let _listing = self.listing.lock().await;
        self.page.unblock().await;
        self.page.timeline().forget_earlier_pages();
        let loaded = self.page.unless_dialog(navigation).await.unwrap_or(Ok(()));
        self.update_catalog(true).await;
        self.options().check_origin(&self.page.url())?;
        Ok(loaded?)
    }

    /// The first of `texts` to show. Fails if none does, unless all are empty or a dialog opens.
    pub async fn await_text(
        &self,
        texts: &[String],
        only_visible: bool,
        timeout: Duration,
    ) -> Result<Option<String>, RelayError> {
        if texts.iter().all(String::is_empty) {
            return Ok(None);
        }
        let search = self.page.dom().wait_for_text(texts, only_visible, timeout);
        let Some(found) = self.page.unless_dialog(search).await else { return Ok(None) };
        match found? {
            Some(text) => Ok(Some(text)),
            None => {
                Err(RelayError::TextNotShown { texts: texts.to_vec(), milliseconds: timeout.as_millis() })
            }
        }
    }
}
