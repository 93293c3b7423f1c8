//! The accessibility tree of all frames, as one outline.

use std::collections::HashMap;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use wmcp_types::json::plain;
use wmcp_types::text::listed;

use super::Page;
use crate::BrowserError;
use crate::cdp::text;
use crate::state::Element;

const MAX_FRAME_DEPTH: usize = 5;
/// Roles that only group or break text.
const PLAIN_ROLES: &str =
    "generic none presentation paragraph LabelText LineBreak MenuListPopup ListMarker Legend strong emphasis";
const FIELD_ROLES: &str = "textbox searchbox spinbutton Date InputTime DateTime";
const SHOWN_PROPERTIES: &str = "checked disabled expanded focused haspopup invalid level modal multiline pressed readonly required selected url valuemin valuemax";

/// One line of the outline.
#[derive(Debug, Clone)]
pub struct Accessible {
    pub depth: usize,
    pub role: String,
    pub name: String,
    /// A flag that is set has an empty value.
    pub properties: Vec<(String, String)>,
    pub element: Option<Element>,
}

pub(super) async fn outline(page: &Page, verbose: bool) -> Result<Vec<Accessible>, BrowserError> {
    frame_outline(page, page.id().into(), 0, MAX_FRAME_DEPTH, verbose).await
}

fn frame_outline(
    page: &Page,
    frame_id: String,
    depth: usize,
    frames_left: usize,
    verbose: bool,
) -> BoxFuture<'_, Result<Vec<Accessible>, BrowserError>> {
    Box::pin(async move {
        let session = page.state().frames.get(&frame_id).ok_or(BrowserError::PageGone)?.session.clone();
        let tree = session.send("Accessibility.getFullAXTree", json!({"frameId": frame_id})).await?;
        let all = tree["nodes"].as_array().map_or(&[][..], Vec::as_slice);
        let by_id: HashMap<&str, &Value> = all.iter().map(|node| (text(node, "nodeId"), node)).collect();
        let Some(root) = all.first() else { return Ok(Vec::new()) };
        let mut stack = vec![(root, depth, "")];
        let mut lines = Vec::new();
        while let Some((node, depth, parent_name)) = stack.pop() {
            let role = text(&node["role"], "value");
            let name = text(&node["name"], "value").trim();
            let is_plain = (listed(PLAIN_ROLES, role) && !has(node, "focusable"))
                || (role == "StaticText" && parent_name.contains(name));
            let shown = node["ignored"] != true && role != "InlineTextBox" && (verbose || !is_plain);
            if shown {
                let element = page.state().element(&frame_id, &node["backendDOMNodeId"]);
                lines.push(Accessible {
                    depth,
                    role: role.into(),
                    name: name.into(),
                    properties: properties(node),
                    element,
                });
            }
            if role.starts_with("Iframe") && frames_left > 0 {
                let owner = json!({"backendNodeId": node["backendDOMNodeId"]});
                let owner = session.send("DOM.describeNode", owner).await.unwrap_or_default();
                let child = text(&owner["node"], "frameId").into();
                let inner = frame_outline(page, child, depth + 1, frames_left - 1, verbose).await;
                lines.extend(inner.unwrap_or_default());
            }
            // What is inside a field is the browser's own rendering of its value.
            if !verbose && listed(FIELD_ROLES, role) {
                continue;
            }
            let own_name = if role == "RootWebArea" { "" } else { name };
            for id in node["childIds"].as_array().into_iter().flatten().rev() {
                if let Some(&child) = id.as_str().and_then(|id| by_id.get(id)) {
                    stack.push(if shown {
                        (child, depth + 1, own_name)
                    } else {
                        (child, depth, parent_name)
                    });
                }
            }
        }
        Ok(lines)
    })
}

fn has(node: &Value, name: &str) -> bool {
    node["properties"].as_array().is_some_and(|all| {
        all.iter().any(|property| property["name"] == name && property["value"]["value"] == true)
    })
}

fn properties(node: &Value) -> Vec<(String, String)> {
    let mut properties = Vec::new();
    for name in ["value", "description"] {
        let value = &node[name]["value"];
        if !value.is_null() && *value != "" {
            properties.push((name.into(), plain(value)));
        }
    }
    for property in node["properties"].as_array().into_iter().flatten() {
        let name = text(property, "name");
        let value = plain(&property["value"]["value"]);
        if listed(SHOWN_PROPERTIES, name) && value != "false" && !value.starts_with("data:") {
            properties.push((name.into(), if value == "true" { String::new() } else { value }));
        }
    }
    properties
}
