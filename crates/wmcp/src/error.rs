//! Every way in which a command can fail to tell. All of them exit 2.

use std::io;

use wmcp_browser::BrowserError;
use wmcp_verify::VerifyError;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Relay(#[from] wmcp_relay::RelayError),
    #[error(transparent)]
    Mcp(#[from] wmcp_relay::mcp::ServeError),
    #[error(transparent)]
    Store(#[from] wmcp_store::StoreError),
    #[error(transparent)]
    Model(#[from] wmcp_evals::model::ModelError),
    #[error(transparent)]
    Harness(#[from] wmcp_evals::harness::HarnessError),
    #[error("--filter: no name has that text. It is plain text, not a pattern")]
    NothingChosen,
    #[error(transparent)]
    OpenPage(#[from] crate::pages::Failure),
    #[error(
        "the page {0} is not open: it was closed, it was idle too long, or its browser ended. `wmcp open URL` opens it again, and `wmcp list` shows what is open"
    )]
    DeadHandle(String),
    #[error("the registry has nothing for `{0}`. `wmcp registry list` shows what it has")]
    NotInRegistry(String),
    #[error("cannot write {name}: {source}. Check the path")]
    Unwritable { name: String, source: io::Error },
    #[error("cannot read {name}: {source}. Check the path")]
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
    #[error("there is no rule `{id}`. {}", nearest.map_or("`wmcp explain` lists them".into(), |rule| format!("Did you mean `{rule}`?")))]
    UnknownRule { id: String, nearest: Option<&'static str> },
    #[error("cannot serve on loopback: {0}")]
    Serve(io::Error),
    #[error("cannot start: {0}")]
    Runtime(io::Error),
}

impl From<BrowserError> for CliError {
    fn from(error: BrowserError) -> Self {
        Self::Verify(error.into())
    }
}

impl CliError {
    pub fn malformed(name: impl Into<String>, problem: impl ToString, remedy: impl Into<String>) -> Self {
        Self::Malformed { name: name.into(), problem: problem.to_string(), remedy: remedy.into() }
    }

    /// Whether no later call on the same page can work either.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::DeadHandle(_)) || matches!(self, Self::Verify(error) if error.is_fatal())
    }

    /// A short, stable name for the cause.
    pub fn code(&self) -> &str {
        match self {
            Self::Verify(error) => error.code(),
            Self::Relay(error) => error.code(),
            Self::OpenPage(failure) => &failure.code,
            Self::Model(error) => error.code(),
            Self::Harness(_) | Self::NothingChosen => "bad-input",
            Self::DeadHandle(_) => "dead-handle",
            Self::Store(_) | Self::Unwritable { .. } => "file",
            Self::NotInRegistry(_) => "no-such-tool",
            Self::Unreadable { .. } | Self::Malformed { .. } | Self::BadFile { .. } => "bad-input",
            Self::Target { .. } | Self::NoTarget | Self::NoTargetIn(_) => "bad-target",
            Self::UnknownRule { .. } => "no-such-rule",
            Self::Serve(_) | Self::Runtime(_) | Self::Mcp(_) => "system",
        }
    }
}
