//! An agent's view of the relay. It finds the tab that a request is for, runs the operation, and words its result.

use std::sync::Arc;

use serde_json::{Value, json};
use wmcp_store::Event;
use wmcp_types::text::clip;

use crate::authoring::Authoring;
use crate::call::ToolCall;
use crate::context::Context;
use crate::news::Inbox;
use crate::registry::{Destination, Searches};
use crate::request::definitions::CHROME;
use crate::request::{AuthorRequest, Request, Wait};
use crate::results::Authored;
use crate::selection::Selection;
use crate::tabs::{PageId, Tab, Tabs};
use crate::text::logged_url;
use crate::{Answer, Caller, RelayError, RelayOptions, chrome, listing};

pub(crate) struct Session {
    pub selection: Arc<Selection>,
    inbox: Inbox,
    searches: Searches,
}

impl Session {
    pub fn new(context: Context) -> Self {
        Self {
            selection: Arc::new(Selection::new(Tabs::new(context))),
            inbox: Inbox::default(),
            searches: Searches::default(),
        }
    }

    fn context(&self) -> &Context {
        &self.selection.tabs.context
    }

    pub fn options(&self) -> &RelayOptions {
        &self.context().options
    }

    pub fn page_has_tool(&self, name: &str) -> bool {
        let Some(tab) = self.selection.current() else { return false };
        tab.last_catalog().tools.iter().any(|tool| tool.live.tool.name == name)
    }

    /// Fills in `event` as far as the request gets. One that is left without a kind is not recorded.
    pub async fn answer(
        &self,
        request: Request,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        match request {
            Request::Open { url, page, wait } => {
                caller.unless_cancelled(self.open(&url, page, &wait, event)).await
            }
            Request::ListTools { refresh, only } => {
                caller.unless_cancelled(self.list_tools(refresh, only.as_deref(), event)).await
            }
            Request::Call { name, input } => {
                let tab = self.selection.resolve(None).await?;
                let tool = tab.find_tool(&name, |catalog| catalog.named(&name)).await?;
                event.kind = "call_site_tool";
                self.call(ToolCall { tab, tool, input, entry_id: None }, caller, event).await
            }
            Request::CallDynamic { name, input } => {
                let tab = self.selection.resolve(None).await?;
                let tool = tab.find_tool(&name, |catalog| Ok(catalog.dynamically_named(&name))).await?;
                event.kind = "call_dynamic_tool";
                event.metadata = Some(json!({"dynamicName": name}));
                self.call(ToolCall { tab, tool, input, entry_id: None }, caller, event).await
            }
            Request::Search { query, limit } => self.search(query, limit, event),
            Request::Execute { id, input, wait } => {
                let call = caller.unless_cancelled(self.reach(&id, input, &wait, event)).await?;
                self.call(call, caller, event).await
            }
            // A proof that is cut short would leave its tool on the page, so these are not cancelled.
            Request::Author { tool, request } => Box::pin(self.author(tool, request, event)).await,
            Request::Chrome { tool, request } => {
                let answer = async {
                    event.kind = "call_chrome_tool";
                    event.metadata = Some(json!({"originalToolName": tool.trim_start_matches(CHROME)}));
                    event.tool_name = Some(tool);
                    chrome::answer(&self.selection, &self.inbox, request).await
                };
                caller.unless_cancelled(Box::pin(answer)).await
            }
        }
    }

    async fn open(
        &self,
        asked: &str,
        page: Option<PageId>,
        wait: &Wait,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        event.kind = "open_site";
        let url = self.options().permitted_url(asked)?;
        event.url = logged_url(&url);
        let tab = self.selection.resolve_to_load(page).await?;
        self.selection.select(tab.id);
        let timeout = wait.timeout.unwrap_or(self.options().timeout);
        tab.load(&url, timeout).await?;
        tab.await_text(&wait.texts, false, timeout).await?;
        let answer = self.describe(&tab, Some(asked), None).await;
        event.metadata = Some(json!({"toolCount": tab.last_catalog().tools.len()}));
        Ok(answer)
    }

    async fn list_tools(
        &self,
        refresh: bool,
        only: Option<&str>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let tab = self.selection.resolve(None).await?;
        if refresh {
            let names = tab.refresh_catalog().await.original_names();
            event.kind = "refresh_tools";
            event.url = logged_url(&tab.page.url());
            event.metadata = Some(json!({"toolCount": names.len(), "toolNames": names}));
        }
        Ok(self.describe(&tab, None, only).await)
    }

    async fn describe(&self, tab: &Tab, opened: Option<&str>, only: Option<&str>) -> Answer {
        let listing = listing::describe(tab, opened, only).await;
        Answer::compact(&self.inbox.take_news(tab).await.after(listing))
    }

    async fn call(
        &self,
        call: ToolCall,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let tab = Arc::clone(&call.tab);
        event.url = logged_url(&tab.page.url());
        event.tool_name = Some(call.tool.live.tool.name.clone());
        let (url, since) = (tab.page.url(), tab.page.timeline().now());
        let mut result = call.make(caller, &self.inbox).await?;
        if result.reply.failure.is_some() {
            Box::pin(tab.renew_login(&url, since)).await;
        }
        let images = std::mem::take(&mut result.reply.images);
        let failure = result.reply.failure;
        let news = self.inbox.take_news(&tab).await;
        Ok(Answer { images, failure, ..Answer::indented(&news.after(result)) })
    }

    fn search(&self, query: String, limit: Option<u64>, event: &mut Event) -> Result<Answer, RelayError> {
        let result = self.searches.search(self.context(), query, limit)?;
        let top = result.matches.first().map(|top| &top.entry);
        event.kind = "search_registry";
        event.query = Some(clip(&result.query, 500));
        event.metadata = Some(json!({
            "resultCount": result.matches.len(),
            "topRegistryId": top.map(|top| &top.id),
            "topToolName": top.map(|top| &top.tool_name),
        }));
        Ok(Answer::compact(&result))
    }

    /// Takes the selected tab to the tool of a registry's entry.
    async fn reach(
        &self,
        id: &str,
        input: Value,
        wait: &Wait,
        event: &mut Event,
    ) -> Result<ToolCall, RelayError> {
        let entry = self.searches.entry(self.context(), id)?;
        event.kind = "execute_registry_tool";
        event.registry_id = Some(entry.id.clone());
        event.tool_name = Some(entry.tool_name.clone());
        event.url = logged_url(&entry.url);
        event.metadata = Some(json!({"url": event.url}));
        let destination = Destination {
            entry: &entry,
            url: self.options().permitted_url(&entry.url)?,
            texts: &wait.texts,
            timeout: wait.timeout.unwrap_or(self.options().timeout),
        };
        let tab = self.selection.resolve_to_load(None).await?;
        let tool = destination.reach(&tab).await?;
        Ok(ToolCall { tab, tool, input, entry_id: Some(entry.id) })
    }

    async fn author(
        &self,
        tool: String,
        request: AuthorRequest,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let authoring = Authoring::new(request, self.options())?;
        let tab = self.selection.resolve(None).await?;
        tab.check_no_dialog()?;
        event.kind = "author_tool";
        event.tool_name = Some(tool);
        event.url = logged_url(&tab.page.url());
        let result = authoring.run(&tab).await?;
        let failure = match &result.outcome {
            Authored::Registered(registration) if registration.error.is_some() => Some("proof-failed"),
            _ => None,
        };
        let news = self.inbox.take_news(&tab).await;
        Ok(Answer { failure, ..Answer::compact(&news.after(result)) })
    }
}
