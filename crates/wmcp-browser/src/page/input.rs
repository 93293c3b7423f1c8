//! Real mouse and key events, aimed at elements of any frame.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::element::Point;
use super::{Page, Settling, keys};
use crate::BrowserError;
use crate::state::Element;

const DRAG_STEPS: u8 = 6;
const FILE_CHOOSER: Duration = Duration::from_secs(3);

/// A page's mouse and keyboard.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(super) page: &'a Page,
}

impl Input<'_> {
    /// A point of the tab's viewport at which the mouse reaches the element.
    async fn reach(self, element: &Element) -> Result<Point, BrowserError> {
        let page = self.page;
        let (x, y): Point = page.run_on(element, "reach", json!([])).await?;
        // Mouse events are routed by what was last drawn, and a frame of another process scrolls its parent a moment later.
        let drawings = if element.frame_id == page.id() { 1 } else { 3 };
        for _ in 0..drawings {
            page.display().await_drawing().await;
        }
        let (left, top) = page.corner_of(element).await?;
        Ok((left + x, top + y))
    }

    async fn mouse(self, kind: &str, (x, y): Point, pressed: bool, clicks: u8) -> Result<(), BrowserError> {
        let button = if kind == "mouseMoved" && !pressed { "none" } else { "left" };
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "buttons": u8::from(pressed), "clickCount": clicks});
        self.page.shared.session.send("Input.dispatchMouseEvent", event).await.map(drop)
    }

    pub async fn click_at(self, point: Point, times: u8) -> Result<(), BrowserError> {
        self.mouse("mouseMoved", point, false, 0).await?;
        for count in 1..=times {
            self.click_again_at(point, count).await?;
        }
        Ok(())
    }

    /// One click, as number `count` of a row. The second makes a double click.
    pub async fn click_again_at(self, point: Point, count: u8) -> Result<(), BrowserError> {
        self.mouse("mousePressed", point, true, count).await?;
        self.mouse("mouseReleased", point, false, count).await
    }

    /// Puts text in at the caret, as pasting does.
    pub async fn insert_text(self, text: &str) -> Result<(), BrowserError> {
        self.page.shared.session.send("Input.insertText", json!({"text": text})).await.map(drop)
    }

    pub async fn click(self, element: &Element, times: u8) -> Result<(), BrowserError> {
        self.click_at(self.reach(element).await?, times).await
    }

    /// Clicks the first element that `selector` matches, and waits for what follows.
    pub async fn click_selector(self, selector: &str) -> Result<(), BrowserError> {
        let unusable = || BrowserError::NotClickable(selector.into());
        let element = self.page.dom().find(selector).await?.ok_or_else(unusable)?;
        // Scrolling to it is no part of what the click does.
        self.hover(&element).await.map_err(|_| unusable())?;
        let watch = self.page.watch(None).await?;
        self.click(&element, 1).await?;
        watch.finish(Settling::Faithful).await;
        Ok(())
    }

    pub async fn scroll_at(self, (x, y): Point, down: f64) -> Result<(), BrowserError> {
        let wheel = json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": down});
        self.page.shared.session.send("Input.dispatchMouseEvent", wheel).await.map(drop)
    }

    pub async fn hover(self, element: &Element) -> Result<(), BrowserError> {
        self.mouse("mouseMoved", self.reach(element).await?, false, 0).await
    }

    pub async fn drag(self, from: &Element, to: &Element) -> Result<(), BrowserError> {
        self.reach(to).await?;
        let start = self.reach(from).await?;
        self.mouse("mouseMoved", start, false, 0).await?;
        self.mouse("mousePressed", start, true, 1).await?;
        let end = self.reach(to).await;
        let (x, y) = *end.as_ref().unwrap_or(&start);
        // The last move is repeated, since a drop needs a `dragover` after its `dragenter`.
        for step in (1..=DRAG_STEPS).chain([DRAG_STEPS]) {
            let share = f64::from(step) / f64::from(DRAG_STEPS);
            let point = (start.0 + (x - start.0) * share, start.1 + (y - start.1) * share);
            self.mouse("mouseMoved", point, true, 0).await?;
        }
        self.mouse("mouseReleased", (x, y), false, 1).await.and(end.map(drop))
    }

    /// Replaces the text of a field, chooses an option by label or value, or sets a checkbox to `true` or `false`.
    pub async fn fill(self, element: &Element, value: &str) -> Result<(), BrowserError> {
        match self.page.run_on::<String>(element, "prepareFill", json!([value])).await?.as_str() {
            "click" => self.click(element, 1).await,
            "type" if value.is_empty() => self.press("Delete").await,
            "type" => self.insert_text(value).await,
            _ => Ok(()),
        }
    }

    async fn send_keys(self, events: impl IntoIterator<Item = Value>) -> Result<(), BrowserError> {
        for event in events {
            self.page.shared.session.send("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    /// Types into whatever has the focus.
    pub async fn type_text(self, text: &str) -> Result<(), BrowserError> {
        self.send_keys(text.chars().flat_map(keys::typing).collect::<Vec<_>>()).await
    }

    /// A key, or a combination such as `Control+A`.
    pub async fn press(self, combination: &str) -> Result<(), BrowserError> {
        self.send_keys(keys::pressing(combination)?).await
    }

    /// The element is a file input, or opens a file chooser when it is clicked.
    pub async fn upload(self, element: &Element, files: &[PathBuf]) -> Result<(), BrowserError> {
        let input = if self.page.run_on(element, "isFileInput", json!([])).await? {
            element.clone()
        } else {
            self.chooser_behind(element).await?
        };
        let (session, object) = self.page.resolve(&input).await?;
        session.send("DOM.setFileInputFiles", json!({"objectId": object, "files": files})).await.map(drop)
    }

    async fn chooser_behind(self, button: &Element) -> Result<Element, BrowserError> {
        let (session, _) = self.page.resolve(button).await?;
        self.page.state().file_chooser = None;
        session.send("Page.setInterceptFileChooserDialog", json!({"enabled": true})).await?;
        let chosen = async {
            self.click(button, 1).await?;
            let input =
                self.page.wait_until(Instant::now() + FILE_CHOOSER, |state| state.file_chooser.take()).await;
            input.ok_or_else(|| {
                BrowserError::Element("it is no file input, and a click on it opened no file chooser".into())
            })
        };
        let chosen = chosen.await;
        session.post("Page.setInterceptFileChooserDialog", json!({"enabled": false}));
        chosen
    }
}
