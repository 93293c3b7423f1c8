//! Why a trial could not be run. None of these is a verdict on the site.

use wmcp_browser::BrowserError;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(transparent)]
    Browser(#[from] BrowserError),
    #[error("the page has no tool named `{name}`{}", offer(known, name))]
    NoSuchTool { name: String, known: Vec<String> },
    #[error("several frames have a tool named `{name}`. Choose one with --frame: {}", frames.join(", "))]
    AmbiguousTool { name: String, frames: Vec<String> },
    #[error("the set-up call of `{tool}` failed: {cause}. Correct it in --setup or wmcp.toml")]
    Setup { tool: String, cause: String },
    #[error("`{0}` is a consequential custom tool, so each call needs --yes")]
    Unconfirmed(String),
    #[error("the page has {count} tools, and an audit takes {limit} at most. Choose some with --tool")]
    TooManyTools { count: usize, limit: usize },
    #[error("the page has a dialog open. Answer that first")]
    DialogOpen,
    /// Released, and never returned: a strict custom tool refuses in its reply.
    #[error("{0}")]
    Rejected(String),
    #[error("--watch {watch} cannot be read: {cause}")]
    Watch { watch: String, cause: String },
    #[error("the observer module failed: {0}")]
    Module(String),
    #[error("two calls that should overlap are on different pages")]
    Apart,
    #[error("the --budget ran out before the page had loaded")]
    OutOfTime,
    #[error("the site went down during the audit: {0}")]
    SiteDown(String),
    #[error("the reset URL {url} failed: {cause}. Check `reset_url` in wmcp.toml")]
    Reset { url: String, cause: String },
    #[error(transparent)]
    Login(#[from] LoginError),
    /// The next load renews the session, or says that it cannot.
    #[error("the session ended meanwhile ({0}), so what the tool said does not count")]
    SignedOut(String),
}

/// Why pages cannot be signed in.
#[derive(Debug, Clone, thiserror::Error)]
pub enum LoginError {
    #[error("the sign-in failed: {0}. Check the login's steps in wmcp.toml, and the variables that they use")]
    Refused(String),
    #[error("the sign-in failed, since the server does not work: {0}")]
    Outage(String),
    #[error(
        "the login's steps ran, but a new page is not signed in: {0}. \
         Check the steps and their variables. The session must be kept in cookies or storage"
    )]
    NoSession(String),
    #[error("the login was lost, and signing in again failed: {0}")]
    NotRenewed(String),
    #[error(
        "the login was lost: {0}. Save a new one with `wmcp login`, or give [login] steps in wmcp.toml, which renew it"
    )]
    Lost(String),
}

fn offer(known: &[String], name: &str) -> String {
    match wmcp_schema::lint::nearest(name, known.iter().map(String::as_str)) {
        Some(nearest) if nearest != name => format!(". Did you mean `{nearest}`?"),
        _ if known.is_empty() => ". It has no tools now".into(),
        _ => format!(". It has: {}", wmcp_types::text::clip(&known.join(", "), 600)),
    }
}

impl VerifyError {
    /// A short, stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Browser(error) => error.code(),
            Self::NoSuchTool { .. } | Self::AmbiguousTool { .. } | Self::Apart => "no-such-tool",
            Self::Unconfirmed(_) => "not-confirmed",
            Self::DialogOpen | Self::Rejected(_) => "bad-input",
            Self::TooManyTools { .. } => "too-many-tools",
            Self::Setup { .. } => "setup-failed",
            Self::Watch { .. } | Self::Module(_) => "observer-failed",
            Self::OutOfTime => "out-of-time",
            Self::SiteDown(_) => "site-down",
            Self::Reset { .. } => "reset-failed",
            Self::Login(LoginError::Refused(_) | LoginError::Outage(_) | LoginError::NoSession(_)) => {
                "login-failed"
            }
            Self::Login(_) | Self::SignedOut(_) => "login-lost",
        }
    }

    /// Keeps a failure of one trial as text, and passes on the loss of the browser or the login.
    pub(crate) fn unless_fatal<T>(result: Result<T, Self>) -> Result<Result<T, String>, Self> {
        match result {
            Err(error) if error.is_fatal() => Err(error),
            other => Ok(other.map_err(|error| format!("the trial could not be run: {error}"))),
        }
    }

    /// Whether the browser or the login is lost, so that nothing else can be tried.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Login(_)) || matches!(self, Self::Browser(error) if error.is_fatal())
    }
}
