//! A running browser, launched or attached.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;
use wmcp_types::net::OriginPattern;

use crate::cdp::{Session, text};
use crate::intercept::Interception;
use crate::process::{self, Process};
use crate::{BrowserError, Channel, Page, PageOptions, transport};

#[derive(Debug, Clone, Default)]
pub struct BrowserOptions {
    pub executable: Option<PathBuf>,
    pub channel: Option<Channel>,
    /// Attach to this browser and launch none.
    pub devtools_url: Option<String>,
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
    /// Plain-http origins that get WebMCP as if they were secure.
    pub insecure_origins: Vec<String>,
    /// Block non-GET requests to hosts that are not loopback.
    pub block_remote_writes: bool,
    /// Load documents from these origins only. Empty for all.
    pub allowed_origins: Vec<OriginPattern>,
}

pub struct Browser {
    pub(crate) session: Session,
    process: Option<Process>,
    version: String,
    pub(crate) options: BrowserOptions,
    /// The ids of the contexts that pages share by name.
    pub(crate) named_contexts: Mutex<HashMap<String, String>>,
}

impl Browser {
    pub async fn start(options: BrowserOptions) -> Result<Self, BrowserError> {
        let (mut process, connection) = match &options.devtools_url {
            Some(address) => (None, transport::over_websocket(address, &options.devtools_headers).await?),
            None => Process::launch(&options).map(|(process, connection)| (Some(process), connection))?,
        };
        let session = connection.session("");
        let version = match (session.send("Browser.getVersion", json!({})).await, &mut process) {
            (Ok(version), _) => text(&version, "product").to_owned(),
            (Err(_), Some(process)) => return Err(process.explain_failure().await),
            (Err(error), None) => return Err(error),
        };
        process.iter_mut().for_each(Process::note_started);
        let browser = Self { session, process, version, options, named_contexts: Mutex::default() };
        let guard = Interception::guard(&browser.options);
        // Only interception that precedes every page also covers popups, and shared and service workers.
        if let Some(patterns) = guard.patterns().filter(|_| !browser.is_attached()) {
            browser.session.listen(Arc::new(move |event| {
                if event.method == "Fetch.requestPaused" {
                    guard.decide(&event.session, &event.params);
                }
            }));
            browser.session.send("Fetch.enable", patterns).await?;
        }
        Ok(browser)
    }

    /// Product and version, such as `Chrome/156.0.8078.159`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The program that was launched, unless the browser is attached.
    pub fn executable(&self) -> Option<&Path> {
        self.process.as_ref().map(Process::path)
    }

    /// False once the connection has ended.
    pub fn is_alive(&self) -> bool {
        self.session.connection.check().is_ok()
    }

    /// Saves what pages download in `folder`, or refuses it. An attached browser keeps its own settings.
    pub fn direct_downloads(&self, folder: Option<&Path>) {
        if !self.is_attached() {
            let behaviour = folder.map_or(
                json!({"behavior": "deny"}),
                |folder| json!({"behavior": "allow", "downloadPath": folder}),
            );
            self.session.post("Browser.setDownloadBehavior", behaviour);
        }
    }

    /// Takes over the tabs that `pages` have opened.
    pub async fn adopt_popups(&self, pages: &[&Page]) -> Result<Vec<Page>, BrowserError> {
        let targets = self.session.send("Target.getTargets", json!({})).await?;
        let find = |id: &str| pages.iter().find(|page| page.id() == id);
        let mut popups = Vec::new();
        for target in
            targets["targetInfos"].as_array().into_iter().flatten().filter(|target| target["type"] == "page")
        {
            if let Some(opener) =
                find(text(target, "openerId")).filter(|_| find(text(target, "targetId")).is_none())
            {
                popups.extend(opener.adopt_popup(self, text(target, "targetId")).await.ok());
            }
        }
        Ok(popups)
    }

    pub fn is_attached(&self) -> bool {
        self.process.is_none()
    }

    /// Whether a launched browser runs in its sandbox.
    pub fn is_sandboxed(&self) -> bool {
        !(process::is_root()
            || self.options.no_sandbox
            || self.options.args.iter().any(|flag| flag == "--no-sandbox"))
    }

    /// Whether its default context holds state that wmcp did not create.
    pub fn holds_user_state(&self) -> bool {
        self.is_attached() || self.options.profile.is_some()
    }

    /// Opens a blank tab that is ready to load a page.
    pub async fn new_page(&self, options: PageOptions) -> Result<Page, BrowserError> {
        Page::open(self, options).await
    }

    /// Ends a launched browser and removes its temporary profile, or lets go of an attached one.
    pub async fn close(mut self) {
        self.session.connection.close("wmcp closed it");
        if let Some(process) = self.process.take() {
            process.end().await;
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session.connection.close("wmcp closed it");
    }
}
