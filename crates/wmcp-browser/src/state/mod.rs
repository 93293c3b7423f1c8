//! What is known of a tab, kept current by its events.

mod dialog;
mod element;
mod foreign;
mod form_issue;
pub(crate) mod journal;
mod logs;
mod returned;
mod stub;
mod tool;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use wmcp_types::recording::Request;
use wmcp_types::{Tool, ToolKind};

pub use self::dialog::OpenDialog;
pub use self::element::Element;
pub use self::foreign::ForeignCall;
pub use self::form_issue::FormIssue;
use self::journal::Journal;
pub use self::journal::ToolEvent;
use self::logs::LogBuffer;
pub use self::logs::{ConsoleMessage, NetworkRecord};
use self::returned::ReturnedTexts;
pub use self::stub::{RequestMatch, Stub, StubAnswer};
pub use self::tool::LiveTool;
use crate::cdp::Session;
use crate::route::Answer;

/// A requested navigation that has not started by then never will (`mailto:`, a refused `beforeunload`).
const NAVIGATION_START: Duration = Duration::from_secs(1);
/// How long the `load` event is awaited once the document is parsed. One stalled image must not stall us.
const LOAD_AFTER_PARSE: Duration = Duration::from_secs(3);

const KEPT_WINDOWS: usize = 5;

pub(crate) type RequestTest = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

pub(crate) struct State {
    pub main_id: String,
    pub frames: HashMap<String, Frame>,
    pub tools: Vec<LiveTool>,
    pub tools_changed: Instant,
    pub tools_version: u64,
    /// The frames and documents that are being asked for lost schemas, and whether more tools came meanwhile.
    pub awaited_schemas: HashMap<(String, u64), bool>,
    /// Our own calls by invocation id.
    pub calls: HashMap<String, PendingCall>,
    /// The calls of others, until their ends have been taken.
    pub foreign_calls: Vec<ForeignCall>,
    pub journal: Journal,
    pub form_issues: Vec<FormIssue>,
    pub accept_dialogs: bool,
    /// Dialogs stay open until they are answered.
    pub holds_dialogs: bool,
    /// A dialog that waits for its answer, and the session to answer on.
    pub dialog: Option<(OpenDialog, Session)>,
    pub logs: LogBuffer,
    /// The origins and names of the saved tools that this tab goes without.
    pub unregistered: BTreeSet<(String, String)>,
    /// The input element for which a file chooser was about to open.
    pub file_chooser: Option<Element>,
    pub opened_windows: Vec<OpenedWindow>,
    /// The id of the tab that opened this one.
    pub opener: Option<String>,
    pub returned_texts: ReturnedTexts,
    /// Picks the request whose answer is to be lost.
    pub ack_to_drop: Option<RequestTest>,
    /// Each with the number of requests that it has taken. A later one wins.
    pub stubs: Vec<(Stub, u64)>,
    /// Set while wmcp itself navigates, which `beforeunload` may not stop.
    pub leaving: bool,
    /// How often wmcp itself has navigated.
    pub departures: u64,
    /// When it last did, and how long that load took.
    pub departed: Instant,
    pub load_time: Duration,
    pub is_minimized: bool,
    /// The origins that have promised more tools for longer than wmcp waits.
    pub broken_promises: BTreeSet<String>,
    /// The renderer crashed, or the tab or the connection closed.
    pub gone: bool,
    /// Every origin that has had a document here.
    pub origins: BTreeSet<String>,
    pub workers: Vec<Session>,
    /// What the debugger has announced since it was last asked.
    pub scripts: Vec<Value>,
    /// No request of a script or for a document gets through.
    pub is_cut_off: bool,
    last_document: u64,
}

pub(crate) struct Frame {
    pub session: Session,
    pub parent: Option<String>,
    pub url: String,
    pub origin: String,
    pub document: u64,
    pub http_status: Option<u16>,
    /// The unique id of its main world.
    pub context: Option<String>,
    /// The id of that world within its session, by which a binding names it.
    pub world: Option<u64>,
    pub loading: Loading,
    pub crashed: bool,
    /// As its document registered them, by tool. Chromium 156 does not announce them.
    output_schemas: HashMap<String, Value>,
    /// Since when its document has asked, with `waitForToolsUntil`, that agents wait.
    pub promised_tools: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(crate) enum Loading {
    Done,
    Requested(Instant),
    Started,
    Parsed(Instant),
}

/// A window that a page asked for.
#[derive(Debug, Clone)]
pub struct OpenedWindow {
    pub url: String,
    /// Without one, the browser blocks it unless the site may open popups.
    pub had_user_gesture: bool,
}

pub(crate) struct PendingCall {
    pub frame_id: String,
    /// The first answer, and the frame's document when it came. A navigation brings a second.
    pub answer: Option<(Answer, Option<u64>)>,
}

impl Frame {
    fn new(session: &Session) -> Self {
        Self {
            session: session.clone(),
            parent: None,
            url: String::new(),
            origin: String::new(),
            document: 0,
            http_status: None,
            context: None,
            loading: Loading::Done,
            crashed: false,
            world: None,
            output_schemas: HashMap::new(),
            promised_tools: None,
        }
    }

