//! Saves all that the judge is given, for its tests, if a debug build finds a file's name in `WMCP_TAPE`.
//! A tape holds the page's cookies and storage as they are, so a release build never writes one.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use wmcp_judge::recording::TapeEntry;

#[derive(Clone)]
pub(super) struct Tape(Arc<File>);

impl Tape {
    pub fn from_environment() -> Option<Self> {
        let path = std::env::var_os("WMCP_TAPE").filter(|_| cfg!(debug_assertions))?;
        let file = File::options().create(true).append(true).open(path);
        Some(Self(file.expect("WMCP_TAPE names a file that can be written").into()))
    }

    pub fn append(&self, entry: &TapeEntry) {
        let line = format!("{}\n", serde_json::json!(entry));
        (&*self.0).write_all(line.as_bytes()).expect("there is room for the tape");
    }
}
