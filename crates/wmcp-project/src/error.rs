//! Why a project could not be read or run. None of these is a verdict on the site.

use std::io;

use wmcp_browser::BrowserError;
use wmcp_os::disk::remedy;
use wmcp_relay::RelayError;
use wmcp_relay::pages::PageError;
use wmcp_store::StoreError;
use wmcp_verify::VerifyError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProjectError {
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Relay(#[from] RelayError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    OpenPage(#[from] PageError),
    #[error("--filter: no name has that text. It is plain text, not a pattern")]
    NothingChosen,
    #[error("cannot write {name}: {source}. {}", remedy(source))]
    Unwritable { name: String, source: io::Error },
    #[error("cannot read {name}: {source}. {}", remedy(source))]
    Unreadable { name: String, source: io::Error },
    /// `name` is a file, perhaps with a line, or an argument.
    #[error("{name}: {problem}. {remedy}")]
    Malformed { name: String, problem: String, remedy: String },
    #[error("{place}: {problem} (see {manual})")]
    BadFile { place: String, problem: String, manual: String },
    #[error("`{target}` is not a target: {problem}")]
    Target { target: String, problem: String },
    #[error("no target: name a page (wmcp audit localhost:3000), or list `targets` in wmcp.toml")]
    NoTarget,
    #[error("no target: {0} lists none. Put one on each line")]
    NoTargetIn(String),
    #[error("cannot serve on loopback: {0}")]
    Serve(io::Error),
    #[error("cannot watch the files: {0}")]
    Watch(io::Error),
}

impl From<BrowserError> for ProjectError {
    fn from(error: BrowserError) -> Self {
        Self::Verify(error.into())
    }
}

impl ProjectError {
    pub fn malformed(name: impl Into<String>, problem: impl ToString, remedy: impl Into<String>) -> Self {
        Self::Malformed { name: name.into(), problem: problem.to_string(), remedy: remedy.into() }
    }

    /// Whether no later call on the same page can work either.
    pub fn is_fatal(&self) -> bool {
        match self {
            Self::Verify(error) => error.is_fatal(),
            Self::OpenPage(error) => matches!(error, PageError::DeadHandle(_)),
            _ => false,
        }
    }

    /// A short, stable name for the cause.
    pub fn code(&self) -> &str {
        match self {
            Self::Verify(error) => error.code(),
            Self::Relay(error) => error.code(),
            Self::OpenPage(error) => error.code(),
            Self::Store(_) | Self::Unwritable { .. } => "file",
            Self::NothingChosen | Self::Unreadable { .. } | Self::Malformed { .. } | Self::BadFile { .. } => {
                "bad-input"
            }
            Self::Target { .. } | Self::NoTarget | Self::NoTargetIn(_) => "bad-target",
            Self::Serve(_) | Self::Watch(_) => "system",
        }
    }
}
