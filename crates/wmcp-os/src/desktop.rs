//! The user's desktop: whether it can show a window, and where it keeps browsers and their data.

use std::env::home_dir;
use std::path::PathBuf;

use crate::{System, variable};

/// What a program on Linux needs from its environment to open a window.
pub const DISPLAY_VARIABLES: [&str; 4] = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];

pub fn has_display() -> bool {
    System::THIS != System::Linux || variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some()
}

/// Whether this is Linux within Windows. An MCP client may leave the variable out, so the kernel is asked too.
pub fn is_wsl() -> bool {
    let kernel = || std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    System::THIS == System::Linux
        && (variable("WSL_DISTRO_NAME").is_some() || kernel().to_lowercase().contains("microsoft"))
}

/// What a browser's installers call it on each system.
pub struct BrowserNames {
    /// Its folder of settings.
    pub linux: &'static str,
    /// Its application, and its folder of data.
    pub macos: (&'static str, &'static str),
    /// Its folder, and its program.
    pub windows: (&'static str, &'static str),
}

impl BrowserNames {
    /// Its program, where that is installed off the PATH.
    pub fn installed(&self) -> Option<PathBuf> {
        let (roots, program) = match System::THIS {
            System::Linux => return None,
            System::MacOs => {
                let (name, _) = self.macos;
                (vec![Some("/".into()), home_dir()], format!("Applications/{name}.app/Contents/MacOS/{name}"))
            }
            System::Windows => {
                let (name, program) = self.windows;
                let roots = ["LOCALAPPDATA", "ProgramFiles", "ProgramFiles(x86)"].map(folder_in);
                (roots.into(), format!(r"{name}\Application\{program}"))
            }
        };
        roots.into_iter().flatten().map(|root| root.join(&program)).find(|path| path.is_file())
    }

    /// The profile that it uses when a person starts it.
    pub fn usual_profile(&self) -> Option<PathBuf> {
        Some(match System::THIS {
            System::Linux => {
                let named = folder_in("CHROME_CONFIG_HOME").or_else(|| folder_in("XDG_CONFIG_HOME"));
                named.or_else(|| Some(home_dir()?.join(".config")))?.join(self.linux)
            }
            System::MacOs => application_support()?.join(self.macos.1),
            System::Windows => folder_in("LOCALAPPDATA")?.join(self.windows.0).join("User Data"),
        })
    }
}

/// Where applications keep their data, if this is macOS.
pub fn application_support() -> Option<PathBuf> {
    home_dir().filter(|_| System::THIS == System::MacOs).map(|home| home.join("Library/Application Support"))
}

fn folder_in(name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from)
}
