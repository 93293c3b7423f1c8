//! Names the element that a person points at or types in, in any frame or shadow root, so that a test can find it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::dom::Dom;
use super::element::Point;
use crate::state::Element;

/// What [`Dom::find_nth`] takes.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    pub selector: String,
    pub index: usize,
    /// What it holds, if it takes text or a choice.
    pub value: Option<String>,
    pub is_password: bool,
}

impl Dom<'_> {
    pub async fn control_at(self, point: Point) -> Option<Control> {
        self.innermost("controlAt", point).await
    }

    /// `None` if nothing has the focus.
    pub async fn focused_control(self) -> Option<Control> {
        self.innermost("focusedElement", (0.0, 0.0)).await
    }

    /// Asks the main frame, and then each frame that is the answer.
    async fn innermost(self, command: &str, (mut x, mut y): Point) -> Option<Control> {
        let mut frame_id = self.page.id().to_owned();
        loop {
            let element = self.element_from(&frame_id, command, json!([x, y])).await.ok()?.ok()?;
            let Some(inner) = self.frame_of(&element).await else { return self.control(&element).await };
            let (left, top): Point = self.page.run_on(&element, "frameCorner", json!([])).await.ok()?;
            (frame_id, x, y) = (inner, x - left, y - top);
        }
    }

    /// The frame that an element shows.
    async fn frame_of(self, element: &Element) -> Option<String> {
        let (session, object) = self.page.resolve(element).await.ok()?;
        let described = session.send("DOM.describeNode", json!({"objectId": object})).await.ok()?;
        described["node"]["frameId"].as_str().filter(|id| *id != element.frame_id).map(Into::into)
    }

    async fn control(self, element: &Element) -> Option<Control> {
        let mut control: Control = self.page.run_on(element, "describeControl", json!([])).await.ok()?;
        for earlier in self.page.live_frames().iter().take_while(|id| **id != element.frame_id) {
            let count =
                self.page.run::<Value>(earlier, "usableMatch", json!([control.selector, -1, false])).await;
            control.index += count.ok().and_then(|count| count.as_u64()).unwrap_or(0) as usize;
        }
        Some(control)
    }
}
