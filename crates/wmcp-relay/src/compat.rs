//! Released items that have a newer form. wmcp's own code uses that one.

use serde_json::Value;

use crate::{Level, Log};

impl Log {
    /// `fields` gives an object, and is called only if the level is logged. See `record`.
    pub fn write(&self, level: Level, event: &str, fields: impl FnOnce() -> Value) {
        self.record(|| match level {
            Level::Off => {}
            Level::Error => tracing::error!(event, json_fields = %fields()),
            Level::Warn => tracing::warn!(event, json_fields = %fields()),
            Level::Info => tracing::info!(event, json_fields = %fields()),
            Level::Debug => tracing::debug!(event, json_fields = %fields()),
        });
    }
}
