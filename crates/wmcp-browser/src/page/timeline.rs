//! What has happened in a page since a moment.

use std::collections::HashSet;

use super::Page;
use crate::state::ToolEvent;
use crate::state::journal::{Entry, Exchange, Mark};

/// A point in a page's life.
#[derive(Debug, Clone, Copy)]
pub struct Moment(pub(super) Mark);

/// How a server answered a page's request for data or for a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerAnswer {
    pub method: String,
    pub url: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
    /// The server could not be reached, or hung up.
    pub is_cut_off: bool,
    /// A redirect led to `url`.
    pub is_redirected: bool,
}

/// A page's requests, errors and events, in order.
#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    pub(super) page: &'a Page,
}

impl Timeline<'_> {
    pub fn now(self) -> Moment {
        Moment(self.page.state().journal.mark())
    }

    /// The moment before wmcp last loaded a page here.
    pub fn arrival(self) -> Moment {
        Moment(self.page.state().journal.load)
    }

    /// The moment at which the start-up work of that page was over.
    pub fn loaded(self) -> Moment {
        Moment(self.page.state().journal.loaded)
    }

    /// How long the latest load took until its start-up work was over.
    pub fn load_time(self) -> std::time::Duration {
        self.page.state().load_time
    }

    pub fn errors_since(self, since: Moment) -> Vec<String> {
        self.page.state().journal.errors(since.0)
    }

    /// Empty unless the page's options ask for them.
    pub fn tool_events_since(self, since: Moment) -> Vec<ToolEvent> {
        let state = self.page.state();
        let events = state.journal.since(since.0).filter_map(|entry| match entry {
            Entry::ToolEvent(event) => Some(event.clone()),
            _ => None,
        });
        events.collect()
    }

    /// Whether the page has sent a server anything but GET requests and beacons.
    pub fn has_written_since(self, since: Moment) -> bool {
        self.page.state().journal.exchanges(since.0).any(Exchange::may_write)
    }

    pub fn answers_since(self, since: Moment) -> Vec<ServerAnswer> {
        let state = self.page.state();
        let mut ids = HashSet::new();
        let exchanges = state.journal.exchanges(since.0).filter(|exchange| exchange.asks_server());
        let answers = exchanges.map(|Exchange { id, request, failure, .. }| ServerAnswer {
            method: request.method.clone(),
            url: request.url.clone(),
            status: request.status,
            is_cut_off: failure
                .as_ref()
                .is_some_and(|cause| cause.contains("CONNECTION") || cause.contains("EMPTY"))
                && !request.ack_dropped,
            is_redirected: !ids.insert(id),
        });
        answers.collect()
    }

    /// Whether the page has dealt with a server, beyond being loaded from it.
    pub fn has_used_server(self) -> bool {
        self.page.state().journal.has_used_server()
    }

    /// Whether it has, or has asked one for data while it loaded.
    pub fn has_fetched_data(self) -> bool {
        self.page.state().journal.has_fetched_data()
    }

    /// Frees the record of what happened before wmcp last loaded a page here.
    pub fn forget_earlier_pages(self) {
        let journal = &mut self.page.state().journal;
        journal.forget_before(journal.load);
    }
}
