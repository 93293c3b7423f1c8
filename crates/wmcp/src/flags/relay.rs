//! The flags of a relay and of its records. They take webmcp-relay's names and variables.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use wmcp_project::{DEFAULT_TIMEOUT, Setup};
use wmcp_relay::{Level, Log, RelayOptions, Validate};
use wmcp_store::{Registry, StoreError, Telemetry, places};

use crate::error::CliError;

/// What every command that runs a relay takes.
#[derive(Debug, Args)]
pub struct RelayFlags {
    /// What becomes of an input that fails the page's schema
    #[arg(long, default_value = "lenient", value_name = "HOW")]
    pub validate: ValidateArg,
    /// Show no window. A relay shows one where there is a display
    #[arg(long, help_heading = "Browser")]
    pub headless: bool,
    /// Keep cookies and logins from one run to the next
    #[arg(long, overrides_with = "isolated", help_heading = "Browser")]
    pub no_isolated: bool,
    #[arg(long, hide = true)]
    pub isolated: bool,
    /// Switch on these features of the browser too
    #[arg(long, value_name = "A,B", help_heading = "Browser")]
    pub chrome_features: Vec<String>,

    /// Record no calls
    #[arg(long, help_heading = "Records")]
    pub no_telemetry: bool,
    /// How much is logged, as JSON lines on standard error
    #[arg(
        long,
        env = "WEBMCP_RELAY_LOG_LEVEL",
        default_value = "warn",
        ignore_case = true,
        help_heading = "Records"
    )]
    pub log_level: LevelArg,
    /// Add the log to this file too
    #[arg(long, env = "WEBMCP_RELAY_LOG_FILE", value_name = "FILE", help_heading = "Records")]
    pub log_file: Option<PathBuf>,
    #[arg(long, hide = true)]
    pub no_log: bool,
    #[arg(long, hide = true)]
    pub verbose: bool,

    // These configured webmcp-relay's Node child.
    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub command: Option<String>,
    #[arg(long, hide = true)]
    pub mcp_package: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub server_arg: Vec<String>,
    #[arg(long, hide = true)]
    pub page_idx: Option<u64>,
    #[arg(long, hide = true)]
    pub raw: bool,
}

impl RelayFlags {
    /// What these flags and `wmcp.toml` say.
    pub fn options(&self, setup: &Setup) -> Result<RelayOptions, CliError> {
        let mut browser = setup.browser_options([]);
        browser
            .args
            .extend(self.chrome_features.iter().map(|features| format!("--enable-features={features}")));
        browser.keep_session_cookies = self.no_isolated;
        if self.no_isolated && browser.profile.is_none() {
            browser.profile = Some(places::home()?.join("profile"));
        }
        Ok(RelayOptions {
            browser,
            state: setup.state_for_any_site(),
            logins: setup.logins_of_targets(),
            workshop: Some(setup.workshop.clone()),
            timeout: setup.options().timeout.unwrap_or(DEFAULT_TIMEOUT),
            validate: match self.validate {
                ValidateArg::Off => Validate::Off,
                ValidateArg::Warn => Validate::Warn,
                ValidateArg::Lenient => Validate::Lenient,
                ValidateArg::Strict => Validate::Strict,
            },
            convention: setup.config.convention.clone(),
            ignored: setup.config.noise.clone(),
            ..RelayOptions::default()
        })
    }

    /// Its first lines name the flags that have no effect here.
    pub fn open_log(&self) -> Result<Log, CliError> {
        let level = match self.log_level {
            _ if self.no_log => Level::Off,
            _ if self.verbose => Level::Debug,
            LevelArg::Off => Level::Off,
            LevelArg::Error => Level::Error,
            LevelArg::Warn => Level::Warn,
            LevelArg::Info => Level::Info,
            LevelArg::Debug => Level::Debug,
        };
        let log = Log::open(level, self.log_file.as_deref())
            .map_err(|error| CliError::malformed("--log-file", error, "Name a file that can be written"))?;
        let unused = [
            ("--command", self.command.is_some()),
            ("--mcp-package", self.mcp_package.is_some()),
            ("--server-arg", !self.server_arg.is_empty()),
            ("--page-idx", self.page_idx.is_some()),
        ];
        for (flag, _) in unused.into_iter().filter(|(_, given)| *given) {
            let message = format!(
                "{flag} is ignored: wmcp drives the browser itself, in tabs of its own. See --chrome and --chrome-arg"
            );
            log.write(Level::Warn, "flag_ignored", || json!({"flag": flag, "message": message}));
        }
        Ok(log)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ValidateArg {
    /// Send it
    #[value(alias = "none")]
    Off,
    /// Send it, with a warning
    Warn,
    /// Refuse it, unless it misses only a pattern or a format
    #[value(alias = "default")]
    Lenient,
    /// Refuse it
    Strict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LevelArg {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Debug, Args)]
pub struct RegistryFile {
    /// The registry [default: registry.sqlite in the data folder]
    #[arg(long, env = "WEBMCP_RELAY_DB", global = true, value_name = "FILE", help_heading = "Records")]
    pub registry_db: Option<PathBuf>,
}

impl RegistryFile {
    pub fn open(&self) -> Result<Registry, StoreError> {
        Registry::open(&data_file(self.registry_db.clone(), places::REGISTRY)?)
    }
}

#[derive(Debug, Args)]
pub struct TelemetryFile {
    /// The record of calls [default: telemetry.sqlite in the data folder]
    #[arg(
        long,
        alias = "db",
        env = "WEBMCP_RELAY_TELEMETRY_DB",
        value_name = "FILE",
        help_heading = "Records"
    )]
    pub telemetry_db: Option<PathBuf>,
}

impl TelemetryFile {
    pub fn open(&self) -> Result<Telemetry, StoreError> {
        Telemetry::open(&data_file(self.telemetry_db.clone(), places::TELEMETRY)?)
    }
}

/// The file that a flag or a variable names, or the one of this name in the data folder.
fn data_file(given: Option<PathBuf>, name: &str) -> Result<PathBuf, StoreError> {
    given.map_or_else(|| Ok(places::home()?.join(name)), Ok)
}

pub fn socket_address(text: &str) -> Result<SocketAddr, String> {
    match text.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "give a port, or an address such as 127.0.0.1:8931".into()),
    }
}
