//! The calls that others make in a tab.

use serde_json::Value;
use wmcp_types::{Reply, Status};

use super::Page;
use crate::route::{Answer, Thrown};
use crate::state::{ForeignCall, State};

/// Past this many that nobody has taken, the oldest goes.
const KEPT_CALLS: usize = 500;

/// Empty unless the page's options say `logged`.
#[derive(Clone, Copy)]
pub struct ForeignCalls<'a> {
    pub(super) page: &'a Page,
}

impl ForeignCalls<'_> {
    /// Those that are under way, and once each that has ended.
    pub fn take(self) -> Vec<ForeignCall> {
        let state = &mut *self.page.state();
        let mut calls = std::mem::take(&mut state.foreign_calls);
        for call in &mut calls {
            if state.document_of(&call.frame) != call.document {
                call.reply.get_or_insert(Reply { status: Status::Navigated, ..Reply::default() });
            }
        }
        state.foreign_calls = calls.iter().filter(|call| call.reply.is_none()).cloned().collect();
        calls
    }

    pub fn is_empty(self) -> bool {
        self.page.state().foreign_calls.is_empty()
    }

    pub fn cancel(self, id: &str) {
        let state = self.page.state();
        if let Some(call) = state.foreign_calls.iter().find(|call| call.id == id)
            && let Some(frame) = state.frames.get(&call.frame)
        {
            self.page.shared.route.cancel(&frame.session, id);
        }
    }
}

/// `input` is JSON in a string.
pub(super) fn note_call(state: &mut State, id: String, frame: String, tool: String, input: Value) {
    let input = input.as_str().and_then(|text| wmcp_types::json::parse(text).ok()).unwrap_or(input);
    if state.foreign_calls.len() >= KEPT_CALLS {
        state.foreign_calls.remove(0);
    }
    state.foreign_calls.push(ForeignCall {
        id,
        tool,
        input,
        reply: None,
        document: state.document_of(&frame),
        frame,
    });
}

pub(super) fn note_answer(state: &mut State, id: &str, answer: Answer) {
    let Some(call) = state.foreign_calls.iter_mut().find(|call| call.id == id) else { return };
    call.reply.get_or_insert(match answer {
        Answer::Returned(reply) => *reply,
        Answer::Oversized(bytes) => Reply {
            dropped_bytes: Some(bytes),
            ..Reply::ended(Status::Completed, "the reply was too large to keep")
        },
        Answer::Threw(Thrown::Text(error)) | Answer::Failed(error) => Reply::ended(Status::Threw, error),
        Answer::Threw(Thrown::Object { .. }) => Reply::ended(Status::Threw, "it threw an object"),
        Answer::Cancelled(reason) => Reply::ended(Status::Cancelled, reason),
    });
}
