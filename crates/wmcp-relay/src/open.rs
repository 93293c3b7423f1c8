//! Opening a page, and telling the agent of its tools.

use std::time::Duration;

use serde_json::{Value, json};
use wmcp_browser::BrowserError;
use wmcp_store::Event;
use wmcp_types::net::without_query;

use crate::answer::UNTRUSTED;
use crate::catalog::visible;
use crate::definitions::Arguments;
use crate::tab::{Tab, lock};
use crate::{Answer, Relay, RelayError};

/// The address for telemetry. A query may hold what a form was given.
pub(crate) fn logged_url(url: &str) -> Option<String> {
    let mut url = url::Url::parse(without_query(url)).ok()?;
    let _ = (url.set_username(""), url.set_password(None));
    Some(url.into())
}

impl Relay {
    /// Returns early if the page opens a dialog. `url` has been permitted.
    pub(crate) async fn load(&self, tab: &Tab, url: &str, timeout: Duration) -> Result<(), RelayError> {
        let page = &tab.page;
        self.leave(tab, async {
            let adapter = tab.notes().legacy_adapter.take();
            adapter.iter().for_each(|script| page.remove_script(script));
            tab.notes().entry_url = url.into();
            page.load_within(url, timeout).await?;
            if page.report().await.is_ok_and(|report| report.needs_legacy_adapter()) {
                let adapter = page.add_legacy_adapter().await?;
                tab.notes().legacy_adapter = Some(adapter);
                page.traverse(wmcp_browser::History::Reload { ignore_cache: false }, timeout).await?;
            }
            Ok(())
        })
        .await
    }

    /// Runs a navigation, and lists the tools of wherever it ends.
    pub(crate) async fn leave(
        &self,
        tab: &Tab,
        navigation: impl Future<Output = Result<(), BrowserError>>,
    ) -> Result<(), RelayError> {
        let _listing = tab.listing.lock().await;
        tab.page.unblock().await;
        tab.page.forget_earlier_pages();
        let loaded = tab.page.unless_dialog(navigation).await.unwrap_or(Ok(()));
        self.list_again(tab, true).await;
        self.options.check_origin(&tab.page.url())?;
        Ok(loaded?)
    }

    /// Fails if the text that `waitForText` names does not come.
    pub(crate) async fn await_text(
        &self,
        tab: &Tab,
        texts: Vec<String>,
        only_visible: bool,
        timeout: Duration,
    ) -> Result<Option<String>, RelayError> {
        if texts.iter().all(String::is_empty) {
            return Ok(None);
        }
        match tab
            .page
            .unless_dialog(tab.page.wait_for_text(&texts, only_visible, timeout))
            .await
            .transpose()?
        {
            Some(None) => Err(RelayError::TextNotShown { texts, milliseconds: timeout.as_millis() }),
            found => Ok(found.flatten()),
        }
    }

    pub(crate) async fn open_page(
        &self,
        arguments: &Arguments,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let asked = arguments.required(&["url"])?;
        event.kind = "open_site";
        let url = self.options.permitted_url(asked)?;
        event.url = logged_url(&url);
        // webmcp-relay's clients may count from 0.
        let tab = self.tab_to_load(arguments.count("pageIdx").map(|id| id.max(1))).await?;
        self.select(&tab);
        let timeout = arguments.timeout(self.options.timeout);
        self.load(&tab, &url, timeout).await?;
        self.await_text(&tab, arguments.texts("waitForText"), false, timeout).await?;
        let listing = self.describe_page(&tab, Some(asked), None).await;
        event.metadata = Some(json!({"toolCount": tab.notes().catalog.tools.len()}));
        Ok(listing)
    }

    pub(crate) async fn list_page(
        &self,
        arguments: &Arguments,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let tab = self.tab(None).await?;
        if arguments.0["refresh"] != false {
            let _listing = tab.listing.lock().await;
            self.list_again(&tab, true).await;
            let names = tab.notes().catalog.original_names();
            (event.kind, event.url) = ("refresh_tools", logged_url(&tab.page.url()));
            event.metadata = Some(json!({"toolCount": names.len(), "toolNames": names}));
        }
        Ok(self.describe_page(&tab, None, arguments.text("name")).await)
    }

