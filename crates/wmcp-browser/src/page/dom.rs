//! Reads the elements and the text of all frames.

use std::collections::HashSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::accessibility::{self, Accessible};
use super::element::Point;
use super::{Page, script};
use crate::BrowserError;
use crate::state::Element;

const TEXT_POLL: Duration = Duration::from_millis(60);

/// How many elements a selector matches, and the first of them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Matches {
    pub count: usize,
    pub text: Option<String>,
    /// A checkbox's or a radio button's is whether it is checked.
    pub value: Value,
    pub visible: bool,
    pub attributes: Map<String, Value>,
}

/// A page's documents.
#[derive(Clone, Copy)]
pub struct Dom<'a> {
    pub(super) page: &'a Page,
}

impl Dom<'_> {
    /// The first element in any frame that matches and that a person could use.
    pub async fn find(self, selector: &str) -> Result<Option<Element>, BrowserError> {
        self.find_nth(selector, 0).await
    }

    /// The same for a later match. `index` counts from 0, through the main frame and then the others.
    pub async fn find_nth(self, selector: &str, index: usize) -> Result<Option<Element>, BrowserError> {
        self.search(selector, index, false).await
    }

    /// A match that is a file input, even a hidden one, or the label of one.
    pub async fn find_file_input(
        self,
        selector: &str,
        index: usize,
    ) -> Result<Option<Element>, BrowserError> {
        self.search(selector, index, true).await
    }

    async fn search(
        self,
        selector: &str,
        mut index: usize,
        for_files: bool,
    ) -> Result<Option<Element>, BrowserError> {
        let page = self.page;
        for frame_id in page.live_frames() {
            match self.element_from(&frame_id, "usableMatch", json!([selector, index, for_files])).await {
                Ok(Ok(element)) => return Ok(Some(element)),
                Ok(Err(count)) => index = index.saturating_sub(count.as_u64().unwrap_or(0) as usize),
                Err(_) if frame_id != page.id() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// The element that a command of the page script gives, or else the value that it gives.
    pub(super) async fn element_from(
        self,
        frame_id: &str,
        command: &str,
        args: Value,
    ) -> Result<Result<Element, Value>, BrowserError> {
        let (session, answer) = self.page.dispatch(frame_id, command, args, false).await?;
        let Some(object) = answer["result"].get("objectId").filter(|_| answer["result"]["subtype"] == "node")
        else {
            return Ok(Err(script::read_result(answer)?));
        };
        let node = session.send("DOM.describeNode", json!({"objectId": object})).await?;
        Ok(self.page.state().element(frame_id, &node["node"]["backendNodeId"]).ok_or(Value::Null))
    }

    /// The element and every node under it, through shadow roots.
    pub async fn elements_within(self, element: &Element) -> Result<HashSet<Element>, BrowserError> {
        let (session, object) = self.page.resolve(element).await?;
        let tree = session
            .send("DOM.describeNode", json!({"objectId": object, "depth": -1, "pierce": true}))
            .await?;
        let mut found = HashSet::new();
        let mut unvisited = vec![&tree["node"]];
        while let Some(node) = unvisited.pop() {
            found.extend(self.page.state().element(&element.frame_id, &node["backendNodeId"]));
            unvisited.extend(
                ["children", "shadowRoots"].iter().filter_map(|kind| node[kind].as_array()).flatten(),
            );
        }
        Ok(found)
    }

    /// With `everywhere`, in all frames and shadow roots. Otherwise in the main document alone.
    pub async fn matches(self, selector: &str, everywhere: bool) -> Result<Matches, BrowserError> {
        let (mut first, others) =
            self.page.main_and_others::<Matches>("describeMatches", json!([selector, everywhere])).await?;
        if everywhere {
            for next in others {
                if first.count == 0 {
                    first = next;
                } else {
                    first.count += next.count;
                }
            }
        }
        Ok(first)
    }

    /// The text and state of each element that `selector` matches, in all frames and shadow roots.
    pub async fn read_elements(self, selector: &str) -> Result<Vec<Value>, BrowserError> {
        let (mut elements, others) =
            self.page.main_and_others::<Vec<Value>>("readElements", json!([selector])).await?;
        elements.extend(others.into_iter().flatten());
        Ok(elements)
    }

    pub async fn asks_for_password(self) -> bool {
        self.page.run_in_main("asksForPassword", json!([])).await.unwrap_or(false)
    }

    pub async fn selector_at(self, point: Point) -> Option<String> {
        self.control_at(point).await.map(|control| control.selector)
    }

    /// Unless `verbose`, nodes that only group others and text that repeats its parent's name are left out.
    pub async fn accessibility(self, verbose: bool) -> Result<Vec<Accessible>, BrowserError> {
        self.page.check_alive()?;
        accessibility::outline(self.page, verbose).await
    }

    /// Values in the page's controls, data attributes, links and headings, each with words that say what it is.
    pub async fn offered_values(self) -> Vec<(String, String)> {
        self.page.gather::<Vec<(String, String)>>("offeredValues", json!([])).await.concat()
    }

    /// The first of `texts` that any frame shows within `timeout`. Unless `only_visible`, labels count too.
    pub async fn wait_for_text(
        self,
        texts: &[String],
        only_visible: bool,
        timeout: Duration,
    ) -> Result<Option<String>, BrowserError> {
        let search = async {
            loop {
                self.page.check_alive()?;
                let shown =
                    self.page.gather::<Option<String>>("findText", json!([texts, only_visible])).await;
                if let Some(found) = shown.into_iter().flatten().next() {
                    return Ok(found);
                }
                tokio::time::sleep(TEXT_POLL).await;
            }
        };
        tokio::time::timeout(timeout, search).await.ok().transpose()
    }
}
