//! The latest console messages and requests of a tab.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Page;
use crate::cdp::text;
use crate::state::{ConsoleMessage, NetworkRecord};

/// Empty unless the page's options say `logged`.
#[derive(Clone, Copy)]
pub struct Logs<'a> {
    pub(super) page: &'a Page,
}

impl Logs<'_> {
    pub fn console(self) -> Vec<ConsoleMessage> {
        self.page.state().logs.console.iter().cloned().collect()
    }

    pub fn network(self) -> Vec<NetworkRecord> {
        self.page.state().logs.network.iter().map(|logged| logged.record.clone()).collect()
    }

    /// The whole body of a request, while the browser still has it.
    pub async fn request_body(self, id: u64) -> Option<Vec<u8>> {
        bytes_of(&self.ask("Network.getRequestPostData", id).await?, "postData")
    }

    /// The same for its response.
    pub async fn response_body(self, id: u64) -> Option<Vec<u8>> {
        bytes_of(&self.ask("Network.getResponseBody", id).await?, "body")
    }

    async fn ask(self, method: &'static str, id: u64) -> Option<Value> {
        let answer = {
            let state = self.page.state();
            let logged = state.logs.network.iter().find(|logged| logged.record.id == id)?;
            logged.session.send(method, json!({"requestId": logged.request_id}))
        };
        answer.await.ok()
    }
}

/// Chromium encodes a body whose type is not text, or is not stated.
pub(super) fn bytes_of(answer: &Value, field: &str) -> Option<Vec<u8>> {
    if answer["base64Encoded"] == true {
        STANDARD.decode(text(answer, field)).ok()
    } else {
        Some(text(answer, field).into())
    }
}
