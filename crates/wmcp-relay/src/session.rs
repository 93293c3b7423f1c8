//! An agent's view of the relay. It finds the tab that a request is for, runs the operation, and words its result.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use wmcp_store::Event;

use crate::authoring::Authoring;
use crate::call::{Patience, ToolCall};
use crate::context::Context;
use crate::kept::Kept;
use crate::news::Inbox;
use crate::registry::{Journey, Searches};
use crate::request::definitions::{self, CHROME};
use crate::request::{AuthorRequest, Request, Wait};
use crate::results::CallResult;
use crate::script::Scripts;
use crate::selection::{Selection, Users};
use crate::tabs::{PageId, Tab, Tabs};
use crate::text::logged_url;
use crate::{Answer, Caller, LoggedCall, RelayError, RelayOptions, chrome, listing};

pub(crate) struct Session {
    pub selection: Arc<Selection>,
    pub inbox: Inbox,
    pub kept: Kept,
    searches: Searches,
    scripts: Scripts,
}

impl Session {
    pub fn new(context: &Arc<Context>, users: Users) -> Self {
        Self {
            selection: Arc::new(Selection::new(Tabs::new(Arc::clone(context)), users)),
            inbox: Inbox::default(),
            kept: Kept::default(),
            searches: Searches::default(),
            scripts: Scripts::default(),
        }
    }

    pub fn context(&self) -> &Context {
        &self.selection.tabs.context
    }

    pub fn options(&self) -> &RelayOptions {
        &self.context().options
    }

