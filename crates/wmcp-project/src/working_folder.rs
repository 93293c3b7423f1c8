//! The files of the working folder, as reports and source maps name them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use wmcp_os::paths::{portable, real};
use wmcp_report::Project;
use wmcp_types::Rule;

use crate::files;

/// A URL stands for the file at its path.
pub(crate) fn path_in(file: &str) -> String {
    let Some(url) = url::Url::parse(file).ok().filter(url::Url::has_host) else { return file.into() };
    let path = percent_encoding::percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
    if path.is_empty() || path.ends_with('/') { format!("{path}index.html") } else { path.into() }
}

#[derive(Default)]
pub(crate) struct WorkingFolder {
    files: OnceCell<Vec<PathBuf>>,
}

impl WorkingFolder {
    /// What `find` gives, from the working folder on, if it lies within that.
    pub fn inside(&self, name: &str) -> Option<PathBuf> {
        let found = self.find(name).filter(|path| path.is_file())?;
        found.strip_prefix(real(".").ok()?).ok().map(Path::to_owned)
    }

    /// The file of this name, or else the only one whose path ends so.
    fn find(&self, name: &str) -> Option<PathBuf> {
        real(name).ok().or_else(|| {
            let all = self.files.get_or_init(|| files::under(Path::new(".")));
            let mut alike = all.iter().filter(|path| path.ends_with(name));
            real(alike.next().filter(|_| alike.next().is_none())?).ok()
        })
    }
}

impl Project for WorkingFolder {
    fn rule(&self, id: &str) -> Option<&Rule> {
        wmcp_judge::rules::all().into_iter().find(|rule| rule.id == id)
    }

    /// Code scanning takes only paths.
    fn relative(&self, file: &str) -> String {
        let name = path_in(file);
        let Some(path) = self.find(&name) else { return name };
        let root = path
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .map(Path::to_owned)
            .or_else(|| real(".").ok());
        root.and_then(|root| path.strip_prefix(root).ok().map(portable)).unwrap_or(name)
    }

    fn png(&self, file: &str) -> Option<Vec<u8>> {
        let is_file = Path::new(file).is_file() && files::extension(Path::new(file)) == "png";
        is_file.then(|| std::fs::read(file).ok()).flatten().filter(|bytes| bytes.starts_with(b"\x89PNG"))
    }
}
