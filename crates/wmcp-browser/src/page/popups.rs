//! The tabs that a page opens.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Page, script};
use crate::BrowserError;
use crate::cdp::{COMMAND_DEADLINE, Session, lock, text};
use crate::state::{LiveTool, OpenedWindow};

const CLOSING: Duration = Duration::from_secs(2);

impl Page {
    /// The windows that the page has asked for since this was last called. The browser may have blocked them.
    pub fn take_opened_windows(&self) -> Vec<OpenedWindow> {
        std::mem::take(&mut self.state().opened_windows)
    }

    pub fn was_opened_by(&self, other: &Page) -> bool {
        self.state().opener.as_deref() == Some(other.id())
    }

    /// Lets the tool's frame do for a moment what needs a person's click, such as opening a popup.
    pub async fn lend_user_gesture(&self, tool: &LiveTool) {
        if let Ok((session, context)) = self.world_of(&tool.frame_id) {
            let touch = json!({"expression": "0", "uniqueContextId": context, "userGesture": true});
            // The call that follows finds out what became of the page.
            let _ = session.send_within("Runtime.evaluate", touch, script::SCRIPT_DEADLINE).await;
        }
    }

    /// Whether the tab has closed. One that has begun to is waited for.
    pub async fn has_closed(&self) -> bool {
        let asking = self.unless_dialog(self.javascript().evaluate("window.closed", CLOSING));
        if asking.await.is_none_or(|closed| closed.is_ok_and(|closed| closed != true)) {
            return false;
        }
        let deadline = Instant::now() + CLOSING;
        while self.target_info().await.is_ok() {
            if Instant::now() >= deadline || self.is_loading() {
                return false;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        true
    }
}

/// Gives the popups of wmcp's tabs the page scripts before they run, since one may register tools before it is adopted.
#[derive(Default)]
pub(crate) struct PopupGate {
    /// The ids of wmcp's tabs, and of their popups.
    own: Mutex<HashSet<String>>,
    /// Set while the browser announces the tabs that it had before the gate.
    is_setting_up: AtomicBool,
}

impl PopupGate {
    /// From now on, each new tab waits for `admit`.
    pub async fn set_up(self: &Arc<Self>, browser: &Session) -> Result<(), BrowserError> {
        let tabs = json!([{"type": "page"}]);
        let attach =
            json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": tabs});
        self.is_setting_up.store(true, Ordering::Relaxed);
        let gate = Arc::clone(self);
        let note = move |_: &Value| gate.is_setting_up.store(false, Ordering::Relaxed);
        browser.send_then("Target.setAutoAttach", attach, COMMAND_DEADLINE, note).await.map(drop)
    }

    pub fn note_own(&self, id: &str) {
        lock(&self.own).insert(id.into());
    }

    /// For `Target.attachedToTarget`. Any tab but such a popup is let go of at once.
    pub fn admit(&self, browser: &Session, attached: &Value) {
        let tab = &attached["targetInfo"];
        let is_asked_for =
            attached["waitingForDebugger"] != true && !self.is_setting_up.load(Ordering::Relaxed);
        if is_asked_for {
            return;
        }
        let session = browser.connection.session(text(attached, "sessionId"));
        let is_own_popup = lock(&self.own).contains(text(tab, "openerId"));
        if is_own_popup {
            self.note_own(text(tab, "targetId"));
            session.post("Page.enable", json!({}));
            session.post("Runtime.enable", json!({}));
            for name in script::BINDINGS {
                session.post("Runtime.addBinding", json!({"name": name}));
            }
            session.post("Page.addScriptToEvaluateOnNewDocument", json!({"source": script::INSTRUMENTS}));
        }
        session.post("Runtime.runIfWaitingForDebugger", json!({}));
        if !is_own_popup {
            browser.post("Target.detachFromTarget", json!({"sessionId": *session.id}));
        }
    }
}
