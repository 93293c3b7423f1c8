//! The tab that a request goes to if it names none, and whose tools are listed as MCP tools.

use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;

use crate::RelayError;
use crate::sync::lock;
use crate::tabs::catalog::PageTool;
use crate::tabs::{PageId, Tab, Tabs};

pub(crate) struct Selection {
    pub tabs: Tabs,
    chosen: Mutex<Option<PageId>>,
}

impl Selection {
    pub fn new(tabs: Tabs) -> Self {
        Self { tabs, chosen: Mutex::default() }
    }

    pub fn select(&self, id: PageId) {
        *lock(&self.chosen) = Some(id);
        self.tabs.context.tools_changed.send_replace(());
    }

    /// The tab that was last selected. If that has closed, or none was, the oldest.
    pub fn current(&self) -> Option<Arc<Tab>> {
        self.tabs.find_or_first(self.chosen())
    }

    fn chosen(&self) -> Option<PageId> {
        *lock(&self.chosen)
    }

    /// The named tab or the selected one, with a live page.
    pub async fn resolve(&self, named: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        let id = named.or_else(|| self.current().map(|tab| tab.id));
        self.tabs.get(id.ok_or(RelayError::NoPage)?).await
    }

    /// The named tab or the selected one, ready to load a page. If there is none yet, a blank one.
    pub async fn resolve_to_load(&self, named: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        match named {
            Some(id) => self.tabs.loadable(id).await,
            None => self.tabs.loadable_or_first(self.chosen()).await,
        }
    }

    /// The page's tools that `tools/list` gives.
    pub fn listed_tools(&self) -> Vec<Arc<PageTool>> {
        match self.current() {
            Some(tab) if !tab.options().stable => tab.last_catalog().tools.clone(),
            _ => Vec::new(),
        }
    }

    pub fn list_changes(self: &Arc<Self>) -> ListChanges {
        ListChanges {
            selection: Arc::downgrade(self),
            signal: self.tabs.context.tools_changed.subscribe(),
            listed: self.listed_tools(),
        }
    }
}

/// Tells when the listed tools have changed.
pub(crate) struct ListChanges {
    selection: Weak<Selection>,
    signal: watch::Receiver<()>,
    listed: Vec<Arc<PageTool>>,
}

impl ListChanges {
    /// False once the relay is gone.
    pub async fn next(&mut self) -> bool {
        while self.signal.changed().await.is_ok()
            && let Some(selection) = self.selection.upgrade()
        {
            let now = selection.listed_tools();
            if !now.iter().map(Arc::as_ptr).eq(self.listed.iter().map(Arc::as_ptr)) {
                self.listed = now;
                return true;
            }
        }
        false
    }
}
