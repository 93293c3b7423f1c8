//! Why an open page could not be used.

use serde::{Deserialize, Serialize};
use wmcp_browser::BrowserError;
use wmcp_store::StoreError;
use wmcp_verify::VerifyError;

use crate::RelayError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PageError {
    #[error(transparent)]
    Host(#[from] Failure),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Relay(#[from] RelayError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("`{0}`: it is no handle. `wmcp open URL` gives one, like s_3fa85f641c2e")]
    NotAHandle(String),
    #[error(
        "the page {0} is not open: it was closed, it was idle too long, or its browser ended. `wmcp open URL` opens it again, and `wmcp list` shows what is open"
    )]
    DeadHandle(String),
    #[error("cannot start: {0}")]
    Start(std::io::Error),
}

impl From<BrowserError> for PageError {
    fn from(error: BrowserError) -> Self {
        Self::Verify(error.into())
    }
}

impl PageError {
    /// A short, stable name for the cause.
    pub fn code(&self) -> &str {
        match self {
            Self::Host(failure) => &failure.code,
            Self::Verify(error) => error.code(),
            Self::Relay(error) => error.code(),
            Self::Store(_) => "file",
            Self::NotAHandle(_) => "bad-input",
            Self::DeadHandle(_) => "dead-handle",
            Self::Start(_) => "system",
        }
    }
}

/// An error of the page's process.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub code: String,
}

impl From<PageError> for Failure {
    fn from(error: PageError) -> Self {
        Self { message: error.to_string(), code: error.code().into() }
    }
}
