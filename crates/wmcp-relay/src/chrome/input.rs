//! What an agent does to a page: the mouse, the keyboard, files and scripts.

use std::path::PathBuf;

use wmcp_browser::Element;

use crate::definitions::Arguments;
use crate::tab::Tab;
use crate::{Answer, Relay, RelayError, RelayOptions};

pub(super) fn element(tab: &Tab, uid: &str) -> Result<Element, RelayError> {
    let unknown = || {
        RelayError::Arguments(format!(
            "the latest snapshot has no element {uid}. Take a new one with chrome_take_snapshot"
        ))
    };
    tab.notes().elements.get(uid).cloned().ok_or_else(unknown)
}

fn existing_file(options: &RelayOptions, given: &str) -> Result<PathBuf, RelayError> {
    let path = options.permitted_path(given)?;
    if path.is_file() {
        Ok(path)
    } else {
        Err(RelayError::File { path: given.into(), source: std::io::ErrorKind::NotFound.into() })
    }
}

/// Returns a line on what was done.
pub(super) async fn perform(
    options: &RelayOptions,
    tab: &Tab,
    name: &str,
    arguments: &Arguments,
) -> Result<String, RelayError> {
    let page = &tab.page;
    let named = |argument| element(tab, arguments.required(&[argument])?);
    let done = match name {
        "click" => page
            .click_element(&named("uid")?, 1 + u8::from(arguments.flag("dblClick")))
            .await
            .map(|()| "Clicked the element."),
        "hover" => page.hover(&named("uid")?).await.map(|()| "The mouse is over the element."),
        "drag" => page.drag(&named("from_uid")?, &named("to_uid")?).await.map(|()| "Dragged the element."),
        "press_key" => page.press(arguments.required(&["key"])?).await.map(|()| "Pressed the key."),
        "fill" => {
            page.fill(&named("uid")?, arguments.required(&["value"])?).await.map(|()| "Filled the element.")
        }
        "fill_form" => {
            for field in arguments.0["elements"].as_array().into_iter().flatten().cloned().map(Arguments) {
                let uid = field.required(&["uid"])?;
                let filled = page.fill(&element(tab, uid)?, field.required(&["value"])?).await;
                filled.map_err(|error| {
                    RelayError::Arguments(format!("the elements before {uid} were filled, but {error}"))
                })?;
            }
            Ok("Filled the form.")
        }
        "type_text" => {
            page.type_text(arguments.required(&["text"])?).await?;
            for key in arguments.texts("submitKey") {
                page.press(&key).await?;
            }
            Ok("Typed the text.")
        }
        "upload_file" => {
            let given = [arguments.texts("filePaths"), arguments.texts("filePath")].concat();
            let files: Vec<PathBuf> =
                given.iter().map(|path| existing_file(options, path)).collect::<Result<_, _>>()?;
            if files.is_empty() {
                return Err(RelayError::Arguments("`filePaths` is required".into()));
            }
            page.upload(&named("uid")?, &files).await.map(|()| "Gave the files to the page.")
        }
        "handle_dialog" => Ok("Answered the dialog."),
        _ => return Err(RelayError::UnknownTool(name.into())),
    };
    Ok(done?.into())
}

impl Relay {
    pub(super) async fn evaluate(&self, tab: &Tab, arguments: &Arguments) -> Result<Answer, RelayError> {
        self.options.check_scripts()?;
        let source = match arguments.text("sourcePath") {
            Some(given) => std::fs::read_to_string(existing_file(&self.options, given)?)
                .map_err(|source| RelayError::File { path: given.into(), source })?,
            None => arguments.required(&["function"])?.into(),
        };
        let elements: Vec<Element> =
            arguments.texts("args").iter().map(|uid| element(tab, uid)).collect::<Result<_, _>>()?;
        let (page, timeout) = (&tab.page, self.options.timeout);
        let run = async {
            match arguments.text("format") {
                Some("script") => page.evaluate(&source, timeout).await,
                _ => page.call_function(&source, &elements, timeout).await,
            }
        };
        let mut run = std::pin::pin!(async {
            if arguments.0["waitForStableDom"] == false { run.await } else { page.act(run).await }
        });
        let value = loop {
            match (tab.page.unless_dialog(&mut run).await, arguments.text("dialogAction")) {
                (Some(Err(error)), _) if error.code() == "page-timeout" => {
                    page.unblock().await;
                    return Err(error.into());
                }
                (Some(value), _) => break value?,
                (None, None) => return Ok(Answer::text("The script opened a dialog.")),
                (None, Some(action)) => {
                    page.answer_dialog(action != "dismiss", Some(action).filter(|text| *text != "accept"))
                        .await?
                }
            };
        };
        Ok(Answer::text(match arguments.text("filePath") {
            Some(path) => format!(
                "Saved the value to {}",
                self.options.save(path, value.to_string().as_bytes())?.display()
            ),
            None => format!("The script returned:\n```json\n{value}\n```"),
        }))
    }
}
