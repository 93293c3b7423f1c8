//! The seam between a page and its tools. A route announces tools and carries calls to them.
//! Deadlines, dialogs, navigations and crashes are the same for every route, and live in `page`.

mod native;
mod through_page;

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use wmcp_types::large::JsonText;
use wmcp_types::{Reply, Tool};

pub(crate) use self::native::NativeRoute;
pub(crate) use self::through_page::PageRoute;
use crate::BrowserError;
use crate::cdp::{Event, Session};

/// Replies above this size are not kept.
pub(crate) const MAX_REPLY_BYTES: usize = 16 << 20;
/// The URL of wmcp's own scripts in stack traces.
pub(crate) const OWN_SCRIPT: &str = "wmcp://";

/// Where a tool is registered.
pub(crate) struct Place {
    pub frame: String,
    /// The browser's id of the registration, if it gives one.
    pub id: Option<String>,
}

pub(crate) enum RouteEvent {
    Added(Vec<(Place, Tool)>),
    /// With the names of the tools.
    Removed(Vec<(Place, String)>),
    /// A call has begun, whoever made it.
    Invoked {
        invocation: String,
        frame: String,
        tool: String,
        input: Value,
    },
    Answered {
        invocation: String,
        answer: Answer,
    },
}

pub(crate) enum Answer {
    Returned(Box<Reply>),
    Oversized(usize),
    Threw(Thrown),
    /// The browser ended the call with this text; no code of the tool threw.
    Failed(String),
    Cancelled(String),
}

impl Answer {
    pub fn returned(output: Value) -> Self {
        Self::Returned(Box::new(Reply::completed(output)))
    }

    pub fn returned_large(output: &str) -> Self {
        Self::Returned(Box::new(Reply::of_large(JsonText::new(output))))
    }
}

pub(crate) enum Thrown {
    Text(String),
    /// A thrown plain object, still in the page.
    Object {
        id: String,
    },
}

pub(crate) struct Invocation<'a> {
    pub frame: &'a str,
    pub tool: &'a str,
    pub tool_id: Option<String>,
    pub is_form: bool,
    pub input: &'a Value,
    pub deadline: Duration,
    /// Receives the invocation's id before any answer for it is handled.
    pub started: Box<dyn FnOnce(&str) + Send>,
}

pub(crate) trait Route: Send + Sync {
    /// The command that makes a session announce its tools. It is sent before any document loads.
    fn enable(&self) -> (&'static str, Value);
    fn interpret(&self, event: &mut Event<'_>) -> Option<RouteEvent>;
    /// Starts a call and returns its id.
    fn invoke(
        &self,
        session: &Session,
        invocation: Invocation<'_>,
    ) -> BoxFuture<'static, Result<String, BrowserError>>;
    fn cancel(&self, session: &Session, invocation: &str);
    /// Whether a call that navigates is answered with the next document's JSON-LD.
    fn answers_from_next_document(&self) -> bool {
        true
    }
}

/// An error's text without the stack frames of wmcp's scripts.
pub(crate) fn without_own_frames(description: &str) -> String {
    description.lines().filter(|line| !line.contains(OWN_SCRIPT)).collect::<Vec<_>>().join("\n")
}
