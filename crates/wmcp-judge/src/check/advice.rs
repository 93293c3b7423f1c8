//! The `--watch` that would settle a doubt.

use std::fmt;

use super::case::Case;
use crate::observer::{Change, Place};
use crate::outcome::Outcome;
use crate::state::{Role, Source};

const CONSIDERED_EDITS: usize = 100;

/// Watches as they are written, the likeliest first. With none, the user has to say where the state is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Advice(pub Vec<String>);

impl Advice {
    pub(super) fn about(case: &Case) -> Self {
        let changes = || case.calls.iter().flat_map(Outcome::acts);
        let edits = (0..case.calls.len())
            .flat_map(|call| case.edits(call))
            .filter(|edit| case.role(edit) >= Role::Likely);
        let mut watches = Vec::new();
        for edit in edits.take(CONSIDERED_EDITS) {
            let at = |change: &&Change| match &change.place {
                Place::Stored(place) => place.store.to_string() == edit.root,
                place => edit.holds_input && place.to_string().starts_with(&edit.root),
            };
            watches.extend(match edit.source {
                Source::Reader => Some(format!("tool:{}", edit.root)),
                Source::Server => for_address(&edit.root),
                Source::Storage | Source::Screen => changes().find(at).and_then(for_place),
                Source::Memory => None,
            });
        }
        let writes = case.calls.iter().flat_map(Outcome::writes);
        let mut watches: Vec<String> = writes.filter_map(for_place).chain(watches).collect();
        watches.dedup();
        Self(watches)
    }
}

fn for_address(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok().filter(|url| url.scheme().starts_with("http"))?;
    Some(format!("url:{}", &url[url::Position::BeforePath..]))
}

fn for_place(change: &Change) -> Option<String> {
    match &change.place {
        Place::Request(endpoint) => for_address(&endpoint.address),
        Place::Stored(place) => Some(format!("storage:{}", place.store.watched_key())),
        Place::Element(element) => element.own_id().map(|id| format!("css:{id}")),
        Place::Url { .. } | Place::Dialog(_) => None,
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.first().map(|watch| wmcp_os::Shell::default().quote(watch)) {
            Some(watch) => write!(f, "--watch {watch} would decide it, if the state is there"),
            None => f.write_str("a watch on the real state would decide it"),
        }
    }
}
