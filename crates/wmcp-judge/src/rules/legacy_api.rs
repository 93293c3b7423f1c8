use wmcp_types::text::counted;
use wmcp_types::{Finding, Rule, Severity};

use super::registration::Registration;

pub(super) static RULE: Rule = Rule {
    id: "legacy-api",
    severity: Severity::Error,
    summary: "The page registers its tools only through `navigator.modelContext`.",
    why: "Browsers have removed that API, so no agent sees these tools. wmcp reaches them through an adapter.",
    fix: "Register with `document.modelContext.registerTool`, once for each tool.",
    bad: "navigator.modelContext.provideContext({ tools })",
    good: "for (const tool of tools) document.modelContext.registerTool(tool)",
};

pub(super) fn check(page: &Registration<'_>) -> Option<Finding> {
    let first = page.tools.iter().find(|tool| page.legacy_tools.contains(&tool.name))?;
    let count = counted(page.legacy_tools.len(), "tool");
    let message = format!(
        "{count} registered only through the removed navigator.modelContext, which no agent can see; wmcp used an adapter"
    );
    Some(Finding { source: first.source.clone(), ..RULE.on_page(message) })
}
