//! Results go to standard output, and everything else to standard error. A closed pipe is no error.
//! Neither gets a value that a template has read from the environment.

use std::io::{IsTerminal, Write};

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_report::terminal;
use wmcp_verify::Secrets;

use crate::error::CliError;
use crate::flags::Common;

pub fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(Secrets::default().redact(text).as_bytes()).and_then(|()| stdout.flush());
}

pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(Secrets::default().redact(text).as_bytes());
}

pub fn warn(message: &str) {
    note(&terminal::warning(message));
}

/// An error, on standard error alone.
pub fn complain(message: &str) {
    note(&terminal::error(message));
}

pub fn print_json(result: &impl Serialize) {
    // A large result is not copied unless it must be.
    let text = if Secrets::default().is_empty() {
        wmcp_report::json_of(result)
    } else {
        wmcp_report::json_of(&redacted(result))
    };
    let _ = writeln!(std::io::stdout(), "{}", text.expect("the keys of a result are strings"));
}

fn redacted(result: &impl Serialize) -> Value {
    let mut json = json!(result);
    Secrets::default().redact_result(&mut json);
    json
}

/// JSON in a pipe and text in a terminal, as agent-webmcp has it, unless a flag says which.
pub fn wants_json(common: &Common) -> bool {
    common.json || !(common.plain || std::io::stdout().is_terminal())
}

pub fn print_either(as_json: bool, result: &impl Serialize, text: &str) {
    if as_json { print_json(result) } else { print(text) }
}

pub fn print_json_line(result: &impl Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", wmcp_report::json_line(&redacted(result)));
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
