//! A tool as a page defines it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A WebMCP tool definition. Every string in it comes from the page and is untrusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Tool {
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub input_schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    pub annotations: Annotations,
    pub kind: ToolKind,
    /// URL of the document that registered the tool.
    pub frame: String,
    pub source: Option<Source>,
    /// Where a source map puts `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_source: Option<Source>,
    /// As the script of `source` names its map.
    #[serde(skip)]
    pub source_map: Option<std::sync::Arc<str>>,
    /// Why the schema that the page gave never reaches an agent, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_dropped: Option<String>,
    /// The steps after which the tool appears, if a newly loaded page lacks it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reached_by: Vec<crate::Step>,
    /// Set on a custom tool.
    #[serde(flatten)]
    pub authorship: Option<crate::Authorship>,
}

/// The hints of a tool, under the page's names. The aliases are the debugging protocol's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Annotations {
    #[serde(alias = "readOnly")]
    pub read_only_hint: bool,
    #[serde(alias = "untrustedContent")]
    pub untrusted_content_hint: bool,
    #[serde(alias = "consequential")]
    pub consequential_hint: bool,
    pub debugging: bool,
    /// Set on a form that submits itself (`toolautosubmit`).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub autosubmit: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Registered from a script.
    #[default]
    Imperative,
    /// A `<form toolname>`.
    Declarative,
}

/// Where a tool is defined. Serializes as `file:line`, or `file:line:column` in minified code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", from = "String")]
pub struct Source {
    pub file: String,
    /// Counted from 1.
    pub line: Option<u32>,
    /// Counted from 1.
    pub column: Option<u32>,
}

/// Past this column a line number alone does not help anyone find the place.
const MINIFIED_COLUMN: u32 = 300;

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.column) {
            (Some(line), Some(column)) if column > MINIFIED_COLUMN => {
                write!(f, "{}:{line}:{column}", self.file)
            }
            (Some(line), _) => write!(f, "{}:{line}", self.file),
            (None, _) => f.write_str(&self.file),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        fn split_number(text: &str) -> Option<(&str, u32)> {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest, number.parse().ok()?))
        }
        let Some((rest, last)) = split_number(&text) else {
            return Self { file: text, line: None, column: None };
        };
        match split_number(rest) {
            Some((file, line)) => Self { file: file.into(), line: Some(line), column: Some(last) },
            None => Self { file: rest.into(), line: Some(last), column: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_survives_its_text_form() {
        for text in ["app.js:12", "http://localhost:3000/a.js:1:9000", "http://localhost:3000/", "index.html"]
        {
            assert_eq!(Source::from(text.to_owned()).to_string(), text);
        }
    }
}
