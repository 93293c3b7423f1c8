//! Applies the browser's events to a tab's state. Nothing here waits.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_types::Dialog;
use wmcp_types::text::clip;

use super::script::{CALL_BINDING, EVENT_BINDING, SUBMIT_BINDING, TOOLS_BINDING};
use super::{Shared, custom, faults, foreign, schemas};
use crate::cdp::{DISCONNECTED, Event, Session, lock, take, text};
use crate::route::{Place, RouteEvent, without_own_frames};
use crate::state::journal::Entry;
use crate::state::{FormIssue, Loading, OpenDialog, OpenedWindow, State};

pub(super) fn listen(shared: &Arc<Shared>, session: &Session) {
    let shared = Arc::downgrade(shared);
    session.listen(Arc::new(move |event| {
        if let Some(shared) = shared.upgrade() {
            apply(&shared, event);
            shared.tell_of_change();
        }
    }));
}

fn apply(shared: &Arc<Shared>, mut event: Event<'_>) {
    let state = &mut *lock(&shared.state);
    if let Some(change) = shared.route.interpret(&mut event) {
        return apply_route(shared, state, change, &event.session);
    }
    let Event { session, method, params, .. } = event;
    if method == "Page.domContentEventFired" && session.id == shared.session.id {
        custom::apply_saved(shared, state);
    }
    if shared.options.logged {
        state.logs.record(method, &params, &session, &shared.target_id);
    }
    match method {
        "Fetch.requestPaused"
            if params.get("responseStatusCode").or(params.get("responseErrorReason")).is_some() =>
        {
            faults::answer(state, &session, &params);
        }
        "Fetch.requestPaused" if shared.options.sealed && faults::breaks_seal(state, &params) => {
            session.post(
                "Fetch.failRequest",
                json!({"requestId": params["requestId"], "errorReason": "BlockedByClient"}),
            );
        }
        "Fetch.requestPaused" => {
            if !faults::answer_by_stub(state, &session, &params) {
                shared.interception.decide(&session, &params);
            }
        }
        "Target.attachedToTarget" => adopt(shared, state, &session, &params),
        "Inspector.targetCrashed" | "Inspector.detached" | DISCONNECTED => {
            state.gone |= session.id == shared.session.id;
            state.dialog.take_if(|(_, own)| own.id == session.id);
            let lost = state.frames.iter().filter(|(_, frame)| frame.session.id == session.id);
            for id in lost.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
                state.end_document(&id);
                if let Some(frame) = state.frames.get_mut(&id) {
                    frame.context = None;
                    frame.loading = Loading::Done;
                    frame.crashed |= method == "Inspector.targetCrashed";
                }
            }
        }
        "Page.javascriptDialogOpening"
            if state.holds_dialogs && !(state.leaving && params["type"] == "beforeunload") =>
        {
            state.dialog = Some((OpenDialog::read(&params), session));
        }
        "Page.javascriptDialogClosed" => state.dialog = None,
        "Page.windowOpen" => state.note_window(OpenedWindow {
            url: clip(text(&params, "url"), 300),
            had_user_gesture: params["userGesture"] == true,
        }),
        "Page.fileChooserOpened" => {
            state.file_chooser = state.element(text(&params, "frameId"), &params["backendNodeId"])
        }
        "Page.javascriptDialogOpening" => {
            let kind = text(&params, "type");
            let accepted = state.accept_dialogs || (state.leaving && kind == "beforeunload");
            session.post(
                "Page.handleJavaScriptDialog",
                json!({"accept": accepted, "promptText": text(&params, "defaultPrompt")}),
            );
            state.journal.push(Entry::Dialog(Dialog {
                kind: kind.into(),
                message: clip(text(&params, "message"), 2000),
                accepted,
            }));
        }
        "Runtime.exceptionThrown" => {
            let details = &params["exceptionDetails"];
            let described =
                details["exception"]["description"].as_str().or(details["exception"]["value"].as_str());
            state.journal.push(Entry::Error(clip(
                &without_own_frames(described.unwrap_or(text(details, "text"))),
                500,
            )));
        }
        "Runtime.bindingCalled" => {
            match (text(&params, "name"), wmcp_types::json::parse(text(&params, "payload"))) {
                (SUBMIT_BINDING, Ok(held)) => state.journal.push(Entry::Submitted(held)),
                (CALL_BINDING, Ok(mut told)) => match take(&mut told, "/text") {
                    Value::String(returned) => state.returned_texts.note(returned),
                    _ => state.journal.push(Entry::LaterWork),
                },
                (TOOLS_BINDING, Ok(told)) => {
                    apply_told(state, &session, &params["executionContextId"], &told)
                }
                (EVENT_BINDING, Ok(event)) => {
                    if let Ok(event) = serde_json::from_value(event) {
                        state.journal.push(Entry::ToolEvent(event));
                    }
                }
                _ => {}
            }
        }
        "Debugger.scriptParsed" => state.scripts.push(params),
        "Debugger.paused" => session.post("Debugger.resume", json!({})),
        "Audits.issueAdded" => {
            state.form_issues.extend(FormIssue::read(&params["issue"]["details"]["genericIssueDetails"]))
        }
        _ if method.starts_with("Network.") => state.journal.record(method, &params, shared.blocks_writes),
        _ => apply_frame(state, &session, method, &params),
    }
}

