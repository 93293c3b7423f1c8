//! Plays steps on one page, and keeps its calls.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::time::Instant;
use wmcp_browser::{LiveTool, Moment, Page, Settling};
use wmcp_judge::outcome::Outcome;
use wmcp_schema::verbs::may_only_read;
use wmcp_types::json::{empty_object, plain};
use wmcp_types::text::clip;
use wmcp_types::{CallResult, MadeCall, Pick, Reply, Status, Step, TestOutcome, Tool};

use super::action::{Action, ToolCall};
use super::expect::hold_call;
use super::template::{self, Template};
use super::{Expectations, Stop, TestStep};
use crate::error::VerifyError;
use crate::secrets::read_variable;
use crate::template::Name;
use crate::trial::captures::{picked, unique};
use crate::trial::{Captures, Observing, Site, Trial, TrialOptions, Wait};

const QUOTED_DIALOG: usize = 200;
/// An app may finish a change after its reply: once an animation has ended, or a server has caught up.
const READS_AGAIN: usize = 3;
const READING_PAUSE: Duration = Duration::from_millis(350);

pub struct Player<'p> {
    pub(super) site: &'p Site<'p>,
    pub(super) page: &'p Page,
    pub(super) patience: Duration,
    /// When the test began.
    pub(super) began: Moment,
    /// When an eval last did something that could change the page's tools.
    pub(super) acted: Option<Instant>,
    /// Where the files that steps name are.
    pub(super) folder: PathBuf,
    pub(super) captures: Captures,
    /// The steps so far, while another page could take them too.
    pub(super) way: Option<Vec<Step>>,
    /// The label and the line of each.
    pub(super) stubs: Vec<(String, Option<u64>)>,
    /// The latest last.
    calls: Vec<Named<'p>>,
    pub(super) made: Vec<MadeCall>,
    /// The tools that the page has had at each call, by name.
    pub(super) met: IndexMap<String, Tool>,
}

struct Named<'p> {
    name: String,
    line: Option<u64>,
    progress: Progress<'p>,
}

enum Progress<'p> {
    UnderWay(Box<Trial<'p>>),
    Ended(Box<Outcome>),
}

/// How a step ends its wait for a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Reply(Wait),
    Cancel,
}

impl<'p> Player<'p> {
    /// `captures` are those of the page's set-up steps.
    pub(super) fn new(site: &'p Site<'p>, page: &'p Page, patience: Duration, captures: Captures) -> Self {
        Self {
            site,
            page,
            patience,
            began: page.timeline().now(),
            acted: None,
            folder: PathBuf::new(),
            captures,
            way: Some(Vec::new()),
            stubs: Vec::new(),
            calls: Vec::new(),
            made: Vec::new(),
            met: IndexMap::new(),
        }
    }

    /// Cancels the calls that are still under way, and gives those that were reported.
    pub(super) fn finish(self) -> Vec<MadeCall> {
        for named in &self.calls {
            if let Progress::UnderWay(trial) = &named.progress {
                trial.cancel();
            }
        }
        self.page.faults().remove_stubs();
        self.made
    }

    pub async fn play(&mut self, steps: &[TestStep]) -> Result<(), Stop> {
        for (index, step) in steps.iter().enumerate() {
            // A dialog that no step will answer is dismissed.
            self.page.dialogs().hold(answers_dialog(&steps[index..]));
            self.await_step(step).await.map_err(|stop| stop.at(&step.label, step.line))?;
            self.way = self.way.take().zip(step.as_set_up()).map(|(way, taken)| [way, vec![taken]].concat());
        }
        self.page.dialogs().hold(false);
        Ok(())
    }

    async fn await_step(&mut self, step: &TestStep) -> Result<(), Stop> {
        for _ in 0..if step.is_awaited { READS_AGAIN } else { 0 } {
            let earlier = self.made.len();
            let ending = self.play_step(step).await;
            let has_read = self.made.get(earlier).is_some_and(|call| {
                self.page.tools().iter().any(|live| live.tool.name == call.tool && may_only_read(&live.tool))
            });
            if !has_read || !ending.as_ref().is_err_and(|stop| stop.outcome == TestOutcome::Failed) {
                return ending;
            }
            self.made.truncate(earlier);
            tokio::time::sleep(READING_PAUSE).await;
        }
        self.play_step(step).await
    }

