//! Makes a `Page` of a tab that the browser has.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use super::{Context, Page, PageOptions, Shared, custom, events};
use crate::cdp::{Session, text};
use crate::intercept::Interception;
use crate::{BrowserError, BrowserOptions};

/// What a page needs to know of its browser.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub session: &'a Session,
    pub options: &'a BrowserOptions,
    pub version: &'a str,
    pub is_attached: bool,
}

impl Page {
    pub(crate) async fn attach(
        host: Host<'_>,
        target_id: String,
        context_id: Option<String>,
        options: PageOptions,
    ) -> Result<Self, BrowserError> {
        let target = json!({"targetId": target_id, "flatten": true});
        let attached = host.session.send("Target.attachToTarget", target).await?;
        let session = host.session.connection.session(text(&attached, "sessionId"));
        // An attached browser is guarded tab by tab, to leave the user's other tabs alone.
        let guard =
            if host.is_attached { Interception::guard(host.options) } else { Interception::default() };
        let interception = Interception {
            offline: host.options.offline && host.is_attached,
            serve_blank: options.context == Context::Shared || !options.state.origins.is_empty(),
            sealed: options.sealed,
            block_writes: guard.block_writes && !options.signs_in,
            headers: options.headers.clone(),
            header_origin: wmcp_types::net::origin_of(&options.url).unwrap_or_default(),
            ..guard
        };
        let shared = Arc::new(Shared {
            context_id,
            interception,
            blocks_writes: host.options.block_remote_writes && !options.signs_in,
            is_headless: !host.options.headed && !host.is_attached,
            ..Shared::new(session, target_id, options)
        });
        let page = Self { shared };
        let Err(error) = page.instrument().await else { return Ok(page) };
        page.close().await;
        match error {
            BrowserError::Protocol { message, .. } if message.contains("wasn't found") => {
                Err(BrowserError::Unsupported(host.version.into()))
            }
            error => Err(error),
        }
    }

    async fn instrument(&self) -> Result<(), BrowserError> {
        let shared = &self.shared;
        events::listen(shared, &shared.session);
        let mut commands = shared.document_commands();
        // A tab that is not in front would throttle its timers and skip its frames.
        commands.push(("Emulation.setFocusEmulationEnabled", json!({"enabled": true})));
        let sent: Vec<_> =
            commands.into_iter().map(|(method, params)| shared.session.send(method, params)).collect();
        for answer in join_all(sent).await {
            answer?;
        }
        if shared.options.frugal && shared.is_headless && shared.context_id.is_some() {
            self.display().minimize(true).await;
        }
        self.storage().seed(&shared.options.state).await
    }

    /// The popup has loaded its document already, so its state is asked for.
    pub(crate) async fn adopt_popup(&self, host: Host<'_>, id: &str) -> Result<Page, BrowserError> {
        let options = PageOptions { state: Default::default(), ..self.shared.options.clone() };
        let popup = Page::attach(host, id.into(), self.shared.context_id.clone(), options).await?;
        popup.state().opener = Some(self.id().into());
        let tree = popup.shared.session.send("Page.getFrameTree", json!({})).await?;
        if popup.url().is_empty() {
            events::commit(&mut popup.state(), &popup.shared.session, &tree["frameTree"]["frame"]);
            // Enabling it again announces the document's tools.
            let (method, params) = popup.shared.route.enable();
            popup.shared.session.send(method, params).await?;
        }
        custom::apply_saved(&popup.shared, &popup.state());
        Ok(popup)
    }
}
