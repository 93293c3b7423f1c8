//! What an agent says that it did, and what the relay's telemetry says.

use serde_json::Value;
use wmcp_relay::LoggedCall;
use wmcp_store::PastEvent;
use wmcp_types::json::plain;

const DYNAMIC: &str = "webmcp_tool_";

pub(super) struct Transcript {
    pub calls: Vec<LoggedCall>,
    pub finished: bool,
}

impl Transcript {
    /// `None` if it has none of webmcp-relay's three forms.
    pub fn read(file: &Value) -> Option<Self> {
        if let Some(entries) = file.get("transcript").unwrap_or(file).as_array() {
            let calls = entries.iter().filter(|entry| entry["type"] == "call_tool").map(read_call).collect();
            return Some(Self {
                calls,
                finished: entries.iter().any(|entry| entry["decision"]["action"] == "finish"),
            });
        }
        let calls = first(file, &["toolCalls", "calls"]).as_array()?.iter().map(read_call).collect();
        Some(Self { calls, finished: file["finished"] != false })
    }

    /// Pairs its calls with those that the relay saw, and gives the names of the rest. A call without a result takes the transcript's.
    pub fn unseen(&self, seen: &mut [LoggedCall]) -> Vec<String> {
        let mut is_paired = vec![false; seen.len()];
        let lists =
            |call: &&LoggedCall| ["webmcp_list_tools", "webmcp_refresh_tools"].contains(&call.name.as_str());
        let mut unseen = Vec::new();
        for told in self.calls.iter().filter(|call| !lists(call)) {
            let Some(index) = (0..seen.len()).find(|&index| !is_paired[index] && is_same(told, &seen[index]))
            else {
                unseen.push(told.name.clone());
                continue;
            };
            is_paired[index] = true;
            if seen[index].result_text.is_empty() {
                seen[index].result_text.clone_from(&told.result_text);
            }
        }
        unseen
    }
}

fn is_same(told: &LoggedCall, seen: &LoggedCall) -> bool {
    let opens = |call: &LoggedCall| ["open_page", "webmcp_open_site"].contains(&call.name.as_str());
    let same_page_tool = told
        .original_tool_name
        .as_ref()
        .zip(seen.original_tool_name.as_ref())
        .map(|(one, other)| one == other);
    (opens(told) && opens(seen))
        || same_page_tool == Some(true)
        || (told.name == seen.name && (told.name.starts_with(DYNAMIC) || same_page_tool.is_none()))
        || seen.original_tool_name.as_ref() == Some(&told.name)
}

fn first<'v>(object: &'v Value, keys: &[&str]) -> &'v Value {
    keys.iter().find_map(|key| object.get(key)).unwrap_or(&Value::Null)
}

fn read_call(call: &Value) -> LoggedCall {
    // Agents put the server's name before a tool's.
    let given = plain(first(call, &["name", "toolName"]));
    let name = wmcp_schema::regex!(r"^(mcp_+)?webmcp[-_]relay[._]+").replace(&given, "").into_owned();
    let arguments = first(call, &["arguments", "args"]);
    let named = first(arguments, &["name", "toolName"]).as_str().filter(|_| name == "webmcp_call_tool");
    LoggedCall {
        original_tool_name: call["originalToolName"]
            .as_str()
            .or(name.strip_prefix(DYNAMIC))
            .or(named)
            .map(str::to_owned),
        result_text: plain(first(call, &["resultText", "outputText", "result"])),
        name,
        ..LoggedCall::default()
    }
}

/// The call that an event stands for.
pub(super) fn call_of(event: PastEvent) -> Option<LoggedCall> {
    let name = match event.kind.as_str() {
        "open_site" => "open_page".into(),
        "call_dynamic_tool" => event.metadata["dynamicName"]
            .as_str()
            .map_or(format!("{DYNAMIC}{}", event.tool_name.as_ref()?), str::to_owned),
        "call_site_tool" => "webmcp_call_tool".into(),
        "search_registry" | "execute_registry_tool" | "run_script" => format!("webmcp_{}", event.kind),
        "call_chrome_tool" => format!("chrome_{}", event.tool_name.as_ref()?.trim_start_matches("chrome_")),
        _ => return None,
    };
    Some(LoggedCall {
        name,
        time: event.time,
        original_tool_name: event.tool_name.filter(|_| event.kind != "call_chrome_tool"),
        is_error: event.is_error,
        is_setup: event.metadata["setup"] == true,
        ..LoggedCall::default()
    })
}
