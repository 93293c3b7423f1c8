//! How a relay is set up.

use std::path::PathBuf;
use std::time::Duration;

use wmcp_browser::{BrowserOptions, StorageState};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::IgnoredNoise;

#[derive(Debug, Clone, Default)]
pub struct RelayOptions {
    pub browser: BrowserOptions,
    /// Opened before the start page, so that the registry knows their tools.
    pub seeds: Vec<String>,
    pub start: Option<StartPage>,
    /// Sent to the origin of the start page.
    pub headers: Vec<(String, String)>,
    pub state: StorageState,
    /// The sites that the project has a login for. A tab signs in when it comes to one's origin.
    pub logins: Vec<wmcp_verify::SiteOptions>,
    /// The deadline of one call or navigation.
    pub timeout: Duration,
    /// List only the fixed tools.
    pub stable: bool,
    /// List only a few of those, briefly.
    pub slim: bool,
    /// Each call counts as a user gesture.
    pub user_gesture: bool,
    pub validate: Validate,
    /// Say in each reply what changed on the page.
    pub effects: bool,
    /// In characters.
    pub max_output: usize,
    pub allow_consequential: bool,
    pub allow_scripts: bool,
    pub allow_authoring: bool,
    pub workshop: Option<std::sync::Arc<crate::Workshop>>,
    /// Besides http and https.
    pub allowed_schemes: Vec<String>,
    /// The only folder whose files are read or written.
    pub files_dir: Option<PathBuf>,
    pub convention: Convention,
    pub ignored: IgnoredNoise,
}

impl RelayOptions {
    /// Whether the browser tools and the page's tools are listed as MCP tools.
    pub(crate) fn lists_all(&self) -> bool {
        !self.stable && !self.slim
    }

    /// How an agent reaches a browser tool.
    pub(crate) fn browser_tool_named(&self, name: &str) -> String {
        if self.lists_all() {
            format!("chrome_{name}")
        } else {
            format!("chrome_{name} (through webmcp_call_tool)")
        }
    }
}

/// Opened once a client has connected.
#[derive(Debug, Clone, Default)]
pub struct StartPage {
    pub url: String,
    pub wait_for_text: Option<String>,
}

/// What becomes of an input that fails the page's schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Validate {
    /// It is sent, and nothing is said.
    Off,
    /// It is sent with a warning.
    Warn,
    /// It is refused, unless it misses only a `pattern` or a `format`.
    #[default]
    Lenient,
    Strict,
}
