//! Describes a tab's page and its tools.

use crate::RelayOptions;
use crate::results::{BriefTool, Listing, ToolList, ToolSummary, json_bytes};
use crate::tabs::Tab;
use crate::tabs::catalog::PageTool;
use crate::text::{UNTRUSTED, visible};

const NO_TOOLS: &str = "The page offers no WebMCP tools. chrome_take_snapshot and the other chrome_ tools can still read and drive it.";
const NO_SCHEMAS: &str =
    "The list is long, so it has no schemas. webmcp_list_tools with a name gives one tool in full.";

/// `opened` is the URL as the agent wrote it, if it has just opened the page. `only` names the one tool to describe.
pub(crate) async fn describe(tab: &Tab, opened: Option<&str>, only: Option<&str>) -> Listing {
    let options = tab.options();
    let catalog = tab.catalog().await;
    let url = tab.page.url();
    let summaries: Vec<ToolSummary> = catalog
        .tools
        .iter()
        .filter(|tool| only.is_none_or(|name| tool.live.tool.name == name || tool.name == name))
        .map(|tool| summary(tool, options))
        .collect();
    let tools = if only.is_none() && json_bytes(&summaries) > options.max_output * 2 {
        tab.warn(NO_SCHEMAS);
        ToolList::Brief(summaries.into_iter().map(brief).collect())
    } else {
        ToolList::Full(summaries)
    };
    let title = visible(&tab.page.title().await, 300);
    let mut diagnosis = None;
    if catalog.tools.is_empty()
        && url.starts_with("http")
        && let Some(Ok(report)) = tab.page.unless_dialog(tab.page.report()).await
    {
        diagnosis = Some(wmcp_verify::diagnose(&report, opened.unwrap_or(&url), &url, "this browser"));
    }
    let skipped = match &options.workshop {
        Some(workshop) if opened.is_some() => workshop.applied(&tab.page).1,
        _ => Vec::new(),
    };
    tab.state().reported_tools = catalog.dynamic_names().cloned().collect();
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
        dynamic_name: (!options.stable || sighting.shares_name).then(|| tool.name.clone()),
        title: sighting.title.clone(),
        description: sighting.description.clone().unwrap_or_default(),
        input_schema: tool.listed_schema(),
        annotations: live.tool.annotations,
        origin: live.origin.clone(),
        frame: sighting.frame.clone(),
        authorship: tool.authorship(options),
    }
}

fn brief(tool: ToolSummary) -> BriefTool {
    BriefTool { name: tool.name, description: visible(&tool.description, 100) }
}
