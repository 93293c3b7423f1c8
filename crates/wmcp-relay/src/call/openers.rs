//! Notes in the registry which call made a tool appear.

use std::sync::Arc;

use serde_json::Value;
use wmcp_browser::LaterWork;
use wmcp_store::Opener;

use super::ToolCall;
use crate::tabs::catalog::Catalog;

/// `before` is the tab's catalog from before the call.
pub(super) async fn note(call: &ToolCall, before: &Arc<Catalog>, later: LaterWork) {
    let ToolCall { tab, tool, input, .. } = call;
    let after = tab.catalog().await;
    if Arc::ptr_eq(before, &after) {
        return;
    }
    let is_new = |id: &&str| before.tools.iter().all(|known| known.registry_id != *id);
    let opened: Vec<&str> = after.tools.iter().map(|tool| tool.registry_id.as_str()).filter(is_new).collect();
    if opened.is_empty() {
        return;
    }
    let own = &tool.live.tool;
    let is_harmless = (later == LaterWork::InMemory || own.annotations.read_only_hint)
        && !own.annotations.consequential_hint
        && wmcp_schema::verbs::risk(&own.name).is_none();
    let is_kept = is_harmless && has_only_choices(input, &tool.listed_schema().into());
    let opener = Opener { id: tool.registry_id.clone(), input: is_kept.then(|| input.clone()) };
    tab.context.records.update_registry(|registry| registry.note_opener(&opened, &opener));
}

/// Whether each value is one that the schema itself offers. The registry keeps nothing that an agent wrote.
fn has_only_choices(input: &Value, schema: &Value) -> bool {
    input.as_object().into_iter().flatten().all(|(name, value)| {
        let field = &schema["properties"][name];
        let is_member = field["enum"].as_array().is_some_and(|members| members.contains(value));
        is_member || field.get("const") == Some(value) || (value.is_boolean() && field["type"] == "boolean")
    })
}
