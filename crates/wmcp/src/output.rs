//! Results go to standard output, and everything else to standard error. A closed pipe is no error.

use std::io::{IsTerminal, Write};

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_report::terminal;

use crate::error::CliError;
use crate::flags::Common;

pub fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn warn(message: &str) {
    note(&terminal::warning(message));
}

/// An error, on standard error alone.
pub fn complain(message: &str) {
    note(&terminal::error(message));
}

pub fn print_json(result: &impl Serialize) {
    let text = wmcp_report::json_of(result).expect("the keys of a result are strings");
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// JSON in a pipe and text in a terminal, as agent-webmcp has it, unless a flag says which.
pub fn wants_json(common: &Common) -> bool {
    common.json || !(common.plain || std::io::stdout().is_terminal())
}

pub fn print_either(as_json: bool, result: &impl Serialize, text: &str) {
    if as_json { print_json(result) } else { print(text) }
}

pub fn print_json_line(result: &impl Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", wmcp_report::json_line(&json!(result)));
}

/// Shows a file or a URL in the user's own program for it.
pub fn open(what: &str) {
    if let Err(error) = open::that_detached(what) {
        warn(&format!("cannot open it: {error}"));
    }
}

pub fn error(error: &CliError, as_json: bool) {
    complain(&error.to_string());
    if as_json {
        print_json(&error_json(error));
    }
}

pub fn error_json(error: &CliError) -> Value {
    json!({"error": error.to_string(), "code": error.code()})
}

/// A partial result beside the fields of the error that cut it short.
#[derive(Serialize)]
pub struct WithError<T> {
    #[serde(flatten)]
    pub error: Option<Value>,
    #[serde(flatten)]
    pub result: T,
}
