//! Waits for files to change.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{Config, Event, PollWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;
use wmcp_types::text::listed;

use crate::error::ProjectError;
use crate::files;

const INTERVAL: Duration = Duration::from_millis(300);
/// Longer than [`INTERVAL`], so that one look has found nothing new.
const QUIET: Duration = Duration::from_millis(400);
/// A log or a database of this very run may be among the files.
const BY_PRODUCTS: &str = "log out sqlite sqlite-wal sqlite-shm db db-wal db-shm";

/// Notes every change from its start. It polls, which also works on mounts that send no events.
pub struct Watch {
    changes: mpsc::Receiver<()>,
    _watcher: PollWatcher,
}

impl Watch {
    /// Watches what is at or under `roots`. `own_files` are the files and folders that the run itself writes.
    pub fn start(roots: &[PathBuf], own_files: &[PathBuf]) -> Result<Self, ProjectError> {
        let absolute = |paths: &[PathBuf]| paths.iter().flat_map(std::path::absolute).collect::<Vec<_>>();
        let scope = Scope { roots: absolute(roots), own_files: absolute(own_files) };
        // Each folder by itself, since a recursive watch would read all of `node_modules` again and again.
        let entries = scope.roots.iter().flat_map(|root| files::walk(root));
        let places: Vec<_> =
            entries.filter(|entry| entry.depth() == 0 || entry.file_type().is_dir()).collect();

        let (sender, changes) = mpsc::channel(1);
        let on_event = move |event: notify::Result<Event>| {
            if event.is_ok_and(|event| scope.is_changed_by(&event)) {
                let _ = sender.try_send(());
            }
        };
        let mut watcher = PollWatcher::new(on_event, Config::default().with_poll_interval(INTERVAL))
            .map_err(|error| ProjectError::Watch(io::Error::other(error)))?;
        for place in places {
            // One that has just gone needs no watching.
            let _ = watcher.watch(place.path(), RecursiveMode::NonRecursive);
        }
        Ok(Self { changes, _watcher: watcher })
    }

    /// Returns once a file has changed, and all have then stayed as they are for a moment.
    pub async fn changed(mut self) {
        self.changes.recv().await;
        while let Ok(Some(())) = tokio::time::timeout(QUIET, self.changes.recv()).await {}
    }
}

/// Its paths are absolute.
struct Scope {
    roots: Vec<PathBuf>,
    own_files: Vec<PathBuf>,
}

impl Scope {
    /// A folder counts only when it is new, since its files are not watched yet.
    fn is_changed_by(&self, event: &Event) -> bool {
        event.paths.iter().any(|path| self.is_source(path) && (event.kind.is_create() || !path.is_dir()))
    }

    fn is_source(&self, path: &Path) -> bool {
        let is_foreign = files::is_foreign(path) && !self.roots.iter().any(|root| root == path);
        let is_own = self.own_files.iter().any(|own| path.starts_with(own) || own.starts_with(path));
        !is_foreign && !is_own && !listed(BY_PRODUCTS, &files::extension(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_run_writes_is_no_source() {
        let scope = Scope {
            roots: vec!["/site".into(), "/site/.wmcp.toml".into()],
            own_files: vec!["/site/results".into(), "/site/reports/tests.xml".into()],
        };
        for name in ["index.html", "js/cart.js", ".wmcp.toml", "reports/notes.md"] {
            assert!(scope.is_source(&Path::new("/site").join(name)), "{name}");
        }
        for name in ["results/a.png", "reports", "reports/tests.xml", "run.log", ".git", "node_modules"] {
            assert!(!scope.is_source(&Path::new("/site").join(name)), "{name}");
        }
    }
}
