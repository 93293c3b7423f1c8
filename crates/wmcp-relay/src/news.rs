//! What an agent has yet to hear: an open dialog, calls that have ended, tools that came or went.

use std::sync::{Arc, Mutex};

use crate::results::{FinishedCall, News, ToolsChanged};
use crate::sync::lock;
use crate::tabs::Tab;

/// Holds the results of calls that waited for a person. They outlive their tab.
#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Mutex<Vec<FinishedCall>>>);

impl Inbox {
    pub fn push(&self, call: FinishedCall) {
        lock(&self.0).push(call);
    }

    /// Gives each piece of news once, but for a dialog, which is given while it is open.
    pub async fn take_news(&self, tab: &Tab) -> News {
        let catalog = tab.catalog().await;
        let mut news = News::default();
        if let Some(dialog) = tab.page.dialogs().current() {
            news.dialog = Some(dialog);
            news.next = Some(format!(
                "A dialog is open. Ask the person if it is theirs to decide, then answer it with {}.",
                tab.options().browser_tool_named("handle_dialog")
            ));
        }
        let mut state = tab.state();
        if !catalog.dynamic_names().eq(&state.reported_tools) {
            state.reported_tools = catalog.dynamic_names().cloned().collect();
            news.tools_changed = Some(ToolsChanged {
                url: tab.page.url(),
                tools: catalog.callable_names(),
                next: "webmcp_list_tools gives their schemas.",
            });
        }
        news.finished_calls = std::mem::take(&mut *lock(&self.0));
        news.warnings = std::mem::take(&mut state.warnings);
        news
    }
}
