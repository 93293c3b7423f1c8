//! The tab that a request goes to if it names none, and whose tools are listed as MCP tools.

use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;

use crate::RelayError;
use crate::sync::lock;
use crate::tabs::catalog::PageTool;
use crate::tabs::{PageId, Tab, Tabs};

/// Who makes a client's requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Users {
    One,
    /// All those that have no session. Nothing is selected, and only `pageId` tells their pages apart.
    Many,
}

pub(crate) struct Selection {
    pub tabs: Tabs,
    pub users: Users,
    /// The selected tab, then those that opened it.
    chosen: Mutex<Vec<PageId>>,
}

impl Selection {
    pub fn new(tabs: Tabs, users: Users) -> Self {
        Self { tabs, users, chosen: Mutex::default() }
    }

    pub fn select(&self, tab: &Tab) {
        *lock(&self.chosen) = tab.lineage();
        self.tabs.context.tools_changed.send_replace(());
    }

    /// The tab that was last selected. If that has closed, its opener, or else the oldest.
    pub fn current(&self) -> Option<Arc<Tab>> {
        if self.is_ambiguous() {
            return None;
        }
        let chosen = lock(&self.chosen).clone();
        self.tabs.first_of(&chosen)
    }

    fn is_ambiguous(&self) -> bool {
        self.users == Users::Many && self.tabs.all().len() > 1
    }

    /// The named tab or the selected one, as it is.
    pub fn find(&self, named: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        match named {
            Some(id) => self.tabs.find(id),
            None if self.is_ambiguous() => Err(RelayError::PageIdNeeded),
            None => self.current().ok_or(RelayError::NoPage),
        }
    }

    /// The same, with a live page.
    pub async fn resolve(&self, named: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        self.tabs.get(self.find(named)?.id).await
    }

    /// The named tab or the selected one, ready to load a page. If there is none, a blank one.
    pub async fn resolve_to_load(&self, named: Option<PageId>) -> Result<Arc<Tab>, RelayError> {
        let choose = || match named {
            // webmcp-relay's clients name the first tab before there is one.
            Some(1) if self.tabs.all().is_empty() => Ok(None),
            Some(id) => self.tabs.find(id).map(Some),
            None => Ok(self.current()),
        };
        match (named, self.users) {
            (None, Users::Many) => self.tabs.open(None).await,
            _ => self.tabs.loadable(choose).await,
        }
    }

    /// After a load that failed, closes a tab that `resolve_to_load` made for it and that nobody could name.
    pub fn give_back(&self, named: Option<PageId>, tab: &Tab) {
        if (named, self.users) == (None, Users::Many) {
            self.tabs.remove(tab.id);
        }
    }

    /// The tabs that whoever uses `tab` may be told of.
    pub fn shown_beside(&self, tab: &Tab) -> Vec<Arc<Tab>> {
        let mut tabs = self.tabs.all();
        tabs.retain(|other| self.users == Users::One || other.lineage().last() == tab.lineage().last());
        tabs
    }

    /// The page's tools that `tools/list` gives.
    pub fn listed_tools(&self) -> Vec<Arc<PageTool>> {
        match self.current() {
            Some(tab) if tab.options().lists_all() => tab.last_catalog().tools.clone(),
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
    /// False once the client is gone.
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
