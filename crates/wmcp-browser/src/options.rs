//! How a browser is launched or attached.

use std::path::PathBuf;

use wmcp_types::net::OriginPattern;

use crate::Channel;

#[derive(Debug, Clone, Default)]
pub struct BrowserOptions {
    pub executable: Option<PathBuf>,
    pub channel: Option<Channel>,
    /// Attach to this browser and launch none.
    pub devtools_url: Option<String>,
    /// Attach to the browser that the user has open, which `profile` or `channel` may name.
    pub auto_connect: bool,
    /// Sent when attaching, as for a hosted browser's key.
    pub devtools_headers: Vec<(String, String)>,
    pub headed: bool,
    pub no_sandbox: bool,
    /// Resolve no host but loopback.
    pub offline: bool,
    pub args: Vec<String>,
    /// A profile of the user's, in place of an empty one.
    pub profile: Option<PathBuf>,
    /// Work on a copy of `profile`.
    pub copy_profile: bool,
    /// Keep the session cookies of `profile` for its next run.
    pub keep_session_cookies: bool,
    /// Plain-http origins that get WebMCP as if they were secure.
    pub insecure_origins: Vec<String>,
    /// Block non-GET requests to hosts that are not loopback.
    pub block_remote_writes: bool,
    /// Load documents from these origins only. Empty for all.
    pub allowed_origins: Vec<OriginPattern>,
}

impl BrowserOptions {
    /// Whether a person may see the browser. One that was running already is taken to have a window.
    pub fn has_window(&self) -> bool {
        self.headed || self.auto_connect || self.devtools_url.is_some()
    }
}
