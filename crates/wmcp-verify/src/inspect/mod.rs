//! A page that a person watches and works in. Calls overlap, may wait for that person, and are all logged.

mod gesture;
mod log;
mod scenario;

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use tokio::sync::oneshot;
use wmcp_browser::{Browser, Context, ForeignCall, Page, Settling, Watch};
use wmcp_judge::recording::Recording;
use wmcp_types::net::{from_path_on, is_loopback, origin_of};
use wmcp_types::recording::Observed;
use wmcp_types::{CallResult, Listing, Proof, ShownStep, Status, Step, Tool};

pub use self::gesture::{Acted, Gesture};
pub use self::log::{Entry, Log, Maker};
use crate::check::{CheckOptions, check};
use crate::error::VerifyError;
use crate::scenario::{escaped, test_steps};
use crate::trial::{Captures, Observing, Site, SiteOptions, Trial, TrialOptions, Wait, web_address};

/// How often the page is read, so that a call of another's has something to be compared with.
const GLANCE: Duration = Duration::from_millis(400);

pub struct Inspection<'b> {
    site: Site<'b>,
    page: Page,
    log: RefCell<Log>,
    /// Of each of our own calls under way, by its entry.
    cancellers: RefCell<HashMap<usize, oneshot::Sender<()>>>,
    /// The entry of each call of another's that is under way, by the browser's id.
    foreign: RefCell<HashMap<String, usize>>,
    /// The latest diagnosis and findings.
    troubles: RefCell<Listing>,
    /// The address, the document and the version of the tools that they are of.
    examined: RefCell<Option<(String, u64, u64)>>,
}

impl<'b> Inspection<'b> {
    pub async fn open(browser: &'b Browser, options: SiteOptions) -> Result<Self, VerifyError> {
        let context = if browser.holds_user_state() { Context::Shared } else { Context::Fresh };
        let (mut site, page) = Site::visit(browser, SiteOptions { logged: true, ..options }, context).await?;
        site.learn_noise(&page).await?;
        page.dialogs().hold(true);
        Ok(Self {
            troubles: RefCell::new(site.listing()),
            examined: RefCell::default(),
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
            ..self.troubles.borrow().clone()
        }
    }

    /// Whether the page has left the address at which it opened.
    pub fn has_moved(&self) -> bool {
        self.page.url() != self.site.url
    }

    /// A check on a clean page of its own, at the address that the page is at now.
    pub async fn check(&self, options: &CheckOptions) -> Result<Proof, VerifyError> {
        let mut site = self.site.options.clone();
        if self.has_moved() && origin_of(&self.page.url()) == origin_of(&site.url) {
            site.url = self.page.url();
        }
        check(self.site.browser, site, options, drop).await
    }

    /// The same at the address where the page opened, and after `way`.
    pub async fn check_after(&self, way: &[Step], options: &CheckOptions) -> Result<Proof, VerifyError> {
        let site = &self.site.options;
        check(
            self.site.browser,
            SiteOptions { setup: [way, &site.setup].concat(), ..site.clone() },
            options,
            drop,
        )
        .await
    }

    /// Ends when the call does, which may be after the person has answered it.
    pub async fn call(&self, step: &Step, by: Maker) -> Result<CallResult, VerifyError> {
        let (address, since) = (self.page.url(), self.page.timeline().now());
        let result = self.call_as_it_is(step, by).await?;
        if !result.passed()
            && let Err(ended) = self.site.check_session(&self.page, since, true).await
        {
            self.did(json!({"reload": true}));
            self.site.renew_on(&self.page, &address).await?;
            return Err(ended);
        }
        Ok(result)
    }

    async fn call_as_it_is(&self, step: &Step, by: Maker) -> Result<CallResult, VerifyError> {
        let mut trial = self.start(step).await?;
        let frame = step.frame.as_deref().map(|frame| self.lasting_name(frame, trial.tool().in_main_frame));
        let id = self.log.borrow_mut().begin(by, Step { frame, ..step.clone() });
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

    /// A frame's address without its origin, whose port may be another in the next run.
    pub fn lasting_name(&self, frame: &str, is_main: bool) -> String {
        match origin_of(frame) {
            _ if is_main => "main".into(),
            Some(origin) if is_loopback(&origin) || origin == self.page.origin() => from_path_on(frame),
            _ => frame.into(),
        }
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

    pub fn cancel_calls_of(&self, maker: Maker) {
        let log = self.log.borrow();
        self.cancellers.borrow_mut().retain(|id, _| log.entries[*id].by != maker);
    }

    /// Loads `address` and takes the steps there, with each call in the log.
    pub async fn replay(&self, address: &str, steps: &[ShownStep]) -> Result<(), VerifyError> {
        let url = web_address(&self.site.options.url, address).unwrap_or_default();
        self.did(escaped(json!({"goto": address})));
        self.page.unblock().await;
        self.site.renew_on(&self.page, &url).await?;
        let mut captures = Captures::default();
        self.site.perform(&self.page, &self.site.start.steps, &mut captures).await?;
        for together in steps.chunk_by(|_, next| next.overlap) {
            let mut calls = Vec::new();
            for ShownStep { step, .. } in together {
                self.site.arrive(&self.page, step, &captures).await?;
                let filled = |text: &Option<String>| text.as_ref().map(|text| captures.fill_text(text));
                let moves = Step {
                    goto: filled(&step.goto),
                    reload: step.reload,
                    click: filled(&step.click),
                    ..Step::blank()
                };
                for taken in test_steps(&[moves.into()]) {
                    self.did(taken);
                }
                captures.prepare(step);
                let call = Step {
                    frame: step.frame.clone(),
                    submit: step.submit,
                    ..Step::new(&step.tool, captures.fill(&step.input))
                };
                calls.extend(step.calls().then_some(call));
            }
            let results = try_join_all(calls.iter().map(|call| self.call(call, Maker::Person))).await?;
            let reply = results.into_iter().next().map(|result| result.reply).unwrap_or_default();
            self.site.capture(&self.page, &together[0].step, &reply, &mut captures).await?;
        }
        Ok(())
    }

    /// Why the page that it is at now has no tools, or not all that it meant to.
    async fn examine(&self) {
        let now = (self.page.url(), self.page.document(), *self.page.tools_version().borrow());
        if self.examined.replace(Some(now.clone())) == Some(now) && !self.page.tools().is_empty() {
            return;
        }
        if let Some(Ok(report)) = self.page.unless_dialog(self.page.report()).await {
            let url = self.page.url();
            let asked_for = if self.has_moved() { &url } else { &self.site.options.url };
            self.troubles.replace(self.site.listing_of(&report, asked_for, &url));
        }
    }

    /// Logs the calls of others, for as long as it is polled.
    pub async fn follow_others(&self) -> std::convert::Infallible {
        let mut before: Option<Watch<'_>> = None;
        loop {
            self.examine().await;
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
