//! A page's own read-only tools, its readers, can see state that is held only in memory.

use serde_json::{Map, Value, json};
use wmcp_browser::Page;
use wmcp_schema::Schema;
use wmcp_types::Tool;

use super::watch::Watch;
use crate::error::VerifyError;
use crate::trial::Site;

const MAX_READERS: usize = 6;

fn is_reader(tool: &Tool) -> bool {
    let needs_nothing = |schema| Schema::compile(schema).is_ok_and(|schema| schema.accepts(&json!({})));
    tool.annotations.read_only_hint
        && !tool.annotations.consequential_hint
        && tool.input_schema.as_ref().is_none_or(needs_nothing)
}

/// What the readers among `tools` say, each under its `--watch`. `None` if there are none, or all fail.
pub(crate) async fn ask_readers(
    site: &Site<'_>,
    page: &Page,
    tools: &[Tool],
) -> Result<Option<Value>, VerifyError> {
    let home = page.url();
    let mut said = Map::new();
    for tool in tools.iter().filter(|tool| is_reader(tool)).take(MAX_READERS) {
        let watch = Watch::Tool(tool.name.clone());
        if let Ok(answer) = VerifyError::unless_fatal(watch.read(site, page, &home).await)? {
            said.insert(watch.to_string(), answer);
        }
    }
    if said.is_empty() {
        return Ok(None);
    }
    let reading = Value::Object(said);
    site.save_reading(&reading);
    Ok(Some(reading))
}
