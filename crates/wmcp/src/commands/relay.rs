//! `wmcp relay`. It takes webmcp-relay's flags and variables.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use wmcp_project::{DEFAULT_TIMEOUT, Setup, Target};
use wmcp_relay::mcp::{HttpServer, serve_stdio};
use wmcp_relay::{CallLog, Level, Records, Relay, RelayOptions, StartPage};
use wmcp_store::{Registry, Telemetry};
use wmcp_types::Outcome;
use wmcp_types::net::OriginPattern;

use crate::error::CliError;
use crate::flags::{Common, RegistryFile, RelayFlags, TelemetryFile, socket_address};
use crate::{output, setup, signals};

#[derive(Debug, Args)]
pub struct RelayArgs {
    /// Open this page once a client has connected
    #[arg(long, value_name = "TARGET")]
    pub url: Option<String>,
    /// Text that the page of --url must show
    #[arg(long, value_name = "TEXT")]
    pub wait_for_text: Option<String>,
    /// Open this page first, so that the registry knows its tools (repeatable)
    #[arg(long = "seed", value_name = "URL")]
    pub seeds: Vec<String>,
    /// List only the fixed tools, for a client that ignores changes of the list
    #[arg(long, overrides_with_all = ["mode", "dynamic"])]
    pub stable: bool,
    /// List only a few tools, briefly; webmcp_call_tool still takes the names of the others
    #[arg(long)]
    pub slim: bool,
    #[arg(long, hide = true, overrides_with_all = ["mode", "stable"])]
    pub dynamic: bool,
    #[arg(long, hide = true, value_parser = ["stable", "dynamic"], overrides_with_all = ["stable", "dynamic"])]
    pub mode: Option<String>,
    /// Serve streamable HTTP on this loopback port or address, not stdio [default: a free port]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0", value_parser = socket_address)]
    pub http: Option<SocketAddr>,
    /// The bearer token for --http [default: a random one, printed at the start]
    #[arg(long, env = "WMCP_HTTP_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Say in each reply what changed on the page
    #[arg(long)]
    pub effects: bool,
    /// Hold a result to this many characters; webmcp_read_result reads the rest
    #[arg(long, default_value_t = 25_000, value_name = "CHARACTERS", value_parser = clap::value_parser!(u32).range(100..))]
    pub max_output: u32,

    /// Use the Chrome that you have open, with its logins, once you allow it there. --channel or --profile names which
    #[arg(long, alias = "autoConnect", conflicts_with_all = ["devtools_url", "no_isolated"], help_heading = "Browser")]
    pub auto_connect: bool,

    /// Let each call count as a person's click, so that it may open a popup
    #[arg(long, help_heading = "Safety")]
    pub user_gesture: bool,
    /// Call consequential tools without asking the person
    #[arg(long, help_heading = "Safety")]
    pub allow_consequential: bool,
    /// Let the agent run its own scripts in pages
    #[arg(long, help_heading = "Safety")]
    pub allow_scripts: bool,
    /// Let the agent write custom tools, which run its code in pages now and on later visits
    #[arg(long, help_heading = "Safety")]
    pub allow_authoring: bool,
    /// Load documents only from this origin, such as https://shop.example or *.example.com (repeatable)
    #[arg(long = "allow-origin", value_name = "ORIGIN", value_delimiter = ',', help_heading = "Safety")]
    pub allowed_origins: Vec<OriginPattern>,
    /// Also open URLs of this scheme, such as file (repeatable)
    #[arg(long = "allow-scheme", value_name = "SCHEME", help_heading = "Safety")]
    pub allowed_schemes: Vec<String>,
    /// The only folder for uploads, downloads and saved files
    #[arg(long, value_name = "DIR", help_heading = "Safety")]
    pub files_dir: Option<PathBuf>,

    #[command(flatten)]
    pub registry: RegistryFile,
    /// Remember no tools
    #[arg(long, help_heading = "Records")]
    pub no_registry: bool,
    #[command(flatten)]
    pub telemetry: TelemetryFile,
    /// Add every call to this file, with its arguments and its result
    #[arg(long, value_name = "FILE", help_heading = "Records")]
    pub call_log: Option<PathBuf>,
    #[command(flatten)]
    pub shared: RelayFlags,
}

