//! `--watch`: reads the state where the user says that it lives.

use std::fmt;
use std::str::FromStr;

use serde_json::{Map, Value, json};
use wmcp_browser::Page;
use wmcp_types::Step;
use wmcp_types::recording::Snapshot;
use wmcp_types::text::clip;

use super::sources::{ask, reading_of};
use crate::error::VerifyError;
use crate::trial::Site;

const QUOTED_REPLY: usize = 200;
const TRIED_WATCHES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Watch {
    /// The elements that a selector matches.
    Css(String),
    /// A key of local or session storage, a cookie, or an IndexedDB database.
    Storage(String),
    /// The answer to a GET request, relative to the page.
    Url(String),
    /// The reply of a read-only tool, called with no input.
    Tool(String),
}

#[derive(Debug, thiserror::Error)]
#[error("a watch is css:SELECTOR, storage:KEY, url:PATH or tool:NAME")]
pub struct BadWatch;

impl FromStr for Watch {
    type Err = BadWatch;

    fn from_str(text: &str) -> Result<Self, BadWatch> {
        match text.split_once(':').filter(|(_, what)| !what.trim().is_empty()) {
            Some(("css", selector)) => Ok(Self::Css(selector.into())),
            Some(("storage", key)) => Ok(Self::Storage(key.into())),
            Some(("url", path)) => Ok(Self::Url(path.into())),
            Some(("tool", name)) => Ok(Self::Tool(name.into())),
            _ => Err(BadWatch),
        }
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Css(selector) => write!(f, "css:{selector}"),
            Self::Storage(key) => write!(f, "storage:{key}"),
            Self::Url(path) => write!(f, "url:{path}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
        }
    }
}

/// What each watch holds now, by its name. `home` is the page that the check started on.
pub(super) async fn read_all(
    site: &Site<'_>,
    page: &Page,
    home: &str,
    watches: &[Watch],
) -> Result<Value, VerifyError> {
    let mut values = Map::new();
    for watch in watches {
        let value = watch.read(site, page, home).await.map_err(|error| match error {
            VerifyError::Watch { .. } => error,
            _ if error.is_fatal() => error,
            _ => watch.failed(error.to_string().replace("wmcp's script failed in the page: ", "")),
        });
        values.insert(watch.to_string(), value?);
    }
    Ok(values.into())
}

impl Watch {
    fn failed(&self, cause: impl Into<String>) -> VerifyError {
        VerifyError::Watch { watch: self.to_string(), cause: cause.into() }
    }

    async fn read(&self, site: &Site<'_>, page: &Page, home: &str) -> Result<Value, VerifyError> {
        match self {
            Self::Css(selector) => Ok(page.dom().read_elements(selector).await?.into()),
            Self::Storage(key) => Ok(stored_under(key, &page.snapshot(true).await?)),
            Self::Url(path) => self.read_url(page, home, path).await,
            Self::Tool(name) => {
                site.return_to(page, home, name).await?;
                self.read_tool(site, page, name).await
            }
        }
    }

    async fn read_url(&self, page: &Page, home: &str, path: &str) -> Result<Value, VerifyError> {
        let url = url::Url::parse(home).and_then(|home| home.join(path));
        let url = url.map_err(|error| self.failed(error.to_string()))?;
        match page.javascript().fetch(url.as_str()).await? {
            // What is not there yet may be there after the call.
            (404 | 410, _) => Ok(Value::Null),
            (status @ 400.., _) => Err(self.failed(format!("it answered with HTTP {status}"))),
            (_, body) => Ok(reading_of(body)),
        }
    }

    async fn read_tool(&self, site: &Site<'_>, page: &Page, name: &str) -> Result<Value, VerifyError> {
        let step = Step::new(name, json!({}));
        let live = site.resolve(page, &step).await?;
        let hints = live.tool.annotations;
        if hints.consequential_hint
            || (!hints.read_only_hint && wmcp_schema::verbs::changing_verb(name).is_some())
        {
            return Err(self.failed("the tool is not read-only, so reading it would change the page"));
        }
        let answer = ask(site, page, &live, &step.input).await?;
        answer.map_err(|said| {
            self.failed(format!("called with no input, it said: {}", clip(&said, QUOTED_REPLY)))
        })
    }
}

/// Web storage comes first, then cookies, then databases.
fn stored_under(key: &str, page: &Snapshot) -> Value {
    let mut entries = page.frames.iter().flat_map(|frame| &frame.storage);
    if let Some((_, text)) =
        entries.find(|(name, _)| name.split_once(':').is_some_and(|(_, name)| name == key))
    {
        return reading_of(text.clone());
    }
    if let Some(cookie) = page.cookies.iter().find(|cookie| cookie.name == key) {
        return reading_of(cookie.value.clone());
    }
    let mut databases = page.frames.iter().flat_map(|frame| frame.databases.iter().flatten());
    databases
        .find(|database| database["name"] == key)
        .map_or(Value::Null, |database| reading_of(database["stores"].to_string()))
}

/// An endpoint that is never there is a mistake in the command, not proof that nothing happened.
pub(super) fn check_found(watches: &[Watch], readings: &[Value]) -> Result<(), VerifyError> {
    let missing = |watch: &&Watch| {
        matches!(watch, Watch::Url(_)) && readings.iter().all(|reading| reading[watch.to_string()].is_null())
    };
    watches
        .iter()
        .find(missing)
        .map_or(Ok(()), |watch| Err(watch.failed("it was not found, before or after the call")))
}

/// The first of these watches that can be read, and that finds something.
pub(super) async fn first_working(
    site: &Site<'_>,
    page: &Page,
    home: &str,
    watches: &[String],
) -> Result<Option<String>, VerifyError> {
    for text in watches.iter().take(TRIED_WATCHES) {
        let Ok(watch) = text.parse::<Watch>() else { continue };
        let found = VerifyError::unless_fatal(watch.read(site, page, home).await)?;
        if found.is_ok_and(|value| !value.is_null() && value != json!([])) {
            return Ok(Some(text.clone()));
        }
    }
    Ok(None)
}

/// A remark on the watches that were empty throughout, which may be mistyped.
pub(super) fn never_found(watches: &[Watch], readings: &[Value]) -> String {
    let is_empty = |watch: &&Watch| {
        matches!(watch, Watch::Css(_) | Watch::Storage(_))
            && readings
                .iter()
                .map(|reading| &reading[watch.to_string()])
                .all(|value| value.is_null() || *value == json!([]))
    };
    watches
        .iter()
        .filter(is_empty)
        .map(|watch| format!("; {watch} found nothing at any time, so check its spelling"))
        .collect()
}
