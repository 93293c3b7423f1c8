//! Plays steps on one page, and keeps its calls.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use wmcp_browser::{Call, CallOptions, LiveTool, Moment, Observed, Page, Settling, Watch};
use wmcp_types::json::{empty_object, plain};
use wmcp_types::text::clip;
use wmcp_types::{CallResult, MadeCall, Reply, Status, Step, Tool, ToolKind};

use super::step::Verb;
use super::{Expectations, Stop, TestStep, template};
use crate::VerifyError;
use crate::outcome::Outcome;
use crate::site::Site;
use crate::trial::{Trial, strict_objection};

/// How long the page gets to end a call that was cancelled.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

/// A call that a model or an eval case asks for.
pub struct Wanted<'w> {
    pub step: Step,
    pub line: Option<u64>,
    /// What the person does if the call waits for one.
    pub person: &'w [TestStep],
    pub with_effects: bool,
    pub expect: Option<&'w Expectations>,
}

#[derive(Debug, Clone)]
pub struct Answered {
    pub result: CallResult,
    /// Its claim is a refusal, and nothing speaks against that.
    pub is_refused: bool,
    outcome: Box<Outcome>,
}

impl Answered {
    /// Whether it is a form that was filled in and waits for a person, which is as far as its call can go.
    pub fn is_pending_form(&self) -> bool {
        self.outcome.trial.tool.kind == ToolKind::Declarative
            && self.result.reply.status == Status::AwaitingUser
    }
}

pub struct Player<'p> {
    site: &'p Site<'p>,
    pub(super) page: &'p Page,
    pub(super) patience: Duration,
    /// When the test began.
    pub(super) began: Moment,
    captures: HashMap<String, Value>,
    /// The latest last.
    calls: Vec<Named<'p>>,
    made: Vec<MadeCall>,
}

struct Named<'p> {
    name: String,
    live: LiveTool,
    input: Value,
    line: Option<u64>,
    progress: Progress<'p>,
}

enum Progress<'p> {
    UnderWay(Box<(Call<'p>, Watch<'p>)>),
    Ended(Box<Outcome>),
}

/// How long a step waits for a call's reply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiting {
    /// Until it turns out to wait for a person.
    ForPerson,
    /// The same, but that may be a wrong impression, and so a reply still gets this long.
    ThenFor(Duration),
    For(Duration),
    Cancelling,
}

impl<'p> Player<'p> {
    pub(super) fn new(site: &'p Site<'p>, page: &'p Page, patience: Duration) -> Self {
        Self {
            site,
            page,
            patience,
            began: page.moment(),
            captures: HashMap::new(),
            calls: Vec::new(),
            made: Vec::new(),
        }
    }

    /// Cancels the calls that are still under way, and gives those that were reported.
    pub(super) fn finish(self) -> Vec<MadeCall> {
        for named in &self.calls {
            if let Progress::UnderWay(under_way) = &named.progress {
                under_way.0.cancel();
            }
        }
        self.made
    }

    pub async fn play(&mut self, steps: &[TestStep]) -> Result<(), Stop> {
        for (index, step) in steps.iter().enumerate() {
            // A dialog that no step will answer is dismissed.
            self.page.hold_dialogs(answers_dialog(&steps[index..]));
            self.play_step(step).await.map_err(|stop| stop.at(&step.label, step.line))?;
        }
        self.page.hold_dialogs(false);
        Ok(())
    }

