use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::browser;

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> Value {
        wmcp_types::json::parse(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| wmcp_types::json::parse(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_error(&self, words: &[&str]) {
        assert_eq!(self.code, 2, "{}{}", self.stdout, self.stderr);
        let said = format!("{}{}", self.stdout, self.stderr);
        for word in words {
            assert!(said.contains(word), "`{word}` is not in: {said}");
        }
    }
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wmcp"));
    command
        .args(args)
        .current_dir(fixtures())
        .env("WMCP_OFFLINE", "1")
        .env("WMCP_SHELL", "posix")
        .env("WMCP_CHROME", browser::light())
        .env("WMCP_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("home"));
    command
}

pub fn run(mut command: Command, stdin: &str) -> Run {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that reads no input may have closed it already.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn wmcp(args: &[&str]) -> Run {
    run(command(args), "")
}

/// One result for each tool, all called with `input` on one page.
pub fn batch(target: &str, tools: &[&str], input: Value, flags: &[&str]) -> Vec<Value> {
    let lines: String =
        tools.iter().map(|tool| format!("{}\n", json!({"tool": tool, "input": input}))).collect();
    let ran = run(command(&[&["call", target, "--batch", "-", "--json"], flags].concat()), &lines);
    let results = ran.lines();
    assert_eq!(results.len(), tools.len(), "{}{}", ran.stdout, ran.stderr);
    results
}

pub fn audit(target: &str, flags: &[&str]) -> Value {
    wmcp(&[&["audit", target, "--json"], flags].concat()).json()
}

/// The probes of an audit, for a test that reads nothing of the other phases.
pub fn probe(target: &str, flags: &[&str]) -> Value {
    audit(target, &[&["--only", "probes"], flags].concat())
}

/// A shell that has the binary on its path, as a user's does.
pub fn shell(script: &str) -> Command {
    shell_with("sh", &["-c", script])
}

pub fn shell_with(program: &str, args: &[&str]) -> Command {
    let binary = Path::new(env!("CARGO_BIN_EXE_wmcp")).parent().unwrap();
    let others = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths([binary.into()].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let mut shell = Command::new(program);
    shell
        .args(args)
        .current_dir(fixtures())
        .env("PATH", path)
        .env("WMCP_OFFLINE", "1")
        .env("WMCP_SHELL", "posix")
        .env("WMCP_CHROME", browser::light())
        .env("WMCP_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("home"));
    shell
}

pub fn replay(line: &str, variables: &[(&str, &str)]) -> Run {
    let mut shell = shell(&format!("{line} --json"));
    shell.envs(variables.iter().copied());
    run(shell, "")
}

pub fn items<'a>(report: &'a Value, list: &str, tool: &str) -> Vec<&'a Value> {
    report[list].as_array().unwrap().iter().filter(|item| item["tool"] == tool).collect()
}

/// The distinct values of one field, sorted and joined by spaces.
pub fn distinct<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> String {
    let values: std::collections::BTreeSet<_> =
        items.into_iter().map(|item| wmcp_types::json::plain(&item[field])).collect();
    values.into_iter().collect::<Vec<_>>().join(" ")
}

pub fn verdicts(report: &Value, tool: &str) -> String {
    distinct(items(report, "probes", tool), "verdict")
}

pub fn rules(report: &Value, tool: &str) -> String {
    distinct(items(report, "findings", tool), "rule")
}

pub fn violated(report: &Value, tool: &str) -> String {
    distinct(
        items(report, "probes", tool).into_iter().filter(|probe| probe["verdict"] == "VIOLATED"),
        "keyword",
    )
}

/// A file that lives as long as the returned folder.
pub fn saved(name: &str, text: &str) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    (folder, path.display().to_string())
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("gave up waiting until {what}");
}
