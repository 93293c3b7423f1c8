//! Results go to standard output, and everything else to standard error. A closed pipe is no error.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_report::terminal;
use wmcp_types::text::{clip, counted, escape_hidden};
use wmcp_verify::audit::Event;

use crate::error::CliError;

const ERASE_LINE: &str = "\r\x1b[2K";

pub fn print(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn to_json(result: &impl Serialize) -> Value {
    serde_json::to_value(result).expect("results have only string keys")
}

pub fn print_json(result: &impl Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", wmcp_report::json(&to_json(result)));
}

/// JSON in a pipe and text in a terminal, as agent-webmcp has it, unless a flag says which.
pub fn wants_json(common: &crate::cli::Common) -> bool {
    common.json || !(common.plain || std::io::stdout().is_terminal())
}

pub fn print_either(as_json: bool, result: &impl Serialize, text: &str) {
    if as_json { print_json(result) } else { print(text) }
}

pub fn print_json_line(result: &impl Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", wmcp_report::json_line(&to_json(result)));
}

/// Shows a file or a URL in the user's own program for it.
pub fn open(what: &str) {
    let program = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let quiet = std::process::Stdio::null;
    if let Err(error) =
        std::process::Command::new(program).arg(what).stdin(quiet()).stdout(quiet()).stderr(quiet()).spawn()
    {
        note(&terminal::warning(&format!("cannot open it with {program}: {error}")));
    }
}

pub fn error(error: &CliError, as_json: bool) {
    note(&terminal::error(&error.to_string()));
    if as_json {
        print_json(&error_json(error));
    }
}

pub fn error_json(error: &CliError) -> serde_json::Value {
    json!({"error": error.to_string(), "code": error.code()})
}

/// A partial result beside the fields of the error that cut it short.
#[derive(Serialize)]
pub struct WithError<T> {
    #[serde(flatten)]
    pub error: Option<serde_json::Value>,
    #[serde(flatten)]
    pub result: T,
}

/// What an audit is doing. Without `each_probe`, a tool's probes all read the same.
pub fn progress_of(event: Event<'_>, target: &str, each_probe: bool) -> Option<String> {
    Some(match event {
        Event::Loading => format!("loading {target}"),
        Event::Listed { tools } => format!("{target} has {}", counted(tools, "tool")),
        Event::Searching { tool } => format!("{tool}: finding an input that it accepts"),
        Event::Probing { tool, done, total } if each_probe => format!("{tool}: probe {done} of {total}"),
        Event::Probing { tool, total, .. } => format!("{tool}: {}", counted(total, "probe")),
        Event::Exercising { tool } => format!("{tool}: checking its effects"),
        Event::Examined(_) => return None,
    })
}

/// One line that rewrites itself in a terminal, and a line for each tool in a log.
pub struct Progress {
    is_terminal: bool,
    last: RefCell<String>,
}

impl Progress {
    pub fn new() -> Self {
        let is_terminal =
            std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        Self { is_terminal, last: RefCell::default() }
    }

    pub fn show(&self, event: Event<'_>, target: &str) {
        progress_of(event, target, self.is_terminal).into_iter().for_each(|text| self.say(&text));
    }

    pub fn say(&self, text: &str) {
        let text = escape_hidden(text);
        if self.is_terminal {
            let _ = write!(std::io::stderr(), "{ERASE_LINE}{}", clip(&text, 76));
        } else if self.last.replace(text.clone()) != text {
            note(&format!("{text}\n"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_terminal {
            let _ = write!(std::io::stderr(), "{ERASE_LINE}");
        }
    }
}
