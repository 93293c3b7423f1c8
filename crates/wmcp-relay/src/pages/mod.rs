//! Pages that outlive a command. Each is held by a wmcp process of its own, behind a socket that only its user can reach.

mod client;
mod door;
mod error;
mod host;
mod process;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wmcp_browser::StorageState;
use wmcp_store::library::Library;
use wmcp_types::Step;
use wmcp_verify::check::CheckOptions;

pub use self::client::Handle;
pub use self::error::{Failure, PageError};
pub use self::host::{HoldOptions, hold};
pub use self::process::{detach, report_failure, start};
use crate::Draft;

/// One line to the page's process. It answers with one line: a `Result` of any JSON, or a [`Failure`].
#[derive(Debug, Serialize, Deserialize)]
struct Request {
    /// A page that another version of wmcp holds can only be listed and closed.
    version: String,
    action: Action,
    terms: Terms,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    Describe,
    Close,
    /// Makes these set-up calls, and lists the tools.
    List(Vec<Step>),
    Call(Step),
    Check(Box<CheckOptions>),
    Copy,
    Discover(Option<String>),
    Register(Box<Draft>),
    Unregister {
        name: String,
        delete: bool,
    },
}

/// What a command's flags say for its own requests. All else was settled by `open`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Terms {
    pub timeout_ms: Option<u64>,
    pub accept_dialogs: bool,
    pub confirmed: bool,
    /// Holds from then on.
    pub library: Option<PathBuf>,
}

/// What an audit needs to work on a copy of the page.
#[derive(Debug, Serialize, Deserialize)]
pub struct PageCopy {
    pub url: String,
    pub state: StorageState,
    pub headers: Vec<(String, String)>,
    /// What `open` was told of the browser and the library.
    pub offline: bool,
    pub browser_args: Vec<String>,
    pub library: Library,
}

/// `<handle>.json` in the folder of open pages. Its process holds a lock on it.
#[derive(Debug, Serialize, Deserialize)]
struct Record {
    socket: PathBuf,
    pid: u32,
}

fn records() -> Result<PathBuf, wmcp_store::StoreError> {
    Ok(wmcp_store::places::home()?.join("pages"))
}
