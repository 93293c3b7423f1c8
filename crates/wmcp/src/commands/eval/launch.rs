//! The command line of the relay that an agent gets.

use std::path::{Path, PathBuf};

use clap::Args;
use wmcp_evals::agent::{DEVTOOLS_HEADER, Launch};
use wmcp_project::parse_header;

use crate::error::CliError;
use crate::flags::{Common, RelayFlags, word_of};

/// How the relay under test is started.
#[derive(Debug, Args)]
pub struct RelayUnderTest {
    /// Use and keep this registry
    #[arg(long, value_name = "FILE")]
    pub registry_db: Option<PathBuf>,
    /// Keep the record of calls in this file
    #[arg(long, value_name = "FILE")]
    pub telemetry_db: Option<PathBuf>,
    /// Let the agent call consequential tools
    #[arg(long)]
    pub allow_consequential: bool,
    /// Start the agent on this page
    #[arg(long, value_name = "TARGET")]
    pub url: Option<String>,
    #[arg(long, hide = true)]
    pub wait_for_text: Option<String>,
    /// Save the report here too (repeatable)
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: RelayFlags,
}

/// Those of `--devtools-header` that a relay does not inherit through the variable.
pub fn devtools_header_flags(common: &Common) -> Vec<String> {
    let inherited = std::env::var(DEVTOOLS_HEADER).ok().and_then(|header| parse_header(&header).ok());
    if common.devtools_headers == Vec::from_iter(inherited) {
        return Vec::new();
    }
    common.devtools_headers.iter().map(|(name, value)| format!("--devtools-header={name}: {value}")).collect()
}

/// Everything but secrets is a flag, and every path absolute, since an agent starts its servers elsewhere and with few variables.
pub fn launch(relay: &RelayUnderTest, common: &Common) -> Result<Launch, CliError> {
    if !common.headers.is_empty() {
        return Err(CliError::malformed(
            "--header",
            "it would stand in the relay's command line",
            "Log in with --storage-state or --profile",
        ));
    }
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into()).display().to_string();
    let local_or_plain =
        |name: &String| if Path::new(name).exists() { absolute(Path::new(name)) } else { name.clone() };
    let flags = &relay.flags;
    let config = common.config.clone().or(Some("wmcp.toml".into()).filter(|path: &PathBuf| path.is_file()));
    let values = [
        ("url", relay.url.as_ref().map(local_or_plain)),
        ("wait-for-text", relay.wait_for_text.clone()),
        ("validate", word_of(&flags.validate)),
        ("log-level", word_of(&flags.log_level)),
        ("timeout", common.timeout.map(|timeout| timeout.to_string())),
        ("chrome", common.chrome.as_ref().map(local_or_plain)),
        ("channel", common.channel.as_ref().and_then(word_of)),
        ("devtools-url", common.devtools_url.clone()),
        ("config", config.as_deref().map(absolute)),
        ("library", common.library.as_deref().map(absolute)),
        ("storage-state", common.storage_state.as_deref().map(absolute)),
        ("user", common.user.clone()),
        ("profile", common.profile.as_deref().map(absolute)),
    ];
    let lists = [("chrome-arg", &common.chrome_args), ("chrome-features", &flags.chrome_features)];
    let switches = [
        ("headless", flags.headless),
        ("no-isolated", flags.no_isolated),
        ("no-telemetry", flags.no_telemetry),
        ("no-log", flags.no_log),
        ("verbose", flags.verbose),
        ("allow-consequential", relay.allow_consequential),
        ("no-sandbox", common.no_sandbox),
        ("offline", common.offline),
    ];
    let mut args = vec!["relay".to_owned()];
    args.extend(values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    args.extend(
        lists.into_iter().flat_map(|(name, list)| list.iter().map(move |value| format!("--{name}={value}"))),
    );
    args.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--{name}")));
    Ok(Launch { program: std::env::current_exe().map_err(CliError::Runtime)?, args })
}
