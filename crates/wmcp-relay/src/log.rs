//! The relay's `tracing` events as JSON lines, on standard error and in a file if one is named.

use std::fmt;
use std::fs::File;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event};
use tracing_subscriber::Registry;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use wmcp_types::text::escape_hidden;

/// The field of an event that holds further fields, as the text of a JSON object.
const JSON_FIELDS: &str = "json_fields";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

/// It is never the global subscriber, since the events of libraries hold arguments and outputs.
/// A line is formatted before it is written, so a panic leaves the subscriber usable.
#[derive(Debug, Clone, Default)]
pub struct Log(Option<Arc<AssertUnwindSafe<Dispatch>>>);

impl Log {
    /// The file is added to.
    pub fn open(level: Level, path: Option<&Path>) -> std::io::Result<Self> {
        let filter = match level {
            Level::Off => return Ok(Self::default()),
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
        };
        let writer = match path {
            Some(path) => BoxMakeWriter::new(std::io::stderr.and(open_to_append(path)?)),
            None => BoxMakeWriter::new(std::io::stderr),
        };
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(filter)
            .with_writer(writer)
            .log_internal_errors(false)
            .event_format(JsonLine);
        Ok(Self(Some(Arc::new(AssertUnwindSafe(subscriber.into())))))
    }

    /// Takes the `tracing` events that `emit` makes. Each names itself in its first field, `event`.
    pub(crate) fn record(&self, emit: impl FnOnce()) {
        if let Some(dispatch) = &self.0 {
            tracing::dispatcher::with_default(dispatch, emit);
        }
    }

    /// An event of another crate. `fields` gives an object, and is called only if the level is logged.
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

/// Makes the file and its folder if they are missing.
pub(crate) fn open_to_append(path: &Path) -> std::io::Result<File> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    File::options().append(true).create(true).open(path)
}

struct JsonLine;

impl FormatEvent<Registry, DefaultFields> for JsonLine {
    fn format_event(
        &self,
        _context: &FmtContext<'_, Registry, DefaultFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let level = event.metadata().level().as_str().to_lowercase();
        let mut line = Fields(json!({"time": wmcp_store::now(), "level": level, "component": "relay"}));
        // A field that is `None` is not visited, and stays null.
        for field in event.fields().filter(|field| field.name() != JSON_FIELDS) {
            line.0[field.name()] = Value::Null;
        }
        event.record(&mut line);
        writeln!(writer, "{}", escape_hidden(&line.0.to_string()))
    }
}

struct Fields(Value);

impl Visit for Fields {
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0[field.name()] = value.into();
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format!("{value:?}");
        if field.name() != JSON_FIELDS {
            return self.record_str(field, &text);
        }
        for (name, value) in serde_json::from_str::<Map<_, _>>(&text).unwrap_or_default() {
            self.0[name] = value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_every_field_in_order_and_no_hidden_character() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/relay.log");
        let log = Log::open(Level::Warn, Some(&path)).unwrap();

        log.record(|| tracing::info!(event = "below_the_level"));
        log.record(
            || tracing::warn!(event = "a", url = None::<&str>, latencyMs = 1.5, message = %"\u{202e}"),
        );
        log.write(Level::Error, "b", || json!({"list": [1]}));

        let text = std::fs::read_to_string(path).unwrap();
        let after_time: Vec<&str> = text.lines().map(|line| line.split_once(',').unwrap().1).collect();
        assert_eq!(
            after_time,
            [
                r#""level":"warn","component":"relay","event":"a","url":null,"latencyMs":1.5,"message":"\u202e"}"#,
                r#""level":"error","component":"relay","event":"b","list":[1]}"#,
            ]
        );
    }
}
