//! What the audit learns of an app: its routes, and where the ids of its records come from.

pub(super) mod ids;
mod journey;
pub(super) mod learning;
mod linking;

use serde_json::Value;
use wmcp_judge::observer::Noise;
use wmcp_schema::Clues;
use wmcp_types::Step;

pub(super) use self::journey::{Journey, baked};
use super::runner::Reference;
pub(super) use crate::trial::captures::template_of;

#[derive(Default)]
pub(super) struct Model {
    /// The first is where a clean page starts.
    pub routes: Vec<Route>,
    pub handles: Vec<Handle>,
    /// The values in the user's examples, and in the replies of tools that changed nothing.
    pub clues: Clues,
    /// The site's address, as a step goes to it.
    pub home: String,
}

/// A place in the app with tools of its own.
#[derive(Default)]
pub(super) struct Route {
    /// From a clean page.
    pub steps: Vec<Step>,
    /// From its path on.
    pub address: String,
    /// The names of all that it offers.
    pub tools: Vec<String>,
    /// The values in its address and its page, and in the call that led there.
    pub clues: Clues,
    pub noise: Noise,
    /// How many calls lead there.
    pub depth: usize,
}

/// What must be so before a call.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Place {
    pub route: usize,
    /// The records that must have been made or found.
    pub handles: Vec<usize>,
    /// The one of them whose own page the route is.
    pub bound: Option<usize>,
    /// What follows on the route.
    pub steps: Vec<Step>,
    /// The call leaves the route.
    pub leaves: bool,
}

/// The id of a record that each page makes or finds for itself.
#[derive(Debug, Clone)]
pub(super) struct Handle {
    /// What it is captured as.
    pub name: String,
    /// What the app calls it, and the words around it there.
    pub key: String,
    pub context: Vec<String>,
    /// What it was when it was learnt. Inputs are planned with this.
    pub value: Value,
    /// The ids of other records in the same place, which stand for it.
    pub aliases: Vec<Value>,
    /// Its capture as a number if it is text, or else as text, once a field has needed that.
    pub converted: Option<(String, Value)>,
    /// The last of these captures it. A site's or a tool's own set-up steps need none.
    pub calls: Vec<(Place, Step)>,
    pub made: Option<Made>,
}

/// How a record is made. The first call of its handle does that.
#[derive(Debug, Clone)]
pub(super) struct Made {
    pub tool: String,
    pub label: Option<Label>,
    /// The addresses of its own pages, with `{{name}}` for its id.
    pub addresses: Vec<String>,
    /// The call stored it, or sent it to a server.
    pub is_kept: bool,
}

/// A free text by which a new record can be told from the others.
#[derive(Debug, Clone)]
pub(super) struct Label {
    pub path: String,
    /// What a new one is captured as.
    pub name: String,
    /// One that will do for any number of records, unless the app wants each to have its own.
    pub usual: Option<Value>,
}

impl Handle {
    /// One that the user's own set-up steps capture.
    pub fn of_user(name: &str, value: Value) -> Self {
        let (name, key) = (name.to_owned(), name.to_owned());
        Self {
            name,
            key,
            context: Vec::new(),
            value,
            aliases: Vec::new(),
            converted: None,
            calls: Vec::new(),
            made: None,
        }
    }

    pub fn template(&self) -> Value {
        template_of(&self.name).into()
    }

    pub fn label(&self) -> Option<&Label> {
        self.made.as_ref()?.label.as_ref()
    }

    /// Its record has no id, and goes by its label.
    fn is_by_name(&self) -> bool {
        self.label().is_some_and(|label| label.name == self.name)
    }

    /// The reference, if `value` at `path` is this id.
    fn reference(&self, path: &str, value: &Value) -> Option<Reference> {
        let converted = self.converted.as_ref().filter(|(_, own)| own == value).map(|(name, _)| name);
        let name =
            (self.value == *value || self.aliases.contains(value)).then_some(&self.name).or(converted)?;
        Some(Reference { path: path.into(), name: name.clone(), value: value.clone() })
    }
}

impl Model {
    /// A name like `wanted` that no handle has.
    pub fn free_name(&self, wanted: &str) -> String {
        let plain: String =
            wanted.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect();
        let plain =
            if plain.starts_with(|first: char| first.is_ascii_alphabetic()) { plain } else { "id".into() };
        let is_taken = |name: &String| {
            let mut names = self
                .handles
                .iter()
                .flat_map(|handle| handle.label().map(|label| &label.name).into_iter().chain([&handle.name]));
            names.any(|own| own == name)
        };
        let numbered = (2..).map(|number| format!("{plain}{number}"));
        [plain.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
    }

    /// The steps from a clean page to a call of `tool`.
    pub fn setup(&self, place: &Place, tool: &str) -> Vec<Step> {
        let mut journey = Journey::new(self, false);
        journey.enter(place, tool);
        journey.steps
    }

    /// The record that `tool` makes.
    pub fn made_by(&self, tool: &str) -> Option<usize> {
        self.handles.iter().position(|handle| handle.made.as_ref().is_some_and(|made| made.tool == tool))
    }

    /// The same, but for what has only a name and is added to another record, such as a tag. That is a part of the other.
    pub fn record_made_by(&self, tool: &str) -> Option<usize> {
        self.made_by(tool).filter(|handle| {
            let handle = &self.handles[*handle];
            !handle.is_by_name() || handle.calls[0].0.handles.is_empty()
        })
    }

    /// All the values that a tool on `route` may take.
    pub fn clues_on(&self, route: usize) -> Clues {
        if route == 0 {
            self.clues.followed_by(&self.routes[0].clues)
        } else {
            self.routes[route].clues.followed_by(&self.clues).followed_by(&self.routes[0].clues)
        }
    }
}
