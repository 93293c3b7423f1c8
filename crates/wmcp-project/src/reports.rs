//! `--report`: a result saved in the format that its file's name says.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use serde::Serialize;
use wmcp_report::{Format, Report};

use crate::error::ProjectError;
use crate::files;
use crate::working_folder::WorkingFolder;

fn format_of(path: &Path) -> Result<Format, ProjectError> {
    let is_sarif = path.to_string_lossy().ends_with(".sarif.json");
    Format::named(&if is_sarif { "sarif".into() } else { files::extension(path) }).ok_or_else(|| {
        ProjectError::malformed(
            files::name_of(path),
            "its format is unknown",
            "End its name in .json, .xml (JUnit), .sarif, .md or .html",
        )
    })
}

/// Fails before a run starts, on a name that says no format or a place where no file can be.
pub fn check(paths: &[PathBuf]) -> Result<(), ProjectError> {
    for path in paths {
        format_of(path)?;
        let Some(place) = path.ancestors().find(|place| place.exists()) else { continue };
        let must_be_folder = place != path;
        if place.is_dir() != must_be_folder {
            let problem = format!("{} is in the way", place.display());
            return Err(ProjectError::malformed(files::name_of(path), problem, "Choose another name"));
        }
    }
    Ok(())
}

pub fn has_html(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| matches!(format_of(path), Ok(Format::Html)))
}

/// One file that cannot be written does not stop the others.
pub fn save(paths: &[PathBuf], result: &impl Serialize) -> Result<(), ProjectError> {
    let unusable = |problem: String| ProjectError::malformed("--report", problem, "Use --json");
    let report = LazyCell::new(|| Report::read(serde_json::json!(result)));
    // JSON is written from the result itself, whose large outputs then stay text.
    let text = |format| match format {
        Format::Json => Ok(wmcp_report::json_of(result).map_err(|error| unusable(error.to_string()))? + "\n"),
        _ => {
            report.as_ref().map(|report| render(report, format)).map_err(|error| unusable(error.to_string()))
        }
    };
    let written: Vec<_> = paths.iter().map(|path| files::write(path, &text(format_of(path)?)?)).collect();
    written.into_iter().collect()
}

pub fn read(path: &Path) -> Result<Report, ProjectError> {
    Report::read(files::read_json(path)?).map_err(|error| {
        ProjectError::malformed(files::name_of(path), error, "Save one with --report FILE.json")
    })
}

pub fn render(report: &Report, format: Format) -> String {
    report.render(format, &WorkingFolder::default())
}
