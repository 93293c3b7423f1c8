//! Screenshots, and waiting for a text.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wmcp_browser::Screenshot;

use super::snapshot::{self, element};
use crate::request::chrome::{Capture, Outline};
use crate::tabs::{Tab, Tabs};
use crate::{Answer, RelayError};

pub(super) async fn wait_for(
    tabs: &Tabs,
    tab: &Tab,
    texts: &[String],
    only_visible: bool,
    timeout: Option<Duration>,
) -> Result<Answer, RelayError> {
    let found = tab.await_text(texts, only_visible, timeout.unwrap_or(tab.options().timeout)).await?;
    Ok(Answer::text(format!(
        "Found {:?}.\n{}",
        found.unwrap_or_default(),
        snapshot::take(tabs, tab, &Outline::default()).await?
    )))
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
