//! A page's `alert`, `confirm`, `prompt` and `beforeunload` dialogs.

use serde_json::json;

use super::Page;
use crate::BrowserError;
use crate::state::OpenDialog;

/// Only a dialog that is held stays open. Any other is answered as it comes.
#[derive(Clone, Copy)]
pub struct Dialogs<'a> {
    pub(super) page: &'a Page,
}

impl Dialogs<'_> {
    pub fn current(self) -> Option<OpenDialog> {
        self.page.state().dialog.as_ref().map(|(dialog, _)| dialog.clone())
    }

    /// Returns once a dialog is open.
    pub async fn next(self) -> OpenDialog {
        let mut changes = self.page.shared.changed.subscribe();
        loop {
            if let Some(dialog) = self.current() {
                return dialog;
            }
            let _ = changes.changed().await;
        }
    }

    /// False if no dialog is open.
    pub async fn answer(self, accept: bool, prompt: Option<&str>) -> Result<bool, BrowserError> {
        let Some((dialog, session)) = self.page.state().dialog.take() else { return Ok(false) };
        let answer = json!({"accept": accept, "promptText": prompt.unwrap_or(&dialog.default_prompt)});
        session.send("Page.handleJavaScriptDialog", answer).await?;
        Ok(true)
    }

    /// Whether dialogs stay open until they are answered.
    pub fn hold(self, hold: bool) {
        self.page.state().holds_dialogs = hold;
    }
}
