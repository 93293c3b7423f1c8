//! Why the relay did not do what an agent asked. The agent reads these, so each says how to go on.

use std::path::PathBuf;

use wmcp_browser::{BrowserError, OpenDialog};
use wmcp_schema::Problem;
use wmcp_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Browser(#[from] BrowserError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Spec(#[from] wmcp_store::library::BadSpec),
    #[error("the page has no custom tool named `{0}`. Its own tools cannot be removed")]
    NotCustom(String),
    #[error(
        "tools are not written here. The person can allow it by starting the relay with --allow-authoring"
    )]
    Authoring,
    #[error("there is no tool named `{0}`")]
    UnknownTool(String),
    #[error("the call was not made, because its input is invalid: {}", describe(.0))]
    Invalid(Vec<Problem>),
    #[error("{0}")]
    Arguments(String),
    #[error("no page is open. Call open_page first")]
    NoPage,
    #[error("there is no page {0}. chrome_list_pages lists them")]
    NoSuchPage(u64),
    #[error(
        "this client has no session, and several pages are open. Give the `pageId` that open_page returned"
    )]
    PageIdNeeded,
    #[error("page {popup} was a popup, and has closed. Go on with its opener, page {opener}")]
    PopupClosed { popup: u64, opener: u64 },
    #[error("no result `{0}` is kept. Only the latest that were truncated are")]
    NoSuchResult(String),
    #[error(
        "`{name}` appears only after a call of {opener}, which wmcp does not make unasked. Page {page} offers that now: call it, and then `{name}` with webmcp_call_tool"
    )]
    NeedsOpener { name: String, opener: String, page: u64 },
    #[error("cannot start the sandbox for the script: {0}")]
    NoSandbox(#[source] std::io::Error),
    #[error(
        "the script that this answer is for has ended, and was not run again. It may have made calls, so look at its pages first"
    )]
    ScriptGone,
    #[error("no tool named `{0}` is saved for this page's origin")]
    NotSaved(String),
    #[error("{url} has no tool named `{name}` now. {}", offer(known))]
    NoSuchTool { name: String, url: String, known: Vec<String> },
    #[error("several frames have a tool named `{name}`. Use one of these names instead: {}", names.join(", "))]
    Ambiguous { name: String, names: Vec<String> },
    #[error("the registry has no tool with the id `{0}`. Take one from webmcp_search_registry")]
    NoSuchEntry(String),
    #[error("the registry is switched off by --no-registry")]
    NoRegistry,
    #[error("the page is held up by a dialog ({}) that says {:?}. Answer it with chrome_handle_dialog", .0.kind, .0.message)]
    DialogOpen(OpenDialog),
    #[error("the page did not show {} within {milliseconds} ms", .texts.iter().map(|text| format!("{text:?}")).collect::<Vec<_>>().join(" or "))]
    TextNotShown { texts: Vec<String>, milliseconds: u128 },
    #[error("`{0}` is no URL. Write it like https://example.com/path")]
    NotUrl(String),
    #[error(
        "only http and https pages are opened. The person can allow {0}: by starting the relay with --allow-scheme {0}"
    )]
    Scheme(String),
    #[error("{0} is outside the origins that the relay may visit. The person can add it with --allow-origin")]
    Origin(String),
    #[error("scripts are not run. The person can allow them by starting the relay with --allow-scripts")]
    Scripts,
    #[error(
        "no file is read or written. The person can name a folder for that by starting the relay with --files-dir"
    )]
    NoFilesDir,
    #[error("{} is outside the folder that --files-dir names, {}", path.display(), folder.display())]
    OutsideFilesDir { path: PathBuf, folder: PathBuf },
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    #[error(
        "`{0}` is consequential, and this client cannot ask the person for a yes, so it was not called. The person can start the relay with --allow-consequential"
    )]
    CannotAsk(String),
    #[error("the person declined, so `{0}` was not called. Do not call it again unless they ask")]
    Declined(String),
    #[error("the person has yet to confirm the call")]
    AwaitsConfirmation,
    #[error("the page changed while the person was being asked, so `{0}` was not called")]
    Changed(String),
    #[error("the request was cancelled")]
    Cancelled,
}

pub(crate) fn describe(problems: &[Problem]) -> String {
    let each = problems.iter().map(|problem| {
        format!("{}: {}", if problem.path.is_empty() { "the input" } else { &problem.path }, problem.message)
    });
    each.collect::<Vec<_>>().join("; ")
}

fn offer(known: &[String]) -> String {
    if known.is_empty() {
        "It has none".into()
    } else {
        format!("It has: {}", wmcp_types::text::clip(&known.join(", "), 1000))
    }
}

impl RelayError {
    pub(crate) fn missing(argument: &str) -> Self {
        Self::Arguments(format!("`{argument}` is required"))
    }

    /// A short, stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Browser(error) => error.code(),
            Self::Store(_) | Self::File { .. } => "file",
            Self::Spec(_)
            | Self::Invalid(_)
            | Self::Arguments(_)
            | Self::NotUrl(_)
            | Self::NoSuchResult(_)
            | Self::Ambiguous { .. } => "bad-input",
            Self::NoPage | Self::NoSuchPage(_) | Self::PageIdNeeded | Self::PopupClosed { .. } => "no-page",
            Self::UnknownTool(_)
            | Self::NotCustom(_)
            | Self::NotSaved(_)
            | Self::NeedsOpener { .. }
            | Self::NoSuchTool { .. }
            | Self::NoSuchEntry(_)
            | Self::Changed(_) => "no-such-tool",
            Self::DialogOpen(_) => "dialog-open",
            Self::TextNotShown { .. } => "page-timeout",
            Self::Authoring
            | Self::NoRegistry
            | Self::Scheme(_)
            | Self::Origin(_)
            | Self::Scripts
            | Self::NoFilesDir
            | Self::OutsideFilesDir { .. } => "not-allowed",
            Self::CannotAsk(_) | Self::Declined(_) | Self::AwaitsConfirmation => "not-confirmed",
            Self::NoSandbox(_) | Self::ScriptGone => "script-failed",
            Self::Cancelled => "cancelled",
        }
    }
}
