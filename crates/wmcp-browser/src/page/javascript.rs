//! Runs a caller's own scripts in a page.

use std::time::Duration;

use serde_json::{Value, json};

use super::Page;
use super::script::{LEGACY_ADAPTER, value_or_thrown};
use crate::BrowserError;
use crate::cdp::text;
use crate::state::Element;

/// The page's own world.
#[derive(Clone, Copy)]
pub struct JavaScript<'a> {
    pub(super) page: &'a Page,
}

impl JavaScript<'_> {
    /// The value of an expression in the main frame, awaited if it is a promise. `undefined` gives null.
    pub async fn evaluate(self, expression: &str, deadline: Duration) -> Result<Value, BrowserError> {
        self.page.check_alive()?;
        let params =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true, "silent": true});
        value_or_thrown(self.page.shared.session.send_within("Runtime.evaluate", params, deadline).await?)
    }

    /// Calls a function in the frame of its first argument, or in the main frame.
    pub async fn call_function(
        self,
        function: &str,
        elements: &[Element],
        deadline: Duration,
    ) -> Result<Value, BrowserError> {
        let mut resolved = Vec::new();
        for element in elements {
            resolved.push(self.page.resolve(element).await?);
        }
        let function = function.trim_end().trim_end_matches(';');
        let Some((session, first)) = resolved.first() else {
            return self.evaluate(&format!("({function}\n)()"), deadline).await;
        };
        let arguments: Vec<Value> = resolved.iter().map(|(_, object)| json!({"objectId": object})).collect();
        let call = json!({"objectId": first, "functionDeclaration": function, "arguments": arguments, "awaitPromise": true, "returnByValue": true});
        value_or_thrown(session.send_within("Runtime.callFunctionOn", call, deadline).await?)
    }

    /// The status and text of a GET request made by the page, with its cookies.
    pub async fn fetch(self, url: &str) -> Result<(u16, String), BrowserError> {
        self.page.run_in_main("readUrl", json!([url])).await
    }

    /// Runs `source` before each new document, until the id that is returned is removed.
    pub async fn add_init_script(self, source: &str) -> Result<String, BrowserError> {
        let session = &self.page.shared.session;
        let added = session.send("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).await?;
        Ok(text(&added, "identifier").into())
    }

    /// The same for the adapter that offers `navigator.modelContext`.
    pub async fn add_legacy_adapter(self) -> Result<String, BrowserError> {
        self.add_init_script(LEGACY_ADAPTER).await
    }

    pub fn remove_init_script(self, id: &str) {
        self.page.shared.session.post("Page.removeScriptToEvaluateOnNewDocument", json!({"identifier": id}));
    }
}
