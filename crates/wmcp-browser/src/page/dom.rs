//! Reads the elements and the text of all frames.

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
        let page = self.page;
        for frame_id in page.live_frames() {
            let (session, answer) =
                match page.dispatch(&frame_id, "usableMatch", json!([selector]), false).await {
                    Err(_) if frame_id != page.id() => continue,
                    found => found?,
                };
            let Some(object) = answer["result"].get("objectId") else {
                script::read_result::<Value>(answer)?;
                continue;
            };
            let node = session.send("DOM.describeNode", json!({"objectId": object})).await?;
            return Ok(page.state().element(&frame_id, &node["node"]["backendNodeId"]));
        }
        Ok(None)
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

    pub async fn selector_at(self, (x, y): Point) -> Option<String> {
        self.page.run_in_main("selectorAt", json!([x, y])).await.ok().flatten()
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
