//! Where an agent may go, and which files it may touch.

use std::path::{Component, Path, PathBuf};

use url::Url;
use wmcp_schema::regex;
use wmcp_types::net::{is_allowed, is_loopback};

use crate::{RelayError, RelayOptions};

pub(crate) const BLANK: &str = "about:blank";

impl RelayOptions {
    /// The URL to open for what an agent wrote. Without a scheme, it is https unless it is loopback or has a port.
    pub(crate) fn permitted_url(&self, given: &str) -> Result<String, RelayError> {
        let given = given.trim();
        let has_port = regex!(r"^[\w.\[\]:-]+:\d+([/?#]|$)").is_match(given);
        let has_scheme = !has_port && regex!(r"^[A-Za-z][A-Za-z\d+-]*:").is_match(given);
        let full = if has_scheme {
            given.to_owned()
        } else if given.starts_with(['/', '.']) {
            return Err(RelayError::NotUrl(given.into()));
        } else if has_port || is_loopback(&format!("http://{given}")) {
            format!("http://{given}")
        } else {
            format!("https://{given}")
        };
        let url = Url::parse(&full).map_err(|_| RelayError::NotUrl(wmcp_types::text::clip(given, 200)))?;
        match url.scheme() {
            "http" | "https" => self.check_origin(url.as_str())?,
            "javascript" => return Err(RelayError::NotUrl("javascript:…".into())),
            scheme
                if url.as_str() == BLANK
                    || self.allowed_schemes.iter().any(|allowed| allowed.trim_end_matches(':') == scheme) => {
            }
            scheme => return Err(RelayError::Scheme(scheme.into())),
        }
        Ok(url.into())
    }

    pub(crate) fn check_origin(&self, url: &str) -> Result<(), RelayError> {
        let barred =
            wmcp_types::net::origin_of(url).filter(|_| !is_allowed(&self.browser.allowed_origins, url));
        barred.map_or(Ok(()), |origin| Err(RelayError::Origin(origin)))
    }

    pub(crate) fn check_scripts(&self) -> Result<(), RelayError> {
        if self.allow_scripts { Ok(()) } else { Err(RelayError::Scripts) }
    }

    /// The real path of a file in `--files-dir`, which need not exist. Links are followed first.
    pub(crate) fn permitted_path(&self, given: &str) -> Result<PathBuf, RelayError> {
        let folder = self.files_dir.as_deref().ok_or(RelayError::NoFilesDir)?;
        let real = |path: &Path| {
            wmcp_os::paths::real(path).map_err(|source| RelayError::File { path: given.into(), source })
        };
        let folder = real(folder)?;
        let path = folder.join(given);
        let outside = || RelayError::OutsideFilesDir { path: given.into(), folder: folder.clone() };
        let existing =
            path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).ok_or_else(outside)?;
        let rest = path.strip_prefix(existing).map_err(|_| outside())?;
        let resolved: PathBuf = real(existing)?.components().chain(rest.components()).collect();
        let is_inside = resolved.starts_with(&folder)
            && rest.components().all(|part| matches!(part, Component::Normal(_)));
        if is_inside { Ok(resolved) } else { Err(outside()) }
    }

    /// The same for a file that must exist.
    pub(crate) fn existing_file(&self, given: &str) -> Result<PathBuf, RelayError> {
        let path = self.permitted_path(given)?;
        if path.is_file() {
            Ok(path)
        } else {
            Err(RelayError::File { path: given.into(), source: std::io::ErrorKind::NotFound.into() })
        }
    }

    /// Returns the real path.
    pub(crate) fn save(&self, given: &str, bytes: &[u8]) -> Result<PathBuf, RelayError> {
        let path = self.permitted_path(given)?;
        let written = wmcp_os::disk::replace(&path, bytes);
        written.map(|()| path).map_err(|source| RelayError::File { path: given.into(), source })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_pages_open() {
        let url = |given| RelayOptions::default().permitted_url(given).ok();
        assert_eq!(
            ["shop.test/a", " localhost:3000", "localhost", BLANK].map(|given| url(given).unwrap()),
            ["https://shop.test/a", "http://localhost:3000/", "http://localhost/", BLANK]
        );
        for given in [
            "file:///a",
            "FILE:/a",
            "javascript:1+1",
            "java\nscript:x",
            "data:text/html,x",
            "chrome://version",
            "view-source:http://a.test",
            "/a/b",
            "",
        ] {
            assert_eq!(url(given), None, "{given}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_path_cannot_leave_the_folder() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(elsewhere.path(), folder.path().join("link")).unwrap();
        std::os::unix::fs::symlink(elsewhere.path().join("new"), folder.path().join("dangling")).unwrap();
        let options = RelayOptions { files_dir: Some(folder.path().into()), ..RelayOptions::default() };
        assert!(options.save("new/a.txt", b"a").unwrap().ends_with("new/a.txt"));
        for path in [
            "../a",
            "missing/../../a",
            "link/a",
            "dangling",
            &elsewhere.path().join("a").display().to_string(),
        ] {
            assert!(options.save(path, b"a").is_err(), "{path}");
        }
    }
}
