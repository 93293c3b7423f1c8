//! Why a file of the store cannot be used. The file is left as it is.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} has format version {found}, which is newer than this wmcp knows ({known}). Upgrade wmcp, or name another file", path.display())]
    Newer { path: PathBuf, found: i64, known: i64 },
    #[error("{} is not a {kind} of wmcp or webmcp-relay. Name another file", path.display())]
    Foreign { path: PathBuf, kind: &'static str },
    #[error("cannot use {}: {source}. {}", path.display(), wmcp_os::disk::remedy(source))]
    File { path: PathBuf, source: std::io::Error },
    #[error("cannot use {}: {source}. {}", path.display(), remedy(source))]
    Database { path: PathBuf, source: rusqlite::Error },
    #[error("{} cannot be used: {problem}", path.display())]
    Tool { path: PathBuf, problem: String },
    #[error("there is no home folder to keep data in. Set WMCP_HOME")]
    NoHome,
}

/// Only a file that SQLite finds damaged is called so, since the advice for one loses what it holds.
fn remedy(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "Free some space on its disk",
        Some(ErrorCode::SystemIoFailure) => "Its disk may be full: free some space",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "Check that its folder can be written, and that its disk is not full"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "Another program holds it: try again",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "It is damaged: move it away, and wmcp starts a new one"
        }
        _ => "Name another file",
    }
}

/// Names the file that an operation failed on.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> InFile<T> for rusqlite::Result<T> {
    fn in_file(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Database { path: path.into(), source })
    }
}

impl<T> InFile<T> for std::io::Result<T> {
    fn in_file(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::File { path: path.into(), source })
    }
}
