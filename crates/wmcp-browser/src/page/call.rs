//! Calls a tool and sees to it that the call ends, with a true status and a usable page.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_types::{Reply, Status, ToolKind};

use super::Page;
use crate::BrowserError;
use crate::cdp::{Session, lock};
use crate::route::{Answer, Invocation, MAX_REPLY_BYTES, Thrown};
use crate::state::journal::{Exchange, Journal, Mark};
use crate::state::{LiveTool, OpenDialog, PendingCall, State};

/// Chromium never answers a command that is nested much deeper.
const MAX_INPUT_DEPTH: usize = 280;
const POLL: Duration = Duration::from_millis(40);
const CANCEL_AFTER: Duration = Duration::from_millis(15);
/// A page that does not answer for this long is taken to be in a loop.
const RESPONSIVE: Duration = Duration::from_secs(1);
const RESPONSIVE_IN_NAVIGATION: Duration = Duration::from_secs(5);
/// A call whose own timer is due this soon is waiting for that timer, not for a person.
const TIMER_BEFORE_PERSON_MS: u64 = 5000;
/// How long the next document gets to answer for a call that navigated.
const NEXT_DOCUMENT_ANSWER: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy)]
pub struct CallOptions {
    pub timeout: Duration,
    pub accept_dialogs: bool,
    /// Press the submit button of a form tool that waits for a person.
    pub submit_form: bool,
    /// Cancel the call if it has not ended within a moment.
    pub cancel: bool,
}

/// One call under way.
pub struct Call<'a> {
    page: &'a Page,
    tool: Cow<'a, LiveTool>,
    session: Session,
    id: String,
    document: u64,
    departures: u64,
    since: Mark,
    started: Instant,
    options: CallOptions,
}

enum Ending {
    Answered(Answer),
    /// The document was replaced or removed, perhaps with an answer from the next one.
    Left(Option<Answer>),
    NoContent,
    Crashed,
}

impl Page {
    /// Until the next load, each call begins at the same time by the page's clock.
    pub async fn share_time_among_calls(&self) {
        self.tell_frames("shareTimeAmongCalls").await;
    }

    pub async fn stop_sharing_time(&self) {
        self.tell_frames("stopSharingTime").await;
    }

    /// Sends `input` as it is. Fails only if the call could not be made.
    pub async fn call(
        &self,
        tool: &LiveTool,
        input: &Value,
        options: CallOptions,
    ) -> Result<Reply, BrowserError> {
        let reply = self.start_call(tool, input, options).await?.supervise().await;
        self.shared.browser.connection.check().map(|()| reply.parsed())
    }

    pub async fn start_call<'a>(
        &'a self,
        tool: &'a LiveTool,
        input: &Value,
        options: CallOptions,
    ) -> Result<Call<'a>, BrowserError> {
        self.start(Cow::Borrowed(tool), input, options).await
    }

    /// The same for a call that must outlive the list that its tool came from.
    pub async fn start_owned_call(
        &self,
        tool: LiveTool,
        input: &Value,
        options: CallOptions,
    ) -> Result<Call<'_>, BrowserError> {
        self.start(Cow::Owned(tool), input, options).await
    }

    async fn start<'a>(
        &'a self,
        tool: Cow<'a, LiveTool>,
        input: &Value,
        options: CallOptions,
    ) -> Result<Call<'a>, BrowserError> {
        if !input.is_object() || wmcp_types::json::depth(input) > MAX_INPUT_DEPTH {
            return Err(BrowserError::UnsendableInput(MAX_INPUT_DEPTH));
        }
        self.check_alive()?;
        let (session, document, departures, since, tool_id) = {
            let mut state = self.state();
            state.accept_dialogs = options.accept_dialogs;
            if state.calls.is_empty() {
                state.returned_texts.clear();
            }
            let frame = state
                .frames
                .get(&tool.frame_id)
                .ok_or_else(|| BrowserError::ToolGone(tool.tool.name.clone()))?;
            // The page may have registered it again since it was listed.
            let present = state.tools.iter().find(|live| live.is(&tool.frame_id, &tool.tool.name));
            let tool_id = present.unwrap_or(&tool).id.clone();
            (frame.session.clone(), frame.document, state.departures, state.journal.mark(), tool_id)
        };
        let (shared, frame_id) = (Arc::clone(&self.shared), tool.frame_id.clone());
        let register = move |id: &str| {
            drop(lock(&shared.state).calls.insert(id.into(), PendingCall { frame_id, answer: None }))
        };
        let started = Instant::now();
        let invocation = Invocation {
            frame: &tool.frame_id,
            tool: &tool.tool.name,
            tool_id,
            is_form: tool.tool.kind == ToolKind::Declarative,
            input,
            deadline: options.timeout,
            started: Box::new(register),
        };
        let id = match self.shared.route.invoke(&session, invocation).await {
            Ok(id) => id,
            // The call's ending says what became of the page.
            Err(BrowserError::NoAnswer { .. } | BrowserError::PageGone) => String::new(),
            Err(error) => return Err(error),
        };
        Ok(Call { page: self, tool, session, id, document, departures, since, started, options })
    }

    /// Asks for every call of wmcp's own to end.
    pub fn cancel_calls(&self) {
        let state = self.state();
        for (id, call) in &state.calls {
            if let Some(frame) = state.frames.get(&call.frame_id) {
                self.shared.route.cancel(&frame.session, id);
            }
        }
    }

    /// Stops a script that hogs the page. True if there was one.
    pub(super) async fn break_loop(&self, session: &Session) -> bool {
        let is_silent = async |patience| {
            let ping = session.send_within("Runtime.evaluate", json!({"expression": "0"}), patience);
            matches!(ping.await, Err(BrowserError::NoAnswer { .. })) && self.dialogs().current().is_none()
        };
        let document = self.document();
        let mut hogged = is_silent(RESPONSIVE).await;
        // Chromium holds commands back while it changes documents.
        if hogged && (self.is_loading() || self.document() != document) {
            hogged = is_silent(RESPONSIVE_IN_NAVIGATION).await;
        }
        if hogged {
            let _ = session.send_within("Runtime.terminateExecution", json!({}), RESPONSIVE * 2).await;
        }
        hogged
    }
}

