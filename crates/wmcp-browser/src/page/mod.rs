//! One tab, with all its frames and their live tools.

mod accessibility;
mod attend;
mod call;
mod custom;
mod direct;
mod discover;
mod display;
mod events;
mod faults;
#[cfg(test)]
mod fuzz;
mod input;
mod inspect;
mod journal;
mod keys;
mod load;
mod logs;
mod remote;
mod schemas;
mod script;
mod settle;
mod state;
mod steps;
mod storage;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::watch::Sender;
use tokio::time::Instant;
use wmcp_types::{Runtime, Tool, ToolKind};

pub use self::accessibility::Accessible;
pub use self::attend::{History, OpenDialog};
pub use self::call::{Call, CallOptions};
pub use self::custom::CustomTools;
pub use self::display::{Emulation, Screenshot, Throttling, Viewport};
pub use self::input::Element;
pub use self::inspect::{FormIssue, PageReport, Rejection};
pub use self::logs::{ConsoleMessage, NetworkRecord};
pub use self::remote::ForeignCall;
pub use self::settle::Settling;
use self::state::State;
pub use self::steps::{Matches, Moment, ToolEvent};
pub use self::watch::Watch;
use crate::cdp::{Session, lock, text};
use crate::intercept::Interception;
use crate::route::{NativeRoute, PageRoute, Route};
use crate::{Browser, BrowserError, StorageState};

/// Whose cookies and storage a page uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Context {
    /// A new browser context, which ends with the page.
    #[default]
    Fresh,
    /// The browser's own. wmcp never clears it.
    Shared,
}

/// How a page's tools are reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Access {
    pub runtime: Runtime,
    /// Through the page's own `getTools()` and `executeTool()`. The mock has no other way.
    pub via_page: bool,
}

#[derive(Debug, Clone, Default)]
pub struct PageOptions {
    pub access: Access,
    /// Keep its `toolactivated` and `toolcancel` events.
    pub tool_events: bool,
    pub context: Context,
    /// The address that the page is for. Only its origin receives `headers`.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub state: Arc<StorageState>,
    /// Offer `navigator.modelContext`.
    pub legacy_adapter: bool,
    /// CSS selectors of elements that snapshots leave out.
    pub ignored_selectors: Vec<String>,
    /// The deadline of a navigation.
    pub load_timeout: Duration,
    /// An agent drives it, so dialogs stay open until they are answered.
    pub attended: bool,
    /// Keep the latest console messages and requests, and the calls that others make.
    pub logged: bool,
    pub custom: Option<Arc<dyn CustomTools>>,
    /// In place of `context`: one that all pages of this name share.
    pub context_name: Option<String>,
}

/// A tool that is registered now.
#[derive(Debug, Clone)]
pub struct LiveTool {
    pub tool: Tool,
    pub in_main_frame: bool,
    /// The security origin of its frame.
    pub origin: String,
    frame_id: String,
}

impl LiveTool {
    /// Tells frames apart, even two with one address.
    pub fn frame_id(&self) -> &str {
        &self.frame_id
    }
}

pub struct Page {
    shared: Arc<Shared>,
}

/// What the page's owner and its event listener share.
struct Shared {
    browser: Session,
    session: Session,
    target_id: String,
    context_id: Option<String>,
    options: PageOptions,
    route: Box<dyn Route>,
    interception: Interception,
    blocks_writes: bool,
    is_headless: bool,
    state: Mutex<State>,
    changed: Sender<()>,
    /// Counts the changes of the tool set.
    tools_version: Sender<u64>,
}

impl Page {
    pub(crate) async fn open(browser: &Browser, options: PageOptions) -> Result<Self, BrowserError> {
        let root = &browser.session;
        let mut target = json!({"url": "about:blank"});
        let context_id = context_for(browser, &options).await?;
        if let Some(id) = &context_id {
            target["browserContextId"] = json!(id);
        }
        let created = root.send("Target.createTarget", target).await?;
        Self::attach(browser, text(&created, "targetId").into(), context_id, options).await
    }

