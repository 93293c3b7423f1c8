//! One tab, with all its frames and their live tools.

mod accessibility;
mod attach;
mod call;
mod code;
mod custom;
mod dialogs;
mod discover;
mod display;
mod dom;
mod element;
mod events;
mod faults;
mod foreign;
#[cfg(test)]
mod fuzz;
mod history;
mod input;
mod javascript;
mod keys;
mod later;
mod links;
mod load;
mod logs;
mod memory;
mod pointing;
mod popups;
mod report;
mod schemas;
pub(crate) mod script;
mod session;
mod settle;
mod storage;
mod timeline;
#[cfg(test)]
mod tool_ids;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::Instant;
use wmcp_types::text::clip;
use wmcp_types::{Navigation, Runtime, ToolKind};

pub use self::accessibility::Accessible;
pub(crate) use self::attach::Host;
pub use self::call::{Call, CallOptions};
pub use self::code::Script;
pub use self::custom::{CustomTools, CustomToolset};
pub use self::dialogs::Dialogs;
pub use self::discover::Discovery;
pub use self::display::{Display, Emulation, Screenshot, Throttling, Viewport};
pub use self::dom::{Dom, Matches};
pub use self::faults::Faults;
pub use self::foreign::ForeignCalls;
pub use self::history::{History, SessionHistory};
pub use self::input::Input;
pub use self::javascript::JavaScript;
pub use self::later::LaterWork;
pub use self::links::{IdAttribute, Link, Links, NavigationControl};
pub use self::logs::Logs;
pub use self::pointing::Control;
pub(crate) use self::popups::PopupGate;
pub use self::report::{OriginTrial, PageReport, Rejection};
pub use self::settle::Settling;
pub use self::storage::Storage;
pub use self::timeline::{Moment, ServerAnswer, Timeline};
pub use self::watch::Watch;
use crate::cdp::{Session, lock, text};
use crate::intercept::Interception;
use crate::route::{NativeRoute, PageRoute, Route};
use crate::state::{LiveTool, State};
use crate::{BrowserError, StorageState};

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
    /// It may read from servers, and sends them nothing.
    pub sealed: bool,
    /// Nobody looks at it, so it draws and waits for no more than its state needs.
    pub frugal: bool,
    /// It signs in as the user has said, so its writes may leave loopback.
    pub signs_in: bool,
}

/// It loads, lists and calls tools, and records what they do. Each other job has a handle that borrows it.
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

/// The handles.
impl Page {
    pub fn custom_tools(&self) -> CustomToolset<'_> {
        CustomToolset { page: self }
    }

    pub fn dialogs(&self) -> Dialogs<'_> {
        Dialogs { page: self }
    }

    pub fn display(&self) -> Display<'_> {
        Display { page: self }
    }

    pub fn dom(&self) -> Dom<'_> {
        Dom { page: self }
    }

    pub fn faults(&self) -> Faults<'_> {
        Faults { page: self }
    }

    pub fn foreign_calls(&self) -> ForeignCalls<'_> {
        ForeignCalls { page: self }
    }

    pub fn history(&self) -> SessionHistory<'_> {
        SessionHistory { page: self }
    }

    pub fn input(&self) -> Input<'_> {
        Input { page: self }
    }

    pub fn javascript(&self) -> JavaScript<'_> {
        JavaScript { page: self }
    }

    pub fn logs(&self) -> Logs<'_> {
        Logs { page: self }
    }

    pub fn storage(&self) -> Storage<'_> {
        Storage { page: self }
    }

    pub fn timeline(&self) -> Timeline<'_> {
        Timeline { page: self }
    }
}

impl Page {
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

    /// The security origin of the main frame.
    pub fn origin(&self) -> String {
        self.state().main().origin.clone()
    }

    /// Whether the tab is still there, even with a renderer that has crashed.
    pub async fn exists(&self) -> bool {
        self.is_alive() || self.target_info().await.is_ok()
    }

    /// It needs no answer from the page, so it works while a dialog is open.
    pub async fn title(&self) -> String {
        let info = self.target_info().await.unwrap_or_default();
        clip(text(&info["targetInfo"], "title"), 300)
    }

    async fn target_info(&self) -> Result<Value, BrowserError> {
        self.shared.browser.send("Target.getTargetInfo", json!({"targetId": self.id()})).await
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

    /// `None` if a dialog is open or opens first. The page answers nothing until that is closed.
    pub async fn unless_dialog<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.dialogs().next() => None,
            done = work => Some(done),
        }
    }

    /// Ends whatever would keep the tab from leaving its page: a dialog, or a script that hogs it.
    pub async fn unblock(&self) {
        let _ = self.dialogs().answer(false, None).await;
        if self.is_alive() {
            self.break_loop(&self.shared.session).await;
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.shared.target_id
    }

    /// Sends a command of the browser for this page's browser context.
    async fn in_context(&self, method: &'static str, mut params: Value) -> Result<Value, BrowserError> {
        if let Some(id) = &self.shared.context_id {
            params["browserContextId"] = json!(id);
        }
        self.shared.browser.send(method, params).await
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
}
