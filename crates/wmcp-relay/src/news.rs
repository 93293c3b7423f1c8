//! What an agent has yet to hear: an open dialog, calls that have ended, popups, tools that came or went.

use std::sync::{Arc, Mutex};

use crate::results::{FinishedCall, News, ToolsChanged};
use crate::selection::{Selection, Users};
use crate::sync::lock;
use crate::tabs::Tab;

/// Past this many that nobody has come for, the oldest goes.
const KEPT_CALLS: usize = 100;

/// Holds the results of calls that waited for a person. They outlive their tab.
#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Mutex<Vec<FinishedCall>>>);

impl Inbox {
    pub fn push(&self, call: FinishedCall) {
        let mut calls = lock(&self.0);
        if calls.len() == KEPT_CALLS {
            calls.remove(0);
        }
        calls.push(call);
    }

    /// Gives each piece of news once, but for a dialog, which is given while it is open.
    pub async fn take_news(&self, selection: &Selection, tab: &Tab) -> News {
        let news = take_news_of_page(selection, tab).await;
        News { finished_calls: self.take_calls(selection, tab), ..news }
    }

    /// Those that are for whoever uses `tab`.
    pub fn take_calls(&self, selection: &Selection, tab: &Tab) -> Vec<FinishedCall> {
        let is_theirs =
            |call: &mut FinishedCall| selection.users == Users::One || tab.lineage().contains(&call.page_id);
        lock(&self.0).extract_if(.., is_theirs).collect()
    }
}

/// All but the calls that have ended.
pub(crate) async fn take_news_of_page(selection: &Selection, tab: &Tab) -> News {
    let catalog = tab.catalog().await;
    let mut news = News { popups: selection.tabs.take_new_popups(tab).await, ..News::default() };
    if let Some(dialog) = tab.page.dialogs().current() {
        news.dialog = Some(dialog);
        news.next = Some(format!(
            "A dialog is open in page {}. Ask the person if it is theirs to decide, then answer it with {} and that pageId.",
            tab.id,
            tab.options().browser_tool_named("handle_dialog")
        ));
    }
    if tab.note_tools_reported() {
        news.tools_changed = Some(ToolsChanged {
            url: tab.page.url(),
            tools: catalog.callable_names(),
            next: "webmcp_list_tools gives their schemas.",
        });
    }
    news.warnings = std::mem::take(&mut tab.state().warnings);
    news
}
