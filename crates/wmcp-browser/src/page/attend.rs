//! A tab that an agent drives: its dialogs, its history, its popups, and the news of its tools.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;
use tokio::time::Instant;
use wmcp_types::Navigation;
use wmcp_types::text::clip;

use super::settle::Goal;
use super::state::State;
use super::{LiveTool, Page, PageOptions, events, script};
use crate::cdp::text;
use crate::{Browser, BrowserError};

const TEXT_POLL: Duration = Duration::from_millis(60);

/// An `alert`, `confirm`, `prompt` or `beforeunload` dialog. Until it is answered, the page does nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenDialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub default_prompt: String,
}

impl OpenDialog {
    pub(super) fn read(params: &Value) -> Self {
        Self {
            kind: text(params, "type").into(),
            message: clip(text(params, "message"), 2000),
            default_prompt: clip(text(params, "defaultPrompt"), 2000),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    Back,
    Forward,
    Reload { ignore_cache: bool },
}

impl Page {
    pub(crate) fn id(&self) -> &str {
        &self.shared.target_id
    }

    /// The popup has loaded its document already, so its state is asked for.
    pub(crate) async fn adopt_popup(&self, browser: &Browser, id: &str) -> Result<Page, BrowserError> {
        let options = PageOptions { state: Default::default(), ..self.shared.options.clone() };
        let popup = Page::attach(browser, id.into(), self.shared.context_id.clone(), options).await?;
        let tree = popup.shared.session.send("Page.getFrameTree", json!({})).await?;
        if popup.url().is_empty() {
            events::commit(&mut popup.state(), &popup.shared.session, &tree["frameTree"]["frame"]);
            // Enabling it again announces the document's tools.
            let (method, params) = popup.shared.route.enable();
            popup.shared.session.send(method, params).await?;
        }
        super::custom::apply_saved(&popup.shared, &popup.state());
        Ok(popup)
    }

    /// Whether the tab is still there, even with a renderer that has crashed.
    pub async fn exists(&self) -> bool {
        self.is_alive()
            || self.shared.browser.send("Target.getTargetInfo", json!({"targetId": self.id()})).await.is_ok()
    }

    /// It needs no answer from the page, so it works while a dialog is open.
    pub async fn title(&self) -> String {
        let info = self
            .shared
            .browser
            .send("Target.getTargetInfo", json!({"targetId": self.id()}))
            .await
            .unwrap_or_default();
        clip(text(&info["targetInfo"], "title"), 300)
    }

    /// Its value changes whenever a tool comes or goes.
    pub fn tools_version(&self) -> Receiver<u64> {
        self.shared.tools_version.subscribe()
    }

    /// Changes whenever the main frame gets a new document.
    pub fn document(&self) -> u64 {
        self.state().main().document
    }

    /// Where the frame that had `tool` is now.
    pub fn whereabouts(&self, tool: &LiveTool) -> Option<Navigation> {
        self.state()
            .frames
            .get(&tool.frame_id)
            .map(|frame| Navigation { url: frame.url.clone(), http_status: frame.http_status })
    }

    pub fn is_loading(&self) -> bool {
        self.state().main().is_loading()
    }

    pub fn dialog(&self) -> Option<OpenDialog> {
        self.state().dialog.as_ref().map(|(dialog, _)| dialog.clone())
    }

    /// Returns once a dialog is open.
    pub async fn next_dialog(&self) -> OpenDialog {
        let mut changes = self.shared.changed.subscribe();
        loop {
            if let Some(dialog) = self.dialog() {
                return dialog;
            }
            let _ = changes.changed().await;
        }
    }

    /// `None` if a dialog is open or opens first. The page answers nothing until that is closed.
    pub async fn unless_dialog<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.next_dialog() => None,
            done = work => Some(done),
        }
    }

    /// False if no dialog is open.
    pub async fn answer_dialog(&self, accept: bool, prompt: Option<&str>) -> Result<bool, BrowserError> {
        let Some((dialog, session)) = self.state().dialog.take() else { return Ok(false) };
        session
            .send(
                "Page.handleJavaScriptDialog",
                json!({"accept": accept, "promptText": prompt.unwrap_or(&dialog.default_prompt)}),
            )
            .await?;
        Ok(true)
    }

