//! Opens a SQLite file that many processes write, knows its format version, and never writes to webmcp-relay's.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::StoreError;
use crate::error::InFile;
use crate::pending::Pending;

const WAIT_FOR_WRITER: Duration = Duration::from_secs(15);
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const APPLICATION_ID_AT: usize = 68;

pub(crate) struct Format {
    pub kind: &'static str,
    pub application_id: i32,
    /// The statements that lead from each version to the next. Their number is the current version.
    pub migrations: &'static [&'static str],
    /// The table that marks webmcp-relay's file of this kind, and the newest version of it that is known.
    pub peer: (&'static str, i64),
}

pub(crate) struct Database {
    pub connection: Connection,
    pub path: PathBuf,
    pub pending: Pending,
}

impl Database {
    /// `apply` writes one of the pending records.
    pub fn commit_pending<T: DeserializeOwned>(
        &self,
        apply: impl Fn(T) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        self.pending.commit(&self.connection, apply)?.in_file(&self.path)
    }
}

/// A private copy of a file, which can be read without touching the original.
pub(crate) struct Copy {
    pub connection: Connection,
    pub is_ours: bool,
    _folder: TempDir,
}

/// The time, as it is stored.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    PathBuf::from_iter([[path.as_os_str(), suffix.as_ref()].join("".as_ref())])
}

impl Format {
    /// Opens or creates the file. If it is webmcp-relay's, one beside it is used instead, and its copy is returned too.
    pub fn open(&self, path: &Path) -> Result<(Database, Option<Copy>), StoreError> {
        match self.application_id_of(path)? {
            Some(id) if id != self.application_id => {
                let copy = self.copy(path)?;
                let own = if copy.is_ours { path.to_owned() } else { path.with_extension("wmcp.sqlite") };
                Ok((self.open_own(&own)?, Some(copy).filter(|copy| !copy.is_ours)))
            }
            _ => Ok((self.open_own(path)?, None)),
        }
    }

    /// Read from the header, since SQLite itself may write to a file that it opens. `None` if there is no file yet.
    fn application_id_of(&self, path: &Path) -> Result<Option<i32>, StoreError> {
        let mut header = Vec::new();
        match File::open(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            file => file.and_then(|file| file.take(100).read_to_end(&mut header)).in_file(path)?,
        };
        match header.get(APPLICATION_ID_AT..).and_then(<[u8]>::first_chunk) {
            Some(id) if header.starts_with(SQLITE_MAGIC) => Ok(Some(i32::from_be_bytes(*id))),
            _ if header.is_empty() => Ok(None),
            _ => Err(StoreError::Foreign { path: path.into(), kind: self.kind }),
        }
    }

    /// Fails unless the file is of this kind, and of a version that is known.
    pub fn copy(&self, path: &Path) -> Result<Copy, StoreError> {
        self.application_id_of(path)?;
        let folder = tempfile::tempdir().in_file(&std::env::temp_dir())?;
        let copied = folder.path().join("copy");
        // Written anew, so that the copy of a read-only file can be recovered.
        let copy_file =
            |from: &Path, to: &Path| std::io::copy(&mut File::open(from)?, &mut File::create(to)?);
        copy_file(path, &copied).in_file(path)?;
        // What was written last is still in the log.
        let _ = copy_file(&beside(path, "-wal"), &beside(&copied, "-wal"));
        let connection = Connection::open(&copied).in_file(path)?;
        let id: i32 =
            connection.pragma_query_value(None, "application_id", |row| row.get(0)).in_file(path)?;
        let count = |filter: &str| {
            connection
                .query_row("SELECT count(*) FROM sqlite_schema WHERE name LIKE ?1", [filter], |row| {
                    row.get::<_, i64>(0)
                })
                .in_file(path)
        };
        let is_ours = id == self.application_id || (id == 0 && count("%")? == 0);
        if is_ours {
            self.version_of(&connection, path)?;
        } else if id != 0 || count(self.peer.0)? == 0 {
            return Err(StoreError::Foreign { path: path.into(), kind: self.kind });
        } else if count("meta")? > 0 {
            let select = "SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'version'";
            let found =
                connection.query_row(select, [], |row| row.get(0)).optional().in_file(path)?.unwrap_or(0);
            if found > self.peer.1 {
                return Err(StoreError::Newer { path: path.into(), found, known: self.peer.1 });
            }
        }
        Ok(Copy { connection, is_ours, _folder: folder })
    }

    fn version_of(&self, connection: &Connection, path: &Path) -> Result<usize, StoreError> {
        let found: i64 =
            connection.pragma_query_value(None, "user_version", |row| row.get(0)).in_file(path)?;
        let known = self.migrations.len();
        usize::try_from(found).ok().filter(|version| *version <= known).ok_or(StoreError::Newer {
            path: path.into(),
            found,
            known: known as i64,
        })
    }

    fn open_own(&self, path: &Path) -> Result<Database, StoreError> {
        create_private(path).in_file(path)?;
        let mut connection = Connection::open(path).in_file(path)?;
        connection.busy_timeout(WAIT_FOR_WRITER).in_file(path)?;
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        if self.version_of(&connection, path)? < self.migrations.len() {
            let transaction = connection.transaction().in_file(path)?;
            // Another process may have got there first.
            let steps = self.migrations[self.version_of(&transaction, path)?..].join(";");
            let marks = format!(
                "PRAGMA application_id = {}; PRAGMA user_version = {}",
                self.application_id,
                self.migrations.len()
            );
            transaction
                .execute_batch(&format!("{steps}; {marks}"))
                .and_then(|()| transaction.commit())
                .in_file(path)?;
        }
        use_log(&connection).in_file(path)?;
        Ok(Database { connection, path: path.into(), pending: Pending::at(beside(path, "-pending")) })
    }
}

/// With a write-ahead log, a commit outlives a killed process and needs no flush to the disk.
fn use_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = std::time::Instant::now() + WAIT_FOR_WRITER;
    loop {
        // SQLite does not wait by itself when two processes switch at once.
        match connection
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512")
        {
            Err(error)
                if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
                    && std::time::Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            other => return other,
        }
    }
}

/// The files hold the addresses that a person visited.
fn create_private(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match wmcp_os::files::private_file().write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
