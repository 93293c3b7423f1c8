//! Keeps a profile's session cookies from one run to the next. Chromium keeps them only along with its tabs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cdp::{Session, take};

const FILE: &str = "wmcp-session-cookies.json";
/// A relay that is killed loses no more than this.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const SAVE_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct SessionCookies {
    browser: Session,
    profile: PathBuf,
}

impl SessionCookies {
    /// Gives the browser those of the last run, and saves its own for as long as it lives.
    pub async fn keep(browser: &Session, profile: &Path) -> Self {
        let kept = Self { browser: browser.clone(), profile: profile.into() };
        let saved: Vec<Value> = serde_json::from_slice(&kept.saved()).unwrap_or_default();
        // One by one, since a cookie that is refused would take the others with it.
        let restored =
            saved.iter().map(|cookie| browser.send("Storage.setCookies", json!({"cookies": [cookie]})));
        futures_util::future::join_all(restored).await;
        let saver = kept.clone();
        tokio::spawn(async move {
            while saver.browser.connection.check().is_ok() {
                tokio::time::sleep(SAVE_EVERY).await;
                saver.save().await;
            }
        });
        kept
    }

    fn saved(&self) -> Vec<u8> {
        std::fs::read(self.profile.join(FILE)).unwrap_or_default()
    }

    /// If that fails, the earlier ones stay.
    pub async fn save(&self) {
        let asking = self.browser.send_within("Storage.getCookies", json!({}), SAVE_DEADLINE);
        let Ok(Value::Array(mut cookies)) = asking.await.map(|mut all| take(&mut all, "/cookies")) else {
            return;
        };
        cookies.retain(|cookie| cookie["session"] == true);
        let text = Value::Array(cookies).to_string();
        if text.as_bytes() != self.saved() {
            let _ = wmcp_os::disk::replace_private(&self.profile.join(FILE), text.as_bytes());
        }
    }
}