    async fn play_step(&mut self, step: &TestStep) -> Result<(), Stop> {
        let fields = self.filled(&step.fields)?;
        let subject = plain(&fields[step.word()]);
        let patience = step.timeout.unwrap_or(self.patience);
        let expect = step.expect.as_ref().map(|expect| self.filled_expectations(expect)).transpose()?;
        let needs_page =
            !matches!(step.verb, Verb::Await | Verb::Cancel | Verb::Dialog | Verb::Capture | Verb::Expect);
        if let Some(dialog) = self.page.dialog().filter(|_| needs_page) {
            return Err(Stop::failed(format!(
                "a dialog is open ({}: {}). Answer it first, with `dialog: accept`",
                dialog.kind,
                clip(&dialog.message, 200)
            )));
        }
        let captured_from = match step.verb {
            Verb::Call | Verb::Start => {
                let input = Some(fields["input"].clone())
                    .filter(|input| !input.is_null())
                    .unwrap_or_else(empty_object);
                let frame = fields["frame"].as_str().map(str::to_owned);
                let wanted = Step { tool: subject, input, frame, submit: fields["submit"] == true };
                self.start(step.call_name(), &wanted, step.line, step.timeout).await?;
                match step.verb {
                    Verb::Call => {
                        self.answer(step, step.call_name(), expect.as_ref(), Waiting::ThenFor(patience))
                            .await?
                    }
                    _ => Value::Null,
                }
            }
            Verb::Await => {
                let deadline = step.timeout.unwrap_or(self.site.options.call_timeout);
                self.answer(step, &step.subject, expect.as_ref(), Waiting::For(deadline)).await?
            }
            Verb::Cancel => self.answer(step, &step.subject, expect.as_ref(), Waiting::Cancelling).await?,
            Verb::Dom => {
                self.expect_dom(&subject, fields["mainDocumentOnly"] != true, expect.as_ref(), patience)
                    .await?
            }
            Verb::Capture => {
                self.made.last().map(|call| call.result.reply.output.clone()).unwrap_or_default()
            }
            Verb::Expect => Value::Null,
            verb => {
                self.act(verb, &subject, &fields["value"], expect.as_ref(), patience).await?;
                Value::Null
            }
        };
        for (name, pointer) in step.fields["capture"].as_object().into_iter().flatten() {
            let pointer = plain(pointer);
            let value =
                super::expect::views(&captured_from).iter().find_map(|view| view.pointer(&pointer).cloned());
            let missing = || {
                Stop::failed(format!("there is nothing at {pointer} to capture as `{name}`"))
                    .comparing(pointer.as_str(), captured_from.clone())
            };
            self.captures.insert(name.clone(), value.ok_or_else(missing)?);
        }
        match &expect {
            Some(expect) => self.expect_page(expect, patience).await,
            None => Ok(()),
        }
    }

    fn filled(&self, value: &Value) -> Result<Value, Stop> {
        template::fill(value, &|name| self.captures.get(name).cloned())
            .map_err(|name| Stop::error(format!("`{name}` was not captured")))
    }

    fn filled_expectations(&self, expect: &Expectations) -> Result<Expectations, Stop> {
        let fill = |(key, pattern, line): &(String, Value, Option<u64>)| {
            Ok((key.clone(), self.filled(pattern)?, *line))
        };
        expect.0.iter().map(fill).collect::<Result<_, Stop>>().map(Expectations)
    }

    pub(super) fn has_call_under_way(&self) -> bool {
        self.calls.iter().any(|named| matches!(named.progress, Progress::UnderWay(..)))
    }

    /// What a model is shown. The tool set first gets a moment to go quiet.
    pub async fn tools(&self) -> Result<Vec<Tool>, Stop> {
        self.page.await_quiet_tools(tokio::time::Instant::now()).await?;
        Ok(self.page.tools().into_iter().map(|live| live.tool).collect())
    }

    /// Waits for the tool that `step` names.
    pub async fn tool(&self, step: &Step) -> Result<Tool, Stop> {
        Ok(self.resolve(step, self.patience).await?.tool)
    }

    /// A missing tool fails the test, unless the page has never had one.
    async fn resolve(&self, step: &Step, patience: Duration) -> Result<LiveTool, Stop> {
        self.site.resolve_within(self.page, step, patience).await.map_err(|error| match &error {
            VerifyError::NoSuchTool { known, .. } => {
                match self.site.listing().diagnosis.first().filter(|_| known.is_empty()) {
                    Some(cause) => {
                        Stop::error(format!("the page has no tools: {}. {}", cause.message, cause.remedy))
                    }
                    None => Stop::failed(error.to_string()),
                }
            }
            _ => error.into(),
        })
    }

