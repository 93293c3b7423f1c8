//! Chromium 156 announces a tool without its schema if that has Latin-1 characters, such as `é`, and none beyond them.
//! The page's own `getTools()` has it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Page, Shared, script};
use crate::cdp::lock;
use crate::state::State;

const DEADLINE: Duration = Duration::from_secs(2);

/// Asks a frame for the schemas of its tools that came without one.
/// Each answer costs the page a list of all its tools, so a document gets one question at a time.
pub(super) fn recover(shared: &Arc<Shared>, state: &mut State, frame_id: &str) {
    let Some(frame) = state.frames.get(frame_id) else { return };
    let Some(context) = &frame.context else { return };
    let question = (frame_id.to_owned(), frame.document);
    if let Some(is_outdated) = state.awaited_schemas.get_mut(&question) {
        *is_outdated = true;
        return;
    }
    let asked = frame.session.send_within(
        "Runtime.callFunctionOn",
        script::call_params(context, "latinSchemas", json!([]), true),
        DEADLINE,
    );
    let shared = Arc::clone(shared);
    state.awaited_schemas.insert(question.clone(), false);
    tokio::spawn(async move {
        let schemas: HashMap<String, Value> = asked.await.and_then(script::read_result).unwrap_or_default();
        let mut state = lock(&shared.state);
        let is_outdated = state.awaited_schemas.remove(&question) == Some(true);
        let (frame_id, document) = question;
        if state.document_of(&frame_id) == Some(document) {
            state.complete_schemas(&frame_id, schemas);
            if is_outdated {
                recover(&shared, &mut state, &frame_id);
            }
        }
        drop(state);
        shared.tell_of_change();
    });
}

impl Page {
    pub(super) async fn await_schemas(&self) {
        self.wait_until(Instant::now() + DEADLINE, |state| state.awaited_schemas.is_empty().then_some(()))
            .await;
    }
}
