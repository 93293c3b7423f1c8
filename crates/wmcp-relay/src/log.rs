//! JSON lines on standard error, and in a file if one is named.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use wmcp_types::text::escape_hidden;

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

#[derive(Debug, Clone, Default)]
pub struct Log {
    level: Level,
    file: Option<Arc<File>>,
}

impl Log {
    /// The file is added to.
    pub fn open(level: Level, path: Option<&Path>) -> std::io::Result<Self> {
        let file = path.filter(|_| level > Level::Off).map(open_to_append).transpose()?;
        Ok(Self { level, file: file.map(Arc::new) })
    }

    /// `fields` gives an object, and is called only if the level is logged.
    pub fn write(&self, level: Level, event: &str, fields: impl FnOnce() -> Value) {
        if level > self.level {
            return;
        }
        let mut entry =
            json!({"time": wmcp_store::now(), "level": level, "component": "relay", "event": event});
        if let (Some(entry), Value::Object(fields)) = (entry.as_object_mut(), fields()) {
            entry.extend(fields);
        }
        let line = format!("{}\n", escape_hidden(&entry.to_string()));
        let _ = std::io::stderr().write_all(line.as_bytes());
        if let Some(mut file) = self.file.as_deref() {
            let _ = file.write_all(line.as_bytes());
        }
    }
}

/// Makes the file and its folder if they are missing.
pub(crate) fn open_to_append(path: &Path) -> std::io::Result<File> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    File::options().append(true).create(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_every_field_in_order_and_no_hidden_character() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/relay.log");
        let log = Log::open(Level::Warn, Some(&path)).unwrap();

        log.write(Level::Info, "below_the_level", || json!({}));
        log.write(Level::Warn, "a", || json!({"url": null, "latencyMs": 1.5, "message": "\u{202e}"}));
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
