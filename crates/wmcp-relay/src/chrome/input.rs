//! What an agent does to a page with the mouse, the keyboard and files.

use super::snapshot::element;
use crate::RelayError;
use crate::request::chrome::{Action, Field};
use crate::tabs::Tab;

/// Returns a line on what was done.
pub(super) async fn perform(tab: &Tab, action: &Action) -> Result<&'static str, RelayError> {
    let input = tab.page.input();
    match action {
        Action::Click { uid, double } => {
            input.click(&element(tab, uid)?, if *double { 2 } else { 1 }).await?;
            Ok("Clicked the element.")
        }
        Action::Hover { uid } => {
            input.hover(&element(tab, uid)?).await?;
            Ok("The mouse is over the element.")
        }
        Action::Drag { from, to } => {
            input.drag(&element(tab, from)?, &element(tab, to)?).await?;
            Ok("Dragged the element.")
        }
        Action::Press { key } => {
            input.press(key).await?;
            Ok("Pressed the key.")
        }
        Action::Fill(Field { uid, value }) => {
            input.fill(&element(tab, uid)?, value).await?;
            Ok("Filled the element.")
        }
        Action::FillForm(fields) => {
            for Field { uid, value } in fields {
                if let Err(error) = input.fill(&element(tab, uid)?, value).await {
                    return Err(RelayError::Arguments(format!(
                        "the elements before {uid} were filled, but {error}"
                    )));
                }
            }
            Ok("Filled the form.")
        }
        Action::Type { text, submit_keys } => {
            input.type_text(text).await?;
            for key in submit_keys {
                input.press(key).await?;
            }
            Ok("Typed the text.")
        }
        Action::Upload { uid, files } => {
            if files.is_empty() {
                return Err(RelayError::missing("filePaths"));
            }
            let paths: Result<Vec<_>, _> =
                files.iter().map(|file| tab.options().existing_file(file)).collect();
            let paths = paths?;
            input.upload(&element(tab, uid)?, &paths).await?;
            Ok("Gave the files to the page.")
        }
    }
}
