//! Tools as `tools/list` gives them. The schemas of the relay's own also check their arguments.

use std::sync::{LazyLock, OnceLock};

use serde_json::{Map, Value, json};
use wmcp_browser::LiveTool;
use wmcp_schema::{Gate, Schema, Validity};

use crate::tabs::catalog::PageTool;
use crate::{RelayError, RelayOptions};

pub(crate) const CHROME: &str = "chrome_";
const AUTHORING: [&str; 5] = [
    "webmcp_discover",
    "webmcp_register_tool",
    "webmcp_unregister_tool",
    "webmcp_read_tool",
    "webmcp_reprove_tool",
];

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

/// The relay's own tools as `tools/list` gives them.
pub(crate) fn listed(options: &RelayOptions, has_registry: bool) -> Vec<Value> {
    let offered = all().iter().filter(|tool| tool.is_offered(options, has_registry));
    if !options.slim {
        return offered.map(|tool| tool.definition.clone()).collect();
    }
    let short: Vec<Value> =
        serde_json::from_str(include_str!("slim.json")).expect("valid built-in definitions");
    offered
        .filter_map(|tool| Some(tool.shortened(short.iter().find(|short| short["name"] == tool.name())?)))
        .collect()
}

/// The relay's own tools that a name stands for: one, or for `chrome` all the browser tools.
pub(crate) fn named_by(name: &str) -> impl Iterator<Item = &'static OwnTool> {
    let is_group = name.trim_end_matches(['_', '*']) == CHROME.trim_end_matches('_');
    all().iter().filter(move |tool| tool.name() == name || (is_group && tool.name().starts_with(CHROME)))
}

/// One tool with its whole schema, or several by their signatures.
pub(crate) fn described(name: &str) -> Vec<Value> {
    let describe = |tool: &OwnTool| {
        let Value::Object(schema) = &tool.definition["inputSchema"] else { return Value::Null };
        let mut described = json!({"name": tool.name(), "description": tool.definition["description"]});
        if tool.name() == name {
            described["inputSchema"] = schema.clone().into();
        } else {
            described["signature"] = wmcp_schema::signature(tool.name(), schema, false).into();
        }
        described
    };
    named_by(name).map(describe).collect()
}

impl OwnTool {
    pub fn name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    fn is_offered(&self, options: &RelayOptions, has_registry: bool) -> bool {
        let name = self.name();
        match name {
            _ if name.starts_with(CHROME) => options.lists_all(),
            _ if AUTHORING.contains(&name) => options.allow_authoring,
            _ => has_registry || !name.contains("registry"),
        }
    }

    /// With the description of an entry of `slim.json`, and the bare types of the arguments that it names.
    fn shortened(&self, short: &Value) -> Value {
        let mut schema = self.definition["inputSchema"].clone();
        let typed =
            |name: &str| json!({"type": schema["properties"][name]["type"].as_str().unwrap_or("object")});
        let names = short["takes"].as_array().into_iter().flatten().filter_map(Value::as_str);
        schema["properties"] = names.map(|name| (name, typed(name))).collect();
        let mut tool =
            json!({"name": self.name(), "description": short["description"], "inputSchema": schema});
        if self.definition["annotations"]["readOnlyHint"] == true {
            tool["annotations"] = json!({"readOnlyHint": true});
        }
        tool
    }

    /// Refuses an argument that it does not take, since ignoring it could send a call to the wrong place.
    fn check_names(&self, given: &Map<String, Value>) -> Result<(), RelayError> {
        let Some(known) = self.definition["inputSchema"]["properties"].as_object() else { return Ok(()) };
        let Some(unknown) = given.keys().find(|name| !known.contains_key(*name)) else { return Ok(()) };
        let known: Vec<&str> = known.keys().map(String::as_str).collect();
        let advice = match wmcp_schema::lint::nearest(unknown, known.iter().copied()) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => format!("It takes: {}", known.join(", ")),
        };
        let unknown = wmcp_types::text::clip(unknown, 100);
        Err(RelayError::Arguments(format!(
            "nothing was done, since {} has no argument `{unknown}`. {advice}",
            self.name()
        )))
    }

    pub fn check(&self, mut arguments: Value) -> Result<Value, RelayError> {
        if let Some(fields) = arguments.as_object_mut() {
            // Models give null for what they mean to leave out.
            fields.retain(|_, value| !value.is_null());
            // agent-webmcp's spelling.
            if let Some(timeout) = fields.shift_remove("timeoutMs") {
                fields.entry("timeout").or_insert(timeout);
            }
            self.check_names(fields)?;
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
    let mut definition = json!({
        "name": page_tool.name,
        "title": sighting.title,
        "description": format!("[\"{}\" of {origin}{note}; the page's own words:] {description}", tool.name),
        "inputSchema": page_tool.aliases().apply(page_tool.listed_schema()),
        "annotations": {
            "readOnlyHint": hints.read_only_hint,
            "destructiveHint": hints.consequential_hint.then_some(true),
            "openWorldHint": true,
        },
        "_meta": {"webmcp/originalToolName": tool.name, "webmcp/origin": origin, "webmcp/annotations": hints},
    });
    if let Some(output) = page_tool.output_outline() {
        definition["outputSchema"] = result_schema(output);
    }
    definition
}

/// A client drops a result that fails this, though the call has acted. So it says what to expect, and forbids nothing.
fn result_schema(output: Map<String, Value>) -> Value {
    let other = json!({"description": "Anything, if the result has error, warnings or truncated"});
    json!({
        "type": "object",
        "properties": {"status": {"type": "string"}, "output": {"anyOf": [output, other]}},
        "required": ["status"],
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
