//! Describes a tab's page and its tools.

use std::sync::Arc;

use crate::RelayOptions;
use crate::results::{BriefTool, Listing, ToolList, ToolSummary, TypedTool, json_bytes};
use crate::tabs::Tab;
use crate::tabs::catalog::PageTool;
use crate::text::{UNTRUSTED, visible};

const NO_TOOLS: &str = "The page offers no WebMCP tools. chrome_take_snapshot and the other chrome_ tools can still read and drive it.";
const NO_SCHEMAS: &str =
    "The list is long, so it has no schemas. webmcp_list_tools with a name gives one tool in full.";
/// About what a listing has besides its tools, in characters.
const FRAME: usize = 500;

/// `opened` is the URL as the agent wrote it, if it has just opened the page. `only` names the one tool to describe.
pub(crate) async fn describe(tab: &Tab, opened: Option<&str>, only: Option<&str>) -> Listing {
    let options = tab.options();
    let catalog = tab.catalog().await;
    let url = tab.page.url();
    let wanted = |(tool, _): &(&Arc<PageTool>, String)| {
        only.is_none_or(|name| tool.live.tool.name == name || tool.name == name)
    };
    let listed: Vec<_> = catalog.tools.iter().zip(catalog.callable_names()).filter(wanted).collect();
    let fits = |tools: &ToolList| only.is_some() || json_bytes(tools) + FRAME <= options.max_output;
    let mut tools = ToolList::Full(listed.iter().map(|(tool, _)| summary(tool, options)).collect());
    if only.is_none() && (options.slim || !fits(&tools)) {
        tools = ToolList::Typed(listed.iter().map(|(tool, name)| typed(tool, name.clone())).collect());
        if !fits(&tools) {
            tools = ToolList::Brief(listed.iter().map(|(tool, name)| brief(tool, name.clone())).collect());
        }
        if !options.slim || matches!(tools, ToolList::Brief(_)) {
            tab.warn(NO_SCHEMAS);
        }
    }
    let title = visible(&tab.page.title().await, 300);
    let mut diagnosis = None;
    if catalog.tools.is_empty()
        && url.starts_with("http")
        && let Some(Ok(report)) = tab.page.unless_dialog(tab.page.report()).await
    {
        let asked = if opened.is_some() { tab.state().entry_url.clone() } else { url.clone() };
        diagnosis = Some(wmcp_verify::diagnose(&report, &asked, &url, "this browser"));
    }
    let skipped = match &options.workshop {
        Some(workshop) if opened.is_some() => workshop.applied(&tab.page).1,
        _ => Vec::new(),
    };
    tab.note_tools_reported();
    Listing {
        url: opened.unwrap_or(&url).into(),
        final_url: url,
        title,
        page_id: tab.id,
        tools,
        notice: UNTRUSTED,
        next: diagnosis.is_some().then(|| NO_TOOLS.into()),
        diagnosis,
        skipped,
    }
}

fn summary(tool: &PageTool, options: &RelayOptions) -> ToolSummary {
    let PageTool { live, sighting, .. } = tool;
    ToolSummary {
        name: live.tool.name.clone(),
        dynamic_name: (options.lists_all() || sighting.shares_name).then(|| tool.name.clone()),
        title: sighting.title.clone(),
        description: sighting.description.clone().unwrap_or_default(),
        signature: tool.signature(false),
        input_schema: tool.listed_schema(),
        output_schema: sighting.output_schema.clone(),
        annotations: live.tool.annotations,
        origin: live.origin.clone(),
        frame: sighting.frame.clone(),
        authorship: tool.authorship(options),
    }
}

/// `name` is the one that calls it.
pub(crate) fn typed(tool: &PageTool, name: String) -> TypedTool {
    let description = tool.sighting.description.clone().unwrap_or_default();
    TypedTool { name, description, signature: tool.signature(true), annotations: tool.live.tool.annotations }
}

fn brief(tool: &PageTool, name: String) -> BriefTool {
    BriefTool { name, description: visible(&tool.live.tool.description, 100) }
}
