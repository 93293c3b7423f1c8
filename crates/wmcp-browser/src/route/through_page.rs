//! The route of an in-page agent: each frame's own `getTools()` and `executeTool()`, through `scripts/route.js`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use wmcp_types::Tool;

use super::{Answer, Invocation, MAX_REPLY_BYTES, Place, Route, RouteEvent, Thrown};
use crate::BrowserError;
use crate::cdp::{Event, Session, lock, take, text};
use crate::page::script::{DISPATCH, dispatch_arguments};

const BINDING: &str = "wmcpRoute";

#[derive(Default)]
pub(crate) struct PageRoute {
    /// The session and the id of each frame's main world.
    worlds: Mutex<HashMap<String, (Arc<str>, u64)>>,
    invocations: AtomicU64,
}

impl PageRoute {
    /// Does not wait, since the tool may open a dialog or never return. False if the frame is gone.
    fn post(&self, session: &Session, frame: &str, command: &str, args: Value) -> bool {
        let Some(world) = lock(&self.worlds).get(frame).map(|(_, world)| *world) else { return false };
        let call = json!({
            "functionDeclaration": DISPATCH,
            "executionContextId": world,
            "arguments": dispatch_arguments(command, &args),
        });
        session.post("Runtime.callFunctionOn", call);
        true
    }
}

impl Route for PageRoute {
    fn enable(&self) -> (&'static str, Value) {
        ("Runtime.addBinding", json!({"name": BINDING}))
    }

    fn interpret(&self, event: &mut Event<'_>) -> Option<RouteEvent> {
        let (params, session) = (&event.params, &event.session.id);
        if event.method == "Runtime.executionContextCreated"
            && params["context"]["auxData"]["isDefault"] == true
        {
            let world = (Arc::clone(session), params["context"]["id"].as_u64()?);
            lock(&self.worlds).insert(text(&params["context"]["auxData"], "frameId").into(), world);
        }
        if event.method != "Runtime.bindingCalled" || params["name"] != BINDING {
            return None;
        }
        let sender = (Arc::clone(session), params["executionContextId"].as_u64()?);
        let frame = lock(&self.worlds).iter().find(|(_, world)| **world == sender)?.0.clone();
        let (mut message, large_output) =
            wmcp_types::large::parse_around(text(params, "payload"), "/output").ok()?;
        let place = || Place { frame: frame.clone(), id: None };
        let listed = |field: &str| message[field].as_array().into_iter().flatten();
        Some(match text(&message, "type") {
            "added" => RouteEvent::Added(
                listed("tools")
                    .filter_map(|tool| Some((place(), serde_json::from_value::<Tool>(tool.clone()).ok()?)))
                    .collect(),
            ),
            "removed" => RouteEvent::Removed(
                listed("names").filter_map(|name| Some((place(), name.as_str()?.into()))).collect(),
            ),
            ending => {
                let error = text(&message, "error").to_owned();
                let answer = match ending {
                    "returned" if event.size > MAX_REPLY_BYTES => Answer::Oversized(event.size),
                    "returned" => match large_output {
                        Some(output) => Answer::returned_large(output),
                        None => Answer::returned(take(&mut message, "/output")),
                    },
                    "cancelled" => Answer::Cancelled(error),
                    "failed" => Answer::Failed(error),
                    _ => Answer::Threw(Thrown::Text(error)),
                };
                RouteEvent::Answered { invocation: text(&message, "id").into(), answer }
            }
        })
    }

    fn invoke(
        &self,
        session: &Session,
        invocation: Invocation<'_>,
    ) -> BoxFuture<'static, Result<String, BrowserError>> {
        let Invocation { frame, tool, input, started, .. } = invocation;
        let id = format!("{frame} {}", self.invocations.fetch_add(1, Ordering::Relaxed));
        started(&id);
        let sent = self.post(session, frame, "callThroughPage", json!([id, tool, input.to_string()]));
        Box::pin(std::future::ready(if sent { Ok(id) } else { Err(BrowserError::ToolGone(tool.into())) }))
    }

    fn cancel(&self, session: &Session, invocation: &str) {
        let frame = invocation.split(' ').next().unwrap_or_default();
        self.post(session, frame, "cancelThroughPage", json!([invocation]));
    }

    fn answers_from_next_document(&self) -> bool {
        false
    }
}
