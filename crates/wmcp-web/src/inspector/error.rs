//! Why the inspector could not start, or could not do as it was asked.

use wmcp_browser::BrowserError;
use wmcp_evals::model::ModelError;
use wmcp_project::ProjectError;
use wmcp_verify::VerifyError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InspectorError {
    #[error(transparent)]
    Project(#[from] ProjectError),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Browser(#[from] BrowserError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("--header: the inspector can open any origin, and a header is for one. Name that one as TARGET")]
    HeaderWithoutTarget,
    #[error("the request: {0}. Check its input")]
    BadRequest(serde_json::Error),
    #[error("the inspector: no page is open. Enter an address first")]
    NoPage,
    #[error(
        "target: it is not among the targets. list_targets gives them, and a person adds one by opening it"
    )]
    UnknownTarget,
    #[error("watch: {0}. Leave it empty for the automatic observer")]
    BadWatch(String),
    #[error("{0}: no such format is known. Name json, junit, sarif, markdown or html")]
    UnknownFormat(String),
    #[error("the report: no audit has finished. Run one, and wait until it has")]
    NoReport,
    #[error("the page has gone on to another site. Open {0} first")]
    OtherOrigin(String),
    #[error("the finding has no calls to make again")]
    NothingToReplay,
}

impl InspectorError {
    /// A short, stable name for the cause.
    pub fn code(&self) -> &str {
        match self {
            Self::Project(error) => error.code(),
            Self::Verify(error) => error.code(),
            Self::Browser(error) => error.code(),
            Self::Model(error) => error.code(),
            Self::HeaderWithoutTarget
            | Self::BadRequest(_)
            | Self::NoPage
            | Self::UnknownTarget
            | Self::BadWatch(_)
            | Self::UnknownFormat(_)
            | Self::OtherOrigin(_)
            | Self::NothingToReplay
            | Self::NoReport => "bad-input",
        }
    }
}
