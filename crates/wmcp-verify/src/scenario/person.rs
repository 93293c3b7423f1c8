//! What a person does in a scenario, with real input events.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_browser::{BrowserError, History};
use wmcp_types::json::plain;

use super::action::{Gesture, Locator};
use super::expect::{POLL, hold_fields};
use super::template::Template;
use super::{Expectations, Player, Stop};
use crate::trial::web_address;

enum Use {
    Click(u8),
    Fill(Value),
}

fn arrived(load: Result<(), BrowserError>) -> Result<(), Stop> {
    load.map_err(|error| match error {
        BrowserError::HttpStatus { .. } => Stop::failed(error.to_string()),
        other => other.into(),
    })
}

impl Player<'_> {
    pub(super) async fn act(
        &self,
        gesture: &Gesture,
        expect: Option<&Expectations>,
        patience: Duration,
    ) -> Result<(), Stop> {
        // Waiting for what the gesture set going would wait for the calls too.
        let is_alone = !self.has_call_under_way();
        let since = self.page.timeline().now();
        if let Gesture::Dialog { accept, text } = gesture {
            self.answer_dialog(*accept, &self.filled(&text.0)?, expect, patience).await?;
        }
        let action = async {
            match gesture {
                Gesture::Dialog { .. } => {}
                _ if is_alone => self.page.begin_work().await,
                // A call that was only just started may not have reached its tool.
                _ => self.page.display().await_drawing().await,
            }
            match gesture {
                Gesture::Goto(address) => return arrived(self.page.load_again(&self.url_of(address)?).await),
                Gesture::Follow(address) => {
                    return arrived(self.page.history().follow(&self.url_of(address)?).await);
                }
                Gesture::Reload => return arrived(self.page.history().reload().await),
                Gesture::Press(key) => self.page.input().press(&self.text(key)?).await?,
                Gesture::Back => {
                    let timeout = self.site.options.load_timeout;
                    return arrived(self.page.history().traverse(History::Back, timeout).await);
                }
                Gesture::Click { element, times } => {
                    self.use_element(element, &Use::Click(*times), patience).await?
                }
                Gesture::Fill { element, value } => {
                    self.use_element(element, &Use::Fill(self.filled(&value.0)?), patience).await?
                }
                Gesture::Dialog { .. } => {}
            }
            if is_alone {
                self.page.settle_briefly(since).await;
            }
            Ok(())
        };
        self.page.unless_dialog(action).await.unwrap_or(Ok(()))
    }

    fn url_of(&self, address: &Template) -> Result<String, Stop> {
        let address = self.text(address)?;
        web_address(&self.page.url(), &address)
            .ok_or_else(|| Stop::error(format!("`{address}` is no path, and no http or https URL")))
    }

    async fn answer_dialog(
        &self,
        accept: bool,
        text: &Value,
        expect: Option<&Expectations>,
        patience: Duration,
    ) -> Result<(), Stop> {
        let dialog = tokio::time::timeout(patience, self.page.dialogs().next()).await.map_err(|_| {
            Stop::failed("no alert, confirm or prompt opened. A dialog that the page draws itself is answered with `click`")
        })?;
        expect.map_or(Ok(()), |expect| hold_fields(expect, &json!(dialog)))?;
        self.page.dialogs().answer(accept, (!text.is_null()).then(|| plain(text)).as_deref()).await?;
        Ok(())
    }

    /// The files that a value names. A browser takes a missing one for an empty one.
    fn files(&self, value: &Value) -> Result<Vec<PathBuf>, Stop> {
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(plain);
        let file = |name: String| {
            let path = self.folder.join(&name);
            let found = wmcp_os::paths::real(&path).ok().filter(|found| found.is_file());
            found.ok_or_else(|| Stop::error(format!("there is no file {} to choose", path.display())))
        };
        names.filter(|name| !name.is_empty()).map(file).collect()
    }

    /// As soon as a person could. A file input may be hidden behind its label.
    async fn use_element(&self, locator: &Locator, how: &Use, patience: Duration) -> Result<(), Stop> {
        let (selector, deadline) = (&self.text(&locator.selector)?, Instant::now() + patience);
        let (dom, input) = (self.page.dom(), self.page.input());
        loop {
            if let Use::Fill(value) = how
                && let Ok(Some(element)) = dom.find_file_input(selector, locator.index).await
            {
                return Ok(input.upload(&element, &self.files(value)?).await?);
            }
            let used = async {
                let Some(element) = dom.find_nth(selector, locator.index).await? else {
                    let hidden = dom.matches(selector, true).await?.count > locator.index;
                    return Err(BrowserError::Element(
                        if hidden { "it is hidden or disabled" } else { "nothing matches the selector" }
                            .into(),
                    ));
                };
                match how {
                    Use::Fill(Value::Array(_)) => Err(BrowserError::Element("it is no file input".into())),
                    Use::Fill(value) => input.fill(&element, &plain(value)).await,
                    Use::Click(times) => input.click(&element, *times).await,
                }
            };
            match used.await {
                Ok(()) => return Ok(()),
                Err(error) if !self.may_pass(&error) => return Err(error.into()),
                Err(error) if Instant::now() >= deadline => return Err(Stop::failed(error.to_string())),
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Whether trying again could go better, as when the document was being replaced.
    pub(super) fn may_pass(&self, error: &BrowserError) -> bool {
        self.page.is_alive()
            && match error {
                BrowserError::Script(cause) => !cause.contains("not a valid selector"),
                BrowserError::Element(_) | BrowserError::Protocol { .. } => true,
                _ => false,
            }
    }
}
