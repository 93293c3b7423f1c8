//! Finds a browser on this machine.

use std::path::{Path, PathBuf};

use wmcp_os::desktop::BrowserNames;

use crate::BrowserError;

/// A particular browser or release channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Chrome,
    Chromium,
    Edge,
    Beta,
    Dev,
    Canary,
    HeadlessShell,
}

impl Channel {
    /// In order of preference.
    const ALL: [Self; 7] =
        [Self::Chrome, Self::Chromium, Self::Edge, Self::Beta, Self::Dev, Self::Canary, Self::HeadlessShell];

    pub(crate) fn named_or_all(named: &Option<Self>) -> &[Self] {
        named.as_ref().map_or(&Self::ALL[..], std::slice::from_ref)
    }

    fn commands(self) -> &'static [&'static str] {
        match self {
            Self::Chrome => &["google-chrome-stable", "google-chrome", "chrome"],
            Self::Chromium => &["chromium", "chromium-browser"],
            Self::Edge => &["microsoft-edge-stable", "microsoft-edge"],
            Self::Beta => &["google-chrome-beta"],
            Self::Dev => &["google-chrome-unstable"],
            Self::Canary => &["google-chrome-canary"],
            Self::HeadlessShell => &["chrome-headless-shell", "chromium-headless-shell"],
        }
    }

    pub(crate) fn names(self) -> Option<BrowserNames> {
        let names = |linux, macos, windows| Some(BrowserNames { linux, macos, windows });
        let chrome = |folder| (folder, "chrome.exe");
        match self {
            Self::Chrome => {
                names("google-chrome", ("Google Chrome", "Google/Chrome"), chrome(r"Google\Chrome"))
            }
            Self::Chromium => names("chromium", ("Chromium", "Chromium"), chrome("Chromium")),
            Self::Edge => names(
                "microsoft-edge",
                ("Microsoft Edge", "Microsoft Edge"),
                (r"Microsoft\Edge", "msedge.exe"),
            ),
            Self::Beta => names(
                "google-chrome-beta",
                ("Google Chrome Beta", "Google/Chrome Beta"),
                chrome(r"Google\Chrome Beta"),
            ),
            Self::Dev => names(
                "google-chrome-unstable",
                ("Google Chrome Dev", "Google/Chrome Dev"),
                chrome(r"Google\Chrome Dev"),
            ),
            Self::Canary => names(
                "google-chrome-canary",
                ("Google Chrome Canary", "Google/Chrome Canary"),
                chrome(r"Google\Chrome SxS"),
            ),
            Self::HeadlessShell => None,
        }
    }

    fn find(self) -> Option<PathBuf> {
        self.commands()
            .iter()
            .find_map(|command| which::which(command).ok())
            .or_else(|| self.names()?.installed())
    }
}

/// The browser that was named, or else the first one of `channel`, or else of any channel.
pub fn locate(named: Option<&Path>, channel: Option<Channel>) -> Result<PathBuf, BrowserError> {
    if let Some(named) = named {
        return which::which(named).map_err(|_| BrowserError::NotExecutable(named.into()));
    }
    let channels = Channel::named_or_all(&channel);
    channels.iter().find_map(|channel| channel.find()).ok_or_else(|| BrowserError::NotFound {
        looked_for: channels.iter().map(|channel| channel.commands()[0]).collect::<Vec<_>>().join(", "),
    })
}
