//! Tabs and navigation.

use std::sync::Arc;

use wmcp_browser::History;

use crate::RelayError;
use crate::request::chrome::{Navigate, TabsCommand};
use crate::selection::{Selection, Users};
use crate::tabs::Tab;
use crate::text::visible;

const NO_SELECTION: &str =
    "This client has no session, so nothing stays selected. Give `pageId` with each call.\n";

enum Destination {
    Url(String),
    History(History),
}

/// The tabs that whoever uses `own` may know of.
pub(super) async fn list(selection: &Selection, own: &Tab) -> String {
    let selected = selection.current().map(|tab| tab.id);
    let mut text = "## Pages".to_owned();
    for tab in selection.shown_beside(own) {
        let url = tab.url();
        let mark = if Some(tab.id) == selected { " [selected]" } else { "" };
        let title = visible(&tab.page.title().await, 100);
        text += &format!("\n{}: {url}{mark} {title:?}", tab.id);
    }
    text
}

/// The tab that the reply is about, and a line on what was done.
pub(super) async fn run(
    selection: &Selection,
    command: TabsCommand,
) -> Result<(Arc<Tab>, &'static str), RelayError> {
    let tabs = &selection.tabs;
    let options = &tabs.context.options;
    tabs.refresh().await;
    match command {
        TabsCommand::List { page } => match selection.find(page) {
            Err(RelayError::NoPage) => Ok((selection.resolve_to_load(None).await?, "")),
            found => Ok((found?, "")),
        },
        TabsCommand::New { url, context_name, background, timeout } => {
            let url = options.permitted_url(&url)?;
            let tab = tabs.open(context_name.as_deref()).await?;
            if let Err(error) = tab.load(&url, timeout.unwrap_or(options.timeout)).await {
                tabs.remove(tab.id);
                return Err(error);
            }
            if !background {
                selection.select(&tab);
            }
            Ok((tab, "Opened.\n"))
        }
        TabsCommand::Navigate(request) => Ok((navigate(selection, request).await?, "Navigated.\n")),
        TabsCommand::Select { page, bring_to_front } => {
            let tab = selection.resolve(page).await?;
            selection.select(&tab);
            if bring_to_front {
                tab.page.display().bring_to_front().await?;
            }
            Ok((tab, if selection.users == Users::One { "" } else { NO_SELECTION }))
        }
        TabsCommand::Close { page } => {
            let tab = tabs.find(page)?;
            if tabs.all().len() == 1 {
                return Err(RelayError::Arguments(
                    "the last page stays open; navigate it elsewhere instead".into(),
                ));
            }
            tabs.close(&tab).await;
            // What is left to a client with no session may be another's.
            let next = selection.current().filter(|_| selection.users == Users::One);
            Ok((next.unwrap_or(tab), "Closed.\n"))
        }
    }
}

async fn navigate(selection: &Selection, request: Navigate) -> Result<Arc<Tab>, RelayError> {
    let options = &selection.tabs.context.options;
    let destination = match (request.history, &request.url) {
        (Some(way), _) => Destination::History(way),
        (None, Some(url)) => Destination::Url(options.permitted_url(url)?),
        (None, None) => return Err(RelayError::missing("url")),
    };
    if request.init_script.is_some() {
        options.check_scripts()?;
    }
    let tab = match destination {
        Destination::History(_) => selection.resolve(request.page).await?,
        Destination::Url(_) => selection.resolve_to_load(request.page).await?,
    };
    let page = &tab.page;
    let made_for = request.page.or(request.history.map(|_| tab.id));
    if request.heed_before_unload
        && page.unless_dialog(page.history().objects_to_leaving()).await == Some(true)
    {
        return Err(RelayError::Arguments("the page warns of unsaved changes, so it was not left".into()));
    }
    let mut script_id = None;
    if let Some(source) = &request.init_script {
        page.unblock().await;
        script_id = Some(page.javascript().add_init_script(source).await?);
    }
    let timeout = request.timeout.unwrap_or(options.timeout);
    let done = match destination {
        Destination::History(way) => tab.traverse(way, timeout).await,
        Destination::Url(url) => tab.load(&url, timeout).await,
    };
    if let Some(id) = script_id {
        page.javascript().remove_init_script(&id);
    }
    done.inspect_err(|_| selection.give_back(made_for, &tab))?;
    Ok(tab)
}
