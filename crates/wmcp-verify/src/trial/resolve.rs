//! Finds the tool that a step names among those of all frames.

use std::time::Duration;

use wmcp_browser::{BrowserError, LiveTool, Page};
use wmcp_types::Step;

use crate::error::VerifyError;

/// The main frame's tool wins over others of its name. `expected` are the tools of the first visit.
pub(super) async fn resolve(
    page: &Page,
    step: &Step,
    expected: &[LiveTool],
    patience: Duration,
) -> Result<LiveTool, VerifyError> {
    let named = |live: &LiveTool| is_named(live, step);
    // On a page that is still registering, a frame's tool must not stand in for the main frame's.
    let in_main = expected.iter().any(|live| named(live) && live.in_main_frame);
    page.wait_for_tool(patience, |live| named(live) && (live.in_main_frame || !in_main)).await;
    let mut found = page.tools_where(named);
    found.dedup_by(|later, earlier| later.tool.frame == earlier.tool.frame);
    let is_exact =
        |live: &&LiveTool| step.frame.as_deref().is_some_and(|frame| live.tool.frame.ends_with(frame));
    match found.as_slice() {
        [] if !page.is_alive() => Err(BrowserError::PageGone.into()),
        [] => Err(VerifyError::NoSuchTool {
            name: step.tool.clone(),
            known: page.tools().into_iter().map(|live| live.tool.name).collect(),
        }),
        [only] => Ok(only.clone()),
        [first, ..] if first.in_main_frame && step.frame.is_none() => Ok(first.clone()),
        several => several.iter().find(is_exact).cloned().ok_or_else(|| VerifyError::AmbiguousTool {
            name: step.tool.clone(),
            frames: several.iter().map(|live| live.tool.frame.clone()).collect(),
        }),
    }
}

pub(super) fn is_named(live: &LiveTool, step: &Step) -> bool {
    let is_in =
        |frame: &str| if frame == "main" { live.in_main_frame } else { live.tool.frame.contains(frame) };
    live.tool.name == step.tool && step.frame.as_deref().is_none_or(is_in)
}
