//! The registry's tools: finding one by what it does, and reaching it again.

use std::sync::Arc;

use serde_json::{Value, json};
use wmcp_store::Event;
use wmcp_types::net::{origin_of, without_query};
use wmcp_types::{Entry, Match};

use crate::answer::UNTRUSTED;
use crate::catalog::{Catalog, PageTool};
use crate::definitions::Arguments;
use crate::tab::{Tab, lock};
use crate::{Answer, Caller, Relay, RelayError};

const DEFAULT_MATCHES: u64 = 10;
const MAX_MATCHES: u64 = 50;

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

impl Relay {
    pub(crate) fn search(&self, arguments: &Arguments, event: &mut Event) -> Result<Answer, RelayError> {
        let query = arguments.required(&["query", "intent"]).unwrap_or_default();
        let limit =
            arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES)
                as usize;
        let is_fenced = !self.options.browser.allowed_origins.is_empty();
        let (mut found, path) = self.records.registry(|registry| {
            Ok((registry.search(query, if is_fenced { 500 } else { limit })?, registry.path().to_owned()))
        })?;
        found.retain(|found| self.options.check_origin(&found.entry.url).is_ok());
        found.truncate(limit);
        lock(&self.shown_urls)
            .extend(found.iter().map(|Match { entry, .. }| (entry.id.clone(), entry.url.clone())));
        let top = found.first().map(|top| &top.entry);
        (event.kind, event.query) = ("search_registry", Some(wmcp_types::text::clip(query, 500)));
        event.metadata = Some(
            json!({"resultCount": found.len(), "topRegistryId": top.map(|top| &top.id), "topToolName": top.map(|top| &top.tool_name)}),
        );
        let flat = |Match { entry, rank, score }: &Match| {
            let mut fields = json!(entry);
            (fields["score"], fields["rank"]) = (json!(score), json!(rank));
            fields
        };
        Ok(Answer::compact(
            json!({"query": query, "registryPath": path, "matches": found.iter().map(flat).collect::<Vec<Value>>(), "notice": UNTRUSTED}),
        ))
    }

    pub(crate) async fn execute(
        &self,
        arguments: &Arguments,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let (id, input) = (arguments.required(&["id", "toolId"])?, arguments.input()?);
        let mut entry = self
            .records
            .registry(|registry| registry.get(id))?
            .ok_or_else(|| RelayError::NoSuchEntry(id.into()))?;
        entry.url = lock(&self.shown_urls).get(id).cloned().unwrap_or(entry.url);
        (event.kind, event.registry_id, event.tool_name) =
            ("execute_registry_tool", Some(entry.id.clone()), Some(entry.tool_name.clone()));
        event.url = crate::open::logged_url(&entry.url);
        event.metadata = Some(json!({"url": event.url}));
        let (tab, tool) = caller.patiently(self.reach(&entry, arguments)).await?;
        self.invoke(tab, tool, input, caller, event).await
    }

    /// A tab that is at the tool's address already keeps its state.
    async fn reach(
        &self,
        entry: &Entry,
        arguments: &Arguments,
    ) -> Result<(Arc<Tab>, Arc<PageTool>), RelayError> {
        let (url, timeout) =
            (self.options.permitted_url(&entry.url)?, arguments.timeout(self.options.timeout));
        let tab = self.tab_to_load(None).await?;
        let is_there =
            tab.page.is_alive() && tab.page.url() == url && pick(entry, &*self.catalog(&tab).await).is_some();
        let loaded = if is_there { Ok(()) } else { self.load(&tab, &url, timeout).await };
        let find = || self.find_tool(&tab, &entry.tool_name, |catalog| pick(entry, catalog).map(Ok));
        let direct = async {
            loaded?;
            self.await_text(&tab, arguments.texts("waitForText"), false, timeout).await?;
            find().await
        };
        let tool = match (direct.await, &entry.entry_url) {
            // A client-side route that its server does not know, or that needs the entry page first.
            (Err(error), Some(entry_url))
                if origin_of(entry_url) == entry.origin
                    && matches!(error.code(), "http-status" | "no-such-tool") =>
            {
                self.load(&tab, &self.options.permitted_url(entry_url)?, timeout).await?;
                if pick(entry, &*self.catalog(&tab).await).is_none() {
                    tab.page.unless_dialog(tab.page.route(&url)).await.transpose()?;
                }
                find().await.map_err(|_| error)?
            }
            (found, _) => found?,
        };
        Ok((tab, tool))
    }
}
