//! `wmcp doctor`: starts the browser and calls a real tool in it.

use serde_json::json;
use wmcp_browser::Browser;
use wmcp_project::{Config, DEFAULT_TIMEOUT, Target};
use wmcp_report::terminal;
use wmcp_types::text::counted;
use wmcp_types::{Checkup, Claim, Outcome, Step};
use wmcp_verify::{Session, SessionOptions, SiteOptions};

use crate::flags::Common;
use crate::{output, setup};

const UNDER_WSL: &str = "this is WSL, where wmcp cannot launch a browser of Windows. Install Chrome or Chromium in the \
    distribution. Or set networkingMode=mirrored in .wslconfig, start Chrome on Windows with --remote-debugging-port=9222 \
    --enable-features=WebMCP --user-data-dir=FOLDER, and pass --devtools-url 127.0.0.1:9222";

pub async fn run(common: &Common) -> Outcome {
    let config = Config::load(common.config.as_deref()).map(|config| {
        config
            .path
            .map_or("no wmcp.toml here; none is needed".into(), |path| format!("{} is valid", path.display()))
    });
    let mut checks =
        vec![checkup("wmcp", Ok::<_, String>(env!("CARGO_PKG_VERSION").into())), checkup("config", config)];
    match Browser::start(setup::options(common).browser).await {
        Err(error) => checks.push(checkup("browser", Err(error))),
        Ok(browser) => {
            let place = browser.executable().map_or("attached".into(), |path| path.display().to_string());
            checks.push(checkup("browser", Ok::<_, String>(format!("{} ({place})", browser.version()))));
            if !browser.is_attached() {
                let sandbox = if browser.is_sandboxed() {
                    "on"
                } else {
                    "off (running as root, or --no-sandbox), so open only pages that you trust"
                };
                checks.push(checkup("sandbox", Ok::<_, String>(sandbox.into())));
            }
            checks.push(checkup("webmcp", try_a_tool(&browser).await));
            browser.close().await;
        }
    }
    if wmcp_os::desktop::is_wsl() {
        checks.push(checkup("wsl", Ok::<_, String>(UNDER_WSL.into())));
    }
    let ok = checks.iter().all(|check| check.ok);
    if common.json {
        output::print_json(&json!({"ok": ok, "checks": checks}));
    } else {
        output::print(&terminal::checkups(&checks));
    }
    if ok { Outcome::Passed } else { Outcome::CouldNotTell }
}

fn checkup(name: &str, result: Result<String, impl ToString>) -> Checkup {
    Checkup {
        name: name.into(),
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|error| error.to_string()),
    }
}

async fn try_a_tool(browser: &Browser) -> Result<String, Box<dyn std::error::Error>> {
    let target = Target::open("demo:bistro").await?;
    let site = SiteOptions {
        url: target.url.to_string(),
        load_timeout: DEFAULT_TIMEOUT,
        call_timeout: DEFAULT_TIMEOUT,
        ..SiteOptions::default()
    };
    let mut session = Session::open(browser, site, SessionOptions::default()).await?;
    let listing = session.listing();
    if let Some(cause) = listing.diagnosis.first() {
        return Err(format!("{}. {}", cause.message, cause.remedy).into());
    }
    let result = session.call(&Step::new("get_menu", json!({})), true).await;
    session.close().await;
    match result? {
        result if result.claim == Claim::Success => {
            Ok(format!("demo:bistro registered {}, and a call worked", counted(listing.tools.len(), "tool")))
        }
        result => Err(format!(
            "a call on demo:bistro ended as {}: {}",
            result.reply.status.as_str(),
            result.reply.text()
        )
        .into()),
    }
}
