//! Which browser a test gets.
//!
//! The headless shell is Chromium without its window and toolbar, and opens a page for a third of the
//! processor time. A test gets it where it is installed, unless it asks for the full browser.
//! WMCP_CHROME names one browser for all tests.

use std::path::{Path, PathBuf};

use wmcp_browser::{Channel, locate};

fn named() -> Option<PathBuf> {
    std::env::var_os("WMCP_CHROME").map(PathBuf::from)
}

pub fn light() -> PathBuf {
    if cfg!(windows) || named().is_some() || locate(None, Some(Channel::HeadlessShell)).is_err() {
        return full();
    }
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/light-browser.sh")
}

/// The one that a user gets.
pub fn full() -> PathBuf {
    locate(named().as_deref(), None).unwrap()
}

/// Makes a command use the full browser.
pub fn full_flag() -> String {
    format!("--chrome={}", full().display())
}