pub async fn run(args: &RelayArgs, common: &Common) -> Result<Outcome, CliError> {
    let mut setup = Setup::read(setup::options(common))?;
    setup.warn = |message| {
        output::note(&format!(
            "{}\n",
            json!({"time": wmcp_store::now(), "level": "warn", "component": "relay", "event": "login_unused", "message": message})
        ))
    };
    let is_target = |url: &str| {
        url != "about:blank"
            && !args.allowed_schemes.iter().any(|scheme| url.starts_with(&format!("{scheme}:")))
    };
    let target = match &args.url {
        Some(name) if is_target(name) => Some(Target::open(name).await?),
        _ => None,
    };
    let options = options(args, common, &setup, target.as_ref())?;
    let log = args.shared.open_log()?;
    if let Some(library) = &setup.untrusted {
        log.write(Level::Warn, "library_untrusted", || json!({"message": setup::distrust(library)}));
    }
    let registry = (!args.no_registry).then(|| args.registry.open()).transpose()?;
    let telemetry = (!args.shared.no_telemetry).then(|| args.telemetry.open()).transpose()?;
    log.write(Level::Info, "started", || json!({"version": env!("CARGO_PKG_VERSION"), "registry": registry.as_ref().map(Registry::path), "telemetry": telemetry.as_ref().map(Telemetry::path)}));
    let call_log = args
        .call_log
        .as_deref()
        .map(CallLog::open)
        .transpose()
        .map_err(|error| CliError::malformed("--call-log", error, "Name a file that can be written"))?;
    let relay = Relay::new(options, Records::new(registry, telemetry, log).with_call_log(call_log));

    let serve = async {
        let Some(address) = args.http else { return serve_stdio(relay.clone()).await };
        let server = HttpServer::bind(address, args.token.clone()).await?;
        // Not through the log, which may be off or kept in a file.
        let token = args.token.as_ref().is_none_or(String::is_empty).then_some(&server.token);
        let url = format!("http://{}/mcp", server.address);
        output::note(&format!(
            "{}\n",
            json!({"time": wmcp_store::now(), "level": "info", "component": "relay", "event": "listening", "url": url, "token": token})
        ));
        server.serve(relay.clone()).await
    };
    let served = signals::until_signal(serve).await;
    relay.close().await;
    served.transpose()?;
    Ok(Outcome::Passed)
}

fn options(
    args: &RelayArgs,
    common: &Common,
    setup: &Setup,
    target: Option<&Target>,
) -> Result<RelayOptions, CliError> {
    let mut options = args.shared.options(setup)?;
    options.browser.headed = !args.shared.headless && (common.headed || wmcp_os::desktop::has_display());
    options.browser.auto_connect = args.auto_connect;
    options.browser.insecure_origins = target
        .and_then(Target::insecure_origin)
        .into_iter()
        .chain(args.allowed_origins.iter().filter_map(|origin| origin.plain_http()))
        .collect();
    options.browser.allowed_origins.clone_from(&args.allowed_origins);
    match target {
        Some(target) => {
            let site = setup.site_options(target, DEFAULT_TIMEOUT)?;
            options.headers.clone_from(&site.headers);
            if setup.has_user(target) {
                options.logins.insert(0, site);
            } else {
                options.state = site.state;
            }
        }
        None if !common.headers.is_empty() => {
            return Err(CliError::malformed(
                "--header",
                "a relay visits many origins, and a header is for one",
                "Name that one with --url",
            ));
        }
        None => {}
    }
    if let Some(folder) = args.files_dir.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(CliError::malformed(
            "--files-dir",
            format!("{} is no folder", folder.display()),
            "Create it first",
        ));
    }
    let url = target.map(|target| target.url.to_string()).or(args.url.clone());
    Ok(RelayOptions {
        seeds: args.seeds.clone(),
        start: url.map(|url| StartPage { url, wait_for_text: args.wait_for_text.clone() }),
        stable: args.stable || args.mode.as_deref() == Some("stable"),
        slim: args.slim,
        user_gesture: args.user_gesture,
        effects: args.effects,
        max_output: args.max_output as usize,
        allow_consequential: args.allow_consequential,
        allow_scripts: args.allow_scripts,
        allow_authoring: args.allow_authoring,
        allowed_schemes: args.allowed_schemes.clone(),
        files_dir: args.files_dir.clone(),
        ..options
    })
}
