//! Chromium gives each registration an id from version 159 on. These tests play such a browser.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{CallOptions, Page, PageOptions, Shared, events};
use crate::cdp::Connection;

#[tokio::test]
async fn a_call_goes_to_the_latest_registration_by_its_id() {
    let (connection, mut sent) = Connection::new();
    let page =
        Page { shared: Arc::new(Shared::new(connection.session("s"), "f".into(), PageOptions::default())) };
    events::listen(&page.shared, &page.shared.session);
    let announce = |method: &str, id: &str| {
        let tool = json!({"toolId": id, "name": "add", "frameId": "f", "outputSchema": {"type": "object"}});
        connection
            .receive(&json!({"sessionId": "s", "method": method, "params": {"tools": [tool]}}).to_string());
    };
    announce("WebMCP.toolsAdded", "first");
    let listed = page.tools().remove(0);
    announce("WebMCP.toolsAdded", "second");
    announce("WebMCP.toolsRemoved", "first");
    assert_eq!(page.tools()[0].tool.output_schema, Some(json!({"type": "object"})));

    let options = CallOptions {
        timeout: std::time::Duration::from_secs(1),
        accept_dialogs: false,
        submit_form: false,
        cancel: false,
    };
    assert!(page.start_call(&listed, &json!({}), options).now_or_never().is_none());

    let mut commands = std::iter::from_fn(|| serde_json::from_str::<Value>(&sent.try_recv().ok()?).ok());
    let invoked = commands.find(|command| command["method"] == "WebMCP.invokeTool").unwrap();
    assert_eq!(invoked["params"], json!({"frameId": "f", "toolId": "second", "input": {}}));
}
