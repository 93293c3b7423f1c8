//! Makes a call, and with `--effects` observes it. Without, nothing is read from the page before it.

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wmcp_browser::{Call, CallOptions, LiveTool, Settling};
use wmcp_types::{Effect, Reply, Status, ToolKind};
use wmcp_verify::PageObserver;

use crate::RelayError;
use crate::tabs::Tab;

pub(super) struct Observation {
    pub effects: Vec<Effect>,
    /// What could not be seen.
    pub gaps: Vec<String>,
}

/// Waits for the first reply. The call goes on if that is `awaiting_user`.
pub(super) async fn run<'a>(
    tab: &'a Tab,
    tool: &'a LiveTool,
    input: &Value,
    cancel: &CancellationToken,
) -> Result<(Call<'a>, Reply, Option<Observation>), RelayError> {
    let page = &tab.page;
    if !tab.options().effects {
        let (call, reply) = call(tab, tool, input, cancel).await?;
        if reply.status == Status::Navigated {
            page.unless_dialog(page.await_start_up()).await;
        }
        return Ok((call, reply, None));
    }
    // Effects can be told apart only while calls take turns.
    let mut turn = tab.observer.lock().await;
    let observer = observer(tab, &mut turn).await?;
    let watch = page.watch(Some(tool)).await?;
    let (call, reply) = call(tab, tool, input, cancel).await?;
    let (effects, gaps) = match page.unless_dialog(watch.finish(Settling::Faithful)).await {
        Some(observed) => observer.effects(&observed, input, tool.tool.kind == ToolKind::Declarative),
        None => (Vec::new(), vec!["a dialog is open".into()]),
    };
    Ok((call, reply, Some(Observation { effects, gaps })))
}

/// The observer that knows the noise of the tab's present document.
async fn observer<'a>(
    tab: &Tab,
    known: &'a mut Option<(u64, PageObserver)>,
) -> Result<&'a PageObserver, RelayError> {
    let document = tab.page.document();
    let observer = match known.take() {
        Some((learned_on, observer)) if learned_on == document => observer,
        _ => PageObserver::new(tab.options().ignored.clone(), &tab.page.idle().await?),
    };
    Ok(&known.insert((document, observer)).1)
}

async fn call<'a>(
    tab: &'a Tab,
    tool: &'a LiveTool,
    input: &Value,
    cancel: &CancellationToken,
) -> Result<(Call<'a>, Reply), RelayError> {
    if cancel.is_cancelled() {
        return Err(RelayError::Cancelled);
    }
    let timeout = tab.options().timeout;
    let options = CallOptions { timeout, accept_dialogs: false, submit_form: false, cancel: false };
    let call = tab.page.start_call(tool, input, options).await?;
    let reply = match cancel.run_until_cancelled(call.supervise()).await {
        Some(reply) => reply,
        None => call.abandon("the client cancelled the call").await,
    };
    tab.page.custom_tools().report_call(tool, input, &reply);
    Ok((call, reply))
}