    /// `asked` is the URL as the agent wrote it. `only` names the one tool to describe.
    async fn describe_page(&self, tab: &Tab, asked: Option<&str>, only: Option<&str>) -> Answer {
        let (catalog, url) = (self.catalog(tab).await, tab.page.url());
        let wanted = catalog
            .tools
            .iter()
            .filter(|tool| only.is_none_or(|name| tool.live.tool.name == name || tool.name == name));
        let mut tools: Vec<Value> =
            wanted.map(|tool| tool.summary(!self.options.stable, self.authorship(tool))).collect();
        if only.is_none() && json!(tools).to_string().len() > self.options.max_output * 2 {
            for tool in &mut tools {
                *tool = json!({"name": tool["name"], "description": visible(tool["description"].as_str().unwrap_or_default(), 100)});
            }
            tab.notes().warnings.push("The list is long, so it has no schemas. webmcp_list_tools with a name gives one tool in full.".into());
        }
        let title = visible(&tab.page.title().await, 300);
        let mut data = json!({"url": asked.unwrap_or(&url), "finalUrl": url, "title": title, "pageId": tab.id, "tools": tools, "notice": UNTRUSTED});
        if catalog.tools.is_empty()
            && url.starts_with("http")
            && let Some(Ok(report)) = tab.page.unless_dialog(tab.page.report()).await
        {
            data["diagnosis"] =
                json!(wmcp_verify::diagnose(&report, asked.unwrap_or(&url), &url, "this browser"));
            data["next"] = "The page offers no WebMCP tools. chrome_take_snapshot and the other chrome_ tools can still read and drive it.".into();
        }
        let skipped = self
            .options
            .workshop
            .iter()
            .flat_map(|workshop| workshop.applied(&tab.page).1)
            .filter(|_| asked.is_some());
        Some(skipped.collect::<Vec<_>>())
            .into_iter()
            .filter(|skipped| !skipped.is_empty())
            .for_each(|skipped| data["skipped"] = json!(skipped));
        tab.notes().told = catalog.tools.iter().map(|tool| tool.name.clone()).collect();
        self.add_news(tab, &mut data).await;
        Answer::compact(data)
    }

    /// Adds what the agent has yet to hear of the tab: an open dialog, calls that have ended, tools that came or went.
    pub(crate) async fn add_news(&self, tab: &Tab, data: &mut Value) {
        let catalog = self.catalog(tab).await;
        if let Some(dialog) = tab.page.dialog() {
            data["dialog"] = json!(dialog);
            data["next"] = format!(
                "A dialog is open. Ask the person if it is theirs to decide, then answer it with {}.",
                self.browser_tool_named("handle_dialog")
            )
            .into();
        }
        let mut notes = tab.notes();
        if !notes.told.iter().eq(catalog.tools.iter().map(|tool| &tool.name)) {
            notes.told = catalog.tools.iter().map(|tool| tool.name.clone()).collect();
            data["toolsChanged"] = json!({"url": tab.page.url(), "tools": catalog.callable_names(), "next": "webmcp_list_tools gives their schemas."});
        }
        for (field, news) in [
            ("finishedCalls", std::mem::take(&mut *lock(&self.finished))),
            ("warnings", notes.warnings.drain(..).map(Value::from).collect()),
        ] {
            if !news.is_empty() {
                data[field] = data[field].as_array().into_iter().flatten().cloned().chain(news).collect();
            }
        }
    }

    /// How an agent reaches a browser tool.
    pub(crate) fn browser_tool_named(&self, name: &str) -> String {
        if self.options.stable {
            format!("chrome_{name} (through webmcp_call_tool)")
        } else {
            format!("chrome_{name}")
        }
    }
}
