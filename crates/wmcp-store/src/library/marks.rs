//! Which tools are suspected of rot, and how each last failed.
//! This is kept apart from the library, so a failed call changes no file under git.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Saved, digest};
use crate::error::InFile;
use crate::{StoreError, places};

#[derive(Debug, Clone)]
pub struct Marks(PathBuf);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastFailure {
    pub time: String,
    pub error: String,
}

impl Marks {
    pub fn in_home() -> Result<Self, StoreError> {
        Ok(Self(places::home()?.join("stale")))
    }

    /// A mark is for one proof of one body, so a tool that is registered again or pulled with a fix has none.
    fn path(&self, tool: &Saved) -> PathBuf {
        self.0.join(digest(&format!(
            "{}\n{}\n{:?}\n{}",
            tool.origin,
            tool.spec.name,
            (tool.spec.created_at, tool.spec.last_verified),
            tool.body
        )))
    }

    pub fn has(&self, tool: &Saved) -> bool {
        self.path(tool).exists()
    }

    pub fn set(&self, tool: &Saved) -> Result<(), StoreError> {
        self.write(self.path(tool), &format!("{} {}\n", tool.origin, tool.spec.name))
    }

    pub fn clear(&self, tool: &Saved) {
        let _ = std::fs::remove_file(self.path(tool));
    }

    /// It outlasts the mark and later proofs, but not a change of the body.
    fn failure_path(&self, tool: &Saved) -> PathBuf {
        let name = digest(&format!("{}\n{}\n{}", tool.origin, tool.spec.name, tool.body));
        self.0.join(format!("{name}.failure.json"))
    }

    pub fn note_failure(&self, tool: &Saved, error: &str) -> Result<(), StoreError> {
        let failure = LastFailure { time: crate::now(), error: error.into() };
        self.write(self.failure_path(tool), &serde_json::json!(failure).to_string())
    }

    pub fn last_failure(&self, tool: &Saved) -> Option<LastFailure> {
        serde_json::from_slice(&std::fs::read(self.failure_path(tool)).ok()?).ok()
    }

    fn write(&self, path: PathBuf, text: &str) -> Result<(), StoreError> {
        wmcp_os::disk::replace_private(&path, text.as_bytes()).in_file(&self.0)
    }
}
