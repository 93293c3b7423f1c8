//! One client's tabs, each known by its id.

mod browser;
pub(crate) mod catalog;
mod load;
mod login;
mod popups;
mod tab;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use wmcp_browser::{Browser, Page};

pub(crate) use self::browser::SharedBrowser;
pub(crate) use self::tab::{PageId, Tab};
use crate::RelayError;
use crate::context::Context;
use crate::sync::lock;

/// Past this many, those that have closed can no longer be loaded again.
const REMEMBERED_TABS: usize = 100;

pub(crate) struct Tabs {
    pub context: Arc<Context>,
    by_id: Mutex<BTreeMap<PageId, Arc<Tab>>>,
    /// Each popup that has closed, and its opener.
    closed_popups: Mutex<BTreeMap<PageId, PageId>>,
    /// Held while a tab is chosen, made or adopted, so that two requests never do it twice.
    choosing: tokio::sync::Mutex<()>,
    /// Tells this client's named browser contexts from another's.
    owner: uuid::Uuid,
    snapshots: AtomicU64,
}

impl Tabs {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            by_id: Mutex::default(),
            closed_popups: Mutex::default(),
            choosing: Default::default(),
            owner: uuid::Uuid::new_v4(),
            snapshots: AtomicU64::new(0),
        }
    }

    /// In the order of their ids.
    pub fn all(&self) -> Vec<Arc<Tab>> {
        self.drop_closed_popups();
        lock(&self.by_id).values().cloned().collect()
    }

    /// The tab as it is, crashed or not.
    pub fn find(&self, id: PageId) -> Result<Arc<Tab>, RelayError> {
        self.drop_closed_popups();
        let found = lock(&self.by_id).get(&id).cloned();
        found.ok_or_else(|| match lock(&self.closed_popups).get(&id) {
            Some(&opener) => RelayError::PopupClosed { popup: id, opener },
            None => RelayError::NoSuchPage(id),
        })
    }

    /// The first of these that is open, or else the oldest.
    pub fn first_of(&self, ids: &[PageId]) -> Option<Arc<Tab>> {
        self.drop_closed_popups();
        let by_id = lock(&self.by_id);
        ids.iter().find_map(|id| by_id.get(id)).or(by_id.values().next()).cloned()
    }

    /// The tab with a live page. After a crash, its page is loaded again.
    pub async fn get(&self, id: PageId) -> Result<Arc<Tab>, RelayError> {
        let tab = self.find(id)?;
        tab.note_use();
        if tab.page.is_alive() { Ok(tab) } else { Box::pin(self.load_again(id, tab.url())).await }
    }

    async fn load_again(&self, id: PageId, url: String) -> Result<Arc<Tab>, RelayError> {
        let tab = self.loadable(|| self.find(id).map(Some)).await?;
        let options = &self.context.options;
        tab.load(&options.permitted_url(&url)?, options.timeout).await?;
        tab.warn(
            "The page had crashed or closed, and was loaded again. What it held only in memory is lost.",
        );
        Ok(tab)
    }

    /// The tab that `choose` gives, ready to load a page. For none, or one that is lost, a blank one.
    pub async fn loadable(
        &self,
        choose: impl FnOnce() -> Result<Option<Arc<Tab>>, RelayError>,
    ) -> Result<Arc<Tab>, RelayError> {
        let _choosing = self.choosing.lock().await;
        match choose()? {
            Some(tab) if tab.page.exists().await => Ok(tab),
            lost => self.open_as(lost.map(|lost| lost.id), None).await,
        }
    }

    /// A new blank tab. Tabs with one `context_name` share their cookies and storage.
    pub async fn open(&self, context_name: Option<&str>) -> Result<Arc<Tab>, RelayError> {
        self.open_as(None, context_name.map(|name| format!("{} {name}", self.owner))).await
    }

    async fn open_as(
        &self,
        id: Option<PageId>,
        context_name: Option<String>,
    ) -> Result<Arc<Tab>, RelayError> {
        let (page, browser) = self.context.browser.new_page(&self.context, context_name).await?;
        Ok(self.insert(id, page, browser, Vec::new()))
    }

    /// Without an id, it gets the next.
    fn insert(
        &self,
        id: Option<PageId>,
        page: Page,
        browser: Weak<Browser>,
        openers: Vec<PageId>,
    ) -> Arc<Tab> {
        let id = id.unwrap_or_else(|| self.context.browser.next_id());
        let tab = Tab::new(id, page, Arc::clone(&self.context), browser, openers);
        self.context.browser.note_tab(&tab);
        let mut by_id = lock(&self.by_id);
        by_id.insert(id, Arc::clone(&tab));
        if by_id.len() > REMEMBERED_TABS {
            by_id.retain(|_, tab| tab.page.is_alive());
        }
        tab
    }

    /// Its page closes once nothing uses it.
    pub fn remove(&self, id: PageId) {
        lock(&self.by_id).remove(&id);
        self.context.tools_changed.send_replace(());
    }

    pub async fn close(&self, tab: &Tab) {
        self.remove(tab.id);
        tab.page.close().await;
    }

    /// Snapshots are counted over all tabs, so that a uid from one names nothing in another.
    pub fn next_snapshot(&self) -> u64 {
        self.snapshots.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl Drop for Tabs {
    /// A call that waits for a person would keep its page open.
    fn drop(&mut self) {
        for tab in lock(&self.by_id).values() {
            for (_, stop) in &tab.state().waiting {
                stop.cancel();
            }
        }
    }
}
