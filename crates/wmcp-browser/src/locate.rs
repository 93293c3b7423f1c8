//! Finds a browser on this machine.

use std::path::{Path, PathBuf};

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

    fn mac_application(self) -> Option<&'static str> {
        match self {
            Self::Chrome => Some("Google Chrome"),
            Self::Chromium => Some("Chromium"),
            Self::Edge => Some("Microsoft Edge"),
            Self::Beta => Some("Google Chrome Beta"),
            Self::Dev => Some("Google Chrome Dev"),
            Self::Canary => Some("Google Chrome Canary"),
            Self::HeadlessShell => None,
        }
    }

    fn find(self) -> Option<PathBuf> {
        self.commands().iter().find_map(|command| which::which(command).ok()).or_else(|| {
            let name = self.mac_application()?;
            let inside = format!("Applications/{name}.app/Contents/MacOS/{name}");
            let roots = [Some(PathBuf::from("/")), std::env::home_dir()];
            roots.into_iter().flatten().map(|root| root.join(&inside)).find(|path| path.is_file())
        })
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