    async fn play_step(&mut self, step: &TestStep) -> Result<(), Stop> {
        let patience = step.timeout.unwrap_or(self.patience);
        let expect = step.expect.as_ref().map(|expect| self.filled_expectations(expect)).transpose()?;
        let expect = expect.as_ref();
        if let Some(dialog) = self.page.dialogs().current().filter(|_| step.action.needs_page()) {
            return Err(Stop::failed(format!(
                "a dialog is open ({}: {}). Answer it first, with `dialog: accept`",
                dialog.kind,
                clip(&dialog.message, QUOTED_DIALOG)
            )));
        }
        let capturable = match &step.action {
            Action::Call(call) => {
                self.start(&call.name, &self.filled_call(call)?, step.line, step.timeout).await?;
                self.answer(&call.name, expect, Wait::UntilPersonThen(patience)).await?
            }
            Action::Start(call) => {
                self.start(&call.name, &self.filled_call(call)?, step.line, step.timeout).await?;
                Reply::default()
            }
            Action::Await(name) => {
                let deadline = step.timeout.unwrap_or(self.site.options.call_timeout);
                self.answer(name, expect, Wait::AtMost(deadline)).await?
            }
            Action::Cancel(name) => {
                self.cancel(name, expect).await?;
                Reply::default()
            }
            Action::Check(call, mode) => {
                Box::pin(self.check(&self.filled_call(call)?, *mode, expect, step.line, patience)).await?;
                Reply::default()
            }
            Action::Stub(request) => {
                self.stub(request, step).await?;
                Reply::default()
            }
            Action::Person(gesture) => {
                self.act(gesture, expect, patience).await?;
                Reply::default()
            }
            Action::Dom { selector, in_all_frames } => Reply::completed(
                self.expect_dom(&self.text(selector)?, *in_all_frames, expect, patience).await?,
            ),
            Action::Capture => self.made.last().map(|call| call.result.reply.clone()).unwrap_or_default(),
            Action::Expect => Reply::default(),
        };
        self.capture(&step.captures, &capturable).await?;
        match expect {
            Some(expect) => self.expect_page(expect, patience).await,
            None => Ok(()),
        }
    }

    async fn capture(&mut self, captures: &[(String, Pick)], source: &Reply) -> Result<(), Stop> {
        for (name, pick) in captures {
            let having = pick.having.as_deref().map(|text| self.text(&Template(text.into()))).transpose()?;
            let value = match &pick.unique {
                Some(start) => Some(unique(start).into()),
                None => picked(self.page, &Pick { having, ..pick.clone() }, source)
                    .await
                    .map_err(Stop::error)?
                    .pop(),
            };
            let Some(value) = value else {
                let place = pick.selector.as_ref().unwrap_or(&pick.pointer);
                let message = format!("there is nothing at {place} to capture as `{name}`");
                return Err(Stop::failed(message).comparing(place.as_str(), source.output.clone()));
            };
            self.captures.set(name, value);
        }
        Ok(())
    }

    pub(super) fn filled(&self, value: &Value) -> Result<Value, Stop> {
        let lookup = |text: &str| match (Name::read(text), self.captures.read(text)) {
            (Some(Name::Variable(name)), _) => {
                read_variable(name).map(Value::from).ok_or_else(|| format!("the variable {name} is not set"))
            }
            (_, Some(part)) => part.cloned(),
            (_, None) => Err(format!("`{text}` was not captured")),
        };
        template::fill(value, &lookup).map_err(Stop::error)
    }

    pub(super) fn text(&self, template: &Template) -> Result<String, Stop> {
        Ok(plain(&self.filled(&template.0)?))
    }

    fn filled_call(&self, call: &ToolCall) -> Result<Step, Stop> {
        let input = self.filled(&call.input.0)?;
        Ok(Step {
            tool: self.text(&call.tool)?,
            input: if input.is_null() { empty_object() } else { input },
            frame: self.filled(&call.frame.0)?.as_str().map(str::to_owned),
            submit: call.submit,
            ..Step::default()
        })
    }

    pub(super) fn filled_expectations(&self, expect: &Expectations) -> Result<Expectations, Stop> {
        let fill = |(key, pattern, line): &(String, Value, Option<u64>)| {
            Ok((key.clone(), self.filled(pattern)?, *line))
        };
        expect.0.iter().map(fill).collect::<Result<_, Stop>>().map(Expectations)
    }

    pub(super) fn note_tools(&mut self) {
        self.met.extend(self.page.tools().into_iter().map(|live| (live.tool.name.clone(), live.tool)));
    }

    /// A name that no call has yet.
    pub(super) fn next_name(&self) -> String {
        format!("call {}", self.calls.len())
    }

    pub(super) fn has_call_under_way(&self) -> bool {
        self.calls_under_way() > 0
    }

    fn calls_under_way(&self) -> usize {
        self.calls.iter().filter(|named| matches!(named.progress, Progress::UnderWay(_))).count()
    }