    async fn attach(
        browser: &Browser,
        target_id: String,
        context_id: Option<String>,
        options: PageOptions,
    ) -> Result<Self, BrowserError> {
        let root = &browser.session;
        let attached =
            root.send("Target.attachToTarget", json!({"targetId": target_id, "flatten": true})).await?;
        let session = root.connection.session(text(&attached, "sessionId"));
        // An attached browser is guarded tab by tab, to leave the user's other tabs alone.
        let guard = if browser.is_attached() {
            Interception::guard(&browser.options)
        } else {
            Interception::default()
        };
        let interception = Interception {
            offline: browser.options.offline && browser.is_attached(),
            serve_blank: options.context == Context::Shared || !options.state.origins.is_empty(),
            headers: options.headers.clone(),
            header_origin: wmcp_types::net::origin_of(&options.url).unwrap_or_default(),
            ..guard
        };
        let shared = Arc::new(Shared {
            context_id,
            interception,
            blocks_writes: browser.options.block_remote_writes,
            is_headless: !browser.options.headed && !browser.is_attached(),
            ..Shared::new(session, target_id, options)
        });
        let page = Self { shared };
        match page.instrument().await {
            Ok(()) => Ok(page),
            Err(error) => {
                page.close().await;
                let missing = matches!(&error, BrowserError::Protocol { message, .. } if message.contains("wasn't found"));
                Err(if missing { BrowserError::Unsupported(browser.version().into()) } else { error })
            }
        }
    }

    async fn instrument(&self) -> Result<(), BrowserError> {
        let shared = &self.shared;
        events::listen(shared, &shared.session);
        let mut commands = shared.document_commands();
        // A tab that is not in front would throttle its timers and skip its frames.
        commands.push(("Emulation.setFocusEmulationEnabled", json!({"enabled": true})));
        let sent: Vec<_> =
            commands.into_iter().map(|(method, params)| shared.session.send(method, params)).collect();
        join_all(sent).await.into_iter().try_for_each(|answer| answer.map(drop))?;
        self.seed().await
    }

    /// The tools of all frames, the main frame's first, in order of registration.
    /// Forms come last in their frame, since the moment at which Chromium announces them varies.
    pub fn tools(&self) -> Vec<LiveTool> {
        self.tools_where(|_| true)
    }

    /// Those of `tools` that `wanted` accepts. It must not use the page.
    pub fn tools_where(&self, wanted: impl Fn(&LiveTool) -> bool) -> Vec<LiveTool> {
        let mut tools: Vec<_> = self.state().tools.iter().filter(|live| wanted(live)).cloned().collect();
        fn place(live: &LiveTool) -> (bool, &str, bool) {
            (!live.in_main_frame, &live.tool.frame, live.tool.kind == ToolKind::Declarative)
        }
        tools.sort_by(|a, b| place(a).cmp(&place(b)));
        tools
    }

    /// Waits up to `patience` for a tool that `wanted` accepts.
    pub async fn wait_for_tool(
        &self,
        patience: Duration,
        wanted: impl Fn(&LiveTool) -> bool,
    ) -> Option<LiveTool> {
        self.wait_until(Instant::now() + patience, |state| {
            (state.gone || state.tools.iter().any(&wanted)).then_some(())
        })
        .await;
        self.await_schemas().await;
        self.tools_where(wanted).into_iter().next()
    }

    pub fn url(&self) -> String {
        self.state().main().url.clone()
    }

    /// False once the renderer has crashed or the tab has closed.
    pub fn is_alive(&self) -> bool {
        !self.state().gone
    }

    /// Fails once the connection to the browser has ended.
    pub fn check_browser(&self) -> Result<(), BrowserError> {
        self.shared.browser.connection.check()
    }

    /// Whether the renderer of an out-of-process frame has crashed.
    pub fn has_crashed_frame(&self) -> bool {
        self.state().frames.values().any(|frame| frame.crashed)
    }

    /// Closes the tab, and its context if it has its own.
    pub async fn close(&self) {
        let (method, params) = self.shared.closing_command();
        let _ = self.shared.browser.send_within(method, params, Duration::from_secs(5)).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }

