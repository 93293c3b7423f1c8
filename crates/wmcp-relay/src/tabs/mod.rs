//! The browser and its tabs, each known by its id. The browser starts on first use, and again after a crash.

pub(crate) mod catalog;
mod load;
mod login;
mod tab;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use serde_json::json;
use wmcp_browser::{Browser, Page, PageOptions};

pub(crate) use self::tab::{PageId, Tab};
use crate::context::Context;
use crate::sync::lock;
use crate::{Level, RelayError};

pub(crate) struct Tabs {
    pub context: Arc<Context>,
    browser: tokio::sync::Mutex<Option<Arc<Browser>>>,
    list: Mutex<TabList>,
    /// Held while a tab is chosen or made, so that two first requests share one.
    choosing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct TabList {
    by_id: BTreeMap<PageId, Arc<Tab>>,
    last_id: PageId,
}

impl Tabs {
    pub fn new(context: Context) -> Self {
        Self {
            context: Arc::new(context),
            browser: Default::default(),
            list: Mutex::default(),
            choosing: Default::default(),
        }
    }

    /// In the order of their ids.
    pub fn all(&self) -> Vec<Arc<Tab>> {
        lock(&self.list).by_id.values().cloned().collect()
    }

    /// The tab as it is, crashed or not.
    pub fn find(&self, id: PageId) -> Option<Arc<Tab>> {
        lock(&self.list).by_id.get(&id).cloned()
    }

    /// That tab, or the oldest if there is no such tab.
    pub fn find_or_first(&self, id: Option<PageId>) -> Option<Arc<Tab>> {
        let list = lock(&self.list);
        id.and_then(|id| list.by_id.get(&id)).or(list.by_id.values().next()).cloned()
    }

    /// The tab with a live page. After a crash, its page is loaded again.
    pub async fn get(&self, id: PageId) -> Result<Arc<Tab>, RelayError> {
        let tab = self.find(id).ok_or(RelayError::NoSuchPage(id))?;
        if tab.page.is_alive() {
            return Ok(tab);
        }
        let url = tab.url();
        let tab = self.loadable(id).await?;
        let options = &self.context.options;
        tab.load(&options.permitted_url(&url)?, options.timeout).await?;
        tab.warn(
            "The page had crashed or closed, and was loaded again. What it held only in memory is lost.",
        );
        Ok(tab)
    }

    /// The tab, ready to load a page. One that is lost is replaced by a blank one, and the first is made on demand.
    pub async fn loadable(&self, id: PageId) -> Result<Arc<Tab>, RelayError> {
        let _choosing = self.choosing.lock().await;
        let tab = self.find(id);
        if tab.is_none() && (id > 1 || !self.all().is_empty()) {
            return Err(RelayError::NoSuchPage(id));
        }
        self.or_blank(tab).await
    }

    /// The same for the tab that `find_or_first` gives.
    pub async fn loadable_or_first(&self, id: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        let _choosing = self.choosing.lock().await;
        self.or_blank(self.find_or_first(id)).await
    }

    async fn or_blank(&self, tab: Option<Arc<Tab>>) -> Result<Arc<Tab>, RelayError> {
        match tab {
            Some(tab) if tab.page.exists().await => Ok(tab),
            Some(lost) => self.open_as(Some(lost.id), None).await,
            None => self.open(None).await,
        }
    }

    /// A new blank tab. Tabs with one `context_name` share their cookies and storage.
    pub async fn open(&self, context_name: Option<String>) -> Result<Arc<Tab>, RelayError> {
        self.open_as(None, context_name).await
    }

    async fn open_as(
        &self,
        id: Option<PageId>,
        context_name: Option<String>,
    ) -> Result<Arc<Tab>, RelayError> {
        let Context { options, records, .. } = &*self.context;
        let mut slot = self.browser.lock().await;
        if let Some(lost) = slot.take_if(|browser| !browser.is_alive()) {
            records.log.write(Level::Warn, "browser_lost", || json!({}));
            lock(&self.context.sessions).clear();
            close(lost).await;
        }
        let is_first = slot.is_none();
        let browser = match &mut *slot {
            Some(browser) => browser,
            empty => empty.insert(Arc::new(self.start_browser().await?)),
        };
        let signs_in_at = if context_name.is_none() { Arc::downgrade(browser) } else { Weak::new() };
        let page_options = PageOptions {
            access: Default::default(),
            tool_events: false,
            context: wmcp_browser::Context::Shared,
            url: options.start.as_ref().map(|start| start.url.clone()).unwrap_or_default(),
            headers: options.headers.clone(),
            state: Arc::new(if is_first { options.state.clone() } else { Default::default() }),
            ignored_selectors: options.ignored.selectors.clone(),
            load_timeout: options.timeout,
            attended: true,
            sealed: false,
            frugal: false,
            signs_in: false,
            logged: true,
            custom: options.workshop.clone().map(|workshop| workshop as _),
            context_name,
            legacy_adapter: false,
        };
        Ok(self.insert(id, browser.new_page(page_options).await?, signs_in_at))
    }

    async fn start_browser(&self) -> Result<Browser, RelayError> {
        let Context { options, records, .. } = &*self.context;
        let started = Browser::start(options.browser.clone()).await;
        let browser = started.inspect_err(|error| records.log_error("browser_failed", error))?;
        browser.direct_downloads(options.permitted_path("").ok().as_deref());
        records.log.write(Level::Info, "browser_started", || json!({"version": browser.version()}));
        Ok(browser)
    }

    /// Without an id, it gets the next.
    fn insert(&self, id: Option<PageId>, page: Page, browser: Weak<Browser>) -> Arc<Tab> {
        let mut list = lock(&self.list);
        let id = id.unwrap_or_else(|| {
            list.last_id += 1;
            list.last_id
        });
        let tab = Tab::new(id, page, Arc::clone(&self.context), browser);
        list.by_id.insert(id, Arc::clone(&tab));
        tab
    }

    /// Takes in the tabs that pages have opened, and drops those that have closed. Returns the new ones.
    pub async fn refresh(&self) -> Vec<Arc<Tab>> {
        let slot = self.browser.lock().await;
        let Some(browser) = slot.as_ref().filter(|browser| browser.is_alive()) else { return Vec::new() };
        let known = self.all();
        let openers: Vec<&Page> = known.iter().map(|tab| &tab.page).collect();
        let mut popups = browser.adopt_popups(&openers).await.unwrap_or_default();
        for tab in known {
            if !tab.page.exists().await {
                self.remove(tab.id);
            }
        }
        popups.retain(|popup| self.context.options.check_origin(&popup.url()).is_ok());
        popups.into_iter().map(|popup| self.insert(None, popup, Weak::new())).collect()
    }

    pub fn remove(&self, id: PageId) {
        lock(&self.list).by_id.remove(&id);
        self.context.tools_changed.send_replace(());
    }

    /// Ends the browser, or in an attached one closes the relay's own tabs.
    pub async fn close(&self) {
        let tabs = std::mem::take(&mut lock(&self.list).by_id);
        // One that is still starting ends with the process.
        let Some(browser) = self.browser.try_lock().ok().and_then(|mut slot| slot.take()) else { return };
        if browser.is_attached() {
            for tab in tabs.values() {
                tab.page.close().await;
            }
        }
        close(browser).await;
    }
}

/// One that a tab is signing in with ends when that is over.
async fn close(browser: Arc<Browser>) {
    if let Some(browser) = Arc::into_inner(browser) {
        browser.close().await;
    }
}
