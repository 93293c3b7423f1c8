//! The calls after which tools appeared, so that a tool that no address offers can be reached again.

use rusqlite::{OptionalExtension, params};
use serde_json::Value;

use super::Registry;
use crate::StoreError;

/// No migration adds it, so that a wmcp which does not know it can go on sharing the file.
pub(super) const TABLE: &str =
    "CREATE TABLE IF NOT EXISTS openers (id TEXT PRIMARY KEY, opener_id TEXT NOT NULL, input_json TEXT)";

/// A call that made a tool appear.
#[derive(Debug, Clone, PartialEq)]
pub struct Opener {
    /// The id of the tool that was called.
    pub id: String,
    /// Kept only if the call can be made again unasked.
    pub input: Option<Value>,
}

impl Registry {
    /// An opener with an input is never replaced by one without.
    pub fn note_opener(&mut self, opened: &[&str], opener: &Opener) -> Result<(), StoreError> {
        let upsert = "INSERT INTO openers VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE
            SET opener_id = ?2, input_json = ?3 WHERE ?3 IS NOT NULL OR input_json IS NULL";
        let input = opener.input.as_ref().map(Value::to_string);
        self.write(|connection| {
            for id in opened {
                connection.prepare_cached(upsert)?.execute(params![id, opener.id, input])?;
            }
            Ok(())
        })
    }

    pub fn opener_of(&self, id: &str) -> Result<Option<Opener>, StoreError> {
        let read = |row: &rusqlite::Row<'_>| {
            let (id, input): (String, Option<String>) = row.try_into()?;
            Ok(Opener { id, input: input.and_then(|text| wmcp_types::json::parse(&text).ok()) })
        };
        let select = "SELECT opener_id, input_json FROM openers WHERE id = ?1";
        self.with(|connection| connection.query_row(select, [id], read).optional())
    }
}
