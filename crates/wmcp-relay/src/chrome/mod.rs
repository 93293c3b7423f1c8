//! The browser tools. Their results are text, in chrome-devtools-mcp's layout.

mod emulate;
mod input;
mod logs;
mod pages;
mod script;
mod view;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::news::Inbox;
use crate::request::chrome::{Action, ChromeRequest, PageCommand};
use crate::selection::Selection;
use crate::tabs::Tab;
use crate::text::{UNTRUSTED, truncate};
use crate::{Answer, RelayError};

/// How long a call that waited for a person gets to end, after an action that may have answered it.
const ENDING_CALL: Duration = Duration::from_secs(1);

pub(crate) async fn answer(
    selection: &Selection,
    inbox: &Inbox,
    request: ChromeRequest,
) -> Result<Answer, RelayError> {
    let (tab, answer) = run(selection, request).await?;
    let (text, notice) = truncate(answer.text, tab.options().max_output);
    let mut sections = vec![text];
    sections.extend(notice);
    let news = inbox.take_news(&tab).await;
    if !news.is_empty() {
        sections.push(format!("## Meanwhile\n{:#}", json!(news)));
    }
    sections.push(UNTRUSTED.into());
    Ok(Answer { text: sections.join("\n"), ..answer })
}

/// Also gives the tab that the answer is about.
async fn run(selection: &Selection, request: ChromeRequest) -> Result<(Arc<Tab>, Answer), RelayError> {
    match request {
        ChromeRequest::Tabs(command) => {
            let (tab, done) = pages::run(selection, command).await?;
            Ok((tab, Answer::text(format!("{done}{}", pages::list(selection).await))))
        }
        ChromeRequest::Page { page, command } => {
            let tab = selection.resolve(page).await?;
            let answer = on_page(selection, &tab, command).await?;
            Ok((tab, answer))
        }
    }
}

async fn on_page(selection: &Selection, tab: &Tab, command: PageCommand) -> Result<Answer, RelayError> {
    match command {
        // These need nothing of the page's scripts, so a dialog does not hold them up.
        PageCommand::ListConsole { filter, with_stacks } => Ok(logs::list_console(tab, &filter, with_stacks)),
        PageCommand::ConsoleMessage { id } => logs::console_message(tab, id),
        PageCommand::ListNetwork(filter) => Ok(logs::list_network(tab, &filter)),
        PageCommand::HandleDialog { accept, prompt, with_snapshot } => {
            if !tab.page.dialogs().answer(accept, prompt.as_deref()).await? {
                return Err(RelayError::Arguments("no dialog is open".into()));
            }
            until_dialog(tab, act(selection, tab, None, with_snapshot)).await
        }
        PageCommand::Evaluate(evaluate) => script::evaluate(tab, &evaluate).await,
        PageCommand::NetworkRequest { id, request_file, response_file } => {
            let work = logs::network_request(tab, id, request_file.as_deref(), response_file.as_deref());
            without_dialog(tab, work).await
        }
        PageCommand::Snapshot { verbose, file } => {
            without_dialog(tab, view::take_snapshot(tab, verbose, file.as_deref())).await
        }
        PageCommand::Screenshot(capture) => without_dialog(tab, view::take_screenshot(tab, &capture)).await,
        PageCommand::Emulate(emulate) => without_dialog(tab, emulate::apply(tab, emulate)).await,
        PageCommand::WaitFor { texts, only_visible, timeout } => {
            without_dialog(tab, view::wait_for(tab, &texts, only_visible, timeout)).await
        }
        PageCommand::Act { action, with_snapshot } => {
            without_dialog(tab, act(selection, tab, Some(&action), with_snapshot)).await
        }
    }
}

/// Fails if a dialog is open, and ends early if one opens.
async fn without_dialog(
    tab: &Tab,
    work: impl Future<Output = Result<Answer, RelayError>>,
) -> Result<Answer, RelayError> {
    tab.check_no_dialog()?;
    until_dialog(tab, work).await
}

async fn until_dialog(
    tab: &Tab,
    work: impl Future<Output = Result<Answer, RelayError>>,
) -> Result<Answer, RelayError> {
    tab.page.unless_dialog(work).await.unwrap_or_else(|| Ok(Answer::text("The page opened a dialog.")))
}

/// An action, and what came of it: a call that ended, a tab that opened, and a snapshot if one was asked for.
/// `None` stands for the answer to a dialog, which has been given.
async fn act(
    selection: &Selection,
    tab: &Tab,
    action: Option<&Action>,
    with_snapshot: bool,
) -> Result<Answer, RelayError> {
    let ended = tab.call_ended.notified();
    let url = tab.page.url();
    let perform = async {
        match action {
            Some(action) => input::perform(tab, action).await,
            None => Ok("Answered the dialog."),
        }
    };
    let mut text = tab.page.act(perform).await?.to_owned();
    let may_end_call =
        matches!(action, None | Some(Action::Click { .. } | Action::Press { .. } | Action::Type { .. }));
    if may_end_call && !tab.state().waiting.is_empty() {
        let _ = tokio::time::timeout(ENDING_CALL, ended).await;
    }
    if tab.page.url() != url {
        tab.options().check_origin(&tab.page.url())?;
        text += &format!("\nThe page went to {}", tab.page.url());
    }
    if !selection.tabs.refresh().await.is_empty() {
        text += &format!("\nIt opened a new tab.\n{}", pages::list(selection).await);
    }
    if with_snapshot {
        text += &format!("\n{}", view::snapshot(tab, false).await?);
    }
    Ok(Answer::text(text))
}
