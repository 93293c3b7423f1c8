//! A page that a person watches and works in. Calls overlap, may wait for that person, and are all logged.

mod log;

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use wmcp_browser::{Browser, CallOptions, Context, ForeignCall, LiveTool, Observed, Page, Settling, Watch};
use wmcp_types::{CallResult, Listing, Proof, Reply, Status, Step, Tool};

pub use self::log::{Entry, Log, Maker};
use crate::check::{CheckOptions, check};
use crate::site::Site;
use crate::trial::{Trial, strict_objection};
use crate::{SiteOptions, VerifyError};

const PERSON_PATIENCE: Duration = Duration::from_secs(30 * 60);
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
        page.hold_dialogs(true);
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
        let unblocked = self.page.unless_dialog(self.start(step)).await.ok_or(VerifyError::DialogOpen)?;
        let (live, watch) = unblocked?;
        let options = CallOptions {
            timeout: self.site.options.call_timeout,
            accept_dialogs: false,
            submit_form: step.submit,
            cancel: false,
        };
        let call = self.page.start_call(&live, &step.input, options).await?;
        let (id, (canceller, cancelled)) =
            (self.log.borrow_mut().begin(by, step.clone()), oneshot::channel());
        self.cancellers.borrow_mut().insert(id, canceller);
        let ending = async {
            let reply = call.supervise().await;
            if reply.status != Status::AwaitingUser {
                return reply;
            }
            self.note(id, &live, &step.input, reply, unobserved("the call has not ended"));
            call.resume(PERSON_PATIENCE).await
        };
        let reply = tokio::select! {
            reply = ending => reply,
            _ = cancelled => call.abandon("you cancelled it").await,
        };
        self.cancellers.borrow_mut().remove(&id);
        let observed = self.page.unless_dialog(watch.finish(Settling::Faithful)).await;
        Ok(self.note(
            id,
            &live,
            &step.input,
            reply,
            observed.unwrap_or_else(|| unobserved("a dialog is open")),
        ))
    }

    async fn start(&self, step: &Step) -> Result<(LiveTool, Watch<'_>), VerifyError> {
        let live = self.site.resolve(&self.page, step).await?;
        self.site.check_consent(&live.tool)?;
        strict_objection(&live.tool, &step.input)
            .map_or(Ok(()), |objection| Err(VerifyError::Rejected(objection)))?;
        let is_alone = self.cancellers.borrow().is_empty();
        let watch = if is_alone {
            self.page.watch(Some(&live)).await
        } else {
            self.page.watch_work(Some(&live)).await
        };
        Ok((live, watch?))
    }

    fn note(
        &self,
        id: usize,
        live: &LiveTool,
        input: &Value,
        reply: Reply,
        observed: Observed,
    ) -> CallResult {
        let trial = Trial::of(&self.page, live, input, reply, observed, &self.site.noise);
        let result = trial.result(trial.read(&self.site.options.convention, None));
        self.log.borrow_mut().answer(id, result.clone());
        result
    }

    pub fn cancel(&self, id: usize) {
        self.cancellers.borrow_mut().remove(&id);
        self.foreign
            .borrow()
            .iter()
            .filter(|(_, entry)| **entry == id)
            .for_each(|(call, _)| self.page.cancel_foreign_call(call));
    }

    pub async fn act(&self, gesture: Gesture) -> Result<(), VerifyError> {
        let did = |step: Value| self.log.borrow_mut().person_did(step);
        let done = match gesture {
            Gesture::Dialog { accept, text } => {
                let mut step = json!({"dialog": if accept { "accept" } else { "dismiss" }});
                text.iter().for_each(|text| step["value"] = json!(text));
                did(step);
                Some(self.page.answer_dialog(accept, text.as_deref()).await.map(drop))
            }
            Gesture::Click(x, y) => {
                let selector = self.page.unless_dialog(self.page.selector_at((x, y))).await.flatten();
                selector.into_iter().for_each(|selector| did(json!({"click": selector})));
                self.page.unless_dialog(self.page.click_at((x, y), 1)).await
            }
            Gesture::Press(key) => {
                did(json!({"press": key}));
                self.page.unless_dialog(self.page.press(&key)).await
            }
            Gesture::Scroll(x, y, down) => self.page.unless_dialog(self.page.scroll_at((x, y), down)).await,
        };
        Ok(done.unwrap_or(Ok(()))?)
    }

    /// Logs the calls of others, for as long as it is polled.
    pub async fn follow_others(&self) -> std::convert::Infallible {
        let mut before: Option<Watch<'_>> = None;
        loop {
            let calls = self.page.take_foreign_calls();
            for call in &calls {
                self.note_foreign(call, before.clone()).await;
            }
            if self.foreign.borrow().is_empty() {
                let now = self.page.unless_dialog(self.page.watch_work(None)).await.and_then(Result::ok);
                // A call that began meanwhile may be in that reading already.
                before = if self.page.has_foreign_calls() { before } else { now };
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
        let observed = match before {
            Some(watch) => self.page.unless_dialog(watch.finish(Settling::Faithful)).await,
            None => None,
        };
        let mut observed = observed.unwrap_or_else(|| unobserved("the page was not read before the call"));
        observed
            .gaps
            .push("wmcp did not make this call, so other changes of that moment may be among these".into());
        let tool = self.page.tools().into_iter().map(|live| live.tool).find(|tool| tool.name == call.tool);
        let trial = Trial::seen(
            tool.unwrap_or(Tool { name: call.tool.clone(), ..Tool::default() }),
            &call.input,
            reply,
            observed,
            &self.site.noise,
        );
        self.log.borrow_mut().answer(id, trial.result(trial.read(&self.site.options.convention, None)));
        self.foreign.borrow_mut().remove(&call.id);
    }
}

fn unobserved(cause: &str) -> Observed {
    Observed { gaps: vec![cause.into()], ..Observed::default() }
}
