//! Standard input and output. Every line that names a request is answered, whatever else is wrong with it.

use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::message::{self, MAX_BYTES};

/// How much of each end of an overlong line is kept, to find its id.
const END_BYTES: usize = 1024;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) struct Stdio {
    input: BufReader<Input>,
    /// The line so far. It outlasts a read that is cancelled.
    line: Vec<u8>,
    is_overlong: bool,
    /// Whole lines are queued, so that a send that is cancelled leaves no half of one.
    output: Option<mpsc::UnboundedSender<String>>,
    writer: JoinHandle<()>,
    ended: CancellationToken,
}

fn streams() -> (Input, Output) {
    // Polling sockets spares each message a hop to a blocking thread.
    if let Some((input, output)) = wmcp_os::socket::standard_streams() {
        return (Box::new(input), Box::new(output));
    }
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (Box::new(input), Box::new(output))
}

impl Stdio {
    /// `ended` is cancelled when the input ends.
    pub fn open(ended: CancellationToken) -> Self {
        let (input, mut output) = streams();
        let (sender, mut lines) = mpsc::unbounded_channel::<String>();
        let writer = tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && output.write_all(line.as_bytes()).await.is_ok()
                && output.flush().await.is_ok()
            {}
        });
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            is_overlong: false,
            output: Some(sender),
            writer,
            ended,
        }
    }

    fn queue(&self, mut line: String) -> io::Result<()> {
        line.push('\n');
        let output = self.output.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        output.send(line).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// The next message, or the replies that refuse it. `None` at the end of the input.
    async fn read(&mut self) -> Option<Result<ClientJsonRpcMessage, Vec<Value>>> {
        loop {
            let read =
                (&mut self.input).take(MAX_BYTES as u64).read_until(b'\n', &mut self.line).await.ok()?;
            if self.line.len() > MAX_BYTES {
                self.line.drain(END_BYTES..self.line.len() - END_BYTES);
                self.is_overlong = true;
            }
            if self.line.is_empty() {
                return None;
            }
            if read == 0 || self.line.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                let is_overlong = std::mem::take(&mut self.is_overlong);
                return Some(if is_overlong {
                    Err(message::refuse_overlong(&line))
                } else {
                    message::read(&line)
                });
            }
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(
            serde_json::to_string(&message).map_err(io::Error::from).and_then(|line| self.queue(line)),
        )
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(read) = self.read().await {
            match read {
                Ok(message) => return Some(message),
                Err(refusals) => {
                    for refusal in refusals {
                        let _ = self.queue(refusal.to_string());
                    }
                }
            }
        }
        self.ended.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        if self.output.take().is_some() {
            (&mut self.writer).await?;
        }
        Ok(())
    }
}
