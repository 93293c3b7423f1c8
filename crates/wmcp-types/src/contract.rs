//! The result of `wmcp diff`.

use serde::{Deserialize, Serialize};

use crate::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    Compatible,
    /// It may break a caller, and that could not be decided.
    Unknown,
    Breaking,
}

/// One difference between two versions of a page's tools.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContractChange {
    pub tool: String,
    /// JSON Pointer of the field, with `*` for any item or entry. Empty for the tool or its whole input or output.
    pub path: String,
    /// A keyword of the schema, the name of an annotation, or `tool`, `field`, `title` or `description`.
    /// `outputSchema` for every change of the output.
    pub subject: String,
    pub impact: Impact,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContractDiff {
    pub version: u32,
    pub breaking: bool,
    pub changes: Vec<ContractChange>,
}

impl ContractDiff {
    pub fn new(changes: Vec<ContractChange>) -> Self {
        let breaking = changes.iter().any(|change| change.impact == Impact::Breaking);
        Self { version: crate::REPORT_VERSION, breaking, changes }
    }

    pub fn outcome(&self) -> Outcome {
        match self.changes.iter().map(|change| change.impact).max() {
            Some(Impact::Breaking) => Outcome::Failed,
            Some(Impact::Unknown) => Outcome::CouldNotTell,
            _ => Outcome::Passed,
        }
    }
}
