//! Tabs and navigation.

use std::sync::Arc;

use wmcp_browser::History;

use crate::catalog::visible;
use crate::definitions::Arguments;
use crate::policy::BLANK;
use crate::tab::{Tab, lock};
use crate::{Relay, RelayError};

enum Destination {
    Url(String),
    History(History),
}

impl Relay {
    pub(super) async fn page_list(&self) -> String {
        let (all, selected) = {
            let tabs = lock(&self.tabs);
            (tabs.all.clone(), tabs.selected)
        };
        let mut text = "## Pages".to_owned();
        for tab in all {
            let url = Some(tab.page.url()).filter(|url| !url.is_empty()).unwrap_or(BLANK.into());
            let mark = if tab.id == selected { " [selected]" } else { "" };
            text += &format!("\n{}: {url}{mark} {:?}", tab.id, visible(&tab.page.title().await, 100));
        }
        text
    }

    /// The tab that the reply is about, and a line on what was done.
    pub(super) async fn change_pages(
        &self,
        name: &str,
        arguments: &Arguments,
    ) -> Result<(Arc<Tab>, &'static str), RelayError> {
        self.count_tabs().await;
        let id = arguments.count("pageId");
        match name {
            "new_page" => self.new_page(arguments).await.map(|tab| (tab, "Opened.\n")),
            "navigate_page" => self.navigate(arguments).await.map(|tab| (tab, "Navigated.\n")),
            "select_page" => {
                let tab = self.tab(id).await?;
                self.select(&tab);
                if arguments.flag("bringToFront") {
                    tab.page.bring_to_front().await?;
                }
                Ok((tab, ""))
            }
            "close_page" => {
                let tab = lock(&self.tabs).find(id).ok_or(RelayError::NoSuchPage(id.unwrap_or_default()))?;
                if lock(&self.tabs).all.len() == 1 {
                    return Err(RelayError::Arguments(
                        "the last page stays open; navigate it elsewhere instead".into(),
                    ));
                }
                self.drop_tab(tab.id);
                tab.page.close().await;
                Ok((self.tab_to_load(None).await?, "Closed.\n"))
            }
            _ => Ok((self.tab_to_load(None).await?, "")),
        }
    }

    /// A tab whose page does not load is closed again.
    async fn new_page(&self, arguments: &Arguments) -> Result<Arc<Tab>, RelayError> {
        let url = self.options.permitted_url(arguments.required(&["url"])?)?;
        let tab = self.new_tab(arguments.text("isolatedContext").map(str::to_owned), None).await?;
        self.load(&tab, &url, arguments.timeout(self.options.timeout))
            .await
            .inspect_err(|_| self.drop_tab(tab.id))?;
        if !arguments.flag("background") {
            self.select(&tab);
        }
        Ok(tab)
    }

    async fn navigate(&self, arguments: &Arguments) -> Result<Arc<Tab>, RelayError> {
        let destination = match arguments.text("type") {
            Some("back") => Destination::History(History::Back),
            Some("forward") => Destination::History(History::Forward),
            Some("reload") => {
                Destination::History(History::Reload { ignore_cache: arguments.flag("ignoreCache") })
            }
            _ => Destination::Url(self.options.permitted_url(arguments.required(&["url"])?)?),
        };
        let source = arguments.text("initScript").filter(|source| !source.is_empty());
        source.map_or(Ok(()), |_| self.options.check_scripts())?;
        let tab = match destination {
            Destination::History(_) => self.tab(arguments.count("pageId")).await?,
            Destination::Url(_) => self.tab_to_load(arguments.count("pageId")).await?,
        };
        if arguments.text("handleBeforeUnload") == Some("dismiss")
            && tab.page.unless_dialog(tab.page.objects_to_leaving()).await == Some(true)
        {
            return Err(RelayError::Arguments(
                "the page warns of unsaved changes, so it was not left".into(),
            ));
        }
        let script = match source {
            Some(source) => {
                tab.page.unblock().await;
                Some(tab.page.add_script(source).await?)
            }
            None => None,
        };
        let timeout = arguments.timeout(self.options.timeout);
        let done = match destination {
            Destination::History(way) => self.leave(&tab, tab.page.traverse(way, timeout)).await,
            Destination::Url(url) => self.load(&tab, &url, timeout).await,
        };
        script.iter().for_each(|script| tab.page.remove_script(script));
        done.map(|()| tab)
    }
}
