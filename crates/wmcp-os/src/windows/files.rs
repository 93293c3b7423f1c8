//! Locks, permissions and renames. A new file has its folder's permissions, which are private in a user's own folders.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::api::{self, Lock};

pub const NULL: &str = "NUL";

pub fn lock(file: &File) -> io::Result<()> {
    api::lock(file, Lock::Exclusive)
}

pub fn unlock(file: &File) -> io::Result<()> {
    api::unlock(file)
}

pub fn is_free(file: &File) -> bool {
    api::lock(file, Lock::SharedAtOnce).is_ok()
}

pub fn private_file() -> OpenOptions {
    File::options()
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub fn private_temp_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    TempDir::with_prefix_in(prefix, parent)
}

pub fn exchange(_one: &Path, _other: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