    /// Fills in `event` as far as the request gets. One that is left without a kind is not recorded.
    pub async fn answer(
        self: &Arc<Self>,
        request: Request,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        match request {
            Request::Open { url, page, wait } => {
                caller.unless_cancelled(Box::pin(self.open(&url, page, &wait, event))).await
            }
            Request::ListTools { page, refresh, only } => {
                caller
                    .unless_cancelled(Box::pin(self.list_tools(page, refresh, only.as_deref(), event)))
                    .await
            }
            Request::Describe { tool } => Ok(Answer::json(&json!({"tools": definitions::described(&tool)}))),
            Request::Call { page, name, input, timeout } => {
                let tab = self.selection.resolve(page).await?;
                let tool = tab.find_tool(&name, |catalog| catalog.named(&name)).await?;
                event.kind = "call_site_tool";
                let call =
                    ToolCall { patience: Patience::within(timeout), ..ToolCall::new(tab, tool, input) };
                self.answer_call(call, caller, event).await
            }
            Request::CallDynamic { page, name, input } => {
                let tab = self.selection.resolve(page).await?;
                let tool = tab.find_tool(&name, |catalog| Ok(catalog.dynamically_named(&name))).await?;
                event.kind = "call_dynamic_tool";
                event.metadata = Some(json!({"dynamicName": name}));
                self.answer_call(ToolCall::new(tab, tool, input), caller, event).await
            }
            Request::RunScript { code, timeout } => {
                Box::pin(self.scripts.run(self, code, timeout, caller, event)).await
            }
            Request::ReadResult(reading) => {
                Ok(Answer::json(&self.kept.read(&reading, self.options().max_output)?))
            }
            Request::Search { query, limit } => self.searches.search(self.context(), query, limit, event),
            Request::Execute { page, id, input, wait } => {
                let call =
                    caller.unless_cancelled(Box::pin(self.reach(page, &id, input, &wait, event))).await?;
                self.answer_call(call, caller, event).await
            }
            Request::Author { page, tool, request } => {
                Box::pin(self.author(page, tool, request, caller, event)).await
            }
            Request::Chrome { tool, request } => {
                let answer = async {
                    event.kind = "call_chrome_tool";
                    event.metadata = Some(json!({"originalToolName": tool.trim_start_matches(CHROME)}));
                    event.tool_name = Some(tool);
                    chrome::answer(self, request).await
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
        self.selection.select(&tab);
        let timeout = wait.timeout.unwrap_or(self.options().timeout);
        let loading = async {
            tab.load(&url, timeout).await?;
            tab.await_text(&wait.texts, false, timeout).await
        };
        loading.await.inspect_err(|_| self.selection.give_back(page, &tab))?;
        let answer = self.describe(&tab, Some(asked), None).await;
        event.metadata = Some(json!({"toolCount": tab.last_catalog().tools.len()}));
        Ok(answer)
    }

    async fn list_tools(
        &self,
        page: Option<PageId>,
        refresh: bool,
        only: Option<&str>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let tab = self.selection.resolve(page).await?;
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
        Answer::json(&self.inbox.take_news(&self.selection, tab).await.after(listing))
    }

    /// The way of every call of a page's tool, a script's included.
    async fn call(
        &self,
        call: ToolCall,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<CallResult, RelayError> {
        let tab = Arc::clone(&call.tab);
        let (url, since) = (tab.page.url(), tab.page.timeline().now());
        event.url = logged_url(&url);
        event.tool_name = Some(call.tool.live.tool.name.clone());
        let result = call.make(caller, &self.inbox).await?;
        if result.reply.failure.is_some() {
            Box::pin(tab.renew_login(&url, since)).await;
        }
        Ok(result)
    }

    async fn answer_call(
        &self,
        call: ToolCall,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let mut tab = Arc::clone(&call.tab);
        let page_id = call.entry_id.as_ref().map(|_| tab.id);
        let mut result = CallResult { page_id, ..self.call(call, caller, event).await? };
        if tab.is_popup()
            && let Some(opener) = Box::pin(self.selection.tabs.hand_back(&tab)).await
        {
            tab = opener;
        }
        let images = result.reply.prepare_for_model();
        let (failure, large_output) = (result.reply.failure, result.reply.large_output.take());
        let news = self.inbox.take_news(&self.selection, &tab).await;
        Ok(Answer { images, failure, large_output, ..Answer::json(&news.after(result)) })
    }

    /// A call that is a step of a request for the tool `within`. It gets records of its own.
    pub async fn call_as_step(
        &self,
        within: &str,
        call: ToolCall,
        caller: &Caller<'_>,
    ) -> Result<CallResult, RelayError> {
        let records = &self.context().records;
        let arguments = records
            .logs_calls()
            .then(|| json!({"pageId": call.tab.id, "name": call.tool.live.tool.name, "input": call.input}));
        let (started, mut event) = (Instant::now(), Event { kind: "call_site_tool", ..Event::default() });
        let result = self.call(call, caller, &mut event).await;
        let result = result.map(|result| CallResult { reply: result.reply.parsed(), ..result });
        let failure = result.as_ref().map_or_else(|error| Some(error.code()), |result| result.reply.failure);
        records.note_ending(event, started, failure);
        if let Some(arguments) = arguments {
            let answer =
                result.as_ref().map(|result| Answer { failure, ..Answer::json(result) }.without_variables());
            records.log_call(&LoggedCall::of(within, arguments, answer.as_ref().map_err(|error| *error)));
        }
        result
    }

    /// Takes a tab to the tool of a registry's entry.
    async fn reach(
        &self,
        page: Option<PageId>,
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
        self.options().permitted_url(&entry.url)?;
        let tab = self.selection.resolve_to_load(page).await?;
        let timeout = wait.timeout.unwrap_or(self.options().timeout);
        let tool = Journey { session: self, tab: &tab, timeout }.to(&entry, &wait.texts).await?;
        let patience = Patience::within(Some(timeout.max(self.options().timeout)));
        Ok(ToolCall { entry_id: Some(entry.id), patience, ..ToolCall::new(tab, tool, input) })
    }

    async fn author(
        &self,
        page: Option<PageId>,
        tool: String,
        request: AuthorRequest,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let authoring = Authoring::new(request, self.options())?;
        let tab = self.selection.resolve(page).await?;
        tab.check_no_dialog()?;
        event.kind = "author_tool";
        event.tool_name = Some(tool);
        event.url = logged_url(&tab.page.url());
        let result = authoring.run(&self.selection.tabs, &tab, caller).await?;
        let failure = result.outcome.is_disproof().then_some("proof-failed");
        let news = self.inbox.take_news(&self.selection, &tab).await;
        Ok(Answer { failure, ..Answer::json(&news.after(result)) })
    }
}
