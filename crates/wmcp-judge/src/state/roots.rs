//! The values in which an app keeps its state, each read whole before a call and after it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wmcp_types::recording::Memory;

use super::diff::diff;
use super::{Edit, Field, Source};

/// What the sources that a snapshot lacks held at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// What reading tools replied, by name.
    pub readers: Map<String, Value>,
    /// What the page's own GET requests are answered, by address.
    pub server: Map<String, Value>,
    /// Those of its addresses that could not be read again.
    pub unread_addresses: Vec<String>,
    /// `None` if it could not be read.
    pub memory: Option<Memory>,
}

/// The name among the server's data of the text that the page itself is served with.
pub(crate) const RELOAD: &str = "reload";

#[derive(Debug, Clone)]
pub(crate) struct Root {
    pub source: Source,
    pub name: String,
    /// `None` where a store did not exist.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Readings {
    /// The roots that both readings have. What cannot be compared is no change.
    pub(crate) fn until(self, later: Self) -> Vec<Root> {
        let memories =
            self.memory.zip(later.memory).filter(|(before, after)| before.document == after.document);
        let variables =
            memories.map(|(before, after)| (before.variables, after.variables)).unwrap_or_default();
        let mut roots = Vec::new();
        for (source, (before, mut after)) in [
            (Source::Reader, (self.readers, later.readers)),
            (Source::Server, (self.server, later.server)),
            (Source::Memory, variables),
        ] {
            for (name, before) in before {
                if let Some(after) = after.swap_remove(&name) {
                    roots.push(Root { source, name, before: Some(before), after: Some(after) });
                }
            }
        }
        roots
    }
}

pub(crate) fn edits_between(root: &Root, input: &[Field]) -> Vec<Edit> {
    diff(root.source, &root.name, [root.before.as_ref(), root.after.as_ref()], input)
}
