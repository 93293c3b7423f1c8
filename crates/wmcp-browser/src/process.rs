//! A browser process of our own. It exits when its command pipe closes, so it cannot outlive wmcp.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use wmcp_os::process::{PipedBrowser, Tree, is_root};

use crate::cdp::{Connection, lock};
use crate::profile::TempProfile;
use crate::{BrowserError, BrowserOptions, flags, locate, transport};

const KEPT_LOG_LINES: usize = 30;
/// How long a browser gets to write a profile of the user's to disk.
const FLUSH_DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct Process {
    path: PathBuf,
    child: Child,
    /// Until it is killed.
    tree: Option<Tree>,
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
        // On Windows, Chromium takes a relative path to start at its own folder.
        let profile = std::path::absolute(profile).unwrap_or(profile.into());
        command.args(flags::command_line(options, &profile, is_root()));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let PipedBrowser { mut child, tree, commands, replies } =
            PipedBrowser::spawn(command).map_err(|error| BrowserError::Launch {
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
        Ok((
            Self { path, child, tree: Some(tree), log, temp_profile },
            transport::over_pipes(commands, replies),
        ))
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
        if let Some(tree) = self.tree.take() {
            tree.kill();
        }
        let _ = self.child.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
