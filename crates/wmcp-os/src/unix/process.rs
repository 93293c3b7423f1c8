//! Starting and ending programs.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::{Child, Command};

pub use super::api::return_large_blocks;

/// Whether every program can be given an argument that has a line break.
pub const PASSES_LINE_BREAKS: bool = true;

/// A program and all that it starts. A Ctrl-C in the terminal does not reach them.
pub struct Tree(Option<Pid>);

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok((child, Self(group)))
    }

    /// Lets them clean up first, where the system has a way to.
    pub fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, signal);
        }
    }
}

/// A browser, and our ends of the pipes of its `--remote-debugging-pipe`.
pub struct PipedBrowser {
    pub child: Child,
    pub tree: Tree,
    pub commands: Sender,
    pub replies: Receiver,
}

impl PipedBrowser {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (their_commands, commands) = io::pipe()?;
        let (replies, their_replies) = io::pipe()?;
        let mappings = vec![
            FdMapping { parent_fd: their_commands.into(), child_fd: 3 },
            FdMapping { parent_fd: their_replies.into(), child_fd: 4 },
        ];
        command.fd_mappings(mappings).map_err(io::Error::other)?;
        let commands = Sender::from_owned_fd(commands.into())?;
        let replies = Receiver::from_owned_fd(replies.into())?;
        let (child, tree) = Tree::spawn(&mut command)?;
        Ok(Self { child, tree, commands, replies })
    }
}

/// What a shell would run for this name.
pub fn program(name: &str) -> OsString {
    name.into()
}

/// Starts a process that outlives this one and its terminal. It must call [`leave_terminal`] itself.
pub fn spawn_lasting(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub fn leave_terminal() {
    let _ = rustix::process::setsid();
}

/// The variables without which no program runs.
pub fn least_environment() -> Vec<(OsString, OsString)> {
    Vec::new()
}

/// The signal that ended a program.
pub fn signal_of(exit: ExitStatus) -> Option<i32> {
    exit.signal()
}

/// Chromium's sandbox does not run for root.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
