//! The results of the tools with which an agent writes tools.

use serde::Serialize;
use wmcp_browser::Discovery;
use wmcp_store::library::LastFailure;
use wmcp_types::{Registration, Reproof, Spec, Standing};

use super::Advised;

#[derive(Serialize)]
pub(crate) struct AuthoringResult {
    #[serde(flatten)]
    pub outcome: Authored,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Authored {
    Discovered(Box<Discovery>),
    Registered(Registration),
    Unregistered { unregistered: String },
    Read(Box<SavedTool>),
    Reproved(Reproof),
}

impl Authored {
    pub fn is_disproof(&self) -> bool {
        match self {
            Self::Registered(registration) => registration.error.is_some(),
            Self::Reproved(reproof) => reproof.status != Standing::Proved,
            Self::Discovered(_) | Self::Unregistered { .. } | Self::Read(_) => false,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedTool {
    pub spec: Spec,
    pub body: String,
    pub proven: bool,
    pub stale_suspect: bool,
    pub last_failure: Option<LastFailure>,
}

impl Advised for AuthoringResult {
    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        match &mut self.outcome {
            Authored::Registered(registration) => Some(&mut registration.warnings),
            _ => None,
        }
    }
}
