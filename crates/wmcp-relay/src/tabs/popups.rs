//! The tabs that pages open. One is never loaded again, since its address may be good for one use only.

use std::sync::{Arc, Weak};
use std::time::Duration;

use wmcp_browser::Page;

use super::{Tab, Tabs};
use crate::results::OpenedPage;
use crate::sync::lock;
use crate::text::visible;

/// A page tells of a window a moment before the browser has it.
const OPENING: Duration = Duration::from_millis(100);

impl Tabs {
    /// Takes in the tabs that pages have opened, and drops those that have closed.
    pub async fn refresh(&self) {
        let _choosing = self.choosing.lock().await;
        let Some(browser) = self.context.browser.if_alive().await else { return };
        let known = self.all();
        let pages: Vec<&Page> = known.iter().map(|tab| &tab.page).collect();
        for popup in browser.adopt_popups(&pages).await.unwrap_or_default() {
            if let Some(opener) = known.iter().find(|tab| popup.was_opened_by(&tab.page))
                && self.context.options.check_origin(&popup.url()).is_ok()
            {
                let tab = self.insert(None, popup, Weak::new(), opener.lineage());
                opener.state().new_popups.push(tab.id);
            }
        }
        for tab in known {
            if !tab.is_popup() && !tab.page.exists().await {
                self.remove(tab.id);
            }
        }
    }

    pub(super) fn drop_closed_popups(&self) {
        let is_closed = |_: &_, tab: &mut Arc<Tab>| tab.is_popup() && !tab.page.is_alive();
        let closed: Vec<_> = lock(&self.by_id).extract_if(.., is_closed).collect();
        for (_, popup) in closed {
            self.note_closed(&popup);
        }
    }

    /// If `tab` is a popup that has closed or is closing, the tab that it hands back to.
    pub async fn hand_back(&self, tab: &Tab) -> Option<Arc<Tab>> {
        if !tab.is_popup() || !tab.page.has_closed().await {
            return None;
        }
        let was_open = lock(&self.by_id).remove(&tab.id).is_some();
        if was_open {
            self.note_closed(tab);
        }
        let opener = self.first_of(&tab.openers)?;
        // The popup's last message reaches it a frame later.
        opener.page.unless_dialog(opener.page.settle_briefly(opener.page.timeline().now())).await;
        Some(opener)
    }

    fn note_closed(&self, popup: &Tab) {
        let by_id = lock(&self.by_id);
        if let Some(opener) = popup.openers.iter().find_map(|id| by_id.get(id)) {
            lock(&self.closed_popups).insert(popup.id, opener.id);
            opener.warn(format!(
                "The popup (page {}) has closed. This is its opener, page {}.",
                popup.id, opener.id
            ));
        }
        self.context.tools_changed.send_replace(());
    }

    /// The popups of `tab` that the agent has yet to hear of. It is warned of those that were blocked.
    pub async fn take_new_popups(&self, tab: &Tab) -> Vec<OpenedPage> {
        let asked = tab.page.take_opened_windows();
        for pause in [Duration::ZERO, OPENING] {
            if tab.state().new_popups.len() < asked.len() {
                tokio::time::sleep(pause).await;
                Box::pin(self.refresh()).await;
            }
        }
        let opened = std::mem::take(&mut tab.state().new_popups);
        for window in asked.iter().skip(opened.len()) {
            let cause = match self.context.options.check_origin(&window.url) {
                Err(barred) => barred.to_string(),
                Ok(()) if window.had_user_gesture => continue,
                Ok(()) => "a call is no user gesture. The person can make it one by starting the relay with --user-gesture".into(),
            };
            tab.warn(format!("A popup to {} was blocked: {cause}.", visible(&window.url, 300)));
        }
        let still_open = opened.into_iter().filter_map(|id| self.find(id).ok());
        still_open.map(|popup| OpenedPage { page_id: popup.id, url: visible(&popup.url(), 300) }).collect()
    }
}
