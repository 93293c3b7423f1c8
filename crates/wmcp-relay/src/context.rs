//! What all clients of a relay share.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::{OnceCell, watch};

use crate::tabs::SharedBrowser;
use crate::{Records, RelayOptions};

pub(crate) struct Context {
    pub options: RelayOptions,
    pub records: Records,
    pub browser: SharedBrowser,
    /// Sent when the tools that a client is shown may have changed.
    pub tools_changed: watch::Sender<()>,
    /// Which sign-in at each site the browser has been given.
    pub sessions: Mutex<HashMap<String, u64>>,
    /// Set once the seeds have been opened.
    pub seeded: OnceCell<()>,
}

impl Context {
    pub fn new(options: RelayOptions, records: Records) -> Self {
        Self {
            options,
            records,
            browser: SharedBrowser::default(),
            tools_changed: watch::Sender::new(()),
            sessions: Mutex::default(),
            seeded: OnceCell::new(),
        }
    }
}
