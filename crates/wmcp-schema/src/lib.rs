//! Pure work on tool definitions: valid inputs, probes and lint. Nothing here needs a browser.

mod aliases;
mod clues;
pub mod contract;
mod cost;
pub mod edges;
mod gate;
mod inputs;
pub mod lint;
mod matcher;
mod pattern;
mod portable;
mod probes;
mod quoted;
mod satisfy;
mod scalars;
mod schema;
mod search;
mod sensible;
mod shape;
mod signature;
mod spread;
pub mod verbs;
mod walk;

pub use aliases::{Aliases, is_plain_field};
pub use clues::Clues;
pub use cost::tool_coverage;
pub use gate::{Gate, Problem, Validity};
pub use inputs::{Choice, Draft, Fill, InputMaker, Picks};
pub use matcher::{BadPattern, Matcher, Mismatch, same_value};
pub use portable::{looks_around, visit_places};
pub use probes::{Mutation, PlannedProbe, plan_probes};
pub use satisfy::Unsatisfied;
pub use schema::{Defect, Schema, SchemaError};
pub use search::{Runaway, escape_pattern};
pub use signature::{signature, type_of};
pub use spread::Spread;

/// A built-in regular expression, compiled on first use.
#[doc(hidden)]
#[macro_export]
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: ::std::sync::LazyLock<::regex::Regex> =
            ::std::sync::LazyLock::new(|| ::regex::Regex::new($pattern).expect("a valid built-in pattern"));
        &*COMPILED
    }};
}
