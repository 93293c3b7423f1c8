//! The `--watch` that would settle a doubt.

use std::fmt;

use wmcp_types::Tier;

use crate::observer::{Change, Place};
use crate::outcome::Outcome;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Advice {
    /// The path that was written to.
    Url(String),
    Storage(String),
    Css(String),
    /// A watch, as it is written, that is known to see the state.
    Watch(String),
    Any,
}

impl Advice {
    pub(super) fn about(outcomes: &[&Outcome]) -> Self {
        let changes = || outcomes.iter().flat_map(|outcome| outcome.state_changes());
        let first_write = outcomes.iter().flat_map(|outcome| outcome.writes()).next();
        let advice = first_write
            .and_then(Self::for_write)
            .or_else(|| changes().find_map(Self::for_storage))
            .or_else(|| changes().find_map(Self::for_element));
        advice.unwrap_or(Self::Any)
    }

    fn for_write(write: &Change) -> Option<Self> {
        let Place::Request(endpoint) = &write.place else { return None };
        Some(Self::Url(url::Url::parse(&endpoint.address).ok()?.path().into()))
    }

    fn for_storage(change: &Change) -> Option<Self> {
        let store = &change.place.stored()?.store;
        store.is_web_storage().then(|| Self::Storage(store.name()))
    }

    fn for_element(change: &Change) -> Option<Self> {
        let id = change.place.element()?.own_id()?;
        (change.tier == Tier::Shown && change.holds_input).then(|| Self::Css(id.into()))
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("--watch ")?;
        match self {
            Self::Url(path) => {
                write!(f, "url:{path}, or whichever endpoint lists what was written in answer to a GET,")
            }
            Self::Storage(key) => write!(f, "storage:{key}"),
            Self::Css(id) => write!(f, "'css:{id}', or a selector for the real state,"),
            Self::Watch(watch) => f.write_str(watch),
            Self::Any => f.write_str("tool:NAME, css:SELECTOR, storage:KEY or url:PATH on the real state"),
        }?;
        f.write_str(" would decide it")
    }
}