    /// Ends whatever would keep the tab from leaving its page: a dialog, or a script that hogs it.
    pub async fn unblock(&self) {
        let _ = self.answer_dialog(false, None).await;
        if self.is_alive() {
            self.break_loop(&self.shared.session).await;
        }
    }

    /// Runs `action`, then waits for the requests and the navigation that it started.
    pub async fn act<T, E>(&self, action: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let since = self.state().journal.mark();
        let document = self.document();
        let done = action.await?;
        // The action is done, whatever becomes of the page.
        let _ = self.settle(since, Goal::Load { hurried: false }).await;
        if self.document() != document {
            self.tell_frames("end").await;
        }
        Ok(done)
    }

    pub async fn traverse(&self, way: History, timeout: Duration) -> Result<(), BrowserError> {
        let session = &self.shared.session;
        let (method, params) = match way {
            History::Reload { ignore_cache } => ("Page.reload", json!({"ignoreCache": ignore_cache})),
            History::Back | History::Forward => {
                let history = session.send("Page.getNavigationHistory", json!({})).await?;
                let (step, name) = if way == History::Back { (-1, "back") } else { (1, "forward") };
                let index = history["currentIndex"]
                    .as_u64()
                    .and_then(|index| usize::try_from(index).ok()?.checked_add_signed(step));
                let entry = index
                    .and_then(|index| history["entries"].get(index))
                    .ok_or(BrowserError::NoHistory(name))?;
                ("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]}))
            }
        };
        let (url, document) = (self.url(), self.document());
        self.state().depart();
        let sent = session.send_within(method, params, timeout).await;
        let moved = |state: &mut State| {
            (state.gone || state.main().document != document || state.main().url != url).then_some(())
        };
        let moved = self
            .wait_until(Instant::now() + if sent.is_ok() { timeout } else { Duration::ZERO }, moved)
            .await;
        self.state().leaving = false;
        sent.and(moved.ok_or(BrowserError::LoadTimeout { url: self.url(), after: timeout }))?;
        self.await_start_up().await
    }

    /// Whether a `beforeunload` handler would ask the person before the page is left.
    pub async fn objects_to_leaving(&self) -> bool {
        self.run_in_main("objectsToLeaving", json!([])).await.unwrap_or(false)
    }

    /// Moves the page's own router to `url`, with no request.
    pub async fn route(&self, url: &str) -> Result<(), BrowserError> {
        self.act(self.run_in_main::<Value>("route", json!([url]))).await.map(drop)
    }

    /// Runs `source` before each new document, until the id that is returned is removed.
    pub async fn add_script(&self, source: &str) -> Result<String, BrowserError> {
        let added = self
            .shared
            .session
            .send("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))
            .await?;
        Ok(text(&added, "identifier").into())
    }

    /// The same for the adapter that offers `navigator.modelContext`.
    pub async fn add_legacy_adapter(&self) -> Result<String, BrowserError> {
        self.add_script(script::LEGACY_ADAPTER).await
    }

    pub fn remove_script(&self, id: &str) {
        self.shared.session.post("Page.removeScriptToEvaluateOnNewDocument", json!({"identifier": id}));
    }

    /// The first of `texts` that any frame shows within `timeout`. Unless `only_visible`, labels count too.
    pub async fn wait_for_text(
        &self,
        texts: &[String],
        only_visible: bool,
        timeout: Duration,
    ) -> Result<Option<String>, BrowserError> {
        let search = async {
            loop {
                self.check_alive()?;
                if let Some(found) = self
                    .gather::<Option<String>>("findText", json!([texts, only_visible]))
                    .await
                    .into_iter()
                    .flatten()
                    .next()
                {
                    return Ok(found);
                }
                tokio::time::sleep(TEXT_POLL).await;
            }
        };
        tokio::time::timeout(timeout, search).await.ok().transpose()
    }

    pub async fn bring_to_front(&self) -> Result<(), BrowserError> {
        self.shared.session.send("Page.bringToFront", json!({})).await.map(drop)
    }
}
