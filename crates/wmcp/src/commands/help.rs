//! Keeps out of a command's help the shared flags that mean nothing to it. They are still accepted.

use clap::{Arg, Command};

const PAGE_LOAD: [&str; 4] = ["setup", "wait_for_tools", "runtime", "via"];
const LAUNCH: [&str; 8] = [
    "chrome",
    "channel",
    "headed",
    "chrome_args",
    "no_sandbox",
    "devtools_url",
    "devtools_headers",
    "offline",
];

/// Whether the command at `path`, such as `eval run`, heeds the shared flag with this id.
fn heeds(path: &str, flag: &str) -> bool {
    match path {
        "completions" => false,
        "report" | "explain" | "trust" | "close" | "collect" | "telemetry" => flag == "json",
        "eval compare" | "eval analyze" | "eval local" => flag == "json",
        "eval search" | "eval harness score" => false,
        _ if path.starts_with("registry") => flag == "json",
        "probes" => flag == "config",
        "lint" => ["json", "config"].contains(&flag),
        "register" | "unregister" => ["json", "library", "timeout"].contains(&flag),
        "doctor" => ["json", "config", "profile"].contains(&flag) || LAUNCH.contains(&flag),
        "login" => flag != "headed" && !PAGE_LOAD.contains(&flag),
        "relay" => flag != "json" && !PAGE_LOAD.contains(&flag),
        "eval run" => !["json", "headers"].contains(&flag) && !PAGE_LOAD.contains(&flag),
        _ if path == "eval agent" || path.starts_with("eval harness") => {
            !["json", "headers", "user", "headed", "devtools_headers"].contains(&flag)
                && !PAGE_LOAD.contains(&flag)
        }
        _ => true,
    }
}

pub(super) fn without_unheeded_flags(program: Command) -> Command {
    let shared: Vec<Arg> = program.get_arguments().filter(|flag| flag.is_global_set()).cloned().collect();
    program.mut_subcommands(|command| with_shared_flags(command, "", &shared))
}

/// A command that has a flag of its own by a shared one's id does not inherit that one.
fn with_shared_flags(command: Command, parent: &str, shared: &[Arg]) -> Command {
    let path = format!("{parent}{}", command.get_name());
    let inherited =
        shared.iter().filter(|flag| command.get_arguments().all(|own| own.get_id() != flag.get_id()));
    let hidden: Vec<Arg> = inherited
        .filter(|flag| !heeds(&path, flag.get_id().as_str()))
        .map(|flag| flag.clone().hide(true))
        .collect();
    command.args(hidden).mut_subcommands(|inner| with_shared_flags(inner, &format!("{path} "), shared))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches};

    use super::*;
    use crate::commands::Cli;

    fn help(path: &str) -> String {
        let words = ["wmcp"].into_iter().chain(path.split(' ')).chain(["--help"]);
        without_unheeded_flags(Cli::command()).try_get_matches_from(words).unwrap_err().to_string()
    }

    #[test]
    fn help_lists_only_what_a_command_heeds() {
        for (path, listed, unlisted) in [
            ("relay", "--chrome ", "--via"),
            ("eval agent", "--timeout", "--runtime"),
            ("eval harness run", "--profile", "--via"),
            ("registry list", "--json", "--chrome"),
            ("lint", "--config", "--headed"),
            ("eval smoke", "--via", "--slim"),
        ] {
            let help = help(path);
            assert!(help.contains(listed) && !help.contains(unlisted), "{help}");
        }
    }

    #[test]
    fn an_unlisted_flag_is_still_read_wherever_it_stands() {
        for line in
            ["wmcp --headed registry list", "wmcp registry --headed list", "wmcp registry list --headed"]
        {
            let matches = without_unheeded_flags(Cli::command()).get_matches_from(line.split(' '));
            assert!(Cli::from_arg_matches(&matches).unwrap().common.headed, "{line}");
        }
    }
}
