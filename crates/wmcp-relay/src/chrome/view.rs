//! Snapshots and screenshots.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use wmcp_browser::{Accessible, Element, Screenshot};

use crate::request::chrome::Capture;
use crate::tabs::Tab;
use crate::text::visible;
use crate::{Answer, RelayError};

const MAX_TEXT: usize = 2000;

/// The element of the latest snapshot that has this uid.
pub(super) fn element(tab: &Tab, uid: &str) -> Result<Element, RelayError> {
    tab.state().elements.get(uid).cloned().ok_or_else(|| {
        RelayError::Arguments(format!(
            "the latest snapshot has no element {uid}. Take a new one with chrome_take_snapshot"
        ))
    })
}

/// An element keeps its uid from one snapshot to the next.
pub(super) async fn snapshot(tab: &Tab, verbose: bool) -> Result<String, RelayError> {
    let outline = tab.page.dom().accessibility(verbose).await?;
    let mut state = tab.state();
    state.snapshots += 1;
    let known: HashMap<Element, String> =
        state.elements.drain().map(|(uid, element)| (element, uid)).collect();
    let mut text = "## Latest page snapshot".to_owned();
    for (index, node) in outline.into_iter().enumerate() {
        let uid = match node.element.as_ref().and_then(|element| known.get(element)) {
            Some(uid) => uid.clone(),
            None => format!("{}_{index}", state.snapshots),
        };
        text += &line(&node, &uid);
        if let Some(element) = node.element {
            state.elements.insert(uid, element);
        }
    }
    Ok(text)
}

fn line(node: &Accessible, uid: &str) -> String {
    // Quoted, so that a page's text cannot pass for a line of the outline.
    let quoted = |text: &str| json!(visible(text, MAX_TEXT));
    let mut line = format!("\n{}uid={uid} {}", "  ".repeat(node.depth), node.role);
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

pub(super) async fn take_snapshot(
    tab: &Tab,
    verbose: bool,
    file: Option<&str>,
) -> Result<Answer, RelayError> {
    let text = snapshot(tab, verbose).await?;
    let Some(file) = file else { return Ok(Answer::text(text)) };
    let path = tab.options().save(file, text.as_bytes())?;
    Ok(Answer::text(format!("Saved the snapshot to {}", path.display())))
}

pub(super) async fn wait_for(
    tab: &Tab,
    texts: &[String],
    only_visible: bool,
    timeout: Option<Duration>,
) -> Result<Answer, RelayError> {
    let found = tab.await_text(texts, only_visible, timeout.unwrap_or(tab.options().timeout)).await?;
    Ok(Answer::text(format!("Found {:?}.\n{}", found.unwrap_or_default(), snapshot(tab, false).await?)))
}

pub(super) async fn take_screenshot(tab: &Tab, capture: &Capture) -> Result<Answer, RelayError> {
    let shot = Screenshot {
        format: &capture.format,
        quality: capture.quality,
        element: capture.uid.as_ref().map(|uid| element(tab, uid)).transpose()?,
        full_page: capture.full_page,
    };
    let image = tab.page.display().screenshot(&shot).await?;
    let Some(file) = &capture.file else {
        let images = vec![(format!("image/{}", shot.format), image)];
        return Ok(Answer { images, ..Answer::text("Took a screenshot.") });
    };
    let path = tab.options().save(file, &STANDARD.decode(image).unwrap_or_default())?;
    Ok(Answer::text(format!("Saved the screenshot to {}", path.display())))
}
