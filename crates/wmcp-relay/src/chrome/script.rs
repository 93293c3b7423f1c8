//! Runs an agent's script in a page.

use serde_json::Value;
use wmcp_browser::{BrowserError, Element};

use super::snapshot::element;
use crate::request::chrome::Evaluate;
use crate::tabs::Tab;
use crate::{Answer, RelayError, RelayOptions};

pub(super) async fn evaluate(tab: &Tab, request: &Evaluate) -> Result<Answer, RelayError> {
    let options = tab.options();
    tab.check_no_dialog()?;
    options.check_scripts()?;
    let source = source(request, options)?;
    let elements: Vec<Element> =
        request.uids.iter().map(|uid| element(tab, uid)).collect::<Result<_, _>>()?;
    let page = &tab.page;
    let script = async {
        if request.is_script {
            page.javascript().evaluate(&source, options.timeout).await
        } else {
            page.javascript().call_function(&source, &elements, options.timeout).await
        }
    };
    let run = async { if request.settle { page.act(script).await } else { script.await } };
    let Some(value) = answering_dialogs(tab, request.dialog_action.as_deref(), run).await? else {
        return Ok(Answer::text("The script opened a dialog."));
    };
    Ok(Answer::text(match &request.file {
        Some(file) => {
            format!("Saved the value to {}", options.save(file, value.to_string().as_bytes())?.display())
        }
        None => format!("The script returned:\n```json\n{value}\n```"),
    }))
}

fn source(request: &Evaluate, options: &RelayOptions) -> Result<String, RelayError> {
    match &request.source_file {
        Some(file) => std::fs::read_to_string(options.existing_file(file)?)
            .map_err(|source| RelayError::File { path: file.into(), source }),
        None => request.source.clone().ok_or_else(|| RelayError::missing("function")),
    }
}

/// `None` if a dialog opens and there is no `action` for it.
async fn answering_dialogs(
    tab: &Tab,
    action: Option<&str>,
    run: impl Future<Output = Result<Value, BrowserError>>,
) -> Result<Option<Value>, BrowserError> {
    let page = &tab.page;
    let mut run = std::pin::pin!(run);
    loop {
        if let Some(result) = page.unless_dialog(&mut run).await {
            if let Err(BrowserError::NoAnswer { .. } | BrowserError::LoadTimeout { .. }) = result {
                page.unblock().await;
            }
            return result.map(Some);
        }
        let Some(action) = action else { return Ok(None) };
        let prompt = (action != "accept").then_some(action);
        page.dialogs().answer(action != "dismiss", prompt).await?;
    }
}
