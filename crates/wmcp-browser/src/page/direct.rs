//! Reads a page on a caller's terms, and acts in it as a person would.

use std::time::Duration;

use serde_json::{Value, json};

use super::Page;
use crate::BrowserError;
use crate::cdp::text;
use crate::route::without_own_frames;

pub(super) fn value_or_thrown(mut answer: Value) -> Result<Value, BrowserError> {
    let Some(details) = answer.get("exceptionDetails") else {
        return Ok(crate::cdp::take(&mut answer, "/result/value"));
    };
    let thrown = details["exception"]["description"].as_str().or(details["exception"]["value"].as_str());
    Err(BrowserError::Threw(without_own_frames(thrown.unwrap_or(text(details, "text")))))
}

impl Page {
    /// The value of an expression in the main frame, awaited if it is a promise. `undefined` gives null.
    pub async fn evaluate(&self, expression: &str, deadline: Duration) -> Result<Value, BrowserError> {
        self.check_alive()?;
        let params =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true, "silent": true});
        value_or_thrown(self.shared.session.send_within("Runtime.evaluate", params, deadline).await?)
    }

    /// The text and state of each element that `selector` matches, in all frames and shadow roots.
    pub async fn read_elements(&self, selector: &str) -> Result<Vec<Value>, BrowserError> {
        let mut frames = self
            .run_everywhere::<Vec<Value>>("readElements", json!([selector]))
            .await
            .into_iter()
            .map(|(_, found)| found);
        let main = frames.next().ok_or(BrowserError::PageGone)??;
        Ok(main.into_iter().chain(frames.flatten().flatten()).collect())
    }

    /// The status and text of a GET request made by the page, with its cookies.
    pub async fn read_url(&self, url: &str) -> Result<(u16, String), BrowserError> {
        self.run_in_main("readUrl", json!([url])).await
    }

    /// Clicks the first element that `selector` matches, with real input events, and waits for what follows.
    pub async fn click(&self, selector: &str) -> Result<(), BrowserError> {
        let unusable = || BrowserError::NotClickable(selector.into());
        let element = self.find(selector).await?.ok_or_else(unusable)?;
        // Scrolling to it is no part of what the click does.
        self.hover(&element).await.map_err(|_| unusable())?;
        let watch = self.watch(None).await?;
        self.click_element(&element, 1).await?;
        watch.finish(super::Settling::Faithful).await;
        Ok(())
    }
}
