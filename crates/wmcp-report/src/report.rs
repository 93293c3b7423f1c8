//! A finished result of any command, and the formats that it can be written in.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wmcp_types::{AuditReport, Coverage, EvalReport, Proof, REPORT_VERSION, Rule, SuiteReport};

/// The JSON Schema of every report.
pub const SCHEMA: &str = include_str!("../../../schemas/report.schema.json");

/// What wmcp's audit, check, test or eval gives as JSON.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Report {
    Audit(Box<AuditReport>),
    Check(Box<Proof>),
    Suite(Box<SuiteReport>),
    Eval(Box<EvalReport>),
    /// An eval of the relay, in webmcp-relay's format.
    #[schemars(schema_with = "relay_schema")]
    Relay(Value),
}

fn relay_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "required": ["startedAt", "finishedAt", "caseCount", "summary"]})
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
}

impl Format {
    /// By its name or its extension, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "json" => Some(Self::Json),
            "xml" | "junit" => Some(Self::Junit),
            "sarif" => Some(Self::Sarif),
            "md" | "markdown" => Some(Self::Markdown),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Junit => "xml",
            Self::Sarif => "sarif",
            Self::Markdown => "md",
            Self::Html => "html",
        }
    }
}

/// What a report refers to and does not hold.
pub trait Project {
    fn rule(&self, id: &str) -> Option<&Rule>;
    /// A file or a URL as a path from the root of the repository.
    fn relative(&self, file: &str) -> String;
    /// The bytes of a PNG file.
    fn png(&self, file: &str) -> Option<Vec<u8>>;
}

#[derive(Debug, thiserror::Error)]
pub enum NotAReport {
    #[error("it is no result of audit, check, test or eval")]
    Unknown,
    #[error("it is of version {0}, which a newer wmcp wrote")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl Report {
    pub fn read(json: Value) -> Result<Self, NotAReport> {
        let has = |field: &str| json.get(field).is_some();
        Ok(match json["version"].as_u64() {
            Some(version) if version > REPORT_VERSION.into() => return Err(NotAReport::Newer(version)),
            _ if has("targets") && has("findings") => Self::Audit(serde_json::from_value(json)?),
            _ if has("toolSurface") => Self::Check(serde_json::from_value(json)?),
            _ if has("tests") && has("summary") => Self::Suite(serde_json::from_value(json)?),
            _ if has("minPassRate") => Self::Eval(serde_json::from_value(json)?),
            _ if has("caseCount") => Self::Relay(json),
            _ => return Err(NotAReport::Unknown),
        })
    }

    /// How much of its run it holds.
    pub fn extent(&self) -> Coverage {
        match self {
            Self::Relay(report) => Coverage::of(report),
            typed => typed.coverage().cloned().unwrap_or_default(),
        }
    }

    /// `None` for a check and for an eval of the relay. `extent` serves every kind.
    pub fn coverage(&self) -> Option<&Coverage> {
        match self {
            Self::Audit(report) => Some(&report.coverage),
            Self::Suite(report) => Some(&report.coverage),
            Self::Eval(report) => Some(&report.coverage),
            Self::Check(_) | Self::Relay(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_published_schema_is_that_of_the_types() {
        let made = json!(schemars::schema_for!(Report));
        if std::env::var_os("WMCP_UPDATE_DOCS").is_some() {
            return std::fs::write(
                concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas/report.schema.json"),
                format!("{made:#}\n"),
            )
            .unwrap();
        }
        assert!(
            serde_json::from_str::<Value>(SCHEMA).unwrap() == made,
            "run this test with WMCP_UPDATE_DOCS=1"
        );
    }
}
