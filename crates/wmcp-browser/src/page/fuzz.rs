//! No event, however damaged or out of order, makes a tab's state panic. WMCP_FUZZ_ROUNDS makes the search longer.

use std::sync::Arc;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::{Value, json};

use super::{Access, Page, PageOptions, Shared, events};
use crate::cdp::Connection;

/// Each as Chromium sends it. Frames, sessions, requests and calls all have the ids `a`, `b` or `c`.
fn samples() -> Vec<(&'static str, Value)> {
    let trace = json!({"callFrames": [{"url": "http://h/a.js", "lineNumber": 1, "columnNumber": 2}]});
    let tool = json!({"name": "b", "frameId": "b", "inputSchema": {}, "annotations": {"readOnly": true}, "stackTrace": trace});
    let request = json!({"method": "POST", "url": "http://h/", "headers": {"a": "b"}, "postDataEntries": [{"bytes": "YQ=="}]});
    let thrown = json!({"type": "object", "objectId": "a", "description": "Error: a\n at b", "preview": {"properties": [{}]}});
    let routed = |message: Value| json!({"name": "wmcpRoute", "executionContextId": 1, "payload": message.to_string()});
    vec![
        ("WebMCP.toolsAdded", json!({"tools": [tool]})),
        ("WebMCP.toolsRemoved", json!({"tools": [tool]})),
        ("WebMCP.toolInvoked", json!({"invocationId": "a", "frameId": "b", "toolName": "b", "input": "{}"})),
        (
            "WebMCP.toolResponded",
            json!({"invocationId": "a", "status": "Completed", "output": "é", "exception": thrown}),
        ),
        ("Page.frameAttached", json!({"frameId": "b", "parentFrameId": "a"})),
        (
            "Page.frameNavigated",
            json!({"frame": {"id": "b", "parentId": "a", "loaderId": "a", "url": "http://h/"}}),
        ),
        ("Page.frameDetached", json!({"frameId": "b", "reason": "remove"})),
        ("Page.frameRequestedNavigation", json!({"frameId": "a", "disposition": "currentTab"})),
        ("Page.navigatedWithinDocument", json!({"frameId": "a", "url": "http://h/#a"})),
        ("Page.domContentEventFired", json!({})),
        ("Page.javascriptDialogOpening", json!({"type": "confirm", "message": "a", "defaultPrompt": "b"})),
        ("Page.fileChooserOpened", json!({"frameId": "a", "backendNodeId": 1})),
        (
            "Runtime.executionContextCreated",
            json!({"context": {"id": 1, "uniqueId": "a", "origin": "http://h", "auxData": {"isDefault": true, "frameId": "b"}}}),
        ),
        ("Runtime.executionContextDestroyed", json!({"executionContextUniqueId": "a"})),
        (
            "Runtime.exceptionThrown",
            json!({"exceptionDetails": {"text": "a", "exception": thrown, "stackTrace": trace}}),
        ),
        ("Runtime.consoleAPICalled", json!({"type": "log", "args": [thrown], "stackTrace": trace})),
        ("Runtime.bindingCalled", json!({"name": "wmcpSubmitted", "payload": "{}"})),
        (
            "Runtime.bindingCalled",
            json!({"name": "wmcpTools", "executionContextId": 1, "payload": r#"{"name": "b", "outputSchema": "{}"}"#}),
        ),
        ("Runtime.bindingCalled", routed(json!({"type": "added", "tools": [tool]}))),
        ("Runtime.bindingCalled", routed(json!({"type": "returned", "id": "a", "output": 1}))),
        (
            "Network.requestWillBeSent",
            json!({"requestId": "a", "frameId": "a", "type": "Fetch", "request": request, "redirectResponse": {"status": 302}}),
        ),
        (
            "Network.responseReceived",
            json!({"requestId": "a", "response": {"status": 200, "headers": {"a": "b"}}}),
        ),
        ("Network.loadingFailed", json!({"requestId": "a", "errorText": "a"})),
        (
            "Network.webSocketFrameSent",
            json!({"requestId": "a", "response": {"opcode": 1, "payloadData": "a"}}),
        ),
        (
            "Fetch.requestPaused",
            json!({"requestId": "a", "networkId": "a", "resourceType": "Document", "request": request}),
        ),
        ("Fetch.requestPaused", json!({"requestId": "a", "responseStatusCode": 200, "request": request})),
        (
            "Audits.issueAdded",
            json!({"issue": {"details": {"genericIssueDetails": {"errorType": "FormModelContextMissingToolName", "violatingNodeId": 1}}}}),
        ),
        ("Target.attachedToTarget", json!({"sessionId": "b", "targetInfo": {"type": "iframe"}})),
        ("Target.detachedFromTarget", json!({"sessionId": "b"})),
        ("Inspector.targetCrashed", json!({})),
    ]
}

/// Replaces one part.
fn damage(value: &mut Value, random: &mut Pcg64) {
    let part = match value {
        _ if random.random_ratio(1, 12) => None,
        Value::Object(fields) => fields.values_mut().choose(random),
        Value::Array(items) => items.iter_mut().choose(random),
        _ => None,
    };
    if let Some(part) = part {
        return damage(part, random);
    }
    let ids = json!(["a", "b", "c"]);
    let odd =
        json!([null, true, -1, u64::MAX, 1e308, "", "é\u{202e}", "[1]", "\"a\"", "http://", [], [null], {}]);
    let choices = if random.random() { ids } else { odd };
    *value = choices.as_array().unwrap().choose(random).unwrap().clone();
}

#[tokio::test]
async fn events() {
    let rounds: u64 = std::env::var("WMCP_FUZZ_ROUNDS").map_or(400, |count| count.parse().unwrap());
    let (samples, mut listed) = (samples(), 0);
    for seed in 0..rounds {
        let random = &mut Pcg64::seed_from_u64(seed);
        let (connection, _sent) = Connection::new();
        let access = Access { via_page: random.random(), ..Access::default() };
        let options =
            PageOptions { access, logged: true, attended: random.random(), ..PageOptions::default() };
        let page = Page { shared: Arc::new(Shared::new(connection.session("a"), "a".into(), options)) };
        events::listen(&page.shared, &page.shared.session);
        for _ in 0..100 {
            let (method, params) = samples.choose(random).unwrap();
            let mut params = params.clone();
            (0..random.random_range(0..3)).for_each(|_| damage(&mut params, random));
            let session = if random.random_ratio(1, 4) { "b" } else { "a" };
            connection
                .receive(&json!({"sessionId": session, "method": method, "params": params}).to_string());
            let (tools, state) = (page.tools(), page.state());
            assert!(state.frames.contains_key("a"), "seed {seed}");
            assert!(tools.iter().all(|live| state.frames.contains_key(live.frame_id())), "seed {seed}");
            listed += tools.len();
        }
        connection.close("the round is over");
        assert!(!page.is_alive());
    }
    assert!(listed > 0);
}
