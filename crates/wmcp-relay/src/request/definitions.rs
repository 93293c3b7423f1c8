//! Tools as `tools/list` gives them. The schemas of the relay's own also check their arguments.

use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};
use wmcp_browser::LiveTool;
use wmcp_schema::{Gate, Schema, Validity};

use crate::tabs::catalog::PageTool;
use crate::{RelayError, RelayOptions};

pub(crate) const CHROME: &str = "chrome_";
const AUTHORING: [&str; 3] = ["webmcp_discover", "webmcp_register_tool", "webmcp_unregister_tool"];

pub(crate) struct OwnTool {
    pub definition: Value,
    gate: OnceLock<Gate>,
}

pub(crate) fn all() -> &'static [OwnTool] {
    static TOOLS: LazyLock<Vec<OwnTool>> = LazyLock::new(|| {
        let read = |text| serde_json::from_str::<Vec<Value>>(text).expect("valid built-in definitions");
        let browser_tools = read(include_str!("chrome.json")).into_iter().map(|mut definition| {
            let original = wmcp_types::json::plain(&definition["name"]);
            definition["name"] = format!("{CHROME}{original}").into();
            definition["_meta"]["webmcp/chromeDevtoolsToolName"] = original.into();
            definition
        });
        read(include_str!("tools.json"))
            .into_iter()
            .chain(browser_tools)
            .map(|definition| OwnTool { definition, gate: OnceLock::new() })
            .collect()
    });
    &TOOLS
}

pub(crate) fn find(name: &str) -> Option<&'static OwnTool> {
    all().iter().find(|tool| tool.name() == name)
}

impl OwnTool {
    pub fn name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    pub fn is_listed(&self, options: &RelayOptions, has_registry: bool) -> bool {
        let name = self.name();
        match name {
            _ if name.starts_with(CHROME) => !options.stable,
            _ if AUTHORING.contains(&name) => options.allow_authoring,
            _ => has_registry || !name.contains("registry"),
        }
    }

    pub fn check(&self, mut arguments: Value) -> Result<Value, RelayError> {
        // Models give null for what they mean to leave out.
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let gate = self.gate.get_or_init(|| {
            Gate::new(Schema::compile(&self.definition["inputSchema"]).expect("a valid built-in schema"))
        });
        match gate.check(&arguments) {
            Validity::Valid => Ok(arguments),
            Validity::Doubtful(problems) | Validity::Invalid(problems) => Err(RelayError::Invalid(problems)),
        }
    }
}

/// A page's tool as an MCP tool.
pub(crate) fn of_page_tool(page_tool: &PageTool) -> Value {
    let PageTool { live, sighting, .. } = page_tool;
    let LiveTool { tool, origin, .. } = live;
    let hints = tool.annotations;
    let note = if hints.consequential_hint { ", consequential" } else { "" };
    let description = sighting.description.as_deref().unwrap_or_default();
    json!({
        "name": page_tool.name,
        "title": sighting.title,
        "description": format!("[\"{}\" of {origin}{note}; the page's own words:] {description}", tool.name),
        "inputSchema": page_tool.listed_schema(),
        "annotations": {
            "readOnlyHint": hints.read_only_hint,
            "destructiveHint": hints.consequential_hint.then_some(true),
            "openWorldHint": true,
        },
        "_meta": {"webmcp/originalToolName": tool.name, "webmcp/origin": origin, "webmcp/annotations": hints},
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_definition_has_a_sound_schema() {
        for tool in super::all() {
            let schema = wmcp_schema::Schema::compile(&tool.definition["inputSchema"]).unwrap();
            assert!(
                schema.defects().is_empty()
                    && serde_json::from_value::<rmcp::model::Tool>(tool.definition.clone()).is_ok(),
                "{}",
                tool.definition
            );
        }
    }
}
