//! A file beside a database, for the records that a reply must not wait to commit.
//!
//! Adding a line costs less than a commit, and outlives a killed process just as well.
//! Whoever next uses the database commits the lines, whichever process added them.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wmcp_os::files;

use crate::StoreError;
use crate::error::InFile;

pub(crate) struct Pending {
    path: PathBuf,
    file: OnceCell<File>,
}

impl Pending {
    pub fn at(path: PathBuf) -> Self {
        Self { path, file: OnceCell::new() }
    }

    fn locked<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> Result<T, StoreError> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let opened = files::private_file()
                    .read(true)
                    .append(true)
                    .create(true)
                    .open(&self.path)
                    .in_file(&self.path)?;
                self.file.get_or_init(|| opened)
            }
        };
        files::lock(file).in_file(&self.path)?;
        let done = work(file);
        files::unlock(file).and(done).in_file(&self.path)
    }

    /// The line break comes first, so that a line which a full disk cut short spoils no other.
    pub fn add(&self, record: &impl Serialize) -> Result<(), StoreError> {
        self.locked(|mut file| file.write_all(format!("\n{}", serde_json::to_string(record)?).as_bytes()))
    }

    /// Applies each record in one transaction. If that fails, they stay.
    pub fn commit<T: DeserializeOwned>(
        &self,
        connection: &Connection,
        apply: impl Fn(T) -> rusqlite::Result<()>,
    ) -> Result<rusqlite::Result<()>, StoreError> {
        if !self.path.metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(Ok(()));
        }
        self.locked(|_| {
            let bytes = std::fs::read(&self.path)?;
            let mut records =
                bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            let committed = connection.unchecked_transaction().and_then(|transaction| {
                records.try_for_each(apply)?;
                transaction.commit()
            });
            if committed.is_ok() {
                // Windows does not let a file be cut through a handle that only appends.
                File::options().write(true).open(&self.path)?.set_len(0)?;
            }
            Ok(committed)
        })
    }
}
