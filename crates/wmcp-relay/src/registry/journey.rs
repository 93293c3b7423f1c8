//! Takes a tab to the tool of a registry's entry.

use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::BrowserError;
use wmcp_types::Entry;
use wmcp_types::net::{origin_of, without_query};

use crate::call::ToolCall;
use crate::request::EXECUTE;
use crate::session::Session;
use crate::tabs::Tab;
use crate::tabs::catalog::{Catalog, PageTool};
use crate::{Caller, RelayError};

/// How many calls may lead to a tool.
const MAX_OPENERS: usize = 4;

pub(crate) struct Journey<'a> {
    pub session: &'a Session,
    pub tab: &'a Arc<Tab>,
    /// Of each load.
    pub timeout: Duration,
}

/// A route that its server does not know, or a tool that needs some other step first.
fn is_missing(error: &RelayError) -> bool {
    matches!(
        error,
        RelayError::NoSuchTool { .. }
            | RelayError::Browser(BrowserError::HttpStatus { .. } | BrowserError::ToolGone(_))
    )
}

impl Journey<'_> {
    /// The page must show one of `texts`, if there are any.
    pub async fn to(&self, entry: &Entry, texts: &[String]) -> Result<Arc<PageTool>, RelayError> {
        self.reach(entry, texts, MAX_OPENERS).await
    }

    async fn reach(
        &self,
        entry: &Entry,
        texts: &[String],
        openers_left: usize,
    ) -> Result<Arc<PageTool>, RelayError> {
        let url = self.tab.options().permitted_url(&entry.url)?;
        let missing = match self.directly(entry, &url, texts).await {
            Err(error) if is_missing(&error) => error,
            reached => return reached,
        };
        if let Some(tool) = self.by_router(entry, &url).await? {
            return Ok(tool);
        }
        if openers_left > 0
            && let Some(tool) = self.by_opener(entry, openers_left - 1).await?
        {
            return Ok(tool);
        }
        Err(missing)
    }

    /// A tab that is at the tool's address already keeps its state.
    async fn directly(
        &self,
        entry: &Entry,
        url: &str,
        texts: &[String],
    ) -> Result<Arc<PageTool>, RelayError> {
        let tab = self.tab;
        let is_there = tab.page.is_alive() && tab.page.url() == url && self.is_offered(entry).await;
        if !is_there {
            tab.load(url, self.timeout).await?;
        }
        tab.await_text(texts, false, self.timeout).await?;
        self.find(entry).await
    }

    /// Opens the page that the agent came from, and moves its router.
    async fn by_router(&self, entry: &Entry, url: &str) -> Result<Option<Arc<PageTool>>, RelayError> {
        let tab = self.tab;
        let Some(entry_url) = entry.entry_url.as_ref().filter(|url| origin_of(url) == entry.origin) else {
            return Ok(None);
        };
        tab.load(&tab.options().permitted_url(entry_url)?, self.timeout).await?;
        if !self.is_offered(entry).await {
            tab.page.unless_dialog(tab.page.history().route(url)).await.transpose()?;
        }
        Ok(self.find(entry).await.ok())
    }

    /// Makes the call that the tool appeared after, if that is harmless. Otherwise the error names that call.
    async fn by_opener(
        &self,
        entry: &Entry,
        openers_left: usize,
    ) -> Result<Option<Arc<PageTool>>, RelayError> {
        let known = self.session.context().records.registry(|registry| {
            let Some(opener) = registry.opener_of(&entry.id)? else { return Ok(None) };
            Ok(registry.get(&opener.id)?.map(|first| (first, opener.input)))
        });
        let Some((first, input)) = known? else { return Ok(None) };
        let opener = match Box::pin(self.reach(&first, &[], openers_left)).await {
            Err(error) if is_missing(&error) => return Ok(None),
            reached => reached?,
        };
        // A tool that the page has described anew may do something else now.
        let is_unchanged = opener.sighting.description == first.description
            && !opener.live.tool.annotations.consequential_hint;
        if let Some(input) = input.filter(|_| is_unchanged) {
            self.tab.warn(format!("To reach the tool, wmcp first called {} with {input}.", first.tool_name));
            let call = ToolCall::new(Arc::clone(self.tab), Arc::clone(&opener), input);
            if self.session.call_as_step(EXECUTE, call, &Caller::default()).await.is_ok()
                && let Ok(tool) = self.find(entry).await
            {
                return Ok(Some(tool));
            }
        }
        Err(RelayError::NeedsOpener {
            name: entry.tool_name.clone(),
            opener: opener.signature(false),
            page: self.tab.id,
        })
    }

    async fn is_offered(&self, entry: &Entry) -> bool {
        pick(entry, &*self.tab.catalog().await).is_some()
    }

    async fn find(&self, entry: &Entry) -> Result<Arc<PageTool>, RelayError> {
        self.tab.find_tool(&entry.tool_name, |catalog| Ok(pick(entry, catalog))).await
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
