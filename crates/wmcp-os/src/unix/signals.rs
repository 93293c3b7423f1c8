//! The signals that ask wmcp to end.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C, `kill` and the loss of the terminal. Once this exists, none of them ends the process by itself.
pub struct EndingSignals(Vec<Signal>);

impl EndingSignals {
    /// Needs a runtime.
    pub fn listen() -> io::Result<Self> {
        // A write past `ulimit -f` then fails as one to a full disk does.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // Under `nohup`, the process is meant to outlive its terminal.
        if !super::api::is_ignored(libc::SIGHUP) {
            kinds.push(SignalKind::hangup());
        }
        kinds.into_iter().map(signal).collect::<Result<_, _>>().map(Self)
    }

    pub async fn next(&mut self) {
        poll_fn(|context| {
            let has_come = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if has_come { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