    /// A missing tool fails the test, unless the page has never had one.
    pub(super) async fn resolve(&self, step: &Step, patience: Duration) -> Result<LiveTool, Stop> {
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

    pub(super) async fn start(
        &mut self,
        name: &str,
        step: &Step,
        line: Option<u64>,
        timeout: Option<Duration>,
    ) -> Result<(), Stop> {
        let live = self.resolve(step, timeout.unwrap_or(self.patience)).await?;
        self.note_tools();
        self.site.check_consent(&live.tool)?;
        if !self.has_call_under_way() {
            self.page.begin_work().await;
        }
        let options = TrialOptions {
            observing: Observing::Alongside,
            submit: step.submit,
            ..TrialOptions::new(timeout.unwrap_or(self.site.options.call_timeout))
        };
        let mut trial = Trial::start(self.page, Cow::Owned(live), &step.input, options).await?;
        let progress = if trial.was_refused() {
            let reply = trial.reply(Wait::UntilPerson).await;
            let recording = trial.finish(reply, Settling::Skipped).await;
            Progress::Ended(Box::new(self.site.judge(self.page, recording, None)))
        } else {
            Progress::UnderWay(Box::new(trial))
        };
        self.calls.push(Named { name: name.into(), line, progress });
        Ok(())
    }

    /// Waits for a call's reply and holds it to `expect`.
    async fn answer(&mut self, name: &str, expect: Option<&Expectations>, wait: Wait) -> Result<Reply, Stop> {
        let status = expect.and_then(|expect| expect.get("status"));
        let expects_person = status.is_some_and(|status| status == "awaiting_user");
        let ending = Ending::Reply(if expects_person { Wait::UntilPerson } else { wait });
        let outcome = self.wait(name, ending, expect.is_some_and(Expectations::has_effects)).await?;
        hold_call(&outcome, expect)?;
        Ok(outcome.reply)
    }

    /// The call must end as cancelled, unless another status is expected.
    async fn cancel(&mut self, name: &str, expect: Option<&Expectations>) -> Result<(), Stop> {
        let outcome = self.wait(name, Ending::Cancel, expect.is_some_and(Expectations::has_effects)).await?;
        if expect.is_none_or(|expect| expect.get("status").is_none()) {
            hold_call(&outcome, Some(&Expectations(vec![("status".into(), json!("cancelled"), None)])))?;
        }
        expect.map_or(Ok(()), |expect| hold_call(&outcome, Some(expect)))
    }

    /// Of several calls with one name, the oldest that is under way is meant, or else the latest.
    fn position_of(&self, name: &str, ending: Ending) -> Option<usize> {
        // A `call` step waits for the call that it has just started.
        if matches!(ending, Ending::Reply(Wait::UntilPersonThen(_))) {
            return self.calls.len().checked_sub(1);
        }
        let is_under_way =
            |named: &Named<'_>| named.name == name && matches!(named.progress, Progress::UnderWay(_));
        self.calls
            .iter()
            .position(is_under_way)
            .or_else(|| self.calls.iter().rposition(|named| named.name == name))
    }

    pub(super) async fn wait(
        &mut self,
        name: &str,
        ending: Ending,
        with_effects: bool,
    ) -> Result<Outcome, Stop> {
        let index = self
            .position_of(name, ending)
            .ok_or_else(|| Stop::error(format!("no call is named `{name}`")))?;
        let has_company = self.calls_under_way() > 1;
        let named = &mut self.calls[index];
        let trial = match &mut named.progress {
            Progress::UnderWay(trial) => trial,
            Progress::Ended(outcome) => return Ok((**outcome).clone()),
        };
        let reply = match ending {
            Ending::Reply(wait) => trial.reply(wait).await,
            Ending::Cancel => trial.cancel_and_reply("the test cancelled it").await,
        };
        let is_waiting = reply.status == Status::AwaitingUser;
        let settling = match (is_waiting || has_company, with_effects) {
            (true, false) => Settling::Skipped,
            (true, true) => Settling::Faithful,
            (false, false) => Settling::Brief,
            (false, true) => Settling::Throwaway,
        };
        let outcome = self.site.judge(self.page, trial.finish(reply, settling).await, None);
        crate::custom::report_call(self.page, trial.tool(), &outcome.input, &outcome.reply).await;
        self.made.push(MadeCall {
            line: named.line,
            tool: outcome.tool.name.clone(),
            input: outcome.input.clone(),
            result: reported(&outcome, with_effects),
        });
        if !is_waiting {
            named.progress = Progress::Ended(Box::new(outcome.clone()));
        }
        Ok(outcome)
    }
}

/// Effects that were not asked for were not waited for, and the page's noise may be among them.
pub(super) fn reported(outcome: &Outcome, with_effects: bool) -> CallResult {
    let result = outcome.result();
    let unobserved = vec!["effects were not asked for".into()];
    if with_effects {
        result
    } else {
        CallResult { state: Vec::new(), effects: Vec::new(), effects_omitted: 0, unobserved, ..result }
    }
}

pub(super) fn answers_dialog(steps: &[TestStep]) -> bool {
    steps.iter().any(|step| step.action.answers_dialog())
}
