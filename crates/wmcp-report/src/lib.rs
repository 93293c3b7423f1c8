//! Renders a finished result. Everything that a page said is escaped on its way out.

mod changes;
mod digest;
mod html;
mod junit;
mod markdown;
pub mod merge;
mod relay_eval;
mod render;
mod report;
mod sarif;
pub mod terminal;
mod words;

use serde_json::Value;
use wmcp_types::text::escape_hidden;

pub use self::html::THEME;
pub use self::report::{Format, NotAReport, Project, Report, SCHEMA};

/// Indented JSON in which no character can steer a terminal.
pub fn json(value: &Value) -> String {
    inert(&format!("{value:#}"))
}

/// The same of a result, which is not copied on the way.
pub fn json_of(result: &impl serde::Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(result).map(|text| inert(&text))
}

/// The same on one line.
pub fn json_line(value: &Value) -> String {
    escape_hidden(&value.to_string())
}

/// Keeps line feeds, and writes every other hidden character as an escape. XML forbids two more.
fn inert(text: &str) -> String {
    let mut lines = String::with_capacity(text.len());
    for line in text.split('\n') {
        lines += &escape_hidden(line).replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        lines.push('\n');
    }
    lines.pop();
    lines
}
