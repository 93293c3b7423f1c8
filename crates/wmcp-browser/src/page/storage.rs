//! Puts a login's cookies and storage into a page, copies them out of one, and wipes a page clean.

use serde_json::{Map, Value, json};
use wmcp_types::net::origin_of;

use super::Page;
use crate::cdp::take;
use crate::intercept::BLANK_PATH;
use crate::login::OriginState;
use crate::{BrowserError, StorageState};

/// A page's cookies, web storage and databases.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub(super) page: &'a Page,
}

impl Storage<'_> {
    pub(super) async fn cookies(self) -> Result<Vec<Value>, BrowserError> {
        let mut answer = self.page.in_context("Storage.getCookies", json!({})).await?;
        Ok(serde_json::from_value(take(&mut answer, "/cookies")).unwrap_or_default())
    }

    async fn set_cookies(self, state: &StorageState) -> Result<(), BrowserError> {
        let cookies = state.cookie_params();
        if !cookies.is_empty() {
            self.page.in_context("Storage.setCookies", json!({"cookies": cookies})).await?;
        }
        Ok(())
    }

    /// Adds `state` to what the page has. It leaves its document, and no script of the site runs.
    pub async fn seed(self, state: &StorageState) -> Result<(), BrowserError> {
        self.set_cookies(state).await?;
        for origin in &state.origins {
            self.page.navigate(&format!("{}{BLANK_PATH}", origin.origin.trim_end_matches('/'))).await?;
            self.page.run_in_main::<Value>("restoreOrigin", json!([origin.storage])).await?;
        }
        self.page.state().origins.clear();
        Ok(())
    }

    /// Adds the cookies of `state`, and its storage for the origin that the page is at. The document stays.
    pub async fn put(self, state: &StorageState) -> Result<(), BrowserError> {
        self.set_cookies(state).await?;
        let origin = self.page.origin();
        for saved in state.origins.iter().filter(|saved| origin_of(&saved.origin).as_ref() == Some(&origin)) {
            self.page.run_in_main::<Value>("restoreOrigin", json!([saved.storage])).await?;
        }
        Ok(())
    }

    /// Copies the context's cookies and the storage of the page's own origin. No script of the site runs.
    pub async fn export(self) -> Result<StorageState, BrowserError> {
        let origin = origin_of(&self.page.shared.options.url).unwrap_or_default();
        self.page.shared.session.send("Network.setBypassServiceWorker", json!({"bypass": true})).await?;
        self.page.navigate(&format!("{origin}{BLANK_PATH}")).await?;
        self.current().await
    }

    /// Copies the context's cookies and the storage of the origin that the page is at. The page is not disturbed.
    pub async fn current(self) -> Result<StorageState, BrowserError> {
        self.read(true).await
    }

    /// The same without IndexedDB, which can take long to read.
    pub async fn without_databases(self) -> Result<StorageState, BrowserError> {
        self.read(false).await
    }

    async fn read(self, with_databases: bool) -> Result<StorageState, BrowserError> {
        let origin = self.page.origin();
        let storage: Map<String, Value> =
            self.page.run_in_main("exportOrigin", json!([with_databases])).await?;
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
    pub async fn wipe(self) -> bool {
        self.wipe_to(&self.page.shared.options.state).await
    }

    /// The same, leaving the page with `state`.
    pub async fn wipe_to(self, state: &StorageState) -> bool {
        let Some(origin) = origin_of(&self.page.shared.options.url) else { return false };
        let simple = {
            let state = self.page.state();
            let one_origin =
                state.main().origin == origin && state.origins.iter().all(|seen| *seen == origin);
            one_origin && state.workers.is_empty() && !state.gone && !state.main().is_loading()
        };
        simple && self.page.shared.context_id.is_some() && self.wipe_origin(&origin, state).await.is_ok()
    }

    async fn wipe_origin(self, origin: &str, state: &StorageState) -> Result<(), BrowserError> {
        for (_, frozen) in self.page.run_everywhere::<Value>("freeze", json!([])).await {
            frozen?;
        }
        let kinds =
            json!({"origin": origin, "storageTypes": "indexeddb,cache_storage,file_systems,service_workers"});
        tokio::try_join!(
            self.page.shared.session.send("Storage.clearDataForOrigin", kinds),
            self.page.in_context("Storage.clearCookies", json!({}))
        )?;
        self.put(state).await
    }
}
