//! Streams between the processes of one user.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// The listener's end.
pub type Stream = UnixStream;

pub struct Listener {
    socket: UnixListener,
    address: PathBuf,
    _folder: TempDir,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        // Not in the data folder, whose path may be too long for a socket.
        let folder = super::files::private_temp_folder("wmcp-page-", &std::env::temp_dir())?;
        let address = folder.path().join("socket");
        let socket = UnixListener::bind(&address)?;
        std::fs::set_permissions(&address, PermissionsExt::from_mode(0o600))?;
        Ok(Self { socket, address, _folder: folder })
    }

    pub fn address(&self) -> &Path {
        &self.address
    }

    /// No other user gets to send anything.
    pub async fn accept(&self) -> io::Result<Stream> {
        loop {
            let (stream, _) = self.socket.accept().await?;
            if stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) {
                return Ok(stream);
            }
        }
    }
}

pub async fn connect(address: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(address).await
}

/// Removes what a listener that was killed has left.
pub fn remove(address: &Path) {
    let _ = std::fs::remove_file(address);
    if let Some(folder) = address.parent() {
        let _ = std::fs::remove_dir(folder);
    }
}

/// Standard input and output, if they are sockets, as those of Node's children are.
pub fn standard_streams() -> Option<(Stream, Stream)> {
    Some((as_socket(io::stdin()).ok()?, as_socket(io::stdout()).ok()?))
}

fn as_socket(stream: impl AsFd) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
