//! What a page holds at one moment, and what it sent. The browser records these, and the judge compares them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Dialog, Navigation};

/// A page around one call, or while it idles. The reply is no part of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    pub before: Snapshot,
    /// The page on its way from `before` to `after`.
    pub glimpses: Vec<Snapshot>,
    /// `None` if the page could no longer be read.
    pub after: Option<Snapshot>,
    pub requests: Vec<Request>,
    /// The addresses of the call's own GET requests.
    pub fetched: Vec<String>,
    /// The call's own requests for data or a document, of any method and without their bodies.
    pub asked: Vec<Request>,
    pub dialogs: Vec<Dialog>,
    pub navigation: Option<Navigation>,
    pub page_errors: Vec<String>,
    /// What a form tool held when it was submitted.
    pub submitted: Option<Value>,
    /// What could not be seen.
    pub gaps: Vec<String>,
    /// Those of a recording with no snapshots: the `n` attribute of each marker that entered the document.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub markers: Vec<String>,
}

impl Observed {
    /// Stands in where the page could not be read at all.
    pub fn unread(cause: &str) -> Self {
        Self { gaps: vec![cause.into()], ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Snapshot {
    /// The main frame first.
    pub frames: Vec<FrameSnapshot>,
    pub cookies: Vec<Cookie>,
    /// Ids of the frames that did not answer.
    pub unread_frames: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FrameSnapshot {
    pub id: String,
    /// Changes whenever the frame gets a new document. Node ids hold within one.
    pub document: u64,
    pub is_main: bool,
    pub origin: String,
    pub url: String,
    pub facts: Vec<Fact>,
    /// The document has more elements than are read.
    pub truncated: bool,
    /// `localStorage:key` or `sessionStorage:key`, and the value.
    pub storage: Vec<(String, String)>,
    /// IndexedDB in Playwright's format, but a large object store has its values as JSON in `text`.
    /// `None` when it could not be read.
    pub databases: Option<Vec<Value>>,
    pub background: Background,
    /// Text that the observed call wrote into elements that are not visible.
    pub hidden_writes: Vec<String>,
    /// What the observed call did that no snapshot shows, such as "scrolled".
    pub unseen_acts: Vec<String>,
    /// The `n` attribute of each `<wmcp-marker>` that entered the document meanwhile.
    pub markers: Vec<String>,
}

/// What the GET requests that a page has made are answered now.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct ServerData {
    /// By address. A large one is its text.
    pub answers: Map<String, Value>,
    /// The addresses that failed, gave too much, or were one too many.
    pub unread: Vec<String>,
}

/// The data that the code of a frame's tools can reach.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memory {
    /// By their names in the code, or by component and hook.
    pub variables: Map<String, Value>,
    /// The names of those that hold more than is read.
    pub too_large: Vec<String>,
    /// The tools reach more code than is followed.
    pub is_partial: bool,
    /// The code speaks of requests.
    pub may_use_server: bool,
    /// Tells one document from the next, whose variables are others.
    pub document: f64,
}

/// One visible thing about one element.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "FactRow", into = "FactRow")]
pub struct Fact {
    /// Tags from the nearest id down, without positions.
    pub path: String,
    /// Empty for the text, `@name` for an attribute, `.value` for a control, `.pixels` for a canvas.
    pub aspect: String,
    pub value: String,
    pub node: u32,
    /// Position among the elements of this path.
    pub index: u32,
    /// Inside a live region, dialog, toast or log.
    pub announced: bool,
    /// The value of a control in a form tool.
    pub form_control: bool,
}

/// A fact as the page script sends it, with its flags as bits.
type FactRow = (String, String, String, u32, u32, u8);

impl From<FactRow> for Fact {
    fn from((path, aspect, value, node, index, flags): FactRow) -> Self {
        Self { path, aspect, value, node, index, announced: flags & 1 != 0, form_control: flags & 2 != 0 }
    }
}

impl From<Fact> for FactRow {
    fn from(fact: Fact) -> Self {
        let flags = u8::from(fact.announced) | u8::from(fact.form_control) << 1;
        (fact.path, fact.aspect, fact.value, fact.node, fact.index, flags)
    }
}

/// What only older timers and requests touched while a call was observed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// Nodes that they may have added, removed, revealed or hidden.
    pub nodes: HashSet<u32>,
    /// `node|aspect` of the text and attributes that they changed.
    pub aspects: HashSet<String>,
    /// `cookie:name` and `indexedDB:database/store` that they wrote.
    pub stores: HashSet<String>,
    /// Their writes to web storage: key, old value, new value.
    pub writes: Vec<(String, Option<String>, Option<String>)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    pub domain: String,
    pub http_only: bool,
}

/// A non-GET request, or a WebSocket frame (method `WS`).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub body: String,
    pub status: Option<u16>,
    /// The body of the response to a script's request, if the browser has it.
    pub answer: String,
    /// Its body, or that of its answer, was too large to be read.
    pub too_large: bool,
    /// Sent with `sendBeacon` or as a ping.
    pub beacon: bool,
    /// Stopped by the consent rules.
    pub blocked: bool,
    /// The server answered, and the page was told that the connection broke.
    pub ack_dropped: bool,
    /// Started by an older timer or request.
    pub background: bool,
}
