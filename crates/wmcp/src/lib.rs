//! The `wmcp` command: flags in, words and an exit code out. The work is done by the other crates.
//!
//! `commands/mod.rs` lists every command, and says how to add one.

mod commands;
mod error;
mod flags;
mod output;
mod progress;
mod setup;
mod signals;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use wmcp_os::signals::EndingSignals;
use wmcp_types::Outcome;

use crate::commands::Cli;
use crate::error::CliError;

/// Schemas and replies may be nested a thousand levels deep, and they are walked recursively.
const STACK_BYTES: usize = 64 << 20;

const LAST_WORDS: Duration = Duration::from_millis(500);

const PASSED: u8 = 0;
const FAILED: u8 = 1;
const COULD_NOT_TELL: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs a command line, whose first word is the program's name. One that is wrong, or that asks for help,
/// ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    wmcp_os::process::return_large_blocks();
    ExitCode::from(supervised(Vec::from_iter(arguments)).unwrap_or_else(|error| {
        output::error(&CliError::Runtime(error), false);
        COULD_NOT_TELL
    }))
}

/// The command gets a thread of its own, and this one waits for it and for signals.
fn supervised(arguments: Vec<OsString>) -> io::Result<u8> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        let signals = EndingSignals::listen()?;
        let (parsed, prints_json) = oneshot::channel();
        let (done, exit) = oneshot::channel();
        let work = move || {
            let cli = Cli { arguments: arguments.clone(), ..Cli::from_words(arguments) };
            let _ = parsed.send(cli.prints_errors_as_json());
            let _ = done.send(exit_code(&cli));
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
        let code = tokio::select! {
            code = exit => code.unwrap_or(COULD_NOT_TELL),
            () = signals::supervise(signals) => INTERRUPTED,
        };
        if code == INTERRUPTED {
            let tell = move || output::error(&CliError::Interrupted, prints_json.blocking_recv() == Ok(true));
            // Nobody may be reading.
            let _ = timeout(LAST_WORDS, spawn_blocking(tell)).await;
        }
        Ok(code)
    });
    runtime.shutdown_background();
    ending
}

fn exit_code(cli: &Cli) -> u8 {
    match execute(cli) {
        Ok(Some(Outcome::Passed)) => PASSED,
        Ok(Some(Outcome::Failed)) => FAILED,
        Ok(Some(Outcome::CouldNotTell)) => COULD_NOT_TELL,
        Ok(None) => INTERRUPTED,
        Err(error) => {
            output::error(&error, cli.prints_errors_as_json());
            COULD_NOT_TELL
        }
    }
}

/// `None` after a signal.
fn execute(cli: &Cli) -> Result<Option<Outcome>, CliError> {
    // A server does little but pass messages on, which is fastest on one thread. A signal is its ordinary end.
    let is_server = cli.is_server();
    let mut builder = if is_server { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder
        .worker_threads(2)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(CliError::Runtime)?;
    let command = commands::run(cli);
    let ending = if is_server {
        Some(runtime.block_on(command))
    } else {
        runtime.block_on(signals::run_command(command))
    };
    // A read of standard input cannot be interrupted.
    runtime.shutdown_timeout(Duration::from_millis(if is_server { 50 } else { 5000 }));
    let outcome = ending.transpose()?;
    outcome.map(|outcome| output::check().map(|()| outcome)).transpose()
}
