//! A page that a person watches and works in. Calls overlap, may wait for that person, and are all logged.

mod log;

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use wmcp_browser::{Browser, Context, ForeignCall, Page, Settling, Watch};
use wmcp_judge::recording::Recording;
use wmcp_types::recording::Observed;
use wmcp_types::{CallResult, Listing, Proof, Status, Step, Tool};

pub use self::log::{Entry, Log, Maker};
use crate::check::{CheckOptions, check};
use crate::error::VerifyError;
use crate::trial::{Observing, Site, SiteOptions, Trial, TrialOptions, Wait};

/// How often the page is read, so that a call of another's has something to be compared with.
const GLANCE: Duration = Duration::from_millis(400);

/// What the person does in the picture of the page.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gesture {
    Click(f64, f64),
    /// At a point, down by so many pixels.
    Scroll(f64, f64, f64),
    Press(String),
    Dialog {
        accept: bool,
        text: Option<String>,
    },
}

pub struct Inspection<'b> {
    site: Site<'b>,
    page: Page,
    log: RefCell<Log>,
    /// Of each of our own calls under way, by its entry.
    cancellers: RefCell<HashMap<usize, oneshot::Sender<()>>>,
    /// The entry of each call of another's that is under way, by the browser's id.
    foreign: RefCell<HashMap<String, usize>>,
}

impl<'b> Inspection<'b> {
    pub async fn open(browser: &'b Browser, options: SiteOptions) -> Result<Self, VerifyError> {
        let context = if browser.holds_user_state() { Context::Shared } else { Context::Fresh };
        let (mut site, page) = Site::visit(browser, SiteOptions { logged: true, ..options }, context).await?;
        site.learn_noise(&page).await?;
        page.dialogs().hold(true);
        Ok(Self {
            site,
            page,
            log: RefCell::default(),
            cancellers: RefCell::default(),
            foreign: RefCell::default(),
        })
    }

    pub fn page(&self) -> &Page {
        &self.page
    }

    pub fn log(&self) -> Ref<'_, Log> {
        self.log.borrow()
    }

    /// With the tools as they are now.
    pub fn listing(&self) -> Listing {
        Listing {
            url: self.page.url(),
            tools: self.page.tools().into_iter().map(|live| live.tool).collect(),
            ..self.site.listing()
        }
    }

    /// A check on a clean page of its own.
    pub async fn check(&self, options: &CheckOptions) -> Result<Proof, VerifyError> {
        check(self.site.browser, self.site.options.clone(), options, drop).await
    }

    /// Ends when the call does, which may be after the person has answered it.
    pub async fn call(&self, step: &Step, by: Maker) -> Result<CallResult, VerifyError> {
        let mut trial = self.start(step).await?;
        let id = self.log.borrow_mut().begin(by, step.clone());
        let (canceller, cancelled) = oneshot::channel();
        self.cancellers.borrow_mut().insert(id, canceller);
        let ending = async {
            let reply = trial.reply(Wait::UntilPerson).await;
            if reply.status != Status::AwaitingUser {
                return reply;
            }
            self.note(id, trial.recording(reply, Observed::unread("the call has not ended")));
            trial.reply(Wait::ForPerson).await
        };
        let reply = tokio::select! {
            reply = ending => reply,
            _ = cancelled => trial.abandon("you cancelled it").await,
        };
        self.cancellers.borrow_mut().remove(&id);
        Ok(self.note(id, trial.finish(reply, Settling::Faithful).await))
    }

    async fn start(&self, step: &Step) -> Result<Trial<'_>, VerifyError> {
        let live = self.page.unless_dialog(self.site.callable(&self.page, step)).await;
        let live = live.ok_or(VerifyError::DialogOpen)??;
        let observing =
            if self.cancellers.borrow().is_empty() { Observing::Alone } else { Observing::Alongside };
        let options = TrialOptions { observing, submit: step.submit, ..self.site.trial_options() };
        let ready = self.page.unless_dialog(Trial::read_state(&self.page, Cow::Owned(live), options)).await;
        Ok(ready.ok_or(VerifyError::DialogOpen)??.call(&step.input).await?)
    }

    fn note(&self, id: usize, recording: Recording) -> CallResult {
        let result = self.site.judge(&self.page, recording, None).result();
        self.log.borrow_mut().answer(id, result.clone());
        result
    }

    pub fn cancel(&self, id: usize) {
        self.cancellers.borrow_mut().remove(&id);
        if let Some((call, _)) = self.foreign.borrow().iter().find(|(_, entry)| **entry == id) {
            self.page.foreign_calls().cancel(call);
        }
    }

    pub async fn act(&self, gesture: Gesture) -> Result<(), VerifyError> {
        let did = |step: Value| self.log.borrow_mut().person_did(step);
        let done = match gesture {
            Gesture::Dialog { accept, text } => {
                let mut step = json!({"dialog": if accept { "accept" } else { "dismiss" }});
                if let Some(text) = &text {
                    step["value"] = json!(text);
                }
                did(step);
                Some(self.page.dialogs().answer(accept, text.as_deref()).await.map(drop))
            }
            Gesture::Click(x, y) => {
                let selector = self.page.unless_dialog(self.page.dom().selector_at((x, y))).await.flatten();
                if let Some(selector) = selector {
                    did(json!({"click": selector}));
                }
                self.page.unless_dialog(self.page.input().click_at((x, y), 1)).await
            }
            Gesture::Press(key) => {
                did(json!({"press": key}));
                self.page.unless_dialog(self.page.input().press(&key)).await
            }
            Gesture::Scroll(x, y, down) => {
                self.page.unless_dialog(self.page.input().scroll_at((x, y), down)).await
            }
        };
        Ok(done.unwrap_or(Ok(()))?)
    }

    /// Logs the calls of others, for as long as it is polled.
    pub async fn follow_others(&self) -> std::convert::Infallible {
        let mut before: Option<Watch<'_>> = None;
        loop {
            let calls = self.page.foreign_calls().take();
            for call in &calls {
                self.note_foreign(call, before.clone()).await;
            }
            if self.foreign.borrow().is_empty() {
                let now = self.page.unless_dialog(self.page.watch_work(None)).await.and_then(Result::ok);
                // A call that began meanwhile may be in that reading already.
                before = if self.page.foreign_calls().is_empty() { now } else { before };
            }
            tokio::time::sleep(GLANCE).await;
        }
    }

    async fn note_foreign(&self, call: &ForeignCall, before: Option<Watch<'_>>) {
        let step = Step::new(&call.tool, call.input.clone());
        let id = *self
            .foreign
            .borrow_mut()
            .entry(call.id.clone())
            .or_insert_with(|| self.log.borrow_mut().begin(Maker::Page, step));
        let Some(reply) = call.reply.clone() else { return };
        let tool = self.page.tools().into_iter().map(|live| live.tool).find(|tool| tool.name == call.tool);
        let tool = tool.unwrap_or(Tool { name: call.tool.clone(), ..Tool::default() });
        self.note(id, Trial::overheard(&self.page, before, tool, call.input.clone(), reply).await);
        self.foreign.borrow_mut().remove(&call.id);
    }
}
