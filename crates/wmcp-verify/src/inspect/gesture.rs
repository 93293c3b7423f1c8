//! What the person does in the picture of the page, and the step of a test that does the same.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wmcp_browser::{BrowserError, Control, History};

use super::Inspection;
use crate::error::VerifyError;
use crate::scenario::escaped;

/// A test reads a password from the environment, so that its file holds none.
const PASSWORD: &str = "{{env.PASSWORD}}";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gesture {
    Click(f64, f64),
    /// At a point, the second or third click of a row.
    ClickAgain(f64, f64, u8),
    /// At a point, down by so many pixels.
    Scroll(f64, f64, f64),
    Press(String),
    /// Text that is pasted, or typed with keys that a US keyboard lacks.
    Insert(String),
    Back,
    Reload,
    Dialog {
        accept: bool,
        text: Option<String>,
    },
}

/// What became of a gesture.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Acted {
    /// A key has taken the focus past the page's last control.
    pub has_left: bool,
    /// The address of a tab that the page has opened, which the picture does not show.
    pub new_tab: Option<String>,
}

/// The step `verb` on a control.
fn step_on(verb: &str, control: &Control) -> Value {
    let mut step = escaped(json!({verb: control.selector}));
    if control.index > 0 {
        step["nth"] = (control.index + 1).into();
    }
    step
}

impl Inspection<'_> {
    pub async fn act(&self, gesture: Gesture) -> Result<(), VerifyError> {
        self.perform(gesture).await.map(drop)
    }

    pub async fn perform(&self, gesture: Gesture) -> Result<Acted, VerifyError> {
        if let Gesture::Dialog { accept, text } = &gesture {
            let mut step = json!({"dialog": if *accept { "accept" } else { "dismiss" }});
            if let Some(text) = text {
                step["value"] = escaped(json!(text));
            }
            self.did(step);
            self.page.dialogs().answer(*accept, text.as_deref()).await?;
            return Ok(Acted::default());
        }
        let acted = self.page.unless_dialog(self.perform_on_page(gesture)).await.transpose()?;
        Ok(Acted { new_tab: self.page.history().take_new_tab(), ..acted.unwrap_or_default() })
    }

    pub(super) fn did(&self, step: Value) {
        self.log.borrow_mut().person_did(step);
    }

    /// A step is noted before it is taken, since a dialog that it opens ends this.
    async fn perform_on_page(&self, gesture: Gesture) -> Result<Acted, BrowserError> {
        let (input, history) = (self.page.input(), self.page.history());
        let timeout = self.site.options.load_timeout;
        match gesture {
            Gesture::Click(x, y) => {
                self.note_click((x, y), 1).await;
                input.click_at((x, y), 1).await?;
            }
            Gesture::ClickAgain(x, y, count) => {
                self.note_click((x, y), count).await;
                input.click_again_at((x, y), count).await?;
            }
            Gesture::Scroll(x, y, down) => input.scroll_at((x, y), down).await?,
            Gesture::Press(key) => return self.edit(Some(&key), input.press(&key)).await,
            Gesture::Insert(text) => return self.edit(None, input.insert_text(&text)).await,
            Gesture::Back if !history.has_earlier_page().await => {
                return Err(BrowserError::NoHistory("back"));
            }
            Gesture::Back => {
                self.did(json!({"back": true}));
                history.traverse(History::Back, timeout).await?;
            }
            Gesture::Reload => {
                self.did(json!({"reload": true}));
                match self.page.is_alive() {
                    true => history.traverse(History::Reload { ignore_cache: false }, timeout).await?,
                    false => self.page.load(&self.page.url()).await?,
                }
            }
            Gesture::Dialog { .. } => {}
        }
        Ok(Acted::default())
    }

    async fn note_click(&self, point: (f64, f64), count: u8) {
        let Some(control) = self.page.dom().control_at(point).await else { return };
        let mut step = step_on("click", &control);
        if count > 1 {
            step["times"] = count.into();
        }
        self.did(step);
    }

    /// A key in a field stands in the test as the text that it leaves there, unless it is one that acts.
    async fn edit(
        &self,
        key: Option<&str>,
        typing: impl Future<Output = Result<(), BrowserError>>,
    ) -> Result<Acted, BrowserError> {
        let before = self.page.dom().focused_control().await;
        let acts = |key: &&str| ["Enter", "Tab", "Escape"].iter().any(|name| key.ends_with(name));
        let is_in_field = before.as_ref().is_some_and(|control| control.value.is_some());
        let pressed = key.filter(|key| !is_in_field || acts(key));
        if let Some(key) = pressed {
            self.did(json!({"press": key}));
        }
        typing.await?;
        let after = self.page.dom().focused_control().await;
        match (&before, &after, key) {
            _ if pressed.is_some() => {}
            (Some(before), Some(after), _)
                if before.value != after.value && before.selector == after.selector =>
            {
                let mut step = step_on("fill", after);
                step["value"] = if after.is_password { PASSWORD.into() } else { escaped(json!(after.value)) };
                self.did(step);
            }
            // An arrow may move through a list that the field has opened.
            (Some(before), _, Some(key)) if !before.is_password => self.did(json!({"press": key})),
            _ => {}
        }
        Ok(Acted { has_left: key.is_some_and(|key| key.ends_with("Tab")) && after.is_none(), new_tab: None })
    }
}
