//! What the user has said of a site.

use std::sync::Arc;
use std::time::Duration;

use wmcp_browser::{Access, Browser, Context, CustomTools, PageOptions, StorageState};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::IgnoredNoise;
use wmcp_types::Step;
use wmcp_types::net::origin_of;

use super::known_state::KnownState;
use super::login::{Login, LoginSource};
use crate::error::VerifyError;

#[derive(Debug, Clone, Default)]
pub struct SiteOptions {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub state: StorageState,
    /// Keeps its pages signed in. Without one, `headers` and `state` are watched as a login that cannot be renewed.
    pub login: Option<Arc<Login>>,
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
        KnownState { address: self.url.clone(), steps: self.setup.clone() }
    }

    /// What a request of wmcp's own to `url` carries to be signed in, as far as a session is known.
    pub fn request_headers(&self, url: &str) -> Vec<(String, String)> {
        let mut headers =
            if origin_of(url) == origin_of(&self.url) { self.headers.clone() } else { Vec::new() };
        let state =
            self.login.as_ref().map_or_else(|| self.state.clone(), |login| login.state_on(&self.state));
        headers.extend(state.cookie_header(url).map(|cookies| ("Cookie".into(), cookies)));
        headers
    }

    pub(crate) fn with_login(mut self) -> Self {
        if !self.state.is_empty() || !self.headers.is_empty() {
            self.login.get_or_insert_with(|| Arc::new(Login::new(LoginSource::Given)));
        }
        self
    }

    /// For a page in a context of its own.
    pub(crate) fn page_options(&self, state: Arc<StorageState>) -> PageOptions {
        PageOptions {
            url: self.url.clone(),
            headers: self.headers.clone(),
            state,
            ignored_selectors: self.ignored.selectors.clone(),
            load_timeout: self.load_timeout,
            custom: self.custom.clone(),
            logged: self.logged,
            access: self.access,
            tool_events: self.tool_events,
            frugal: self.frugal,
            ..PageOptions::default()
        }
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
