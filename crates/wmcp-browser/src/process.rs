//! A browser process of our own. It exits when its command pipe closes, so it cannot outlive wmcp.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::cdp::{Connection, lock};
use crate::profile::TempProfile;
use crate::{BrowserError, BrowserOptions, flags, locate};

const KEPT_LOG_LINES: usize = 30;
/// How long a browser gets to write a profile of the user's to disk.
const FLUSH_DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct Process {
    path: PathBuf,
    child: Child,
    /// Kept apart from `child`, which forgets its id once it has been waited for.
    group: Option<u32>,
    log: Arc<Mutex<VecDeque<String>>>,
    temp_profile: Option<TempProfile>,
}

impl Process {
    pub fn launch(options: &BrowserOptions) -> Result<(Self, Connection), BrowserError> {
        let path = locate(options.executable.as_deref(), options.channel)?;
        let own_profile = options.profile.as_deref().filter(|_| !options.copy_profile);
        let temp_profile =
            own_profile.is_none().then(|| TempProfile::create(options.profile.as_deref())).transpose()?;
        let profile = temp_profile.as_ref().map(TempProfile::path).or(own_profile).unwrap_or(Path::new("."));

        let mut command = Command::new(&path);
        command.args(flags::command_line(options, profile, is_root()));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, connection) = spawn(command).map_err(|error| BrowserError::Launch {
            path: path.clone(),
            cause: error.to_string(),
            remedy: "Name another with --chrome, or attach to a running one with --devtools-url",
        })?;

        let log = Arc::new(Mutex::new(VecDeque::new()));
        if let Some(stderr) = child.stderr.take() {
            let log = Arc::clone(&log);
            tokio::spawn(async move {
                let mut lines = BufReader::new(stderr).split(b'\n');
                while let Ok(Some(line)) = lines.next_segment().await {
                    let mut log = lock(&log);
                    if log.len() < KEPT_LOG_LINES {
                        log.push_back(String::from_utf8_lossy(&line).into_owned());
                    }
                }
            });
        }
        Ok((Self { path, group: child.id(), child, log, temp_profile }, connection))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// To be called once the browser has answered.
    pub fn note_started(&mut self) {
        if let Some(profile) = &mut self.temp_profile {
            profile.note_socket();
        }
    }

    /// Explains a browser that never answered, from what it printed.
    pub async fn explain_failure(&mut self) -> BrowserError {
        let exit = tokio::time::timeout(Duration::from_secs(1), self.child.wait()).await;
        tokio::task::yield_now().await;
        let log = lock(&self.log);
        let hints = [
            (
                "sandbox",
                "Its sandbox cannot run here: allow user namespaces, or pass --no-sandbox for pages you trust",
            ),
            ("Singleton", "Close the browser that uses this profile, or attach to it with --devtools-url"),
            (
                "existing browser session",
                "Close the browser that uses this profile, or attach to it with --devtools-url",
            ),
            ("DISPLAY", "There is no display: leave out --headed"),
            ("shared libraries", "Install the library that it names"),
        ];
        let hinted = hints
            .iter()
            .find_map(|(sign, remedy)| Some((log.iter().find(|line| line.contains(sign))?, *remedy)));
        let (line, remedy) = match hinted {
            Some((line, remedy)) => (Some(line), remedy),
            None => (log.back(), "Check that it is Chrome, Chromium or Edge, or name another with --chrome"),
        };
        let ending = match exit {
            Ok(Ok(status)) => format!("it ended with {status}"),
            _ => "it did not answer".to_owned(),
        };
        let cause = line.map_or(ending.clone(), |line| {
            format!("{ending} ({})", wmcp_types::text::clip(line.trim(), 300))
        });
        BrowserError::Launch { path: self.path.clone(), cause, remedy }
    }

    /// Ends the process. Its connection must be closed first.
    pub async fn end(mut self) {
        if self.temp_profile.is_none() {
            let _ = tokio::time::timeout(FLUSH_DEADLINE, self.child.wait()).await;
        }
        self.kill();
        let _ = tokio::time::timeout(FLUSH_DEADLINE, self.child.wait()).await;
    }

    fn kill(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.group.take().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
        let _ = self.child.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(unix)]
pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[cfg(not(unix))]
pub(crate) fn is_root() -> bool {
    false
}

#[cfg(unix)]
fn spawn(mut command: Command) -> io::Result<(Child, Connection)> {
    use command_fds::{CommandFdExt, FdMapping};
    use tokio::net::unix::pipe::{Receiver, Sender};

    let (their_commands, commands) = io::pipe()?;
    let (replies, their_replies) = io::pipe()?;
    let mappings = vec![
        FdMapping { parent_fd: their_commands.into(), child_fd: 3 },
        FdMapping { parent_fd: their_replies.into(), child_fd: 4 },
    ];
    command.fd_mappings(mappings).map_err(io::Error::other)?;
    let (commands, replies) =
        (Sender::from_owned_fd(commands.into())?, Receiver::from_owned_fd(replies.into())?);
    let child = command.process_group(0).spawn()?;
    Ok((child, crate::transport::over_pipes(commands, replies)))
}

#[cfg(not(unix))]
fn spawn(_: Command) -> io::Result<(Child, Connection)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "wmcp launches browsers only on Linux and macOS"))
}
