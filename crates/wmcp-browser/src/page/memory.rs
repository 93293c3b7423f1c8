//! Reads the data that a page holds in memory. The page script walks it, and the debugger opens what no script can.

use futures_util::future::try_join_all;
use serde_json::{Map, Value, json};
use wmcp_types::recording::{Memory, ServerData};

use super::Page;
use super::script::{DISPATCH, SCRIPT_DEADLINE, call_params, read_result};
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::state::LiveTool;

/// More than the page script asks for, unless the page has tampered with it.
const MAX_PASSES: usize = 20;
const OBJECT_GROUP: &str = "wmcp-memory";

impl Page {
    /// The memory of the frame that has `tool`.
    pub async fn memory(&self, tool: &LiveTool) -> Result<Memory, BrowserError> {
        let (session, context) = self.world_of(&tool.frame_id)?;
        let read = walk(&session, &context).await;
        session.post("Runtime.releaseObjectGroup", json!({"objectGroup": OBJECT_GROUP}));
        session.post("Runtime.callFunctionOn", call_params(&context, "holdFrames", json!([false]), true));
        read
    }

    /// Stops or resumes the page's frame loops, which on some pages leave no processor for another.
    pub async fn hold_frames(&self, is_held: bool) {
        self.gather::<Value>("holdFrames", json!([is_held])).await;
    }

    /// What the GET requests that the frame of `tool` has made, and those to `earlier`, are answered now, by address.
    /// With `may_reload`, the text that the page itself is served with now comes under `reload`.
    pub async fn server_data(
        &self,
        tool: &LiveTool,
        earlier: &[&str],
        may_reload: bool,
    ) -> Result<ServerData, BrowserError> {
        self.run(&tool.frame_id, "readServer", json!([earlier, may_reload])).await
    }
}

async fn walk(session: &Session, context: &str) -> Result<Memory, BrowserError> {
    let mut found = Vec::new();
    for passes in 0..MAX_PASSES {
        let mut arguments = vec![json!({"value": "readMemory"}), json!({"value": passes})];
        arguments.append(&mut found);
        let call = json!({
            "functionDeclaration": DISPATCH,
            "uniqueContextId": context,
            "arguments": arguments,
            "objectGroup": OBJECT_GROUP,
            "awaitPromise": true,
            "silent": true,
        });
        let answer = session.send_within("Runtime.callFunctionOn", call, SCRIPT_DEADLINE).await?;
        if answer["result"]["subtype"] != "array" {
            return read_result(answer);
        }
        let listed = properties(session, &answer["result"]).await?;
        let items = listed["result"].as_array().into_iter().flatten();
        let objects = items.filter(|item| item["value"].get("objectId").is_some());
        found = try_join_all(objects.map(|item| open(session, item))).await?.concat();
    }
    Err(BrowserError::Script("the reading of its memory does not end".into()))
}

async fn properties(session: &Session, object: &Value) -> Result<Value, BrowserError> {
    session
        .send("Runtime.getProperties", json!({"objectId": object["objectId"], "ownProperties": true}))
        .await
}

/// What only the debugger sees of one item of the list, as arguments: its index, a name and a value for each.
async fn open(session: &Session, item: &Value) -> Result<Vec<Value>, BrowserError> {
    let row = |name: &str, remote: &Value| {
        let fields = remote.as_object().into_iter().flatten();
        let argument: Map<String, Value> = fields
            .filter(|(field, _)| matches!(field.as_str(), "objectId" | "value" | "unserializableValue"))
            .map(|(field, value)| (field.clone(), value.clone()))
            .collect();
        [json!({"value": text(item, "name").parse::<u32>().ok()}), json!({"value": name}), argument.into()]
    };
    if item["name"] == "instancesOf" {
        let query = json!({"prototypeObjectId": item["value"]["objectId"], "objectGroup": OBJECT_GROUP});
        return Ok(row("instances", &session.send("Runtime.queryObjects", query).await?["objects"]).into());
    }
    let shown = properties(session, &item["value"]).await?;
    let hidden = ["internalProperties", "privateProperties"].into_iter();
    let hidden = hidden.flat_map(|kind| shown[kind].as_array().into_iter().flatten());
    let wanted = hidden.filter(|property| {
        let name = text(property, "name");
        name.starts_with('#') || matches!(name, "[[Scopes]]" | "[[BoundThis]]" | "[[TargetFunction]]")
    });
    Ok(wanted.flat_map(|property| row(text(property, "name"), &property["value"])).collect())
}