impl Call<'_> {
    /// The reply, or `awaiting_user` as soon as the call turns out to wait for a person.
    pub async fn supervise(&self) -> Reply {
        let deadline = self.started + self.options.timeout;
        tokio::select! {
            biased;
            ending = self.page.wait_until(deadline, |state| self.ending(state)) => match ending {
                Some(ending) => self.reply(ending).await,
                None => Box::pin(self.give_up(self.options.timeout)).await,
            },
            dialog = self.page.dialogs().next() => awaiting_dialog(&dialog),
            reply = self.watch_for_person() => reply,
        }
    }

    /// Goes on waiting for a call that waits for a person, and cancels it after `patience`.
    pub async fn resume(&self, patience: Duration) -> Reply {
        match self.page.wait_until(Instant::now() + patience, |state| self.ending(state)).await {
            Some(ending) => self.reply(ending).await,
            None => self.abandon("nobody answered it").await,
        }
    }

    /// The reply if it comes within `patience`, or `awaiting_user` at a dialog. The call goes on either way.
    pub async fn reply_within(&self, patience: Duration) -> Option<Reply> {
        tokio::select! {
            biased;
            ending = self.page.wait_until(Instant::now() + patience, |state| self.ending(state)) => Some(self.reply(ending?).await),
            dialog = self.page.dialogs().next() => Some(awaiting_dialog(&dialog)),
        }
    }

    /// The same with no call left hanging: after `patience`, one that does not wait for a person has timed out.
    pub async fn conclude(&self, patience: Duration) -> Reply {
        match self.reply_within(patience).await {
            Some(reply) => reply,
            None if self.is_unsubmitted() => {
                awaiting("the form is filled in and waits for a person to submit it")
            }
            None => self.give_up(patience).await,
        }
    }

    /// Cancels the call, and stops its script if that hogs the page.
    pub async fn abandon(&self, reason: &str) -> Reply {
        self.cancel();
        self.page.break_loop(&self.session).await;
        Reply::ended(Status::Cancelled, reason)
    }

    fn ending(&self, state: &mut State) -> Option<Ending> {
        let answer = state.calls.get_mut(&self.id).and_then(|call| call.answer.take());
        let frame = state.frames.get(&self.tool.frame_id);
        match answer {
            Some((answer, document)) if document == Some(self.document) => Some(Ending::Answered(answer)),
            _ if state.gone || frame.is_some_and(|frame| frame.crashed) => Some(Ending::Crashed),
            Some((answer, _)) => Some(Ending::Left(Some(answer))),
            None if frame.is_none_or(|frame| frame.document != self.document) => Some(Ending::Left(None)),
            None => self.got_no_content(&state.journal).then_some(Ending::NoContent),
        }
    }

    async fn reply(&self, ending: Ending) -> Reply {
        match ending {
            Ending::Crashed => {
                Reply::ended(Status::Crashed, "the page crashed or was closed during the call")
            }
            Ending::NoContent => {
                self.cancel();
                Reply::completed(Value::Null)
            }
            Ending::Left(answer) => Box::pin(self.navigated(answer)).await,
            Ending::Answered(Answer::Returned(reply)) => *reply,
            Ending::Answered(Answer::Oversized(bytes)) => {
                let (size, limit) = (bytes.div_ceil(1 << 20), MAX_REPLY_BYTES >> 20);
                let error = format!(
                    "the reply is {size} MiB, over the limit of {limit} MiB, and was not kept; return less, or in pages"
                );
                Reply { dropped_bytes: Some(bytes), ..Reply::ended(Status::Completed, error) }
            }
            Ending::Answered(Answer::Threw(thrown)) => {
                Reply::ended(Status::Threw, Box::pin(self.describe(thrown)).await)
            }
            Ending::Answered(Answer::Cancelled(reason)) => Reply::ended(Status::Cancelled, reason),
            Ending::Answered(Answer::Failed(error)) if error.contains("cross-origin navigation") => {
                Box::pin(self.navigated(None)).await
            }
            Ending::Answered(Answer::Failed(error)) => {
                let submitted = self.page.state().journal.submitted(self.since).is_some();
                let unanswered = error.contains("programming error");
                Reply {
                    unanswered,
                    browser_refused: !submitted && !unanswered,
                    ..Reply::ended(Status::Threw, error)
                }
            }
        }
    }

    /// After a navigation of the tool's own, Chromium answers with the next page's JSON-LD.
    async fn navigated(&self, mut answer: Option<Answer>) -> Reply {
        if self.page.state().departures != self.departures {
            let error = "the page was left before the tool answered; it may have done part of its work";
            return Reply::ended(Status::Cancelled, error);
        }
        if answer.is_none() {
            self.page.await_navigation(Instant::now() + self.options.timeout).await;
            let answered = |state: &mut State| state.calls.get_mut(&self.id)?.answer.take();
            answer = self
                .page
                .wait_until(Instant::now() + NEXT_DOCUMENT_ANSWER, answered)
                .await
                .map(|(answer, _)| answer);
        }
        let output = match answer {
            Some(Answer::Returned(reply)) => reply.parsed().output,
            _ if self.is_unsubmitted() => {
                return Reply::ended(Status::Cancelled, "the page was left, and the form was not submitted");
            }
            _ if !self.page.shared.route.answers_from_next_document() => {
                self.page.run(&self.tool.frame_id, "linkedData", json!([])).await.unwrap_or_default()
            }
            _ => Value::Null,
        };
        Reply { status: Status::Navigated, output, ..Reply::default() }
    }

    /// Whether this is a form that a person has yet to submit.
    fn is_unsubmitted(&self) -> bool {
        let tool = &self.tool.tool;
        tool.kind == ToolKind::Declarative
            && !tool.annotations.autosubmit
            && self.page.state().journal.submitted(self.since).is_none()
    }

    /// A form whose server answers 204 stays on its page, and Chromium never ends its call.
    fn got_no_content(&self, journal: &Journal) -> bool {
        self.tool.tool.kind == ToolKind::Declarative
            && journal.submitted(self.since).is_some()
            && journal
                .exchanges(self.since)
                .any(|exchange| exchange.is_empty_document_of(&self.tool.frame_id))
    }

    async fn describe(&self, thrown: Thrown) -> String {
        match thrown {
            Thrown::Text(text) => wmcp_types::text::clip(&text, 100_000),
            Thrown::Object { id } => {
                let read = json!({"objectId": id, "functionDeclaration": include_str!("../scripts/itself.js"), "returnByValue": true});
                let answer = self
                    .session
                    .send_within("Runtime.callFunctionOn", read, RESPONSIVE)
                    .await
                    .unwrap_or_default();
                answer["result"].get("value").map_or("an object was thrown".into(), Value::to_string)
            }
        }
    }

    /// Returns only if the call turns out to wait for a person, or its form cannot be submitted.
    async fn watch_for_person(&self) -> Reply {
        if self.options.cancel {
            tokio::time::sleep(CANCEL_AFTER).await;
            self.cancel();
        }
        let mut unsubmitted = true;
        let mut idle_since = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            unsubmitted &= self.is_unsubmitted();
            if !Box::pin(self.is_idle()).await {
                idle_since = Instant::now();
            } else if unsubmitted && self.options.submit_form {
                match self
                    .page
                    .run::<Option<String>>(&self.tool.frame_id, "submitForm", json!([self.tool.tool.name]))
                    .await
                {
                    Ok(Some(objections)) if !objections.is_empty() => {
                        self.cancel();
                        let error = format!("Form validation failed: {objections}");
                        return Reply { browser_refused: true, ..Reply::ended(Status::Threw, error) };
                    }
                    Ok(None) => {
                        return awaiting(
                            "the form is filled in, but has no submit button that can be pressed",
                        );
                    }
                    _ => {
                        unsubmitted = false;
                        idle_since = Instant::now();
                    }
                }
            } else if unsubmitted {
                let advice = if self.page.shared.options.attended {
                    ""
                } else {
                    "; --submit does so, or `submit: true` in a step"
                };
                return awaiting(&format!(
                    "the form is filled in and waits for a person to submit it{advice}"
                ));
            } else if let Some((waiting_for, grace)) = Box::pin(self.sign_of_person()).await
                && idle_since.elapsed() >= grace
            {
                return awaiting(waiting_for);
            }
        }
    }

    /// Whether the call has no request, short timer or navigation that could still end it.
    async fn is_idle(&self) -> bool {
        let Ok(mut pulse) = self.page.pulse(TIMER_BEFORE_PERSON_MS, true).await else { return false };
        let navigating =
            self.page.state().frames.get(&self.tool.frame_id).is_none_or(|frame| frame.is_loading());
        !(navigating
            || pulse.working
            || pulse.single_timers > 0
            || self.page.awaits_request(self.since, &mut pulse, Duration::MAX))
    }

    /// What the call seems to wait for, and how long it must stay idle before that is believed.
    async fn sign_of_person(&self) -> Option<(&'static str, Duration)> {
        let signs = self.page.gather::<Option<String>>("waitingSign", json!([])).await;
        let shows = |sign: &str| signs.iter().flatten().any(|shown| shown == sign);
        let has_popup = self.page.state().opened_windows.iter().any(|window| window.had_user_gesture);
        if has_popup && self.page.shared.options.attended {
            Some((
                "the page opened a popup and waits for a person to finish there",
                Duration::from_millis(500),
            ))
        } else if shows("modal") {
            Some(("the page opened a modal and waits for a person to answer it", Duration::from_millis(200)))
        } else if shows("button") {
            Some((
                "the page shows a new button and waits for a person to press it",
                Duration::from_millis(1500),
            ))
        } else if shows("form") && self.tool.tool.kind == ToolKind::Imperative {
            Some((
                "the tool filled in a form and waits for a person to submit it",
                Duration::from_millis(1500),
            ))
        } else {
            None
        }
    }

    async fn give_up(&self, waited: Duration) -> Reply {
        let waited = waited.as_millis();
        if self.page.break_loop(&self.session).await {
            self.cancel();
            return Reply::ended(
                Status::Timeout,
                format!(
                    "the page was stuck in a loop after {waited} ms, so its script was stopped. It may have done part of its work"
                ),
            );
        }
        // A reply that held the page while it was serialized has arrived by now.
        let ending = self.ending(&mut self.page.state());
        if let Some(ending) = ending {
            return self.reply(ending).await;
        }
        if let Some((waiting_for, _)) = self.sign_of_person().await
            && self.is_idle().await
        {
            return awaiting(waiting_for);
        }
        self.cancel();
        if self.page.state().main().is_loading() {
            self.page.shared.session.post("Page.stopLoading", json!({}));
        }
        let has_sent = self.page.state().journal.exchanges(self.since).any(Exchange::is_sent_data);
        let caution = if has_sent {
            "Data had been sent, so it may have taken effect"
        } else {
            "The page may still have done it"
        };
        Reply::ended(
            Status::Timeout,
            format!(
                "no reply within {waited} ms, so the call was cancelled; --timeout allows more. {caution}"
            ),
        )
    }

    /// Asks for the call to end. Its reply says whether that came in time.
    pub fn cancel(&self) {
        self.page.shared.route.cancel(&self.session, &self.id);
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.page.state().calls.remove(&self.id);
    }
}

fn awaiting_dialog(dialog: &OpenDialog) -> Reply {
    awaiting(&format!("the page opened a dialog ({})", dialog.kind))
}

fn awaiting(reason: &str) -> Reply {
    Reply::ended(Status::AwaitingUser, reason)
}
