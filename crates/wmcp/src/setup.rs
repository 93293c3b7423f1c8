//! Turns the flags that every command takes into a project's [`Setup`].

use std::path::{Path, PathBuf};
use std::time::Duration;

use wmcp_browser::{Access, BrowserOptions};
use wmcp_evals::model::Variables;
use wmcp_project::{ProjectError, ReplayFlag, Setup, SetupOptions};
use wmcp_types::Runtime;
use wmcp_verify::Secrets;

use crate::flags::{Common, RuntimeArg, ViaArg, word_of};
use crate::output;

/// Warns of a project's library that is not used.
pub fn read(common: &Common) -> Result<Setup, ProjectError> {
    let mut setup = Setup::read(options(common))?;
    setup.warn = output::warn;
    if let Some(library) = &setup.untrusted {
        output::warn(&distrust(library));
    }
    Ok(setup)
}

/// The environment and `.env`, where the models' keys are.
pub fn model_variables() -> Result<Variables, ProjectError> {
    wmcp_evals::models::variables(|| output::warn("a line of .env is not like NAME=value, and is ignored"))
}

pub fn distrust(library: &Path) -> String {
    format!(
        "the custom tools in {} are not used, since they would run code in your pages. Read them, then run `wmcp trust`",
        library.display()
    )
}

pub fn options(common: &Common) -> SetupOptions {
    let library = common.library.clone().or_else(|| variable("AGENT_WEBMCP_REGISTRY"));
    let runtime = if common.runtime == RuntimeArg::Mock { Runtime::Mock } else { Runtime::Native };
    SetupOptions {
        config: common.config.clone(),
        library: library.and_then(|root| std::path::absolute(root).ok()),
        steps: common.setup.clone(),
        headers: common.headers.clone(),
        storage_state: common.storage_state.clone(),
        user: common.user.clone(),
        timeout: common.timeout.map(Duration::from_millis),
        wait_for_tools: Duration::from_millis(common.wait_for_tools.unwrap_or(0)),
        access: Access { runtime, via_page: common.via == ViaArg::Page },
        browser: browser_options(common),
        replay: replay_flags(common),
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

fn browser_options(common: &Common) -> BrowserOptions {
    BrowserOptions {
        executable: common
            .chrome
            .as_deref()
            .filter(|path| !path.is_empty())
            .map(Into::into)
            .or_else(|| variable("CHROMIUM_PATH").filter(|_| common.channel.is_none())),
        channel: common.channel.map(Into::into),
        devtools_url: common.devtools_url.clone(),
        devtools_headers: common.devtools_headers.clone(),
        headed: common.headed,
        no_sandbox: common.no_sandbox,
        offline: common.offline,
        args: common.chrome_args.clone(),
        profile: common.profile.clone(),
        ..BrowserOptions::default()
    }
}

/// The flags that a command in a report needs, to see a target as this run does.
fn replay_flags(common: &Common) -> Vec<ReplayFlag> {
    // What the environment set, it will set again.
    let is_unset = |variable| std::env::var_os(variable).is_none();
    let mut flags = Vec::new();
    match &common.devtools_url {
        Some(url) if url.contains(['?', '@']) => flags.push(ReplayFlag::Secret {
            flag: "--devtools-url",
            prefix: String::new(),
            variable: "WMCP_DEVTOOLS_URL".into(),
        }),
        Some(url) => flags.push(ReplayFlag::Value("--devtools-url", url.clone())),
        None => {}
    }
    if is_unset("WMCP_DEVTOOLS_HEADER") {
        for (name, _) in &common.devtools_headers {
            let variable = Secrets::variable("DEVTOOLS", name);
            flags.push(ReplayFlag::Secret {
                flag: "--devtools-header",
                prefix: format!("{name}: "),
                variable,
            });
        }
    }
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let values = [
        ("--config", path(&common.config)),
        ("--storage-state", path(&common.storage_state)),
        ("--user", common.user.clone()),
        ("--profile", path(&common.profile)),
        ("--library", path(&common.library)),
        ("--timeout", common.timeout.map(|timeout| timeout.to_string())),
        ("--wait-for-tools", common.wait_for_tools.map(|wait| wait.to_string())),
        ("--chrome", common.chrome.clone().filter(|_| is_unset("WMCP_CHROME"))),
        ("--channel", common.channel.as_ref().and_then(word_of)),
    ];
    for (flag, value) in values {
        flags.extend(value.map(|value| ReplayFlag::Value(flag, value)));
    }
    for switch in &common.chrome_args {
        flags.push(ReplayFlag::Value("--chrome-arg", switch.clone()));
    }
    let switches = [
        ("--runtime mock", common.runtime == RuntimeArg::Mock),
        ("--via page", common.via == ViaArg::Page),
        ("--no-sandbox", common.no_sandbox),
        ("--offline", common.offline && is_unset("WMCP_OFFLINE")),
    ];
    for (switch, is_on) in switches {
        if is_on {
            flags.push(ReplayFlag::Switch(switch));
        }
    }
    flags
}
