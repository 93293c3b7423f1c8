//! What the rules about registering tools are given.

use wmcp_types::{Source, Tool};

/// How a page that has just loaded registered its tools.
pub struct Registration<'a> {
    pub tools: Vec<&'a Tool>,
    /// The names of those that came through `navigator.modelContext`.
    pub legacy_tools: &'a [String],
    pub rejected: Vec<Rejected<'a>>,
    pub form_warnings: Vec<FormWarning<'a>>,
}

/// A call of `registerTool` that the browser rejected.
pub struct Rejected<'a> {
    pub name: &'a str,
    pub error: &'a str,
    pub source: Option<Source>,
}

/// One of Chromium's own warnings about a form tool.
pub struct FormWarning<'a> {
    /// Such as `ParameterMissingName`.
    pub kind: &'a str,
    pub tool: Option<&'a str>,
    /// The start tag of the offending element.
    pub element: &'a str,
}