    /// Waits until `check` gives something, looking again after every event.
    async fn wait_until<T>(
        &self,
        deadline: Instant,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        let mut changes = self.shared.changed.subscribe();
        loop {
            if let Some(found) = check(&mut self.state()) {
                return Some(found);
            }
            if tokio::time::timeout_at(deadline, changes.changed()).await.is_err() {
                return check(&mut self.state());
            }
        }
    }

    /// Fails if the browser or the page is gone.
    fn check_alive(&self) -> Result<(), BrowserError> {
        self.shared.browser.connection.check()?;
        if self.is_alive() { Ok(()) } else { Err(BrowserError::PageGone) }
    }
}

/// `None` for the browser's own context.
async fn context_for(browser: &Browser, options: &PageOptions) -> Result<Option<String>, BrowserError> {
    let known =
        options.context_name.as_ref().and_then(|name| lock(&browser.named_contexts).get(name).cloned());
    if known.is_some() || (options.context == Context::Shared && options.context_name.is_none()) {
        return Ok(known);
    }
    let context =
        browser.session.send("Target.createBrowserContext", json!({"disposeOnDetach": true})).await?;
    let id = text(&context, "browserContextId").to_owned();
    browser.session.post("Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": id}));
    lock(&browser.named_contexts).extend(options.context_name.clone().zip(Some(id.clone())));
    Ok(Some(id))
}

impl Drop for Page {
    fn drop(&mut self) {
        let (method, params) = self.shared.closing_command();
        self.shared.browser.post(method, params);
    }
}

type Command = (&'static str, Value);

impl Shared {
    fn new(session: Session, target_id: String, options: PageOptions) -> Self {
        Self {
            browser: session.connection.session(""),
            state: Mutex::new(State::new(&target_id, &session, options.attended)),
            session,
            target_id,
            context_id: None,
            route: if options.access == Access::default() {
                Box::new(NativeRoute)
            } else {
                Box::<PageRoute>::default()
            },
            options,
            interception: Interception::default(),
            blocks_writes: false,
            is_headless: true,
            changed: Sender::new(()),
            tools_version: Sender::new(0),
        }
    }

    fn tell_of_change(&self) {
        self.changed.send_replace(());
        let version = lock(&self.state).tools_version;
        self.tools_version.send_if_modified(|told| std::mem::replace(told, version) != version);
    }

    fn closing_command(&self) -> Command {
        match self.context_id.as_ref().filter(|_| self.options.context == Context::Fresh) {
            Some(id) => ("Target.disposeBrowserContext", json!({"browserContextId": id})),
            None => ("Target.closeTarget", json!({"targetId": self.target_id})),
        }
    }

    /// What any session needs, a worker's included.
    fn network_commands(&self) -> Vec<Command> {
        let body_bytes = if self.options.logged { 1 << 21 } else { 1 << 16 };
        let network = json!({"maxPostDataSize": 1 << 16, "maxTotalBufferSize": body_bytes << 4, "maxResourceBufferSize": body_bytes});
        let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true});
        let mut commands = vec![("Network.enable", network), ("Target.setAutoAttach", attach)];
        commands.extend(self.interception.patterns().map(|patterns| ("Fetch.enable", patterns)));
        commands
    }

    /// What a session with documents needs. Tools are announced only if this precedes their document.
    fn document_commands(&self) -> Vec<Command> {
        let mut commands = self.network_commands();
        commands.extend(
            ["Page.enable", "Runtime.enable", "Inspector.enable", "Audits.enable"]
                .map(|method| (method, json!({}))),
        );
        commands.push(("Runtime.addBinding", json!({"name": script::SUBMIT_BINDING})));
        commands.extend(
            self.options.tool_events.then(|| ("Runtime.addBinding", json!({"name": script::EVENT_BINDING}))),
        );
        let sources = script::sources(&self.options);
        commands.extend(sources.map(|source| {
            (
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": source, "runImmediately": self.options.attended}),
            )
        }));
        commands.extend(self.options.logged.then(|| ("Log.enable", json!({}))));
        commands.push(self.route.enable());
        commands
    }
}
