//! The values in which an app keeps its state, each read whole before a call and after it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wmcp_types::large::{Excerpts, Positions, is_large};
use wmcp_types::recording::Memory;

use super::diff::diff;
use super::{Edit, Field, Source, Step};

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
    /// Where the items of its lists stood, if `before` and `after` are excerpts.
    pub positions: [Positions; 2],
    /// The wholes differ in more than the excerpts do.
    pub is_partial: bool,
    /// What `after` is an excerpt of, for a source whose reading may be used again.
    pub large_after: Option<Value>,
}

impl Root {
    pub fn new(source: Source, name: String, before: Option<Value>, after: Option<Value>) -> Self {
        Self {
            source,
            name,
            before,
            after,
            positions: Default::default(),
            is_partial: false,
            large_after: None,
        }
    }

    /// A large text stands for the JSON in it.
    fn of_readings(source: Source, name: String, before: Value, after: Value, input: &Value) -> Self {
        if ![&before, &after].iter().any(|side| side.as_str().is_some_and(is_large)) {
            return Self::new(source, name, Some(before), Some(after));
        }
        let texts =
            [&before, &after].map(|side| side.as_str().map_or_else(|| side.to_string().into(), Cow::from));
        let Excerpts { values: [old, new], positions, is_partial } =
            Excerpts::of([&texts[0], &texts[1]], input);
        Self {
            positions,
            is_partial,
            large_after: Some(after),
            ..Self::new(source, name, Some(old), Some(new))
        }
    }

    pub fn whole_after(&self) -> Option<Value> {
        self.large_after.as_ref().or(self.after.as_ref()).cloned()
    }

    /// What it held before the call at a place that an edit names.
    pub fn before_at(&self, steps: &[Step]) -> Option<&Value> {
        steps.iter().enumerate().try_fold(self.before.as_ref()?, |value, (depth, step)| {
            match (step, self.positions[0].get(&Edit::pointer(&steps[..depth]))) {
                (Step::Index(index), Some(stood)) => value.get(stood.binary_search(index).ok()?),
                _ => value.pointer(&Edit::pointer(std::slice::from_ref(step))),
            }
        })
    }

    /// Turns positions in an excerpt into those in the whole.
    fn locate(&self, edit: &mut Edit) {
        for depth in 0..edit.steps.len() {
            let has_gone = edit.after.is_none() && depth + 1 == edit.steps.len();
            let stood = self.positions[usize::from(!has_gone)].get(&Edit::pointer(&edit.steps[..depth]));
            if let (Step::Index(index), Some(stood)) = (&mut edit.steps[depth], stood) {
                *index = stood.get(*index).copied().unwrap_or(*index);
            }
        }
    }
}

impl Readings {
    /// The roots that both readings have. What cannot be compared is no change.
    pub(crate) fn until(self, later: Self, input: &Value) -> Vec<Root> {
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
                    roots.push(Root::of_readings(source, name, before, after, input));
                }
            }
        }
        roots
    }
}

pub(crate) fn edits_between(root: &Root, input: &[Field]) -> Vec<Edit> {
    let mut edits = diff(root.source, &root.name, [root.before.as_ref(), root.after.as_ref()], input);
    for edit in &mut edits {
        root.locate(edit);
    }
    edits
}
