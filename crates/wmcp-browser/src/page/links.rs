//! The ways that lead on from a page, and the values in it that a step may capture.

use serde::Deserialize;
use serde_json::{Value, json};
use wmcp_types::net::origin_of;

use super::settle::Goal;
use super::{Dom, SessionHistory};
use crate::BrowserError;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Links {
    /// Those to the page's own origin, but for downloads and links that send a write.
    pub links: Vec<Link>,
    pub controls: Vec<NavigationControl>,
    /// The same for pages that are built from the same elements.
    pub layout: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Link {
    pub url: String,
    /// As its attribute has it.
    pub written: String,
    pub label: String,
}

/// A tab, a button in a menu or a row, which is no link and may lead on all the same.
#[derive(Debug, Clone, Deserialize)]
pub struct NavigationControl {
    pub selector: String,
    pub label: String,
}

/// An attribute that may hold the id of a record.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct IdAttribute {
    pub selector: String,
    pub name: String,
    pub value: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Departure {
    Link,
    Router,
    None,
}

impl Dom<'_> {
    pub async fn links(self, with_controls: bool) -> Result<Links, BrowserError> {
        self.page.run_in_main("describeLinks", json!([with_controls])).await
    }

    pub async fn id_attributes(self) -> Vec<IdAttribute> {
        self.page.run_in_main("idAttributes", json!([])).await.unwrap_or_default()
    }

    /// The text or the attribute of each element that matches, and whose row has the text `having`.
    pub async fn values(
        self,
        selector: &str,
        attribute: Option<&str>,
        having: Option<&str>,
    ) -> Result<Vec<String>, BrowserError> {
        self.page.run_in_main("valuesOf", json!([selector, attribute, having])).await
    }
}

impl SessionHistory<'_> {
    /// Goes to `url` by a link that leads there, so that the app keeps its memory. An app that has no such link
    /// and no server is moved by its router. Any other is loaded.
    pub async fn follow(self, url: &str) -> Result<(), BrowserError> {
        let page = self.page;
        let (from, document) = (page.url(), page.document());
        if from == url {
            return Ok(());
        }
        let may_route = origin_of(url) == origin_of(&from) && !page.state().journal.has_fetched_data();
        page.begin_work().await;
        let since = page.state().journal.mark();
        // A script that fails has lost its document to the link.
        let departure =
            page.run_in_main("goWithin", json!([url, may_route])).await.unwrap_or(Departure::Link);
        if departure != Departure::None {
            page.settle(since, Goal::Load { hurried: true }).await?;
        }
        let has_arrived = match departure {
            Departure::Link => page.url() != from || page.document() != document,
            Departure::Router => page.run_in_main("hasChangedDocument", json!([])).await.unwrap_or(false),
            Departure::None => false,
        };
        page.tell_frames("end").await;
        if has_arrived { page.check_status() } else { page.load_again(url).await }
    }

    /// Loads `url` in real time as a new document, even if the page is there.
    pub async fn open_anew(self, url: &str) -> Result<(), BrowserError> {
        if url.contains('#') {
            self.page.navigate("about:blank").await?;
        }
        self.page.load(url).await
    }

    /// Loads the page again at its address, as the reload button does, and fires its start-up timers early.
    pub async fn reload(self) -> Result<(), BrowserError> {
        let url = self.page.url();
        // To go to an address with a fragment would keep the document.
        if url.contains('#') {
            self.page.run_in_main::<Value>("leaveAddress", json!([])).await?;
        }
        self.page.load_again(&url).await
    }
}
