//! Moves a tab through its history.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Page, Settling};
use crate::BrowserError;
use crate::intercept::BLANK_PATH;
use crate::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    Back,
    Forward,
    Reload { ignore_cache: bool },
}

/// A tab's back, forward and reload buttons, and its page's own router.
#[derive(Clone, Copy)]
pub struct SessionHistory<'a> {
    pub(super) page: &'a Page,
}

impl SessionHistory<'_> {
    /// Waits for the page that it comes to, as loading does.
    pub async fn traverse(self, way: History, timeout: Duration) -> Result<(), BrowserError> {
        let page = self.page;
        let (method, params) = match way {
            History::Reload { ignore_cache } => ("Page.reload", json!({"ignoreCache": ignore_cache})),
            History::Back => ("Page.navigateToHistoryEntry", self.entry(-1, "back").await?),
            History::Forward => ("Page.navigateToHistoryEntry", self.entry(1, "forward").await?),
        };
        let url = page.url();
        let document = page.document();
        page.state().depart();
        let sent = page.shared.session.send_within(method, params, timeout).await;
        let has_moved = |state: &mut State| {
            (state.gone || state.main().document != document || state.main().url != url).then_some(())
        };
        let patience = if sent.is_ok() { timeout } else { Duration::ZERO };
        let moved = page.wait_until(Instant::now() + patience, has_moved).await;
        page.state().leaving = false;
        sent?;
        moved.ok_or_else(|| BrowserError::LoadTimeout { url: page.url(), after: timeout })?;
        page.await_start_up().await
    }

    /// The address that the page has opened in a new tab since this was last asked.
    pub fn take_new_tab(self) -> Option<String> {
        self.page.take_opened_windows().pop().map(|window| window.url)
    }

    /// Whether going back leads to a page of a site, and not to one that wmcp used to set the tab up.
    pub async fn has_earlier_page(self) -> bool {
        let history =
            self.page.shared.session.send("Page.getNavigationHistory", json!({})).await.unwrap_or_default();
        let index = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let url = index.and_then(|index| history["entries"][index as usize]["url"].as_str());
        url.is_some_and(|url| url.starts_with("http") && !url.ends_with(BLANK_PATH))
    }

    /// The parameters that name the entry `step` away from the current one.
    async fn entry(self, step: isize, direction: &'static str) -> Result<Value, BrowserError> {
        let history = self.page.shared.session.send("Page.getNavigationHistory", json!({})).await?;
        let current = history["currentIndex"].as_u64().and_then(|index| usize::try_from(index).ok());
        let index = current.and_then(|index| index.checked_add_signed(step));
        match index.and_then(|index| history["entries"].get(index)) {
            Some(entry) => Ok(json!({"entryId": entry["id"]})),
            None => Err(BrowserError::NoHistory(direction)),
        }
    }

    /// Goes back one step, as a person would. A route change keeps the document.
    pub async fn go_back(self) -> Result<(), BrowserError> {
        let watch = self.page.watch(None).await?;
        self.page.run_in_main::<Value>("goBack", json!([])).await?;
        watch.finish(Settling::Faithful).await;
        self.page.check_alive()
    }

    /// Moves the page's own router to `url`, with no request.
    pub async fn route(self, url: &str) -> Result<(), BrowserError> {
        self.page.act(self.page.run_in_main::<Value>("route", json!([url]))).await.map(drop)
    }

    /// Whether a `beforeunload` handler would ask the person before the page is left.
    pub async fn objects_to_leaving(self) -> bool {
        self.page.run_in_main("objectsToLeaving", json!([])).await.unwrap_or(false)
    }
}
