//! One open page, and the list of its tools.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use wmcp_browser::{Browser, Element, Page};
use wmcp_judge::observer::Noise;

use super::catalog::{Catalog, Location, PageTool};
use crate::context::Context;
use crate::policy::BLANK;
use crate::sync::lock;
use crate::{RelayError, RelayOptions};

/// Tools come and go in bursts.
const BURST: Duration = Duration::from_millis(30);
/// A page that is too busy to give its tools' titles by then is listed without them.
const TITLES_DEADLINE: Duration = Duration::from_secs(1);
/// How long a tool gets to come back after a navigation or a re-render.
const RETURNING_TOOL: Duration = Duration::from_millis(500);

/// Counts from 1. A tab that replaces a lost one keeps its id.
pub(crate) type PageId = u64;

pub(crate) struct Tab {
    pub id: PageId,
    pub page: Page,
    pub context: Arc<Context>,
    /// Where it signs in. Nowhere, if the agent has asked for a context of its own.
    pub(super) browser: Weak<Browser>,
    /// For a popup: the tab that opened it, the tab that opened that, and so on.
    pub(super) openers: Vec<PageId>,
    state: Mutex<TabState>,
    /// Held while the tab loads a page or lists its tools, so that no half-loaded list is given out.
    pub listing: tokio::sync::Mutex<()>,
    /// A document, and its noise. Held during a call whose effects are recorded.
    pub noise: tokio::sync::Mutex<Option<(u64, Noise)>>,
    /// Notified when a call that waited for a person ends.
    pub call_ended: Notify,
}

#[derive(Default)]
pub(crate) struct TabState {
    pub catalog: Arc<Catalog>,
    /// The names of the tools as the agent was last told them.
    reported_tools: Vec<String>,
    /// The address that the agent last opened.
    pub entry_url: String,
    /// The script that offers `navigator.modelContext`, while the page needs it.
    pub legacy_adapter: Option<String>,
    /// The calls that wait for a person, by tool, each with the way to stop waiting.
    pub waiting: Vec<(String, CancellationToken)>,
    /// Which sign-in at each site its session storage is from.
    pub sessions: HashMap<String, u64>,
    /// What the agent has yet to hear.
    pub warnings: Vec<String>,
    /// The elements of the latest snapshot, by uid.
    pub elements: HashMap<String, Element>,
    /// The popups that the agent has yet to hear of.
    pub new_popups: Vec<PageId>,
    pub last_used: Option<Instant>,
    /// The media features that are emulated.
    pub media: indexmap::IndexMap<String, String>,
}

impl Tab {
    /// Its catalog follows the page's tools from now on.
    pub fn new(
        id: PageId,
        page: Page,
        context: Arc<Context>,
        browser: Weak<Browser>,
        openers: Vec<PageId>,
    ) -> Arc<Self> {
        let mut version = page.tools_version();
        version.mark_changed();
        let tab = Arc::new(Self {
            id,
            page,
            context,
            browser,
            openers,
            state: Mutex::default(),
            listing: Default::default(),
            noise: Default::default(),
            call_ended: Notify::new(),
        });
        tab.note_use();
        let followed = Arc::downgrade(&tab);
        tokio::spawn(async move {
            while version.changed().await.is_ok() {
                tokio::time::sleep(BURST).await;
                let Some(tab) = followed.upgrade() else { return };
                tab.catalog().await;
            }
        });
        tab
    }

