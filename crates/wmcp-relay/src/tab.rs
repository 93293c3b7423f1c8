//! One open page, and what the relay keeps about it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use wmcp_browser::{Element, Page};
use wmcp_verify::PageObserver;

use crate::catalog::{Catalog, Whereabouts};
use crate::{Relay, RelayError};

/// A page that is too busy to give its tools' titles by then is listed without them.
const TITLES_DEADLINE: Duration = Duration::from_secs(1);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Tab {
    pub id: u64,
    pub page: Page,
    pub notes: Mutex<Notes>,
    /// Held while the tab loads a page or lists its tools, so that no half-loaded list is given out.
    pub listing: tokio::sync::Mutex<()>,
    /// The observer, and the document that it knows the noise of. Held during a call whose effects are recorded.
    pub observer: tokio::sync::Mutex<Option<(u64, PageObserver)>>,
    /// Rung when a call that waited for a person ends.
    pub call_ended: Notify,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub catalog: Arc<Catalog>,
    /// The names of the tools as the agent was last told them.
    pub told: Vec<String>,
    /// The address that the agent last opened.
    pub entry_url: String,
    /// The script that offers `navigator.modelContext`, while the page needs it.
    pub legacy_adapter: Option<String>,
    /// The calls that wait for a person, by tool, each with the way to stop waiting.
    pub waiting: Vec<(String, CancellationToken)>,
    /// What the agent has yet to hear.
    pub warnings: Vec<String>,
    /// The elements of the latest snapshot, by uid.
    pub elements: HashMap<String, Element>,
    pub snapshots: u64,
    /// The media features that are emulated.
    pub media: indexmap::IndexMap<String, String>,
}

impl Tab {
    pub fn new(id: u64, page: Page) -> Self {
        Self {
            id,
            page,
            notes: Mutex::default(),
            listing: Default::default(),
            observer: Default::default(),
            call_ended: Notify::new(),
        }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    pub fn check_no_dialog(&self) -> Result<(), RelayError> {
        self.page.dialog().map_or(Ok(()), |dialog| Err(RelayError::DialogOpen(dialog)))
    }

    fn is_listed(&self) -> bool {
        self.notes().catalog.version == *self.page.tools_version().borrow()
    }
}

impl Relay {
    /// The tab's tools as they are now.
    pub(crate) async fn catalog(&self, tab: &Tab) -> Arc<Catalog> {
        if !tab.is_listed() {
            let _listing = tab.listing.lock().await;
            if !tab.is_listed() {
                self.list_again(tab, false).await;
            }
        }
        Arc::clone(&tab.notes().catalog)
    }

    /// Records the new tools in the registry, or with `record_all` every tool. The caller holds `tab.listing`.
    pub(crate) async fn list_again(&self, tab: &Tab, record_all: bool) {
        let version = *tab.page.tools_version().borrow();
        let report = tab.page.unless_dialog(tokio::time::timeout(TITLES_DEADLINE, tab.page.report())).await;
        let mut live = report
            .and_then(|report| report.ok()?.ok())
            .map_or_else(|| tab.page.tools(), |report| report.tools);
        live.retain(|live| self.options.check_origin(&live.origin).is_ok());
        let (known, entry_url) = {
            let notes = tab.notes();
            (Arc::clone(&notes.catalog), notes.entry_url.clone())
        };
        let (catalog, new) = known.next(
            &live,
            &Whereabouts { url: tab.page.url(), entry_url, document: tab.page.document(), version },
        );
        let sightings: Vec<_> =
            if record_all { &catalog.tools } else { &new }.iter().map(|tool| tool.sighting.clone()).collect();
        let failure = (!sightings.is_empty())
            .then(|| self.records.remember(|registry| registry.record(&sightings)))
            .flatten();
        {
            let mut notes = tab.notes();
            notes.catalog = Arc::new(catalog);
            notes
                .warnings
                .extend(failure.map(|cause| format!("The tools were not saved in the registry: {cause}")));
        }
        self.announce();
    }
}