    pub fn is_loading(&self) -> bool {
        match self.loading {
            Loading::Done => false,
            Loading::Requested(since) => since.elapsed() < NAVIGATION_START,
            Loading::Started => true,
            Loading::Parsed(since) => since.elapsed() < LOAD_AFTER_PARSE,
        }
    }
}

impl State {
    pub fn new(main_id: &str, session: &Session, holds_dialogs: bool) -> Self {
        Self {
            holds_dialogs,
            main_id: main_id.into(),
            frames: HashMap::from([(main_id.to_owned(), Frame::new(session))]),
            tools: Vec::new(),
            tools_changed: Instant::now(),
            tools_version: 0,
            awaited_schemas: HashMap::new(),
            dialog: None,
            logs: LogBuffer::default(),
            unregistered: BTreeSet::new(),
            file_chooser: None,
            calls: HashMap::new(),
            foreign_calls: Vec::new(),
            journal: Journal::default(),
            form_issues: Vec::new(),
            accept_dialogs: false,
            ack_to_drop: None,
            stubs: Vec::new(),
            opened_windows: Vec::new(),
            opener: None,
            returned_texts: ReturnedTexts::default(),
            scripts: Vec::new(),
            leaving: false,
            departures: 0,
            departed: Instant::now(),
            load_time: Duration::ZERO,
            is_minimized: false,
            broken_promises: BTreeSet::new(),
            gone: false,
            origins: BTreeSet::new(),
            workers: Vec::new(),
            is_cut_off: false,
            last_document: 0,
        }
    }

    /// Notes that wmcp itself is about to navigate.
    pub fn depart(&mut self) {
        self.journal.load = self.journal.mark();
        self.leaving = true;
        self.departures += 1;
        self.departed = Instant::now();
    }

    pub fn note_window(&mut self, window: OpenedWindow) {
        if self.opened_windows.len() == KEPT_WINDOWS {
            self.opened_windows.remove(0);
        }
        self.opened_windows.push(window);
    }

    pub fn main(&self) -> &Frame {
        &self.frames[&self.main_id]
    }

    pub fn frame(&mut self, id: &str, session: &Session) -> &mut Frame {
        self.frames.entry(id.into()).or_insert_with(|| Frame::new(session))
    }

    /// Whether something outside the page's timers can change it.
    pub fn has_live_sources(&self) -> bool {
        !self.workers.is_empty() || self.journal.has_live_channel
    }

    pub fn document_of(&self, frame_id: &str) -> Option<u64> {
        self.frames.get(frame_id).map(|frame| frame.document)
    }

    /// The element with this backend node id in the frame's present document.
    pub fn element(&self, frame_id: &str, node: &Value) -> Option<Element> {
        Some(Element {
            frame_id: frame_id.into(),
            document: self.document_of(frame_id)?,
            node: node.as_u64()?,
        })
    }

    /// Chromium does not announce the tools that go with a document, so they are dropped here.
    pub fn end_document(&mut self, frame_id: &str) {
        // Each link is cut before it is followed, so frames that name each other as parents cannot loop.
        let children = (self.frames.iter_mut())
            .filter_map(|(id, frame)| frame.parent.take_if(|parent| parent == frame_id).map(|_| id.clone()));
        for child in children.collect::<Vec<_>>() {
            self.remove_frame(&child);
        }
        self.remove_tools(|live| live.frame_id == frame_id);
        self.last_document += 1;
        if let Some(frame) = self.frames.get_mut(frame_id) {
            frame.document = self.last_document;
            frame.output_schemas.clear();
            frame.promised_tools = None;
        }
    }

    pub fn remove_frame(&mut self, frame_id: &str) {
        self.end_document(frame_id);
        if frame_id != self.main_id {
            self.frames.remove(frame_id);
        }
    }

    pub fn add_tool(&mut self, frame_id: String, id: Option<String>, mut tool: Tool, session: &Session) {
        self.remove_tools(|live| live.is(&frame_id, &tool.name));
        let frame = self.frame(&frame_id, session);
        tool.frame.clone_from(&frame.url);
        if tool.output_schema.is_none() && tool.kind == ToolKind::Imperative {
            tool.output_schema = frame.output_schemas.get(&tool.name).cloned();
        }
        let origin = frame.origin.clone();
        self.tools.push(LiveTool { tool, origin, in_main_frame: frame_id == self.main_id, frame_id, id });
        self.note_tool_change();
    }

    /// Gives the tools of a frame that have no schema the one of their name.
    pub fn complete_schemas(&mut self, frame_id: &str, mut schemas: HashMap<String, Value>) {
        let known = schemas.len();
        for live in
            self.tools.iter_mut().filter(|live| live.frame_id == frame_id && live.tool.input_schema.is_none())
        {
            live.tool.input_schema = schemas.remove(&live.tool.name);
        }
        if schemas.len() < known {
            self.note_tool_change();
        }
    }

    /// The page may tell of it before the browser announces the tool, or after.
    pub fn set_output_schema(&mut self, frame_id: &str, name: &str, schema: Option<Value>) {
        let Some(frame) = self.frames.get_mut(frame_id) else { return };
        match &schema {
            Some(schema) => frame.output_schemas.insert(name.into(), schema.clone()),
            None => frame.output_schemas.remove(name),
        };
        if let Some(live) = self.tools.iter_mut().find(|live| live.is(frame_id, name)) {
            live.tool.output_schema = schema;
            self.note_tool_change();
        }
    }

    fn note_tool_change(&mut self) {
        self.tools_changed = Instant::now();
        self.tools_version += 1;
    }

    pub fn remove_tools(&mut self, gone: impl Fn(&LiveTool) -> bool) {
        let count = self.tools.len();
        self.tools.retain(|live| !gone(live));
        if self.tools.len() != count {
            self.note_tool_change();
        }
    }
}
