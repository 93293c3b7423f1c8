//! JSON in which no character can steer a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use wmcp_types::text::escape_hidden;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Indented,
    Line,
}

/// Indented.
pub fn json(value: &Value) -> String {
    inert(&format!("{value:#}"))
}

/// The same of a result.
pub fn json_of(result: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(result).map(|text| inert(&text))
}

/// The same on one line.
pub fn json_line(value: &Value) -> String {
    escape_hidden(&value.to_string())
}

/// Writes a result and a line feed, without ever holding its text.
pub fn write_json(output: &mut dyn Write, result: &impl Serialize, layout: Layout) -> io::Result<()> {
    match layout {
        Layout::Indented => serde_json::to_writer_pretty(Inert(output), result)?,
        Layout::Line => serde_json::to_writer(Inert(output), result)?,
    }
    output.write_all(b"\n")
}

/// serde_json writes whole characters.
struct Inert<'w>(&'w mut dyn Write);

impl Write for Inert<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(inert(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps line feeds, and writes every other hidden character as an escape. XML forbids two more.
pub(crate) fn inert(text: &str) -> String {
    let mut lines = String::with_capacity(text.len());
    for line in text.split('\n') {
        lines += &escape_hidden(line).replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        lines.push('\n');
    }
    lines.pop();
    lines
}
