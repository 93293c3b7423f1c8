//! A relay: one browser, and the clients that share it.

use std::sync::Arc;

use serde_json::Value;

use crate::client::Client;
use crate::context::Context;
use crate::selection::Users;
use crate::{Answer, Caller, Records, RelayError, RelayOptions};

pub struct Relay {
    pub records: Records,
    context: Arc<Context>,
    /// The client of standard input, or the program that calls these methods.
    own: Arc<Client>,
}

impl Relay {
    /// No browser starts yet. To run scripts, the program must answer [`wmcp_sandbox::COMMAND`].
    pub fn new(options: RelayOptions, records: Records) -> Arc<Self> {
        let context = Arc::new(Context::new(options, records.clone()));
        Arc::new(Self { records, own: Client::new(&context, Users::One), context })
    }

    pub(crate) fn own_client(&self) -> Arc<Client> {
        Arc::clone(&self.own)
    }

    /// Its tabs close when it is dropped.
    pub(crate) fn new_client(&self, users: Users) -> Arc<Client> {
        Client::new(&self.context, users)
    }

    /// The definitions that `tools/list` gives.
    pub async fn tools(&self) -> Vec<Value> {
        self.own.tools().await
    }

    /// A failure of the page's tool is an answer. An error means that no tool of a page was called.
    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        caller: &Caller<'_>,
    ) -> Result<Answer, RelayError> {
        self.own.call(name, arguments, caller).await
    }

    /// Ends the browser, or in an attached one closes the relay's own tabs.
    pub async fn close(&self) {
        self.records.commit();
        self.context.browser.close().await;
    }
}
