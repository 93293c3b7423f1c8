//! Every way in which a command can fail to tell. All of them exit 2, but for an interruption.

use wmcp_evals::harness::HarnessError;
use wmcp_evals::improve::ImproveError;
use wmcp_evals::model::ModelError;
use wmcp_project::ProjectError;
use wmcp_relay::RelayError;
use wmcp_relay::mcp::ServeError;
use wmcp_relay::pages::PageError;
use wmcp_store::StoreError;
use wmcp_verify::VerifyError;
use wmcp_web::collector::CollectorError;
use wmcp_web::inspector::InspectorError;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Project(#[from] ProjectError),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Relay(#[from] RelayError),
    #[error(transparent)]
    Mcp(#[from] ServeError),
    #[error(transparent)]
    OpenPage(#[from] PageError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Harness(#[from] HarnessError),
    #[error(transparent)]
    Improve(#[from] ImproveError),
    #[error(transparent)]
    Inspector(#[from] InspectorError),
    #[error(transparent)]
    Collector(#[from] CollectorError),
    #[error("the registry has nothing for `{0}`. `wmcp registry list` shows what it has")]
    NotInRegistry(String),
    #[error("there is no rule `{id}`. {}", nearest.map_or("`wmcp explain` lists them".into(), |rule| format!("Did you mean `{rule}`?")))]
    UnknownRule { id: String, nearest: Option<&'static str> },
    #[error("cannot start: {0}")]
    Runtime(std::io::Error),
    #[error("cannot write to standard output: {0}")]
    Output(String),
    #[error("interrupted before it could finish. A call that was under way may have taken effect")]
    Interrupted,
}

impl CliError {
    /// `name` is a flag, an argument or a file.
    pub fn malformed(name: impl Into<String>, problem: impl ToString, remedy: impl Into<String>) -> Self {
        ProjectError::malformed(name, problem, remedy).into()
    }

    /// A short, stable name for the cause.
    pub fn code(&self) -> &str {
        match self {
            Self::Project(error) => error.code(),
            Self::Verify(error) => error.code(),
            Self::Relay(error) => error.code(),
            Self::OpenPage(error) => error.code(),
            Self::Model(error) => error.code(),
            Self::Improve(error) => error.code(),
            Self::Inspector(error) => error.code(),
            Self::Collector(error) => error.code(),
            Self::Harness(_) => "bad-input",
            Self::Store(_) | Self::Output(_) => "file",
            Self::Interrupted => "interrupted",
            Self::NotInRegistry(_) => "no-such-tool",
            Self::UnknownRule { .. } => "no-such-rule",
            Self::Runtime(_) | Self::Mcp(_) => "system",
        }
    }
}
