//! The flags that every command takes.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{Args, ValueEnum};
use wmcp_project::parse_header;

#[derive(Debug, Args)]
pub struct Common {
    /// Print one JSON document on standard output
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// The project's settings [default: wmcp.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE", help_heading = "General")]
    pub config: Option<PathBuf>,
    /// The folder of custom tools [default: a trusted project's, and your own]
    #[arg(
        long,
        alias = "registry",
        global = true,
        env = "WMCP_LIBRARY",
        value_name = "DIR",
        help_heading = "General"
    )]
    pub library: Option<PathBuf>,
    /// Print text even where JSON is the default in a pipe
    #[arg(long, global = true, hide = true, conflicts_with = "json")]
    pub plain: bool,

    /// Deadline for one call or navigation [default: 30000; 10000 for a call in an audit]
    #[arg(long, global = true, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..=86_400_000), help_heading = "Page")]
    pub timeout: Option<u64>,
    /// Make the calls in this file first, on every clean page (- for standard input)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Page")]
    pub setup: Option<PathBuf>,
    /// Give a slow page this long to register its tools
    #[arg(long, global = true, value_name = "MS", value_parser = clap::value_parser!(u64).range(..=600_000), help_heading = "Page")]
    pub wait_for_tools: Option<u64>,
    /// Whose document.modelContext the page gets
    #[arg(long, global = true, default_value = "native", help_heading = "Page")]
    pub runtime: RuntimeArg,
    /// How its tools are listed and called
    #[arg(long, global = true, default_value = "cdp", help_heading = "Page")]
    pub via: ViaArg,
    /// Send this header to the target's origin (repeatable)
    #[arg(long = "header", global = true, value_name = "NAME: VALUE", help_heading = "Page")]
    pub headers: Vec<String>,
    /// Start with the cookies and storage in this file (Playwright's format)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Page")]
    pub storage_state: Option<PathBuf>,
    /// Sign in as this one of the [users] in wmcp.toml, or as `none` [default: that of [login]]
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "storage_state", help_heading = "Page")]
    pub user: Option<String>,
    /// Use this browser profile; an audit works on a copy
    #[arg(
        long,
        alias = "user-data-dir",
        global = true,
        value_name = "DIR",
        conflicts_with = "devtools_url",
        help_heading = "Page"
    )]
    pub profile: Option<PathBuf>,

    /// The browser to launch [default: found automatically]
    #[arg(
        long,
        global = true,
        env = "WMCP_CHROME",
        hide_env_values = true,
        value_name = "PATH",
        help_heading = "Browser"
    )]
    pub chrome: Option<String>,
    /// Look for this browser only
    #[arg(long, alias = "chrome-channel", global = true, help_heading = "Browser")]
    pub channel: Option<ChannelArg>,
    /// Show the browser's window
    #[arg(long, global = true, help_heading = "Browser")]
    pub headed: bool,
    /// Pass a switch to the browser (repeatable)
    #[arg(
        long = "chrome-arg",
        global = true,
        allow_hyphen_values = true,
        value_name = "SWITCH",
        help_heading = "Browser"
    )]
    pub chrome_args: Vec<String>,
    /// Turn the browser's sandbox off. As root it is always off
    #[arg(long, global = true, help_heading = "Browser")]
    pub no_sandbox: bool,
    /// Attach to a running browser, and leave its other tabs alone
    #[arg(long, aliases = ["browser-url", "cdp"], global = true, value_name = "URL", help_heading = "Browser")]
    pub devtools_url: Option<String>,
    /// Send this header to the browser of --devtools-url (repeatable)
    #[arg(long = "devtools-header", global = true, env = "WMCP_DEVTOOLS_HEADER", hide_env_values = true, value_name = "NAME: VALUE", value_parser = HeaderParser, help_heading = "Browser")]
    pub devtools_headers: Vec<(String, String)>,
    /// Let the browser reach no host but loopback
    #[arg(long, global = true, env = "WMCP_OFFLINE", value_parser = FalseyValueParser::new(), help_heading = "Browser")]
    pub offline: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ChannelArg {
    #[value(alias = "stable")]
    Chrome,
    Chromium,
    #[value(alias = "msedge")]
    Edge,
    #[value(alias = "chrome-beta")]
    Beta,
    #[value(alias = "chrome-dev")]
    Dev,
    #[value(alias = "chrome-canary")]
    Canary,
    HeadlessShell,
}

impl From<ChannelArg> for wmcp_browser::Channel {
    fn from(channel: ChannelArg) -> Self {
        match channel {
            ChannelArg::Chrome => Self::Chrome,
            ChannelArg::Chromium => Self::Chromium,
            ChannelArg::Edge => Self::Edge,
            ChannelArg::Beta => Self::Beta,
            ChannelArg::Dev => Self::Dev,
            ChannelArg::Canary => Self::Canary,
            ChannelArg::HeadlessShell => Self::HeadlessShell,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RuntimeArg {
    /// The browser's own WebMCP
    Native,
    /// One that follows the specification, and works in a browser without WebMCP
    Mock,
    /// Run tests under each, and say where they disagree
    Both,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ViaArg {
    /// The debugging protocol, as a browser's agent does
    Cdp,
    /// The page's own getTools() and executeTool(), as an in-page agent does
    Page,
}

/// For a flag. clap's own errors would repeat the value.
#[derive(Clone)]
struct HeaderParser;

impl clap::builder::TypedValueParser for HeaderParser {
    type Value = (String, String);

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let message =
            "--devtools-header is a name, a colon and a value, such as 'Authorization: Bearer TOKEN'\n";
        parse_header(&value.to_string_lossy())
            .map_err(|_| clap::Error::raw(clap::error::ErrorKind::InvalidValue, message))
    }
}
