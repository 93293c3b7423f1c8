//! Ending the processes that a test started.

use std::process::{Child, Command};

/// Gives it time to clean up, where the system has a way to.
pub fn stop(child: &mut Child) {
    #[cfg(unix)]
    let _ =
        rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM);
    #[cfg(windows)]
    let _ = child.kill();
    let _ = child.wait();
}

/// Starts a program for `kill_tree`.
pub fn spawn_tree(command: &mut Command) -> Child {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn().unwrap()
}

pub fn kill_tree(child: &mut Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    #[cfg(windows)]
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]).output();
    let _ = child.wait();
}
