//! The socket of an open page, which only its user can reach.

use std::io::Write;

use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use wmcp_os::files;
use wmcp_os::socket::{Listener, Stream};
use wmcp_types::large::JsonText;

use super::error::Failure;
use super::{Action, Record, Request, records};

/// The socket and its record, which go when this is dropped.
pub struct Door {
    pub handle: String,
    pub listener: Listener,
    _record: NamedTempFile,
}

impl Door {
    pub fn open() -> std::io::Result<Self> {
        let listener = Listener::open()?;
        let records = records().map_err(std::io::Error::other)?;
        let handle = format!("s_{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        files::create_private_folder(&records)?;
        let mut record =
            tempfile::Builder::new().prefix(&handle).suffix(".json").rand_bytes(0).tempfile_in(records)?;
        // Locked while it is still empty, since a whole record that is free is swept.
        files::lock(record.as_file())?;
        record.write_all(
            json!(Record { socket: listener.address().into(), pid: std::process::id() })
                .to_string()
                .as_bytes(),
        )?;
        Ok(Self { handle, listener, _record: record })
    }
}

pub async fn answer(mut stream: Stream, result: Result<JsonText, Failure>) {
    let line = serde_json::to_string(&result).unwrap_or_default() + "\n";
    let _ = stream.write_all(line.as_bytes()).await;
}

/// Returns once the process that sent a request has ended. It sends nothing more until then.
pub async fn hang_up(stream: &mut Stream) {
    let _ = stream.read_u8().await;
}

/// Reads one request.
pub async fn receive(stream: Stream) -> Option<(Request, Stream)> {
    let mut stream = BufReader::new(stream);
    let mut line = String::new();
    stream.read_line(&mut line).await.ok()?;
    let Some(request) = understood(&line) else {
        let message = "another version of wmcp holds this page. Close it, and open it again".into();
        answer(stream.into_inner(), Err(Failure { message, code: "dead-handle".into() })).await;
        return None;
    };
    Some((request, stream.into_inner()))
}

fn understood(line: &str) -> Option<Request> {
    let request: Request = serde_json::from_value(wmcp_types::json::parse(line).ok()?).ok()?;
    let suits_any_version = matches!(request.action, Action::Describe | Action::Close);
    (suits_any_version || request.version == env!("CARGO_PKG_VERSION")).then_some(request)
}
