//! The start of a page's process. It reads a brief on standard input, and answers with one line.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use wmcp_os::process::{leave_terminal, spawn_lasting};
use wmcp_types::OpenPage;

use super::error::{Failure, PageError};

/// Runs `host`, and waits until its page has loaded. The brief is no argument, since a command line would
/// show headers to other users.
pub async fn start(host: Command, brief: &impl Serialize) -> Result<OpenPage, PageError> {
    Ok(first_answer(host.into(), brief).await.map_err(PageError::Start)??)
}

async fn first_answer(
    mut host: tokio::process::Command,
    brief: &impl Serialize,
) -> io::Result<Result<OpenPage, Failure>> {
    let mut child = spawn_lasting(host.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()))?;
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&serde_json::to_vec(brief)?).await?;
    drop(input);
    let line = BufReader::new(output).lines().next_line().await?.unwrap_or_default();
    serde_json::from_str(&line)
        .map_err(|_| io::Error::other("the page's process ended before its page had loaded"))
}

/// What the host does first: it leaves the terminal, and reads the brief of [`start`].
pub fn detach<T: DeserializeOwned>() -> Result<T, PageError> {
    // The terminal's signals and its closing are for the command that opened the page.
    leave_terminal();
    serde_json::from_reader(io::stdin()).map_err(|error| PageError::Start(error.into()))
}

/// Makes [`start`] fail.
pub fn report_failure(failure: Failure) {
    let _ = report(Err(failure));
}

pub(super) fn report(opened: Result<OpenPage, Failure>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", json!(opened))
}
