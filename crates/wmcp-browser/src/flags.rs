//! The browser's command line.

use std::path::Path;

use crate::BrowserOptions;

const QUIET: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-hang-monitor",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--disable-search-engine-choice-screen",
    "--mute-audio",
    "--window-size=1280,900",
];

/// The back/forward cache announces tools out of order. `RenderDocument` builds a new frame and compositor
/// for each load, a fifth of what a reload costs. The others cost time or reach the network.
const DISABLED_FEATURES: &str = "BackForwardCache,RenderDocument,HttpsUpgrades,Translate,MediaRouter,\
    OptimizationHints,AutofillServerCommunication,SpareRendererForSitePerProcess,WebUIOmniboxPopup,\
    WebUIOmniboxAimPopup,InitialWebUI";

const LOOPBACK_ONLY: &str =
    "MAP * ~NOTFOUND,EXCLUDE localhost,EXCLUDE *.localhost,EXCLUDE 127.0.?.???,EXCLUDE ::1";

/// Chromium heeds only the last of a repeated switch, so the user's lists are merged with ours.
pub(crate) fn command_line(options: &BrowserOptions, profile: &Path, is_root: bool) -> Vec<String> {
    let mut lists = [
        ("--enable-features=", vec!["WebMCP".to_owned()]),
        ("--disable-features=", vec![DISABLED_FEATURES.to_owned()]),
        ("--host-resolver-rules=", options.offline.then(|| LOOPBACK_ONLY.to_owned()).into_iter().collect()),
        ("--unsafely-treat-insecure-origin-as-secure=", options.insecure_origins.clone()),
    ];
    let mut flags: Vec<String> = QUIET.iter().map(|flag| (*flag).to_owned()).collect();
    flags.push(format!("--user-data-dir={}", profile.display()));
    let conditional = [
        (!options.headed, "--headless"),
        (is_root || options.no_sandbox, "--no-sandbox"),
        (options.offline, "--no-proxy-server"),
        // A profile of the user's may hold cookies that only the system's keyring can decrypt.
        (options.profile.is_none(), "--password-store=basic"),
        (options.profile.is_none(), "--use-mock-keychain"),
    ];
    flags.extend(conditional.iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| (*flag).to_owned()));
    for flag in options.args.iter().rev() {
        if let Some((switch, values)) = lists.iter_mut().find(|(switch, _)| flag.starts_with(switch)) {
            values.insert(0, flag[switch.len()..].to_owned());
        }
    }
    let merged = lists.iter().filter(|(_, values)| !values.is_empty());
    flags.extend(merged.map(|(switch, values)| format!("{switch}{}", values.join(","))));
    let others = options.args.iter().filter(|flag| !lists.iter().any(|(switch, _)| flag.starts_with(switch)));
    flags.extend(others.cloned());
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_lists_are_merged_with_ours() {
        let args = ["--enable-features=Foo", "--host-resolver-rules=MAP a.test 127.0.0.1", "--lang=fr"];
        let options =
            BrowserOptions { offline: true, args: args.map(String::from).into(), ..Default::default() };
        let flags = command_line(&options, Path::new("p"), false);
        let starting = |prefix| flags.iter().filter(|flag| flag.starts_with(prefix)).collect::<Vec<_>>();
        assert_eq!(starting("--enable-features"), ["--enable-features=Foo,WebMCP"]);
        assert_eq!(starting("--host-resolver-rules=MAP a.test 127.0.0.1,MAP * ~NOTFOUND").len(), 1);
        assert_eq!(starting("--lang").len(), 1);
    }

    #[test]
    fn the_sandbox_stays_on_unless_root_or_told() {
        let unsandboxed = |no_sandbox, is_root| {
            let options = BrowserOptions { no_sandbox, ..Default::default() };
            command_line(&options, Path::new("p"), is_root).contains(&"--no-sandbox".to_owned())
        };
        assert!(!unsandboxed(false, false));
        assert!(unsandboxed(false, true) && unsandboxed(true, false));
    }
}
