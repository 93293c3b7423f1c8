//! What all tabs of a relay share.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::watch;

use crate::{Records, RelayOptions};

pub(crate) struct Context {
    pub options: RelayOptions,
    pub records: Records,
    /// Sent when the tools that a client is shown may have changed.
    pub tools_changed: watch::Sender<()>,
    /// Which sign-in at each site the browser has been given.
    pub sessions: Mutex<HashMap<String, u64>>,
}

impl Context {
    pub fn new(options: RelayOptions, records: Records) -> Self {
        Self { options, records, tools_changed: watch::Sender::new(()), sessions: Mutex::default() }
    }
}
