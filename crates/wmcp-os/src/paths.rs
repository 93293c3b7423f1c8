//! Paths in the forms that other programs, and other systems, understand.

use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// Absolute, and with its links followed. On Windows it lacks the `\\?\` of `Path::canonicalize`, whose question mark
/// would be taken for the start of a query.
pub fn real(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// With forward slashes, so that a report, a baseline or a test file is the same from every system.
pub fn portable(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
