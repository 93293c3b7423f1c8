//! What the user has said of a site.

use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::{Access, Browser, Context, CustomTools, PageOptions, StorageState};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::IgnoredNoise;
use wmcp_types::Step;

use super::known_state::{KnownState, Login};
use crate::error::VerifyError;

#[derive(Debug, Clone, Default)]
pub struct SiteOptions {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub state: StorageState,
    pub load_timeout: Duration,
    pub call_timeout: Duration,
    /// Keep the page open at least this long before listing its tools.
    pub wait_for_tools: Duration,
    /// Steps that every clean page starts with.
    pub setup: Vec<Step>,
    pub reset: Option<Reset>,
    /// The tools that are never called unless the user names them.
    pub skipped: Vec<String>,
    pub convention: Convention,
    pub ignored: IgnoredNoise,
    pub custom: Option<Arc<dyn CustomTools>>,
    /// The user has said yes to calls of consequential custom tools.
    pub confirmed: bool,
    /// Keep the page's console messages and requests.
    pub logged: bool,
    pub access: Access,
    /// Keep its `toolactivated` and `toolcancel` events.
    pub tool_events: bool,
    /// Nobody looks at its pages, and none outlives its trials.
    pub frugal: bool,
}

impl SiteOptions {
    pub(super) fn starting_state(&self) -> KnownState {
        let login = Login { headers: self.headers.clone(), storage: Arc::new(self.state.clone()) };
        KnownState { login: Arc::new(login), address: self.url.clone(), steps: self.setup.clone() }
    }

    /// wmcp never clears state that it did not create, so trials in a profile or an attached browser run on a copy.
    pub(crate) async fn with_copy_of_user_state(mut self, browser: &Browser) -> Result<Self, VerifyError> {
        if browser.holds_user_state() {
            let options = PageOptions {
                context: Context::Shared,
                url: self.url.clone(),
                load_timeout: self.load_timeout,
                ..PageOptions::default()
            };
            let page = browser.new_page(options).await?;
            let copy = page.storage().export().await;
            page.close().await;
            let given = std::mem::replace(&mut self.state, copy?);
            self.state.extend(given);
        }
        Ok(self)
    }
}

/// A request that puts the site's server back into a known state.
#[derive(Debug, Clone)]
pub struct Reset {
    pub url: String,
    pub method: String,
}
