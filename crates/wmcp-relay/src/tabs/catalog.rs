//! A page's tools as an agent sees them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use wmcp_browser::{CustomTools, LiveTool};
use wmcp_schema::{Aliases, Gate, Schema, regex};
use wmcp_store::Sighting;
use wmcp_types::Authorship;

use crate::results::json_bytes;
use crate::text::visible;
use crate::{RelayError, RelayOptions};

pub(crate) const PREFIX: &str = "webmcp_tool_";
/// Model providers reject longer names.
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 2000;
/// A larger schema is listed as an open one, and still checked.
const MAX_SCHEMA_BYTES: usize = 40_000;

pub(crate) struct PageTool {
    pub live: LiveTool,
    /// Its name as an MCP tool.
    pub name: String,
    /// `None` if its schema cannot be used.
    pub gate: Option<Gate>,
    output: Option<Schema>,
    aliases: OnceLock<Aliases>,
    pub sighting: Sighting,
    pub registry_id: String,
}

/// A tab's tools at one moment.
#[derive(Default)]
pub(crate) struct Catalog {
    pub tools: Vec<Arc<PageTool>>,
    pub version: u64,
    document: u64,
    /// Every name given out for this document, by frame and tool. None ever passes to another tool.
    names: HashMap<(String, String), String>,
}

/// Where the tools of a catalog were found.
pub(crate) struct Location {
    pub url: String,
    /// The address that the agent opened.
    pub entry_url: String,
    pub document: u64,
    pub version: u64,
}

fn is_listable(schema: &Map<String, Value>) -> bool {
    json_bytes(schema) <= MAX_SCHEMA_BYTES
}

fn dynamic_name(original: &str, ordinal: usize) -> String {
    let plain = regex!(r"[^A-Za-z0-9_-]+").replace_all(original.trim(), "_");
    let name = format!(
        "{PREFIX}{}",
        Some(plain.trim_matches('_')).filter(|plain| !plain.is_empty()).unwrap_or("tool")
    );
    let suffix = if ordinal > 1 { format!("_{ordinal}") } else { String::new() };
    if name.len() + suffix.len() <= MAX_NAME {
        return name + &suffix;
    }
    let suffix = format!("_{}{suffix}", &format!("{:x}", Sha256::digest(original))[..6]);
    format!("{}{suffix}", &name[..MAX_NAME - suffix.len()])
}

impl Catalog {
    /// The catalog that follows this one, and those of its tools that are new. The others stay as they were.
    pub fn next(&self, live: &[LiveTool], place: &Location) -> (Self, Vec<Arc<PageTool>>) {
        let same_document = self.document == place.document;
        let mut next = Self {
            tools: Vec::new(),
            version: place.version,
            document: place.document,
            names: if same_document { self.names.clone() } else { HashMap::new() },
        };
        let mut new = Vec::new();
        for one in live {
            let kept = self.tools.iter().find(|known| same_document && known.is(one)).cloned();
            let tool = kept.unwrap_or_else(|| {
                let shares_name = live.iter().filter(|other| other.tool.name == one.tool.name).count() > 1;
                let tool = Arc::new(PageTool::new(one.clone(), next.name_for(one), place, shares_name));
                new.push(Arc::clone(&tool));
                tool
            });
            next.tools.push(tool);
        }
        (next, new)
    }

    fn name_for(&mut self, live: &LiveTool) -> String {
        let key = (live.frame_id().to_owned(), live.tool.name.clone());
        let free = (1..)
            .map(|ordinal| dynamic_name(&live.tool.name, ordinal))
            .find(|name| self.names.values().all(|taken| taken != name));
        self.names.entry(key).or_insert(free.unwrap_or_default()).clone()
    }

    /// By the name that the page gave it, or else by its dynamic name. Of several, the main frame's wins.
    pub fn named(&self, name: &str) -> Result<Option<Arc<PageTool>>, RelayError> {
        let named: Vec<_> = self.tools.iter().filter(|tool| tool.live.tool.name == name).collect();
        match named[..] {
            [] => Ok(self.dynamically_named(name)),
            [first, ..] if first.live.in_main_frame || named.len() == 1 => Ok(Some(Arc::clone(first))),
            _ => Err(RelayError::Ambiguous {
                name: name.into(),
                names: named.iter().map(|tool| format!("{} ({})", tool.name, tool.live.tool.frame)).collect(),
            }),
        }
    }

    pub fn dynamically_named(&self, name: &str) -> Option<Arc<PageTool>> {
        self.tools.iter().find(|tool| tool.name == name).cloned()
    }

    pub fn dynamic_names(&self) -> impl Iterator<Item = &String> {
        self.tools.iter().map(|tool| &tool.name)
    }

