//! Results go to standard output, and everything else to standard error.
//! Neither gets a value that a template has read from the environment.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_report::{Layout, terminal};
use wmcp_verify::Secrets;

use crate::error::CliError;
use crate::flags::Common;

/// What a pipe holds. A result that fits is written at once, and so before `head` can have gone.
const PIPE_BYTES: usize = 1 << 16;

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
/// Why a result could not be printed. The command goes on to save its files, and then fails.
static FAILURE: OnceLock<String> = OnceLock::new();

fn to_stdout(write: impl FnOnce() -> io::Result<()>) {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    if FAILURE.get().is_none()
        && let Err(error) = write().and_then(|()| io::stdout().flush())
    {
        let _ = FAILURE.set(match error.kind() {
            ErrorKind::BrokenPipe => "the program that read it has closed it".into(),
            _ => error.to_string(),
        });
    }
}

/// Fails if a result could not be printed. A command that prints many asks after each.
pub fn check() -> Result<(), CliError> {
    FAILURE.get().map_or(Ok(()), |cause| Err(CliError::Output(cause.clone())))
}

pub fn print(text: &str) {
    let text = Secrets::default().redact(text);
    to_stdout(|| anstream::stdout().lock().write_all(text.as_bytes()));
}

/// Prints clap's help, or its objection, and ends the process.
pub fn exit_with(usage: &clap::Error) -> ! {
    if usage.use_stderr() {
        usage.exit();
    }
    to_stdout(|| usage.print());
    let printed = check().inspect_err(|failure| error(failure, false));
    std::process::exit(if printed.is_ok() { crate::PASSED } else { crate::COULD_NOT_TELL }.into())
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
    write_json(result, Layout::Indented);
}

/// A large result is not copied unless it holds a secret.
fn write_json(result: &impl Serialize, layout: Layout) {
    let secrets = Secrets::default();
    to_stdout(|| {
        let mut stdout = BufWriter::with_capacity(PIPE_BYTES, io::stdout().lock());
        if secrets.are_in(result) {
            let mut redacted = json!(result);
            secrets.redact_result(&mut redacted);
            wmcp_report::write_json(&mut stdout, &redacted, layout)?;
        } else {
            wmcp_report::write_json(&mut stdout, result, layout)?;
        }
        stdout.flush()
    });
}

/// JSON in a pipe and text in a terminal, as agent-webmcp has it, unless a flag says which.
pub fn wants_json(common: &Common) -> bool {
    common.json || !(common.plain || io::stdout().is_terminal())
}

pub fn print_either(as_json: bool, result: &impl Serialize, text: &str) {
    if as_json { print_json(result) } else { print(text) }
}

pub fn print_json_line(result: &impl Serialize) {
    write_json(result, Layout::Line);
}

/// Shows a file or a URL in the user's own program for it.
pub fn open(what: &str) {
    if let Err(error) = open::that_detached(what) {
        warn(&format!("cannot open it: {error}"));
    }
}

pub fn error(error: &CliError, as_json: bool) {
    complain(&error.to_string());
    // A partial result says itself that it is one.
    let is_told = matches!(error, CliError::Interrupted) && HAS_PRINTED.load(Ordering::Relaxed);
    if as_json && !is_told {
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
