//! Writes a file so that a full disk or a kill leaves the old one, or the whole new one.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Creates the folder too. A link is followed, and an earlier file keeps its permissions.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let earlier = fs::metadata(path).ok().filter(Metadata::is_file);
    if earlier.is_some() {
        // A file that may not be written may not be replaced either.
        File::options().write(true).open(path)?;
    }
    write(File::options(), earlier.map(|earlier| earlier.permissions()), path, content)
}

/// The same for a secret. On Unix only its owner can read it; on Windows it has its folder's permissions.
pub fn replace_private(path: &Path, content: &[u8]) -> io::Result<()> {
    write(crate::files::private_file(), None, path, content)
}

/// What a person can do about a file that cannot be read or written.
pub fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some space on its disk",
        ErrorKind::FileTooLarge => "Raise the limit on the size of files",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "Check its permissions, and those of its folder"
        }
        _ => "Check the path",
    }
}

fn write(mut options: OpenOptions, kept: Option<Permissions>, path: &Path, content: &[u8]) -> io::Result<()> {
    // A device or a pipe has nothing to lose.
    if fs::metadata(path).is_ok_and(|earlier| !earlier.is_file()) {
        return fs::write(path, content);
    }
    let path = linked(std::path::absolute(path)?);
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let create = |name: &Path| options.write(true).create_new(true).open(name);
    let (mut file, name) = tempfile::Builder::new().prefix(".wmcp-").make_in(folder, create)?.into_parts();
    if let Some(permissions) = kept {
        // Some file systems have none.
        let _ = file.set_permissions(permissions);
    }
    file.write_all(content)?;
    file.sync_all()?;
    drop(file);
    Ok(name.persist(path)?)
}

/// Where its links lead, though nothing may be there yet.
fn linked(path: PathBuf) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path), next).take(MAX_LINKS).last().unwrap_or_default()
}
