//! Streams between the processes of one user, as named pipes. By default only a pipe's owner and the administrators
//! may write to it, and no other machine may open it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions};
use tokio::sync::Mutex;
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

const BUSY_PAUSE: Duration = Duration::from_millis(10);

pub type Stream = NamedPipeServer;

pub struct Listener {
    /// Each client takes an instance of the pipe. This one waits for the next.
    waiting: Mutex<NamedPipeServer>,
    address: PathBuf,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        let address = PathBuf::from(format!(r"\\.\pipe\wmcp-page-{}", uuid::Uuid::new_v4().simple()));
        let first = ServerOptions::new().first_pipe_instance(true).create(&address)?;
        Ok(Self { waiting: Mutex::new(first), address })
    }

    pub fn address(&self) -> &Path {
        &self.address
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        let mut waiting = self.waiting.lock().await;
        waiting.connect().await?;
        Ok(std::mem::replace(&mut waiting, ServerOptions::new().create(&self.address)?))
    }
}

pub async fn connect(address: &Path) -> io::Result<NamedPipeClient> {
    loop {
        match ClientOptions::new().open(address) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed()) => {
                tokio::time::sleep(BUSY_PAUSE).await;
            }
            opened => return opened,
        }
    }
}

/// A pipe goes with its process.
pub fn remove(_address: &Path) {}

pub fn standard_streams() -> Option<(Stream, Stream)> {
    None
}