    /// The names that `webmcp_call_tool` can tell apart.
    pub fn callable_names(&self) -> Vec<String> {
        let name = |tool: &Arc<PageTool>| {
            let is_shared =
                self.tools.iter().filter(|other| other.live.tool.name == tool.live.tool.name).count() > 1;
            if is_shared { tool.name.clone() } else { tool.live.tool.name.clone() }
        };
        self.tools.iter().map(name).collect()
    }

    pub fn original_names(&self) -> Vec<String> {
        self.tools.iter().map(|tool| tool.live.tool.name.clone()).collect()
    }
}

impl PageTool {
    fn new(live: LiveTool, name: String, place: &Location, shares_name: bool) -> Self {
        let tool = &live.tool;
        let schema = tool
            .input_schema
            .as_ref()
            .and_then(|schema| Schema::compile(schema).ok())
            .filter(Schema::takes_objects);
        let output = tool.output_schema.as_ref().and_then(|schema| Schema::compile(schema).ok());
        let sighting = Sighting {
            url: place.url.clone(),
            entry_url: Some(place.entry_url.clone()).filter(|entry| *entry != place.url && !entry.is_empty()),
            frame: (!live.in_main_frame).then(|| tool.frame.clone()),
            shares_name,
            name: tool.name.clone(),
            title: tool.title.as_deref().map(|title| visible(title, 200)),
            description: Some(visible(&tool.description, MAX_DESCRIPTION)),
            input_schema: tool.input_schema.clone().filter(|_| schema.is_some()),
            output_schema: tool.output_schema.clone().filter(|_| output.is_some()),
            annotations: Some(json!(tool.annotations)),
        };
        Self {
            name,
            gate: schema.map(Gate::new),
            output,
            aliases: OnceLock::new(),
            registry_id: sighting.id(),
            sighting,
            live,
        }
    }

    /// Whether `live` is this tool, perhaps registered again.
    pub fn is(&self, live: &LiveTool) -> bool {
        let [own, other] = [&self.live, live].map(|live| {
            (
                live.frame_id(),
                &live.origin,
                &live.tool.name,
                &live.tool.description,
                &live.tool.input_schema,
                &live.tool.output_schema,
                live.tool.annotations,
            )
        });
        let is_strict = |live: &LiveTool| live.tool.authorship.map(|authorship| authorship.strict);
        own == other && is_strict(&self.live) == is_strict(live)
    }

    /// Its input schema in a form that every model provider takes.
    pub fn listed_schema(&self) -> Map<String, Value> {
        let portable = self.gate.as_ref().map(|gate| gate.schema().portable()).filter(is_listable);
        portable.unwrap_or_else(|| {
            Map::from_iter([("type".into(), "object".into()), ("properties".into(), json!({}))])
        })
    }

    /// The names of its fields as an MCP tool.
    pub fn aliases(&self) -> &Aliases {
        self.aliases.get_or_init(|| Aliases::of(&self.listed_schema()))
    }

    /// Its `outputSchema`, if that can be used.
    pub fn output_schema(&self) -> Option<&Schema> {
        self.output.as_ref()
    }

    pub fn output_outline(&self) -> Option<Map<String, Value>> {
        self.output.as_ref().map(Schema::outline).filter(is_listable)
    }

    /// The fields that its schema lists at its root.
    pub fn fields(&self) -> Option<&Map<String, Value>> {
        self.live.tool.input_schema.as_ref()?.get("properties")?.as_object()
    }

    /// As TypeScript would declare it.
    pub fn signature(&self, with_descriptions: bool) -> String {
        let mut signature =
            wmcp_schema::signature(&self.live.tool.name, &self.listed_schema(), with_descriptions);
        if let Some(output) = self.output_outline() {
            signature += &format!(": {}", wmcp_schema::type_of(&output, with_descriptions));
        }
        visible(&signature, MAX_SCHEMA_BYTES)
    }

    /// What the library says now of a custom tool.
    pub fn authorship(&self, options: &RelayOptions) -> Option<Authorship> {
        self.live.tool.authorship?;
        let (authorship, _) = options.workshop.as_ref()?.describe(&self.live.origin, &self.live.tool.name)?;
        Some(authorship)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_short_and_apart() {
        assert_eq!(
            [("a.b-c_D", 1), ("..", 1), ("_x", 2)].map(|(name, ordinal)| dynamic_name(name, ordinal)),
            ["webmcp_tool_a_b-c_D", "webmcp_tool_tool", "webmcp_tool_x_2"]
        );
        let long = [("a", 1), ("b", 1), ("a", 2)]
            .map(|(end, ordinal)| dynamic_name(&("x".repeat(127) + end), ordinal));
        assert!(long.iter().all(|name| name.len() == MAX_NAME) && long[0] != long[1] && long[0] != long[2]);
    }
}
