//! Temporary browser profiles. Each is locked by its owner, so one left by a killed wmcp can be swept.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use wmcp_os::files;

use crate::BrowserError;

const PREFIX: &str = "wmcp-profile-";
const LOCK: &str = "wmcp.lock";

pub(crate) struct TempProfile {
    path: PathBuf,
    /// Chromium removes its link to this before the socket itself, and may be killed in between.
    socket: Option<PathBuf>,
    lock: Option<File>,
}

impl TempProfile {
    /// An empty profile, or a copy of `original` without its caches.
    pub fn create(original: Option<&Path>) -> Result<Self, BrowserError> {
        let root = std::env::temp_dir();
        sweep(&root);
        let profile =
            Self::create_in(&root).map_err(|source| BrowserError::Profile { path: root, source })?;
        if let Some(original) = original {
            copy_profile(original, &profile.path)
                .map_err(|source| BrowserError::Profile { path: original.into(), source })?;
        }
        Ok(profile)
    }

    fn create_in(root: &Path) -> io::Result<Self> {
        let path = files::private_temp_folder(PREFIX, root)?.keep();
        // It gets its name only once it is held, so a sweep never sees it free.
        let unnamed = path.join("wmcp.locking");
        let lock = File::create(&unnamed)?;
        files::lock(&lock)?;
        fs::rename(unnamed, path.join(LOCK))?;
        Ok(Self { path, socket: None, lock: Some(lock) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// To be called once the browser has started.
    pub fn note_socket(&mut self) {
        self.socket = socket_of(&self.path);
    }
}

impl Drop for TempProfile {
    fn drop(&mut self) {
        // Windows may keep a folder that has an open file.
        drop(self.lock.take());
        remove(&self.path, self.socket.take());
    }
}

/// Removes the profiles whose owner is gone.
fn sweep(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| files::is_free(&lock)) {
            remove(&entry.path(), None);
        }
    }
}

/// Chromium keeps this socket in a folder of its own, and leaves the folder when it is killed.
fn socket_of(profile: &Path) -> Option<PathBuf> {
    fs::read_link(profile.join("SingletonSocket")).ok().filter(|socket| socket.ends_with("SingletonSocket"))
}

fn remove(profile: &Path, socket: Option<PathBuf>) {
    if let Some(socket) = socket.or_else(|| socket_of(profile)) {
        let _ = fs::remove_file(&socket);
        let _ = fs::remove_file(socket.with_file_name("SingletonCookie"));
        let _ = socket.parent().map(fs::remove_dir);
    }
    // A helper process that is still exiting may add a file. The lock then leads the next sweep here.
    if fs::remove_dir_all(profile).or_else(|_| fs::remove_dir_all(profile)).is_err() {
        let _ = File::create(profile.join(LOCK));
    }
}

fn copy_profile(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        let (kind, label) = (entry.file_type()?, name.to_string_lossy());
        if label.contains("Cache") || label.starts_with("Singleton") || [LOCK, "lockfile"].contains(&&*label)
        {
            continue;
        }
        let copied = match (kind.is_dir(), kind.is_file()) {
            (true, _) => copy_profile(&entry.path(), &to.join(&name)),
            (_, true) => fs::copy(entry.path(), to.join(&name)).map(|_| ()),
            _ => Ok(()),
        };
        // A running browser deletes files as we go.
        copied.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_abandoned_profiles_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let held = TempProfile::create_in(root.path()).unwrap();
        let [abandoned, foreign] = ["wmcp-profile-old", "other"].map(|name| root.path().join(name));
        for folder in [&abandoned, &foreign] {
            fs::create_dir(folder).unwrap();
            File::create(folder.join(LOCK)).unwrap();
        }
        sweep(root.path());
        assert!(held.path().exists() && foreign.exists());
        assert!(!abandoned.exists());
    }
}
