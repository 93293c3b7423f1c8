//! Ends work on a signal, such as Ctrl-C.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use wmcp_os::process::ending_signal;

/// How long a command gets to write its partial report.
const GRACE: Duration = Duration::from_secs(15);

/// A signal that follows so soon is the same one, sent to the process and then to its group, as `timeout` does.
const ECHO: Duration = Duration::from_millis(100);

static INTERRUPTED: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);

/// Like [`until_signal`], but a command that awaits [`interruption`] may conclude first. A second signal ends it at once.
pub async fn run_command<T>(command: impl Future<Output = T>) -> Option<T> {
    let mut command = std::pin::pin!(command);
    let ending = until_signal(&mut command).await;
    if ending.is_none() && INTERRUPTED.receiver_count() > 0 {
        INTERRUPTED.send_replace(true);
        if tokio::time::timeout(ECHO, &mut command).await.is_err() {
            let _ = tokio::time::timeout(GRACE, until_signal(command)).await;
        }
    }
    ending
}

/// Returns after a signal. A command that awaits this gets time to conclude.
pub async fn interruption() {
    let _ = INTERRUPTED.subscribe().wait_for(|is_interrupted| *is_interrupted).await;
}

pub fn was_interrupted() -> bool {
    *INTERRUPTED.borrow()
}

/// `None` after a signal. Dropping the work ends its browser and removes its profile.
pub async fn until_signal<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = ending_signal() => None,
        done = work => Some(done),
    }
}
