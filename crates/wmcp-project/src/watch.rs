//! Waits for files to change. It looks again and again, which also works on mounts that send no events.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::ProjectError;
use crate::files;

const INTERVAL: Duration = Duration::from_millis(300);

/// The files at or under some paths, as they were at one moment.
#[derive(PartialEq)]
struct Stamps(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

pub struct Watch {
    watched: Watched,
    before: Stamps,
}

impl Watch {
    pub fn start(roots: &[PathBuf], own_files: &[PathBuf]) -> Result<Self, ProjectError> {
        let watched = Watched { roots: roots.into(), ignored: own_files.into() };
        Ok(Self { before: watched.stamps(), watched })
    }

    pub async fn changed(self) {
        self.watched.change_since(&self.before).await;
    }
}

struct Watched {
    pub roots: Vec<PathBuf>,
    /// What the run itself writes.
    pub ignored: Vec<PathBuf>,
}

impl Watched {
    pub fn stamps(&self) -> Stamps {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        let ignored: Vec<PathBuf> = self.ignored.iter().map(|path| absolute(path)).collect();
        // A log of this very run may be among the files.
        let is_source = |path: &PathBuf| {
            !wmcp_types::text::listed(
                "log out sqlite sqlite-wal sqlite-shm db db-wal db-shm",
                &files::extension(path),
            ) && !ignored.iter().any(|own| absolute(path).starts_with(own))
        };
        let stamp = |path: PathBuf| {
            let stamp = std::fs::metadata(&path).and_then(|file| Ok((file.modified()?, file.len())));
            (path, stamp.ok())
        };
        Stamps(self.roots.iter().flat_map(|root| files::under(root)).filter(is_source).map(stamp).collect())
    }

    /// Returns once the files differ from `before` and have then stayed as they are for a moment.
    pub async fn change_since(&self, before: &Stamps) {
        let mut last = self.stamps();
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = self.stamps();
            if now == last && now != *before {
                return;
            }
            last = now;
        }
    }
}
