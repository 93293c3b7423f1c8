//! A page as an outline of its accessibility tree: whole, or one part, or the lines that match.

use std::collections::HashMap;

use serde_json::json;
use wmcp_browser::{Accessible, Element};
use wmcp_types::text::counted;

use super::paged;
use crate::request::chrome::{Outline, Paging};
use crate::tabs::{Tab, Tabs};
use crate::text::visible;
use crate::{Answer, RelayError};

const HEADING: &str = "Latest page snapshot";
const MAX_TEXT: usize = 2000;
/// For a `pageIdx` with no `pageSize`.
const PAGE_LINES: usize = 200;
const NARROWING: &str =
    "It is long. `query`, `uid` or `selector` narrow it, and `pageSize` and `pageIdx` page it.";
const NO_MATCH: &str =
    "No line has that text. Markup can split a phrase over several lines, so try one word.";

struct Line {
    depth: usize,
    uid: String,
    /// What follows the uid.
    text: String,
    element: Option<Element>,
}

/// The element of the latest snapshot that has this uid.
pub(super) fn element(tab: &Tab, uid: &str) -> Result<Element, RelayError> {
    tab.state().elements.get(uid).cloned().ok_or_else(|| {
        RelayError::Arguments(format!(
            "the latest snapshot has no element {uid}. Take a new one with chrome_take_snapshot"
        ))
    })
}

pub(super) async fn answer(tabs: &Tabs, tab: &Tab, outline: &Outline) -> Result<Answer, RelayError> {
    let text = take(tabs, tab, outline).await?;
    let Some(file) = &outline.file else { return Ok(Answer::text(text)) };
    let path = tab.options().save(file, text.as_bytes())?;
    Ok(Answer::text(format!("Saved the snapshot to {}", path.display())))
}

/// Every element gets a uid, whether it is shown or not.
pub(super) async fn take(tabs: &Tabs, tab: &Tab, outline: &Outline) -> Result<String, RelayError> {
    let scope = scope(tab, outline).await?;
    let nodes = tab.page.dom().accessibility(outline.verbose).await?;
    let mut lines = numbered(tab, nodes, tabs.next_snapshot());
    if let Some(scope) = scope {
        let inside = tab.page.dom().elements_within(&scope).await?;
        lines = subtrees(lines, |line| line.element.as_ref().is_some_and(|element| inside.contains(element)));
    }
    let is_shown = match &outline.query {
        Some(query) => matches_in_context(&lines, &query.to_lowercase()),
        None => vec![true; lines.len()],
    };
    let top = lines.iter().map(|line| line.depth).min().unwrap_or(0);
    let written =
        |Line { depth, uid, text, .. }: &Line| format!("{}uid={uid} {text}", "  ".repeat(depth - top));
    let shown: Vec<String> =
        lines.iter().zip(is_shown).filter(|(_, is_shown)| *is_shown).map(|(line, _)| written(line)).collect();

    if shown.is_empty() && outline.query.is_some() {
        return Ok(format!("## {HEADING}\n{NO_MATCH}"));
    }
    let heading = match &outline.selector {
        Some(selector) => format!(
            "{HEADING}, of 1 among {}",
            counted(tab.page.dom().matches(selector, true).await?.count, "matching element")
        ),
        None => HEADING.into(),
    };
    let Paging { size, index } = outline.paging;
    if size.is_some() || index > 0 || shown.is_empty() {
        return Ok(paged(&heading, &shown, &Paging { size: size.or(Some(PAGE_LINES)), index }));
    }
    let body = shown.join("\n");
    let is_long = outline.file.is_none() && body.chars().count() > tab.options().max_output;
    Ok(if is_long { format!("## {heading}\n{NARROWING}\n{body}") } else { format!("## {heading}\n{body}") })
}

async fn scope(tab: &Tab, outline: &Outline) -> Result<Option<Element>, RelayError> {
    match (&outline.uid, &outline.selector) {
        (Some(_), Some(_)) => Err(RelayError::Arguments("give `uid` or `selector`, not both".into())),
        (Some(uid), None) => element(tab, uid).map(Some),
        (None, Some(selector)) => match tab.page.dom().find(selector).await? {
            None => Err(RelayError::Arguments(format!("nothing visible matches `{selector}`"))),
            found => Ok(found),
        },
        (None, None) => Ok(None),
    }
}

/// An element keeps its uid from one snapshot to the next.
fn numbered(tab: &Tab, nodes: Vec<Accessible>, snapshot: u64) -> Vec<Line> {
    let elements = &mut tab.state().elements;
    let known: HashMap<Element, String> = elements.drain().map(|(uid, element)| (element, uid)).collect();
    let mut lines = Vec::new();
    for (index, node) in nodes.into_iter().enumerate() {
        let uid = node.element.as_ref().and_then(|element| known.get(element)).cloned();
        let uid = uid.unwrap_or_else(|| format!("{snapshot}_{index}"));
        elements.extend(node.element.clone().map(|element| (uid.clone(), element)));
        lines.push(Line { depth: node.depth, uid, text: describe(&node), element: node.element });
    }
    lines
}

fn describe(node: &Accessible) -> String {
    // Quoted, so that a page's text cannot pass for a line of the outline.
    let quoted = |text: &str| json!(visible(text, MAX_TEXT));
    let mut line = node.role.clone();
    if !node.name.is_empty() {
        line += &format!(" {}", quoted(&node.name));
    }
    for (name, value) in &node.properties {
        line += &format!(" {name}");
        if !value.is_empty() {
            line += &format!("={}", quoted(value));
        }
    }
    line
}

/// The lines that `is_root` accepts, and those under them.
fn subtrees(mut lines: Vec<Line>, is_root: impl Fn(&Line) -> bool) -> Vec<Line> {
    let mut root_depth = None;
    lines.retain(|line| {
        root_depth = root_depth.filter(|depth| *depth < line.depth).or(is_root(line).then_some(line.depth));
        root_depth.is_some()
    });
    lines
}

/// Which lines have `query`, or enclose one that does.
fn matches_in_context(lines: &[Line], query: &str) -> Vec<bool> {
    let mut is_shown = vec![false; lines.len()];
    let mut shown_depth = 0;
    for (index, line) in lines.iter().enumerate().rev() {
        if line.depth < shown_depth || line.text.to_lowercase().contains(query) {
            is_shown[index] = true;
            shown_depth = line.depth;
        }
    }
    is_shown
}
