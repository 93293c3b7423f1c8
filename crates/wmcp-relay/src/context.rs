//! What all tabs of a relay share.

use tokio::sync::watch;

use crate::{Records, RelayOptions};

pub(crate) struct Context {
    pub options: RelayOptions,
    pub records: Records,
    /// Sent when the tools that a client is shown may have changed.
    pub tools_changed: watch::Sender<()>,
}

impl Context {
    pub fn new(options: RelayOptions, records: Records) -> Self {
        Self { options, records, tools_changed: watch::Sender::new(()) }
    }
}
