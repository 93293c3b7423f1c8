//! The browser tools. Their results are text, in chrome-devtools-mcp's layout.

mod emulate;
mod input;
mod logs;
mod pages;
mod script;
mod snapshot;
mod view;

use std::sync::Arc;
use std::time::Duration;

use crate::request::chrome::{Action, ChromeRequest, Outline, PageCommand, Paging};
use crate::selection::Selection;
use crate::session::Session;
use crate::tabs::Tab;
use crate::text::UNTRUSTED;
use crate::{Answer, RelayError};

/// How long a call that waited for a person gets to end, after an action that may have answered it.
const ENDING_CALL: Duration = Duration::from_secs(1);

pub(crate) async fn answer(session: &Session, request: ChromeRequest) -> Result<Answer, RelayError> {
    let Session { selection, inbox, kept, .. } = session;
    let limit = session.options().max_output;
    let (tab, answer) = run(selection, request).await?;
    let news = inbox.take_news(selection, &tab).await;
    let mut ending = format!("\n{UNTRUSTED}");
    if !news.is_empty() {
        let news = kept.fit(Answer::json(&news).without_variables(), limit / 2);
        ending = format!("\n## Meanwhile\n{}{ending}", news.text);
    }
    let answer = answer.without_variables();
    let text = kept.fit_text(answer.text, limit.saturating_sub(ending.chars().count()));
    Ok(Answer { text: text + &ending, ..answer })
}

/// Also gives the tab that the answer is about.
async fn run(selection: &Selection, request: ChromeRequest) -> Result<(Arc<Tab>, Answer), RelayError> {
    let (page, command) = match request {
        ChromeRequest::Page { page, command } => (page, command),
        ChromeRequest::Tabs(command) => {
            let (tab, done) = pages::run(selection, command).await?;
            let text = format!("{done}{}", pages::list(selection, &tab).await);
            return Ok((tab, Answer::text(text)));
        }
    };
    let tab = selection.resolve(page).await?;
    let acts = matches!(
        command,
        PageCommand::Act { .. } | PageCommand::HandleDialog { .. } | PageCommand::Evaluate(_)
    );
    let answer = on_page(selection, &tab, command).await;
    let Some(opener) = selection.tabs.hand_back(&tab).await else { return Ok((tab, answer?)) };
    let mut answer = match answer {
        Err(RelayError::Browser(_)) if acts => Answer::text("The popup closed during the action."),
        Err(RelayError::Browser(_)) => {
            return Err(RelayError::PopupClosed { popup: tab.id, opener: opener.id });
        }
        answer => answer?,
    };
    await_ending_call(&opener, opener.call_ended.notified()).await;
    answer.text += &format!("\n{}", pages::list(selection, &opener).await);
    Ok((opener, answer))
}

async fn await_ending_call(tab: &Tab, ended: impl Future<Output = ()>) {
    if !tab.state().waiting.is_empty() {
        let _ = tokio::time::timeout(ENDING_CALL, ended).await;
    }
}

/// One page of a list.
fn paged(heading: &str, lines: &[String], paging: &Paging) -> String {
    let size = paging.size.unwrap_or(lines.len()).max(1);
    let start = paging.index.saturating_mul(size).min(lines.len());
    let shown = &lines[start..start.saturating_add(size).min(lines.len())];
    let range = if shown.is_empty() {
        format!("None shown, of {}.", lines.len())
    } else {
        format!("Showing {}-{} of {}.", start + 1, start + shown.len(), lines.len())
    };
    format!("## {heading}\n{range}\n{}", shown.join("\n"))
}

async fn on_page(selection: &Selection, tab: &Tab, command: PageCommand) -> Result<Answer, RelayError> {
    match command {
        // These need nothing of the page's scripts, so a dialog does not hold them up.
        PageCommand::ListConsole { filter, with_stacks } => Ok(logs::list_console(tab, &filter, with_stacks)),
        PageCommand::ConsoleMessage { id } => logs::console_message(tab, id),
        PageCommand::ListNetwork(filter) => Ok(logs::list_network(tab, &filter)),
        PageCommand::HandleDialog { accept, prompt, with_snapshot } => {
            if !tab.page.dialogs().answer(accept, prompt.as_deref()).await? {
                return Err(RelayError::Arguments(format!("no dialog is open in page {}", tab.id)));
            }
            until_dialog(tab, act(selection, tab, None, with_snapshot)).await
        }
        PageCommand::Evaluate(evaluate) => script::evaluate(tab, &evaluate).await,
        PageCommand::NetworkRequest { id, request_file, response_file } => {
            let work = logs::network_request(tab, id, request_file.as_deref(), response_file.as_deref());
            without_dialog(tab, work).await
        }
        PageCommand::Snapshot(outline) => {
            without_dialog(tab, snapshot::answer(&selection.tabs, tab, &outline)).await
        }
        PageCommand::Screenshot(capture) => without_dialog(tab, view::take_screenshot(tab, &capture)).await,
        PageCommand::Emulate(emulate) => without_dialog(tab, emulate::apply(tab, emulate)).await,
        PageCommand::WaitFor { texts, only_visible, timeout } => {
            without_dialog(tab, view::wait_for(&selection.tabs, tab, &texts, only_visible, timeout)).await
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
    if may_end_call {
        await_ending_call(tab, ended).await;
    }
    if tab.page.url() != url {
        tab.options().check_origin(&tab.page.url())?;
        text += &format!("\nThe page went to {}", tab.page.url());
    }
    selection.tabs.refresh().await;
    if !tab.state().new_popups.is_empty() {
        text += &format!("\nIt opened a new tab.\n{}", pages::list(selection, tab).await);
    }
    if with_snapshot {
        text += &format!("\n{}", snapshot::take(&selection.tabs, tab, &Outline::default()).await?);
    }
    Ok(Answer::text(text))
}
