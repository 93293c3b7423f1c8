//! What a step of a scenario does.

use wmcp_types::Mode;

use super::template::Template;

#[derive(Debug, Clone)]
pub(super) enum Action {
    /// Calls a tool, and waits for its reply.
    Call(ToolCall),
    /// Calls a tool, and goes on.
    Start(ToolCall),
    /// Waits for the reply of the call of this name.
    Await(String),
    Cancel(String),
    /// Calls a tool as `wmcp check` does.
    Check(ToolCall, Mode),
    Person(Gesture),
    Stub(Box<StubbedRequest>),
    Dom {
        selector: Template,
        in_all_frames: bool,
    },
    /// Only captures, from the latest reply.
    Capture,
    /// Only holds the page to the step's expectations.
    Expect,
}

#[derive(Debug, Clone)]
pub(super) struct ToolCall {
    /// By which it is awaited.
    pub name: String,
    pub tool: Template,
    pub input: Template,
    pub frame: Template,
    pub submit: bool,
}

/// What a person does.
#[derive(Debug, Clone)]
pub(super) enum Gesture {
    Goto(Template),
    /// Within the page, if a link or its router leads there.
    Follow(Template),
    Reload,
    Back,
    Click {
        element: Locator,
        times: u8,
    },
    /// `value` is a text, or for a file input a path or a list of them.
    Fill {
        element: Locator,
        value: Template,
    },
    Press(Template),
    /// `text` answers a prompt.
    Dialog {
        accept: bool,
        text: Template,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Locator {
    pub selector: Template,
    /// Among the matches that a person could use, from 0.
    pub index: usize,
}

/// Requests that get an answer of the test's, and never reach their server.
#[derive(Debug, Clone)]
pub(super) struct StubbedRequest {
    /// Such as `POST /api/issues/*`.
    pub pattern: Template,
    /// `None` fails them, as a network that is down does.
    pub status: Option<u16>,
    pub headers: Template,
    pub body: Template,
    pub times: Option<u64>,
}

impl Action {
    pub fn answers_dialog(&self) -> bool {
        matches!(self, Self::Person(Gesture::Dialog { .. }))
    }

    /// Whether it cannot be done while a dialog is open.
    pub fn needs_page(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Start(_) | Self::Check(..) | Self::Person(_) | Self::Dom { .. })
            && !self.answers_dialog()
    }
}