    pub fn state(&self) -> MutexGuard<'_, TabState> {
        lock(&self.state)
    }

    pub fn options(&self) -> &RelayOptions {
        &self.context.options
    }

    /// `about:blank` until it has loaded a page.
    pub fn url(&self) -> String {
        let url = self.page.url();
        if url.is_empty() { BLANK.into() } else { url }
    }

    pub fn is_popup(&self) -> bool {
        !self.openers.is_empty()
    }

    /// Its id, and those of its openers.
    pub fn lineage(&self) -> Vec<PageId> {
        [&[self.id], &self.openers[..]].concat()
    }

    pub fn note_use(&self) {
        self.state().last_used = Some(Instant::now());
    }

    /// Notes that the agent knows the names of the tools as they were last listed. False if it did already.
    pub fn note_tools_reported(&self) -> bool {
        let TabState { catalog, reported_tools, .. } = &mut *self.state();
        let is_news = !catalog.dynamic_names().eq(&*reported_tools);
        if is_news {
            *reported_tools = catalog.dynamic_names().cloned().collect();
        }
        is_news
    }

    /// The agent hears of it with the next result.
    pub fn warn(&self, warning: impl Into<String>) {
        self.state().warnings.push(warning.into());
    }

    pub fn check_no_dialog(&self) -> Result<(), RelayError> {
        match self.page.dialogs().current() {
            Some(dialog) => Err(RelayError::DialogOpen(dialog)),
            None => Ok(()),
        }
    }

    /// Its tools as they were last listed.
    pub fn last_catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.state().catalog)
    }

    /// Its tools as they are now. The page is read only if they have changed.
    pub async fn catalog(&self) -> Arc<Catalog> {
        if !self.is_listed() {
            let _listing = self.listing.lock().await;
            if !self.is_listed() {
                Box::pin(self.update_catalog(false)).await;
            }
        }
        self.last_catalog()
    }

    /// Reads its tools from the page, and records all of them in the registry.
    pub async fn refresh_catalog(&self) -> Arc<Catalog> {
        let _listing = self.listing.lock().await;
        self.update_catalog(true).await;
        self.last_catalog()
    }

    fn is_listed(&self) -> bool {
        self.state().catalog.version == *self.page.tools_version().borrow()
    }

    /// Records the new tools in the registry, or with `record_all` every tool. The caller holds `listing`.
    pub(super) async fn update_catalog(&self, record_all: bool) {
        let page = &self.page;
        let version = *page.tools_version().borrow();
        let mut live = match page.unless_dialog(timeout(TITLES_DEADLINE, page.report())).await {
            Some(Ok(Ok(report))) => report.tools,
            _ => page.tools(),
        };
        live.retain(|live| self.options().check_origin(&live.origin).is_ok());
        let entry_url = self.state().entry_url.clone();
        let location = Location { url: page.url(), entry_url, document: page.document(), version };
        let (catalog, new) = self.last_catalog().next(&live, &location);
        self.record(if record_all { &catalog.tools } else { &new });
        self.state().catalog = Arc::new(catalog);
        self.context.tools_changed.send_replace(());
    }

    fn record(&self, tools: &[Arc<PageTool>]) {
        let sightings: Vec<_> = tools.iter().map(|tool| tool.sighting.clone()).collect();
        if !sightings.is_empty()
            && let Some(cause) = self.context.records.update_registry(|registry| registry.record(&sightings))
        {
            self.warn(format!("The tools were not saved in the registry: {cause}"));
        }
    }

    /// The tool that `pick` finds. One that is missing may be on its way.
    pub async fn find_tool(
        &self,
        name: &str,
        pick: impl Fn(&Catalog) -> Result<Option<Arc<PageTool>>, RelayError>,
    ) -> Result<Arc<PageTool>, RelayError> {
        let started = Instant::now();
        let mut version = self.page.tools_version();
        loop {
            let catalog = self.catalog().await;
            if let Some(tool) = pick(&catalog)? {
                return Ok(tool);
            }
            self.check_no_dialog()?;
            let is_loading = self.page.is_loading() && started.elapsed() < self.options().timeout;
            let changed = timeout(RETURNING_TOOL, version.changed()).await.is_ok();
            if !is_loading && (!changed || started.elapsed() > RETURNING_TOOL * 4) {
                let url = self.page.url();
                self.options().check_origin(&url)?;
                return Err(RelayError::NoSuchTool {
                    name: name.into(),
                    url,
                    known: catalog.callable_names(),
                });
            }
        }
    }
}
