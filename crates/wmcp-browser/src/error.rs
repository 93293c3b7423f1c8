//! What can go wrong between wmcp and the browser. Each message names the cause and the remedy.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error(
        "no browser found (looked for {looked_for}). Install Chrome, Chromium or Edge \
         (Debian: apt install chromium), or name one with --chrome PATH or WMCP_CHROME"
    )]
    NotFound { looked_for: String },
    #[error("the browser {} does not exist or is not executable. Check --chrome and WMCP_CHROME", .0.display())]
    NotExecutable(PathBuf),
    #[error("the browser {} did not start: {cause}. {remedy}", path.display())]
    Launch { path: PathBuf, cause: String, remedy: &'static str },
    #[error("cannot prepare the browser profile {}: {source}. Check the folder and its free space", path.display())]
    Profile { path: PathBuf, source: std::io::Error },
    #[error(
        "cannot attach to the browser at {address}: {cause}. \
         Start it with --remote-debugging-port=PORT --enable-features=WebMCP, and check --devtools-url"
    )]
    Attach { address: String, cause: String },
    #[error(
        "cannot connect to a running browser: {0}. The person must have Chrome open, switch on \
         chrome://inspect/#remote-debugging, and press Allow when it asks"
    )]
    NotRunning(String),
    #[error("{0} has no WebMCP support. Use Chrome or Chromium 156 or later (see `wmcp doctor`)")]
    Unsupported(String),
    #[error("the connection to the browser was lost: {0}. Run the command again")]
    Disconnected(String),
    #[error("the browser refused {method}: {message}")]
    Protocol { method: &'static str, message: String },
    #[error("the browser did not answer {method} within {} ms. The page may be in an endless loop", after.as_millis())]
    NoAnswer { method: &'static str, after: Duration },
    #[error("the page crashed or was closed. Open it in a browser to see why")]
    PageGone,
    #[error("{0}")]
    Threw(String),
    #[error("no visible element matches `{0}`, or something covers it. Check the selector")]
    NotClickable(String),
    #[error("cannot use the element: {0}")]
    Element(String),
    #[error("`{0}` is no key. Write it like Enter, a, Control+A or Shift+Tab")]
    UnknownKey(String),
    #[error("the body must be one function, like async (input) => {{ … }}: {0}")]
    Body(String),
    #[error("`{name}` cannot be registered: {cause}")]
    CustomRefused { name: String, cause: String },
    #[error("there is no page to go {0} to")]
    NoHistory(&'static str),
    #[error("{}", script_failure(.0))]
    Script(String),
    #[error("cannot load {url}: {cause}. {remedy}")]
    Unreachable { url: String, cause: String, remedy: &'static str },
    #[error("{url} answered with HTTP {status}. {}", http_remedy(*status))]
    HttpStatus { url: String, status: u16 },
    #[error(
        "{url} did not load within {} ms. Check that the server answers and that no script loops, or raise --timeout",
        after.as_millis()
    )]
    LoadTimeout { url: String, after: Duration },
    #[error("the input must be a JSON object nested at most {0} levels deep; the browser takes nothing else")]
    UnsendableInput(usize),
    #[error(
        "the browser's protocol cannot fill a form field whose name is not ASCII. Rename the field, or pass --via page"
    )]
    UnsendableName,
    #[error("the page no longer has a tool named {0}")]
    ToolGone(String),
}

fn http_remedy(status: u16) -> &'static str {
    match status {
        401 | 403 => "Log in with a [login] in wmcp.toml, or with --header, --storage-state or --profile",
        404 | 410 => "Check the path",
        500.. => "Check the server's log",
        _ => "Check the address",
    }
}

fn script_failure(cause: &str) -> String {
    match cause.split_once("'DocumentFragment': ").filter(|(_, rest)| rest.contains("not a valid selector")) {
        Some((_, rest)) => rest.lines().next().unwrap_or(rest).trim_end_matches('.').into(),
        None => format!("wmcp's script failed in the page: {cause}"),
    }
}

impl BrowserError {
    /// Whether a page was refused for want of a login.
    pub fn is_barred(&self) -> bool {
        matches!(self, Self::HttpStatus { status: 401 | 403, .. })
    }

    /// A short, stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotFound { .. } | Self::NotExecutable(_) => "no-browser",
            Self::Launch { .. }
            | Self::Profile { .. }
            | Self::Attach { .. }
            | Self::NotRunning(_)
            | Self::Unsupported(_) => "browser-unusable",
            Self::Disconnected(_) => "browser-lost",
            Self::Protocol { .. } | Self::Script(_) => "browser-error",
            Self::NoAnswer { .. } | Self::LoadTimeout { .. } => "page-timeout",
            Self::PageGone => "page-crashed",
            Self::Unreachable { .. } => "unreachable",
            Self::HttpStatus { .. } => "http-status",
            Self::Threw(_) => "script-threw",
            Self::UnsendableInput(_)
            | Self::UnsendableName
            | Self::NotClickable(_)
            | Self::Element(_)
            | Self::UnknownKey(_)
            | Self::Body(_)
            | Self::CustomRefused { .. }
            | Self::NoHistory(_) => "bad-input",
            Self::ToolGone(_) => "no-such-tool",
        }
    }

    /// Whether no other page of this browser can work either.
    pub fn is_fatal(&self) -> bool {
        matches!(self.code(), "no-browser" | "browser-unusable" | "browser-lost")
    }
}
