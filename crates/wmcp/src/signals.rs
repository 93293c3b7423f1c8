//! Ends work on a signal, such as Ctrl-C.
//!
//! The signals are heard on a thread that does no work, so wmcp ends whatever its command is stuck in.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use wmcp_os::signals::EndingSignals;

/// How long a command gets to write its partial report, and a server to close.
const GRACE: Duration = Duration::from_secs(15);
/// A command that takes longer to end its browser and remove its profile is stuck.
const CLEAN_UP: Duration = Duration::from_secs(2);
/// A signal that follows so soon is the same one, sent to the process and then to its group, as `timeout` does.
const ECHO: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Working,
    /// After the first signal.
    Concluding,
    /// After the second, or when the time to conclude is up.
    Ending,
}

static STAGE: LazyLock<watch::Sender<Stage>> = LazyLock::new(watch::Sender::default);
/// Has a subscriber for each that awaits [`interruption`].
static CONCLUDERS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

async fn reached(stage: Stage) {
    let _ = STAGE.subscribe().wait_for(|present| *present >= stage).await;
}

/// Passes signals on to the command. Returns when that has had its time, and must be left behind.
pub async fn supervise(mut signals: EndingSignals) {
    signals.next().await;
    if CONCLUDERS.receiver_count() > 0 {
        STAGE.send_replace(Stage::Concluding);
        sleep(ECHO).await;
        while timeout(Duration::ZERO, signals.next()).await.is_ok() {}
        let _ = timeout(GRACE, signals.next()).await;
    }
    STAGE.send_replace(Stage::Ending);
    sleep(CLEAN_UP).await;
}

/// `None` after a signal. Dropping the command ends its browser and removes its profile.
pub async fn run_command<T>(command: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = reached(Stage::Ending) => None,
        done = command => (!was_interrupted()).then_some(done),
    }
}

/// Returns after a signal. A command that awaits this gets time to conclude.
pub async fn interruption() {
    let _concluder = CONCLUDERS.subscribe();
    reached(Stage::Concluding).await;
}

pub fn was_interrupted() -> bool {
    *STAGE.borrow() > Stage::Working
}

/// `None` after a signal.
pub async fn until_signal<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = interruption() => None,
        done = work => Some(done),
    }
}
