//! A running browser, launched or attached.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::cdp::{Session, lock, text};
use crate::intercept::Interception;
use crate::page::{Host, PopupGate};
use crate::process::Process;
use crate::session_cookies::SessionCookies;
use crate::{BrowserError, BrowserOptions, Context, Page, PageOptions, running, transport};

const ATTACH_DEADLINE: Duration = Duration::from_secs(10);

pub struct Browser {
    session: Session,
    process: Option<Process>,
    version: String,
    options: BrowserOptions,
    /// The ids of the contexts that pages share by name.
    named_contexts: Mutex<HashMap<String, String>>,
    /// The main frames of the pages that sign in.
    signing_in: Arc<Mutex<HashSet<String>>>,
    session_cookies: Option<SessionCookies>,
    popup_gate: Arc<PopupGate>,
}

impl Browser {
    pub async fn start(options: BrowserOptions) -> Result<Self, BrowserError> {
        let (mut process, connection) = match &options.devtools_url {
            Some(address) => {
                (None, transport::over_websocket(address, &options.devtools_headers, ATTACH_DEADLINE).await?)
            }
            None if options.auto_connect => (None, running::connect(&options).await?),
            None => Process::launch(&options).map(|(process, connection)| (Some(process), connection))?,
        };
        let session = connection.session("");
        let version = match (session.send("Browser.getVersion", json!({})).await, &mut process) {
            (Ok(version), _) => text(&version, "product").to_owned(),
            (Err(_), Some(process)) => return Err(process.explain_failure().await),
            (Err(error), None) => return Err(error),
        };
        if let Some(process) = &mut process {
            process.note_started();
        }
        let session_cookies = match &options.profile {
            Some(profile) if options.keep_session_cookies && process.is_some() => {
                Some(SessionCookies::keep(&session, profile).await)
            }
            _ => None,
        };
        let browser = Self {
            session,
            process,
            version,
            options,
            named_contexts: Mutex::default(),
            signing_in: Arc::default(),
            session_cookies,
            popup_gate: Arc::default(),
        };
        browser.listen().await?;
        Ok(browser)
    }

    /// Only interception that precedes every page also covers popups, and shared and service workers.
    async fn listen(&self) -> Result<(), BrowserError> {
        let guard = Interception::guard(&self.options);
        let patterns = guard.patterns().filter(|_| !self.is_attached());
        let lenient = Interception { block_writes: false, ..guard.clone() };
        let (signing_in, popup_gate) = (Arc::clone(&self.signing_in), Arc::clone(&self.popup_gate));
        self.session.listen(Arc::new(move |event| match event.method {
            "Fetch.requestPaused" => {
                let signs_in = lock(&signing_in).contains(text(&event.params, "frameId"));
                if signs_in { &lenient } else { &guard }.decide(&event.session, &event.params);
            }
            "Target.attachedToTarget" => popup_gate.admit(&event.session, &event.params),
            _ => {}
        }));
        if let Some(patterns) = patterns {
            self.session.send("Fetch.enable", patterns).await?;
        }
        Ok(())
    }

    /// Lets the popups that `adopt_popups` takes over be followed from their start. To be called before any page is made.
    pub async fn expect_popups(&self) -> Result<(), BrowserError> {
        self.popup_gate.set_up(&self.session).await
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
        for target in targets["targetInfos"].as_array().into_iter().flatten() {
            let id = text(target, "targetId");
            if target["type"] == "page"
                && find(id).is_none()
                && let Some(opener) = find(text(target, "openerId"))
                && let Ok(popup) = opener.adopt_popup(self.host(), id).await
            {
                popups.push(popup);
            }
        }
        Ok(popups)
    }

    pub fn is_attached(&self) -> bool {
        self.process.is_none()
    }

    /// Whether a launched browser runs in its sandbox.
    pub fn is_sandboxed(&self) -> bool {
        !(wmcp_os::process::is_root()
            || self.options.no_sandbox
            || self.options.args.iter().any(|flag| flag == "--no-sandbox"))
    }

    /// Whether its default context holds state that wmcp did not create.
    pub fn holds_user_state(&self) -> bool {
        self.is_attached() || self.options.profile.is_some()
    }

    /// Opens a blank tab that is ready to load a page.
    pub async fn new_page(&self, options: PageOptions) -> Result<Page, BrowserError> {
        let context_id = self.context_for(&options).await?;
        let mut target = json!({"url": "about:blank"});
        if let Some(id) = &context_id {
            target["browserContextId"] = json!(id);
        }
        let created = self.session.send("Target.createTarget", target).await?;
        let id = text(&created, "targetId").to_owned();
        if options.attended {
            self.popup_gate.note_own(&id);
        }
        if options.signs_in {
            lock(&self.signing_in).insert(id.clone());
        }
        Page::attach(self.host(), id, context_id, options).await
    }

    /// `None` for the browser's own context.
    async fn context_for(&self, options: &PageOptions) -> Result<Option<String>, BrowserError> {
        match &options.context_name {
            None if options.context == Context::Shared => return Ok(None),
            None => {}
            Some(name) => {
                if let Some(known) = lock(&self.named_contexts).get(name) {
                    return Ok(Some(known.clone()));
                }
            }
        }
        let context =
            self.session.send("Target.createBrowserContext", json!({"disposeOnDetach": true})).await?;
        let id = text(&context, "browserContextId").to_owned();
        self.session.post("Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": id}));
        if let Some(name) = &options.context_name {
            lock(&self.named_contexts).insert(name.clone(), id.clone());
        }
        Ok(Some(id))
    }

    fn host(&self) -> Host<'_> {
        Host {
            session: &self.session,
            options: &self.options,
            version: &self.version,
            is_attached: self.is_attached(),
        }
    }

    /// Ends a launched browser and removes its temporary profile, or lets go of an attached one.
    pub async fn close(mut self) {
        if let Some(cookies) = &self.session_cookies {
            cookies.save().await;
        }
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
