//! The file that `--baseline` reads and `--update-baseline` writes.

use std::path::Path;

use wmcp_types::AuditReport;
use wmcp_verify::audit::{BASELINE_VERSION, Baseline};

use crate::error::ProjectError;
use crate::files;

const REMEDY: &str = "Make one with `wmcp audit TARGET --update-baseline FILE`";

/// A baseline, or the whole report of an audit.
pub fn read(path: &Path) -> Result<Baseline, ProjectError> {
    let malformed = |problem: String| ProjectError::malformed(files::name_of(path), problem, REMEDY);
    let saved = files::read_json(path).map_err(|error| match error {
        ProjectError::Unreadable { source, .. } => malformed(source.to_string()),
        other => other,
    })?;
    match saved["baseline"].as_u64() {
        Some(version) if version > BASELINE_VERSION.into() => {
            Err(malformed(format!("it is of version {version}, which a newer wmcp wrote")))
        }
        Some(_) => {
            serde_json::from_value(saved).map_err(|error| malformed(format!("it is damaged ({error})")))
        }
        None => serde_json::from_value(saved)
            .map(|report| Baseline::of(&report))
            .map_err(|error| malformed(format!("it is not an audit's report or a baseline ({error})"))),
    }
}

/// Fails before a run starts, if the file holds something else that would be lost.
pub fn check_replaceable(path: &Path) -> Result<(), ProjectError> {
    if !path.metadata().is_ok_and(|file| file.len() > 0) || read(path).is_ok() {
        return Ok(());
    }
    Err(ProjectError::malformed(
        files::name_of(path),
        "it exists, and is no baseline",
        "Remove it, or choose another name",
    ))
}

pub fn write(path: &Path, report: &AuditReport) -> Result<(), ProjectError> {
    files::write(path, &Baseline::of(report).to_text())
}
