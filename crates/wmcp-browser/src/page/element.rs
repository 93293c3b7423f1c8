//! Runs commands on an element, and finds where it is in the tab.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Page, script};
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::state::Element;

pub(super) type Point = (f64, f64);

impl Page {
    /// The session of the element's frame, and its id there.
    pub(super) async fn resolve(&self, element: &Element) -> Result<(Session, String), BrowserError> {
        self.check_alive()?;
        let gone = || BrowserError::Element("it is no longer in the page".into());
        let session = match self.state().frames.get(&element.frame_id) {
            Some(frame) if frame.document == element.document => frame.session.clone(),
            _ => return Err(gone()),
        };
        let node = json!({"backendNodeId": element.node, "objectGroup": "wmcp"});
        let resolved = session.send("DOM.resolveNode", node).await.map_err(|_| gone())?;
        Ok((session, text(&resolved["object"], "objectId").into()))
    }

    /// Runs a command of `scripts/main.js` with the element as its first argument.
    pub(super) async fn run_on<T: DeserializeOwned>(
        &self,
        element: &Element,
        command: &str,
        args: Value,
    ) -> Result<T, BrowserError> {
        let (session, object) = self.resolve(element).await?;
        let call = json!({
            "objectId": object,
            "functionDeclaration": include_str!("../scripts/dispatch-on.js"),
            "arguments": [{"value": command}, {"value": args}],
            "awaitPromise": true,
            "returnByValue": true,
        });
        let answer = session.send_within("Runtime.callFunctionOn", call, script::SCRIPT_DEADLINE).await;
        session.post("Runtime.releaseObject", json!({"objectId": object}));
        script::read_result(answer?).map_err(|error| match error {
            BrowserError::Script(cause) => BrowserError::Element(cause.trim_start_matches("Error: ").into()),
            other => other,
        })
    }

    /// Where the viewport of the element's frame begins in the tab's.
    pub(super) async fn corner_of(&self, element: &Element) -> Result<Point, BrowserError> {
        let mut frame_id = element.frame_id.clone();
        let mut corner = (0.0, 0.0);
        while let Some((session, parent_id)) = self.parent_of(&frame_id) {
            let owner = session.send("DOM.getFrameOwner", json!({"frameId": frame_id})).await?;
            let owner =
                self.state().element(&parent_id, &owner["backendNodeId"]).ok_or(BrowserError::PageGone)?;
            let (x, y): Point = self.run_on(&owner, "frameCorner", json!([])).await?;
            corner = (corner.0 + x, corner.1 + y);
            frame_id = parent_id;
        }
        Ok(corner)
    }

    /// The session and the id of a frame's parent.
    fn parent_of(&self, frame_id: &str) -> Option<(Session, String)> {
        let state = self.state();
        let id = state.frames.get(frame_id)?.parent.clone()?;
        Some((state.frames.get(&id)?.session.clone(), id))
    }

    /// Scrolls the element into view, and gives its left, top, width and height in its frame.
    pub(super) async fn box_of(&self, element: &Element) -> Result<[f64; 4], BrowserError> {
        self.run_on(element, "boxOf", json!([])).await
    }
}
