//! Renders a finished result. Everything that a page said is escaped on its way out.

mod changes;
mod digest;
mod html;
mod json;
mod junit;
mod markdown;
pub mod merge;
mod relay_eval;
mod render;
mod report;
mod sarif;
pub mod terminal;
mod words;

pub use self::html::THEME;
use self::json::inert;
pub use self::json::{Layout, json, json_line, json_of, write_json};
pub use self::report::{Format, NotAReport, Project, Report, SCHEMA};