    async fn start(
        &mut self,
        name: &str,
        step: &Step,
        line: Option<u64>,
        timeout: Option<Duration>,
    ) -> Result<(), Stop> {
        let live = self.resolve(step, timeout.unwrap_or(self.patience)).await?;
        self.site.check_consent(&live.tool)?;
        if !self.has_call_under_way() {
            self.page.begin_work().await;
        }
        let watch = self.page.watch_work(Some(&live)).await?;
        let progress = match strict_objection(&live.tool, &step.input) {
            Some(objection) => {
                let (reply, observed) =
                    (Reply::ended(Status::Threw, objection), watch.finish(Settling::Skipped).await);
                Progress::Ended(Box::new(self.outcome(&live, &step.input, reply, observed)))
            }
            None => {
                let timeout = timeout.unwrap_or(self.site.options.call_timeout);
                let options =
                    CallOptions { timeout, accept_dialogs: false, submit_form: step.submit, cancel: false };
                Progress::UnderWay(Box::new((
                    self.page.start_owned_call(live.clone(), &step.input, options).await?,
                    watch,
                )))
            }
        };
        self.calls.push(Named { name: name.into(), live, input: step.input.clone(), line, progress });
        Ok(())
    }

    fn outcome(&self, live: &LiveTool, input: &Value, reply: Reply, observed: Observed) -> Outcome {
        let trial = Trial::of(self.page, live, input, reply, observed, &self.site.noise);
        Outcome { reading: trial.read(&self.site.options.convention, None), trial }
    }

    /// Waits for a call's reply and holds it to `expect`. Gives its output.
    async fn answer(
        &mut self,
        step: &TestStep,
        name: &str,
        expect: Option<&Expectations>,
        waiting: Waiting,
    ) -> Result<Value, Stop> {
        let expects_person =
            expect.and_then(|expect| expect.get("status")).is_some_and(|status| status == "awaiting_user");
        let waiting =
            if expects_person && waiting != Waiting::Cancelling { Waiting::ForPerson } else { waiting };
        let outcome = self.wait(name, waiting, expect.is_some_and(Expectations::has_effects)).await?;
        let cancelled = Expectations(vec![("status".into(), json!("cancelled"), None)]);
        if step.verb == Verb::Cancel && expect.is_none_or(|expect| expect.get("status").is_none()) {
            super::expect::hold_call(&outcome, Some(&cancelled))?;
        }
        super::expect::hold_call(&outcome, expect.or((step.verb == Verb::Cancel).then_some(&cancelled)))?;
        Ok(outcome.trial.reply.output)
    }

    /// Of several calls with one name, the oldest that is under way is meant, or else the latest.
    async fn wait(&mut self, name: &str, waiting: Waiting, with_effects: bool) -> Result<Outcome, Stop> {
        let is_named = |named: &Named<'_>| named.name == name;
        let oldest = || {
            self.calls
                .iter()
                .position(|named| is_named(named) && matches!(named.progress, Progress::UnderWay(..)))
        };
        let just_started = self.calls.len().checked_sub(1).filter(|_| matches!(waiting, Waiting::ThenFor(_)));
        let index = just_started.or_else(oldest).or_else(|| self.calls.iter().rposition(is_named));
        let index = index.ok_or_else(|| Stop::error(format!("no call is named `{name}`")))?;
        let mut named = self.calls.remove(index);
        let (call, watch) = match named.progress {
            Progress::UnderWay(under_way) => *under_way,
            Progress::Ended(ref outcome) => {
                let outcome = (**outcome).clone();
                self.calls.insert(index, named);
                return Ok(outcome);
            }
        };
        let reply = reply_of(&call, waiting).await;
        let is_waiting = reply.status == Status::AwaitingUser;
        let settling = match (is_waiting || self.has_call_under_way(), with_effects) {
            (true, false) => Settling::Skipped,
            (true, true) => Settling::Faithful,
            (false, false) => Settling::Brief,
            (false, true) => Settling::Throwaway,
        };
        let resumed = is_waiting.then(|| watch.clone());
        let blocked = || Observed {
            gaps: vec!["a dialog is open, so the page cannot be read".into()],
            ..Observed::default()
        };
        let observed = self.page.unless_dialog(watch.finish(settling)).await.unwrap_or_else(blocked);
        let outcome = self.outcome(&named.live, &named.input, reply, observed);
        self.page.report_call(&named.live, &named.input, &outcome.trial.reply);
        let result = reported(&outcome, with_effects);
        self.made.push(MadeCall {
            line: named.line,
            tool: named.live.tool.name.clone(),
            input: named.input.clone(),
            result,
        });
        named.progress = match resumed {
            Some(watch) => Progress::UnderWay(Box::new((call, watch))),
            None => Progress::Ended(Box::new(outcome.clone())),
        };
        self.calls.insert(index, named);
        Ok(outcome)
    }

