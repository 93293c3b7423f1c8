//! `wmcp login`: a person signs in, in a window, and wmcp keeps the cookies and storage.

use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::{Browser, BrowserError, BrowserOptions, Page, PageOptions, StorageState};
use wmcp_types::net::origin_of;

use crate::error::ProjectError;
use crate::setup::Setup;
use crate::target::Target;

/// A window that is closed takes its state with it, so that is read this often.
const POLL: Duration = Duration::from_millis(300);

pub struct Waiting<Done> {
    /// Called once the page shows.
    pub on_open: fn(),
    /// Returns when the person says that they have signed in.
    pub done: Done,
}

/// Ends when the person says so, closes the window, or reaches tools that the page lacked at first.
pub async fn sign_in_by_hand(
    target: &Target,
    setup: &Setup,
    waiting: Waiting<impl Future<Output = ()>>,
) -> Result<StorageState, ProjectError> {
    let site = setup.site_options_as(target, Some(crate::login::NOBODY), crate::DEFAULT_TIMEOUT)?;
    let browser = Browser::start(BrowserOptions { headed: true, ..setup.browser_options([target]) }).await?;
    let options = PageOptions {
        url: site.url.clone(),
        headers: site.headers,
        state: Arc::new(site.state),
        load_timeout: site.load_timeout,
        attended: true,
        ..PageOptions::default()
    };
    let state = async {
        let page = browser.new_page(options).await?;
        match page.load(&site.url).await {
            Err(error) if error.is_barred() => {}
            loaded => loaded?,
        }
        (waiting.on_open)();
        let state = watch(&page, &site.url, waiting.done).await;
        page.close().await;
        Ok::<_, BrowserError>(state)
    };
    let state = state.await;
    browser.close().await;
    Some(state?).filter(|state| !state.is_empty()).ok_or_else(|| {
        ProjectError::malformed(
            &target.name,
            "the page has no cookies and no storage, so there is no login to save",
            "Sign in before you close the window",
        )
    })
}

async fn watch(page: &Page, url: &str, done: impl Future<Output = ()>) -> StorageState {
    let first_tools: Vec<String> = page.tools().into_iter().map(|live| live.tool.name).collect();
    let read = async || page.unless_dialog(page.storage().current()).await.and_then(Result::ok);
    let first = read().await.unwrap_or_default();
    let (mut done, mut latest) = (std::pin::pin!(done), first.clone());
    while page.is_alive() {
        let is_done = tokio::time::timeout(POLL, &mut done).await.is_ok();
        latest = read().await.unwrap_or(latest);
        let is_inside = origin_of(&page.url()) == origin_of(url)
            && !page.tools_where(|live| !first_tools.contains(&live.tool.name)).is_empty()
            && serde_json::json!(latest) != serde_json::json!(first)
            && page.unless_dialog(page.dom().asks_for_password()).await == Some(false);
        if is_done || is_inside {
            page.unless_dialog(page.await_start_up()).await;
            return read().await.unwrap_or(latest);
        }
    }
    latest
}
