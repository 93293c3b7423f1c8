//! No browser and no profile outlives wmcp.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::browser;
use crate::server::Server;
use crate::support::{command, eventually, run};

/// The ids of the processes whose profile is under `folder`.
pub fn browsers(folder: &Path) -> Vec<i32> {
    processes(folder, "")
}

/// Those with `flag` in their command line.
pub fn processes(folder: &Path, flag: &str) -> Vec<i32> {
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap().stdout;
    let profile = format!("--user-data-dir={}", folder.display());
    let ours = String::from_utf8_lossy(&listing)
        .lines()
        .filter(|line| line.contains(&profile) && line.contains(flag))
        .map(str::to_owned)
        .collect::<Vec<_>>();
    ours.iter().map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect()
}

/// Kills the main process of the browser that `wmcp` started. Ids wrap around, so it may not have the lowest.
pub fn kill_browser(wmcp: &Child) {
    let killed = Command::new("pkill").args(["-KILL", "-P", &wmcp.id().to_string()]).status().unwrap();
    assert!(killed.success(), "wmcp has no browser");
}

pub fn entries(folder: &Path) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

/// A wmcp that is in the middle of a call, with its temporary files under `folder`.
fn busy(folder: &Path, server: &Server, tool: &str) -> Child {
    let child = command(&["call", &server.url("/endings.html"), tool, &browser::full_flag()])
        .env("TMPDIR", folder)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the page has loaded", || !server.received("/tools.js").is_empty());
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(!browsers(folder).is_empty());
    child
}

#[test]
fn after_sigkill_the_browser_ends_and_the_next_start_sweeps() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::plain());
    let mut child = busy(folder.path(), &server, "loop");
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the browser has ended", || browsers(folder.path()).is_empty());
    assert!(entries(folder.path()) > 0);
    let mut next = command(&["list", "demo:bistro"]);
    next.env("TMPDIR", folder.path());
    assert_eq!(run(next, "").code, 0);
    assert_eq!(entries(folder.path()), 0);
}

#[test]
fn after_sigterm_nothing_is_left() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::plain());
    let mut child = busy(folder.path(), &server, "hang");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    eventually("the browser has ended", || browsers(folder.path()).is_empty());
    assert_eq!(entries(folder.path()), 0);
}

#[test]
fn a_browser_that_dies_is_an_error_and_no_verdict() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::plain());
    let child = busy(folder.path(), &server, "hang");
    kill_browser(&child);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("connection to the browser was lost"), "{said}");
}
