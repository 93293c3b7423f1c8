//! Starting and ending programs.

use std::ffi::OsString;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::process::ExitStatus;

use tokio::fs::File;
use tokio::process::{Child, Command};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use super::api::{Job, set_inherited};

/// A batch file takes none, and npm installs its commands as those.
pub const PASSES_LINE_BREAKS: bool = false;

/// Without these, Edge, and Chrome for an administrator, start themselves again and lose their pipes.
const NO_RELAUNCH: [&str; 2] = ["--edge-skip-compat-layer-relaunch", "--do-not-de-elevate"];

/// Its programs also end when it is dropped, or when wmcp is killed.
pub struct Tree(Job);

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let job = Job::new()?;
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).kill_on_drop(true).spawn()?;
        job.add(&child)?;
        Ok((child, Self(job)))
    }

    pub fn ask_to_end(&self) {
        self.kill();
    }

    pub fn kill(&self) {
        self.0.terminate();
    }
}

pub struct PipedBrowser {
    pub child: Child,
    pub tree: Tree,
    pub commands: File,
    pub replies: File,
}

impl PipedBrowser {
    /// An inherited handle keeps its number, which the command line names.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (their_commands, commands) = io::pipe()?;
        let (replies, their_replies) = io::pipe()?;
        let theirs = [their_commands.as_handle(), their_replies.as_handle()];
        for handle in theirs {
            set_inherited(handle, true)?;
        }
        let [reads, writes] = theirs.map(|handle| handle.as_raw_handle().addr());
        command.arg(format!("--remote-debugging-io-pipes={reads},{writes}")).args(NO_RELAUNCH);
        let (child, tree) = Tree::spawn(&mut command)?;
        let ours = |handle: OwnedHandle| File::from_std(handle.into());
        Ok(Self { child, tree, commands: ours(commands.into()), replies: ours(replies.into()) })
    }
}

/// `Command` by itself finds `npx.exe`, but not `npx.cmd`.
pub fn program(name: &str) -> OsString {
    which::which(name).map_or(name.into(), OsString::from)
}

pub fn spawn_lasting(command: &mut Command) -> io::Result<Child> {
    // It would inherit our streams, and whoever reads them would wait for it to end.
    for stream in [io::stdin().as_handle(), io::stdout().as_handle(), io::stderr().as_handle()] {
        let _ = set_inherited(stream, false);
    }
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW).spawn()
}

/// [`spawn_lasting`] has seen to that.
pub fn leave_terminal() {}

pub fn least_environment() -> Vec<(OsString, OsString)> {
    Vec::from_iter(crate::variable("SystemRoot").map(|folder| ("SystemRoot".into(), folder)))
}

pub fn signal_of(_exit: ExitStatus) -> Option<i32> {
    None
}

pub fn is_root() -> bool {
    false
}

pub fn return_large_blocks() {}
