//! The host's side: the process that a script runs in.

use std::io;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;

use crate::Message;

/// With this argument, the present program must call [`serve`](crate::serve).
pub const COMMAND: &str = "run-script";

/// Dropping it ends the script, whatever that is doing.
pub struct Sandbox {
    _process: Child,
    answers: mpsc::UnboundedSender<String>,
    messages: Lines<BufReader<ChildStdout>>,
}

impl Sandbox {
    /// `code` is the body of an async function.
    pub fn start(code: &str) -> io::Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .arg(COMMAND)
            .env_clear()
            .envs(wmcp_os::process::least_environment())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (mut input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (answers, mut queued) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = queued.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let sandbox = Self { _process: process, answers, messages: BufReader::new(output).lines() };
        sandbox.send(&json!(code));
        Ok(sandbox)
    }

    /// `failure` makes the script's promise reject, with an error that has its fields.
    pub fn answer(&self, id: u64, value: Value, failure: Option<Value>) {
        self.send(&json!({"id": id, "value": value, "failure": failure}));
    }

    fn send(&self, message: &Value) {
        // If the process has ended, `next` says so.
        let _ = self.answers.send(format!("{message}\n"));
    }

    /// Nothing follows `Returned` or `Failed`. It can be cancelled without losing a message.
    pub async fn next(&mut self) -> Message {
        let Ok(Some(line)) = self.messages.next_line().await else {
            return Message::Failed { error: "the script's engine ended unexpectedly".into() };
        };
        let message = wmcp_types::json::parse(&line).and_then(|message| Ok(serde_json::from_value(message)?));
        message.unwrap_or_else(|error| Message::Failed {
            error: format!("the script gave a value that cannot be read: {error}"),
        })
    }
}