fn apply_route(shared: &Arc<Shared>, state: &mut State, change: RouteEvent, session: &Session) {
    match change {
        RouteEvent::Added(tools) => {
            let lacking = tools.iter().filter(|(_, tool)| tool.input_schema.is_none());
            let lacking: BTreeSet<String> = lacking.map(|(place, _)| place.frame.clone()).collect();
            for (Place { frame, id }, mut tool) in tools {
                if frame == state.main_id {
                    custom::mark(shared, &state.main().origin, &mut tool);
                }
                state.add_tool(frame, id, tool, session);
            }
            for frame in &lacking {
                schemas::recover(shared, state, frame);
            }
        }
        RouteEvent::Removed(tools) => {
            state.remove_tools(|live| {
                tools.iter().any(|(place, name)| live.is(&place.frame, name) && live.id == place.id)
            });
        }
        RouteEvent::Invoked { invocation, frame, tool, input } => {
            if shared.options.logged && !state.calls.contains_key(&invocation) {
                foreign::note_call(state, invocation, frame, tool, input);
            }
        }
        RouteEvent::Answered { invocation, answer } => {
            let answer = state.returned_texts.restore(answer);
            match state.calls.get_mut(&invocation) {
                Some(call) => {
                    let document = state.frames.get(&call.frame_id).map(|frame| frame.document);
                    call.answer.get_or_insert((answer, document));
                }
                None => foreign::note_answer(state, &invocation, answer),
            }
        }
    }
}

/// What `scripts/registry.js` has said in a frame's main world.
fn apply_told(state: &mut State, session: &Session, world: &Value, told: &Value) {
    let mut frames = state.frames.iter_mut();
    let sender = frames.find(|(_, frame)| frame.session.id == session.id && frame.world == world.as_u64());
    let Some((id, frame)) = sender else { return };
    match told["morePromised"].as_bool() {
        Some(true) => drop(frame.promised_tools.get_or_insert_with(Instant::now)),
        Some(false) => frame.promised_tools = None,
        None => {
            let (id, schema) = (id.clone(), wmcp_types::json::parse(text(told, "outputSchema")).ok());
            state.set_output_schema(&id, text(told, "name"), schema);
        }
    }
}

/// Instruments an out-of-process frame or a worker, which waits for this before it runs.
fn adopt(shared: &Arc<Shared>, state: &mut State, parent: &Session, params: &Value) {
    let child = parent.connection.session(text(params, "sessionId"));
    listen(shared, &child);
    let is_frame = params["targetInfo"]["type"] == "iframe";
    if !is_frame {
        state.workers.push(child.clone());
    }
    for (method, params) in if is_frame { shared.document_commands() } else { shared.network_commands() } {
        child.post(method, params);
    }
    if let Some(patterns) = faults::patterns(shared, state) {
        child.post("Fetch.enable", patterns);
    }
    child.post("Runtime.runIfWaitingForDebugger", json!({}));
}

fn apply_frame(state: &mut State, session: &Session, method: &str, params: &Value) {
    let id = text(params, "frameId");
    let mut set_loading = |id: &str, loading| {
        if let Some(frame) = state.frames.get_mut(id) {
            frame.loading = loading;
        }
    };
    match method {
        "Page.frameRequestedNavigation" if params["disposition"] == "currentTab" => {
            set_loading(id, Loading::Requested(Instant::now()))
        }
        "Page.frameStartedLoading" => set_loading(id, Loading::Started),
        "Page.frameStoppedLoading" => set_loading(id, Loading::Done),
        "Page.domContentEventFired" => {
            let main = state.main_id.clone();
            let frame = state.frame(&main, session);
            if frame.session.id == session.id && matches!(frame.loading, Loading::Started) {
                frame.loading = Loading::Parsed(Instant::now());
            }
        }
        "Page.frameAttached" => state.frame(id, session).parent = Some(text(params, "parentFrameId").into()),
        "Page.frameNavigated" => commit(state, session, &params["frame"]),
        "Page.navigatedWithinDocument" => {
            let frame = state.frame(id, session);
            frame.url = text(params, "url").into();
            if matches!(frame.loading, Loading::Requested(_)) {
                frame.loading = Loading::Done;
            }
        }
        // A swap moves the frame to another process, whose session may have announced it already.
        "Page.frameDetached" if params["reason"] != "swap" => state.remove_frame(id),
        "Runtime.executionContextCreated" if params["context"]["auxData"]["isDefault"] == true => {
            let context = &params["context"];
            let frame = state.frame(text(&context["auxData"], "frameId"), session);
            frame.session = session.clone();
            frame.context = Some(text(context, "uniqueId").into());
            frame.world = context["id"].as_u64();
            frame.origin = text(context, "origin").into();
            let origin = frame.origin.clone();
            state.origins.extend(origin.starts_with("http").then_some(origin));
        }
        "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
            let only = params["executionContextUniqueId"].as_str();
            for frame in state.frames.values_mut().filter(|frame| frame.session.id == session.id) {
                frame.context.take_if(|context| only.is_none_or(|destroyed| destroyed == context));
            }
        }
        _ => {}
    }
}

pub(super) fn commit(state: &mut State, session: &Session, described: &Value) {
    let id = text(described, "id");
    state.end_document(id);
    if id == state.main_id {
        state.form_issues.clear();
    }
    let http_status = state.journal.status_of(text(described, "loaderId"));
    let frame = state.frame(id, session);
    frame.session = session.clone();
    frame.parent = described["parentId"].as_str().map(str::to_owned).or(frame.parent.take());
    frame.url = match described["unreachableUrl"].as_str() {
        Some(url) => url.into(),
        None => format!("{}{}", text(described, "url"), text(described, "urlFragment")),
    };
    frame.http_status = http_status;
    frame.crashed = false;
}
