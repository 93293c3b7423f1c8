//! `--report`: a result saved in the format that its file's name says.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde::Serialize;
use wmcp_report::{Format, Project, Report};
use wmcp_types::{AuditReport, Rule};

use crate::error::ProjectError;
use crate::files;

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

pub fn read_baseline(path: &Path) -> Result<AuditReport, ProjectError> {
    let remedy = "Make one with `wmcp audit TARGET --json > FILE`";
    let saved = files::read_json(path).map_err(|error| match error {
        ProjectError::Unreadable { name, source } => ProjectError::malformed(name, source, remedy),
        other => other,
    })?;
    serde_json::from_value(saved).map_err(|error| {
        ProjectError::malformed(
            files::name_of(path),
            format!("it is not an audit's report ({error})"),
            remedy,
        )
    })
}

/// One file that cannot be written does not stop the others.
pub fn save(paths: &[PathBuf], result: &impl Serialize) -> Result<(), ProjectError> {
    if paths.is_empty() {
        return Ok(());
    }
    let report = Report::read(serde_json::json!(result))
        .map_err(|error| ProjectError::malformed("--report", error, "Use --json"))?;
    let written: Vec<_> =
        paths.iter().map(|path| files::write(path, &render(&report, format_of(path)?))).collect();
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

#[derive(Default)]
struct WorkingFolder {
    files: OnceCell<Vec<PathBuf>>,
}

impl WorkingFolder {
    /// The file of this name, or else the only one whose path ends so.
    fn find(&self, name: &str) -> Option<PathBuf> {
        Path::new(name).canonicalize().ok().or_else(|| {
            let all = self.files.get_or_init(|| files::under(Path::new(".")));
            let mut alike = all.iter().filter(|path| path.ends_with(name));
            alike.next().filter(|_| alike.next().is_none())?.canonicalize().ok()
        })
    }
}

impl Project for WorkingFolder {
    fn rule(&self, id: &str) -> Option<&Rule> {
        wmcp_judge::rules::all().into_iter().find(|rule| rule.id == id)
    }

    /// Code scanning takes only paths, so a URL stands for the file at its path.
    fn relative(&self, file: &str) -> String {
        let url = url::Url::parse(file).ok().filter(url::Url::has_host);
        let of_url = url.map(|url| {
            percent_encoding::percent_decode_str(url.path().trim_start_matches('/'))
                .decode_utf8_lossy()
                .into_owned()
        });
        let name = of_url.map_or(file.into(), |path| {
            if path.is_empty() || path.ends_with('/') { path + "index.html" } else { path }
        });
        let Some(path) = self.find(&name) else { return name };
        let root = path
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .map(Path::to_owned)
            .or_else(|| Path::new(".").canonicalize().ok());
        root.and_then(|root| Some(path.strip_prefix(root).ok()?.display().to_string())).unwrap_or(name)
    }

    fn png(&self, file: &str) -> Option<Vec<u8>> {
        let is_file = Path::new(file).is_file() && files::extension(Path::new(file)) == "png";
        is_file.then(|| std::fs::read(file).ok()).flatten().filter(|bytes| bytes.starts_with(b"\x89PNG"))
    }
}
