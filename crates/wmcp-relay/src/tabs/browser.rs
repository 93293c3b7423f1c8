//! The browser that all clients share. It starts on first use, and again after a crash.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use serde_json::json;
use wmcp_browser::{Browser, Page, PageOptions};

use super::{PageId, Tab};
use crate::context::Context;
use crate::sync::lock;
use crate::{Level, RelayError};

/// A client may go without a word. Past this many tabs, the one that was used longest ago is closed.
/// If its client comes back to it, it is loaded again, as after a crash.
const MAX_OPEN_TABS: usize = 60;

#[derive(Default)]
pub(crate) struct SharedBrowser {
    running: tokio::sync::Mutex<Option<Arc<Browser>>>,
    /// Those of every client.
    tabs: Mutex<Vec<Weak<Tab>>>,
    last_id: AtomicU64,
}

impl SharedBrowser {
    /// No two clients get the same, so an id that reaches the wrong one names no page.
    pub(super) fn next_id(&self) -> PageId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn note_tab(&self, tab: &Arc<Tab>) {
        let mut tabs = lock(&self.tabs);
        tabs.retain(|tab| tab.strong_count() > 0);
        tabs.push(Arc::downgrade(tab));
    }

    /// A blank page, and the browser that it signs in with. Pages with one `context_name` share their storage.
    pub(super) async fn new_page(
        &self,
        context: &Context,
        context_name: Option<String>,
    ) -> Result<(Page, Weak<Browser>), RelayError> {
        let Context { options, records, .. } = context;
        let mut slot = self.running.lock().await;
        if let Some(idle) = self.tab_too_many() {
            idle.page.close().await;
        }
        if let Some(lost) = slot.take_if(|browser| !browser.is_alive()) {
            records.log.write(Level::Warn, "browser_lost", || json!({}));
            lock(&context.sessions).clear();
            close(lost).await;
        }
        let is_first = slot.is_none();
        let browser = match &mut *slot {
            Some(browser) => browser,
            empty => empty.insert(Arc::new(start(context).await?)),
        };
        let signs_in_at = if context_name.is_none() { Arc::downgrade(browser) } else { Weak::new() };
        let page_options = PageOptions {
            context: wmcp_browser::Context::Shared,
            url: options.start.as_ref().map(|start| start.url.clone()).unwrap_or_default(),
            headers: options.headers.clone(),
            state: Arc::new(if is_first { options.state.clone() } else { Default::default() }),
            ignored_selectors: options.ignored.selectors.clone(),
            load_timeout: options.timeout,
            attended: true,
            logged: true,
            custom: options.workshop.clone().map(|workshop| workshop as _),
            context_name,
            ..PageOptions::default()
        };
        Ok((browser.new_page(page_options).await?, signs_in_at))
    }

    fn tab_too_many(&self) -> Option<Arc<Tab>> {
        let mut open: Vec<Arc<Tab>> = lock(&self.tabs).iter().filter_map(Weak::upgrade).collect();
        open.retain(|tab| tab.page.is_alive());
        let is_full = open.len() >= MAX_OPEN_TABS;
        open.into_iter().filter(|_| is_full).min_by_key(|tab| tab.state().last_used)
    }

    pub(super) async fn if_alive(&self) -> Option<Arc<Browser>> {
        self.running.lock().await.clone().filter(|browser| browser.is_alive())
    }

    /// Ends the browser, or in an attached one closes the relay's own tabs.
    pub async fn close(&self) {
        let tabs = std::mem::take(&mut *lock(&self.tabs));
        // One that is still starting ends with the process.
        let Some(browser) = self.running.try_lock().ok().and_then(|mut slot| slot.take()) else { return };
        if browser.is_attached() {
            for tab in tabs.iter().filter_map(Weak::upgrade) {
                tab.page.close().await;
            }
        }
        close(browser).await;
    }
}

async fn start(Context { options, records, .. }: &Context) -> Result<Browser, RelayError> {
    let started = Browser::start(options.browser.clone()).await;
    let browser = started.inspect_err(|error| records.log_error("browser_failed", error))?;
    browser.direct_downloads(options.permitted_path("").ok().as_deref());
    browser.expect_popups().await?;
    records.log.write(Level::Info, "browser_started", || json!({"version": browser.version()}));
    Ok(browser)
}

/// One that a tab is signing in with ends when that is over.
async fn close(browser: Arc<Browser>) {
    if let Some(browser) = Arc::into_inner(browser) {
        browser.close().await;
    }
}
