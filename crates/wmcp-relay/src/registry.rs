//! The registry's tools: finding one by what it does, and reaching it again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wmcp_browser::BrowserError;
use wmcp_types::net::{origin_of, without_query};
use wmcp_types::{Entry, Match};

use crate::RelayError;
use crate::context::Context;
use crate::results::{SearchMatch, SearchResult};
use crate::sync::lock;
use crate::tabs::Tab;
use crate::tabs::catalog::{Catalog, PageTool};
use crate::text::UNTRUSTED;

const DEFAULT_MATCHES: u64 = 10;
const MAX_MATCHES: u64 = 50;
/// How many matches are read if those of other origins are then left out.
const MATCHES_TO_FILTER: usize = 500;

/// An agent's searches of the registry.
#[derive(Default)]
pub(crate) struct Searches {
    /// The address that was last shown for each id. Hash routes share an id, so its entry can move.
    shown_urls: Mutex<HashMap<String, String>>,
}

impl Searches {
    pub fn search(
        &self,
        context: &Context,
        query: String,
        limit: Option<u64>,
    ) -> Result<SearchResult, RelayError> {
        let Context { options, records, .. } = context;
        let limit = limit.unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES) as usize;
        let to_read = if options.browser.allowed_origins.is_empty() { limit } else { MATCHES_TO_FILTER };
        let (found, registry_path) = records
            .registry(|registry| Ok((registry.search(&query, to_read)?, registry.path().to_owned())))?;
        let matches: Vec<SearchMatch> = found
            .into_iter()
            .filter(|found| options.check_origin(&found.entry.url).is_ok())
            .take(limit)
            .map(|Match { entry, rank, score }| SearchMatch { entry, score, rank })
            .collect();
        let mut shown_urls = lock(&self.shown_urls);
        for SearchMatch { entry, .. } in &matches {
            shown_urls.insert(entry.id.clone(), entry.url.clone());
        }
        Ok(SearchResult { query, registry_path, matches, notice: UNTRUSTED })
    }

    /// With the address that the agent was shown.
    pub fn entry(&self, context: &Context, id: &str) -> Result<Entry, RelayError> {
        let entry = context.records.registry(|registry| registry.get(id))?;
        let mut entry = entry.ok_or_else(|| RelayError::NoSuchEntry(id.into()))?;
        if let Some(url) = lock(&self.shown_urls).get(id) {
            entry.url.clone_from(url);
        }
        Ok(entry)
    }
}

/// The way to an entry's tool.
pub(crate) struct Destination<'a> {
    pub entry: &'a Entry,
    /// The entry's address, which has been permitted.
    pub url: String,
    /// The page must show one of these, if there are any.
    pub texts: &'a [String],
    pub timeout: Duration,
}

impl Destination<'_> {
    pub async fn reach(&self, tab: &Tab) -> Result<Arc<PageTool>, RelayError> {
        let error = match self.directly(tab).await {
            // A client-side route that its server does not know, or that needs the entry page first.
            Err(
                error @ (RelayError::NoSuchTool { .. }
                | RelayError::Browser(BrowserError::HttpStatus { .. } | BrowserError::ToolGone(_))),
            ) => error,
            other => return other,
        };
        let entry_url = match &self.entry.entry_url {
            Some(url) if origin_of(url) == self.entry.origin => url,
            _ => return Err(error),
        };
        tab.load(&tab.options().permitted_url(entry_url)?, self.timeout).await?;
        if !self.is_offered(tab).await {
            tab.page.unless_dialog(tab.page.history().route(&self.url)).await.transpose()?;
        }
        self.find(tab).await.map_err(|_| error)
    }

    /// A tab that is at the tool's address already keeps its state.
    async fn directly(&self, tab: &Tab) -> Result<Arc<PageTool>, RelayError> {
        let is_there = tab.page.is_alive() && tab.page.url() == self.url && self.is_offered(tab).await;
        if !is_there {
            tab.load(&self.url, self.timeout).await?;
        }
        tab.await_text(self.texts, false, self.timeout).await?;
        self.find(tab).await
    }

    async fn is_offered(&self, tab: &Tab) -> bool {
        pick(self.entry, &*tab.catalog().await).is_some()
    }

    async fn find(&self, tab: &Tab) -> Result<Arc<PageTool>, RelayError> {
        tab.find_tool(&self.entry.tool_name, |catalog| Ok(pick(self.entry, catalog))).await
    }
}

/// An entry's tool in a catalog. A page's own tool and a frame's never stand in for each other.
fn pick(entry: &Entry, catalog: &Catalog) -> Option<Arc<PageTool>> {
    let fits = |tool: &&Arc<PageTool>| {
        let same_frame =
            tool.sighting.frame.as_deref().map(without_query) == entry.frame.as_deref().map(without_query);
        let same_site = origin_of(&tool.sighting.url) == entry.origin;
        // webmcp-relay stored neither the frame nor the annotations, nor where a redirect led.
        tool.live.tool.name == entry.tool_name && ((same_frame && same_site) || entry.annotations.is_none())
    };
    catalog.tools.iter().filter(fits).min_by_key(|tool| tool.registry_id != entry.id).cloned()
}