    /// Makes one call, with the person's steps if it waits for them. A call that still waits is left as it is.
    pub async fn call(&mut self, wanted: &Wanted<'_>) -> Result<Answered, Stop> {
        let outcome = self.call_for_outcome(wanted).await?;
        let answered = Answered {
            result: reported(&outcome, wanted.with_effects),
            is_refused: outcome.is_sure_refusal(),
            outcome: Box::new(outcome),
        };
        if let Some(expect) = wanted.expect {
            self.hold_to(&answered, expect).await?;
        }
        Ok(answered)
    }

    /// Holds the latest call, and the page after it, to `expect`.
    pub async fn hold_to(&self, answered: &Answered, expect: &Expectations) -> Result<(), Stop> {
        let expect = self.filled_expectations(expect)?;
        super::expect::hold_call(&answered.outcome, Some(&expect))?;
        self.expect_page(&expect, self.patience).await
    }

    async fn call_for_outcome(&mut self, wanted: &Wanted<'_>) -> Result<Outcome, Stop> {
        let name = format!("call {}", self.calls.len());
        self.page.hold_dialogs(answers_dialog(wanted.person));
        self.start(&name, &wanted.step, wanted.line, None).await?;
        let mut outcome = self.wait(&name, Waiting::ForPerson, wanted.with_effects).await?;
        if outcome.trial.reply.status == Status::AwaitingUser && !wanted.person.is_empty() {
            self.made.pop();
            self.play(wanted.person).await?;
            outcome =
                self.wait(&name, Waiting::For(self.site.options.call_timeout), wanted.with_effects).await?;
        }
        self.page.hold_dialogs(false);
        Ok(outcome)
    }
}

/// Effects that were not asked for were not waited for, and the page's noise may be among them.
fn reported(outcome: &Outcome, with_effects: bool) -> CallResult {
    let result = outcome.trial.result(outcome.reading);
    let unobserved = vec!["effects were not asked for".into()];
    if with_effects {
        result
    } else {
        CallResult { effects: Vec::new(), effects_omitted: 0, unobserved, ..result }
    }
}

fn answers_dialog(steps: &[TestStep]) -> bool {
    steps.iter().any(|step| step.verb == Verb::Dialog)
}

async fn reply_of(call: &Call<'_>, waiting: Waiting) -> Reply {
    match waiting {
        Waiting::For(patience) => call.conclude(patience).await,
        Waiting::ForPerson => call.supervise().await,
        Waiting::ThenFor(patience) => match call.supervise().await {
            reply if reply.status == Status::AwaitingUser => {
                call.reply_within(patience).await.unwrap_or(reply)
            }
            reply => reply,
        },
        Waiting::Cancelling => {
            call.cancel();
            match call
                .reply_within(CANCEL_PATIENCE)
                .await
                .filter(|reply| reply.status != Status::AwaitingUser)
            {
                Some(reply) => reply,
                None => call.abandon("the test cancelled it").await,
            }
        }
    }
}
