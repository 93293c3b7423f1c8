//! What a step of a scenario does.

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
    Person(Gesture),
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
    Click(Template),
    Fill {
        selector: Template,
        value: Template,
    },
    Press(Template),
    /// `text` answers a prompt.
    Dialog {
        accept: bool,
        text: Template,
    },
}

impl Action {
    pub fn answers_dialog(&self) -> bool {
        matches!(self, Self::Person(Gesture::Dialog { .. }))
    }

    /// Whether it cannot be done while a dialog is open.
    pub fn needs_page(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Start(_) | Self::Person(_) | Self::Dom { .. })
            && !self.answers_dialog()
    }
}
