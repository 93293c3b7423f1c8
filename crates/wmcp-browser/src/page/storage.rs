//! Puts a login's cookies and storage into a page, copies them out of one, and wipes a page clean.

use serde_json::{Map, Value, json};
use wmcp_types::net::origin_of;

use super::Page;
use crate::cdp::take;
use crate::intercept::BLANK_PATH;
use crate::login::OriginState;
use crate::{BrowserError, StorageState};

impl Page {
    /// Sends a command of the browser for this page's browser context.
    pub(super) async fn in_context(
        &self,
        method: &'static str,
        mut params: Value,
    ) -> Result<Value, BrowserError> {
        if let Some(id) = &self.shared.context_id {
            params["browserContextId"] = json!(id);
        }
        self.shared.browser.send(method, params).await
    }

    pub(super) async fn cookies(&self) -> Result<Vec<Value>, BrowserError> {
        let mut answer = self.in_context("Storage.getCookies", json!({})).await?;
        Ok(serde_json::from_value(take(&mut answer, "/cookies")).unwrap_or_default())
    }

    async fn set_cookies(&self) -> Result<(), BrowserError> {
        let cookies = self.shared.options.state.cookie_params();
        if !cookies.is_empty() {
            self.in_context("Storage.setCookies", json!({"cookies": cookies})).await?;
        }
        Ok(())
    }

    /// Gives a new page the state of its options.
    pub(super) async fn seed(&self) -> Result<(), BrowserError> {
        self.set_cookies().await?;
        for origin in &self.shared.options.state.origins {
            self.navigate(&format!("{}{BLANK_PATH}", origin.origin.trim_end_matches('/'))).await?;
            self.run_in_main::<Value>("restoreOrigin", json!([origin.storage])).await?;
        }
        self.state().origins.clear();
        Ok(())
    }

    /// Copies the context's cookies and the storage of the page's own origin. No script of the site runs.
    pub async fn export_state(&self) -> Result<StorageState, BrowserError> {
        let origin = origin_of(&self.shared.options.url).unwrap_or_default();
        self.shared.session.send("Network.setBypassServiceWorker", json!({"bypass": true})).await?;
        self.navigate(&format!("{origin}{BLANK_PATH}")).await?;
        self.present_state().await
    }

    /// Copies the context's cookies and the storage of the origin that the page is at. The page is not disturbed.
    pub async fn present_state(&self) -> Result<StorageState, BrowserError> {
        let origin = self.origin();
        let storage: Map<String, Value> = self.run_in_main("exportOrigin", json!([])).await?;
        let holds_data =
            storage.values().any(|list| list.as_array().is_some_and(|entries| !entries.is_empty()));
        let cookies = self.cookies().await?.into_iter().filter(|cookie| cookie.get("partitionKey").is_none());
        let cookies = cookies.filter_map(|cookie| serde_json::from_value(cookie).ok()).collect();
        Ok(StorageState::new(
            cookies,
            holds_data.then_some(OriginState { origin, storage }).into_iter().collect(),
        ))
    }

    /// Returns cookies and storage to how they were when the page opened, ready for `load_again`.
    /// False if that cannot be made certain; the page must then be replaced.
    pub async fn wipe(&self) -> bool {
        let Some(origin) = origin_of(&self.shared.options.url) else { return false };
        let simple = {
            let state = self.state();
            let one_origin =
                state.main().origin == origin && state.origins.iter().all(|seen| *seen == origin);
            one_origin && !state.has_workers && !state.gone && !state.main().is_loading()
        };
        simple && self.shared.context_id.is_some() && self.wipe_origin(&origin).await.is_ok()
    }

    async fn wipe_origin(&self, origin: &str) -> Result<(), BrowserError> {
        for (_, frozen) in self.run_everywhere::<Value>("freeze", json!([])).await {
            frozen?;
        }
        let kinds =
            json!({"origin": origin, "storageTypes": "indexeddb,cache_storage,file_systems,service_workers"});
        tokio::try_join!(
            self.shared.session.send("Storage.clearDataForOrigin", kinds),
            self.in_context("Storage.clearCookies", json!({}))
        )?;
        self.set_cookies().await?;
        for saved in self
            .shared
            .options
            .state
            .origins
            .iter()
            .filter(|saved| origin_of(&saved.origin).as_deref() == Some(origin))
        {
            self.run_in_main::<Value>("restoreOrigin", json!([saved.storage])).await?;
        }
        Ok(())
    }
}
