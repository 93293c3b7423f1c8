//! All that differs between Linux, macOS and Windows. No other crate asks which of them this is.
//!
//! `unix` and `windows` have the same modules, with the same items. Those of `unix` say what each is for.

pub mod desktop;
pub mod disk;
pub mod paths;
mod shell;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as os;
#[cfg(windows)]
use self::windows as os;

pub use self::os::{files, process, signals, socket};
pub use self::shell::{Part, Shell};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    /// Or any other Unix but macOS.
    Linux,
    MacOs,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::MacOs
    } else {
        Self::Linux
    };
}

/// `None` if it is unset or empty.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
