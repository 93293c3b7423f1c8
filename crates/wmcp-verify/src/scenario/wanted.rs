//! What evals do on a page: the calls that a model or a case asks for, and a case's set-up.

use serde_json::Value;
use tokio::time::Instant;
use wmcp_judge::outcome::Outcome;
use wmcp_types::{CallResult, Reply, Status, Step, Tool, ToolKind};

use super::expect::hold_call;
use super::player::{Ending, answers_dialog, reported};
use super::template::escaped_but;
use super::{Expectations, Player, Stop, TestStep};
use crate::error::VerifyError;
use crate::trial::Wait;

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
        self.outcome.tool.kind == ToolKind::Declarative && self.result.reply.status == Status::AwaitingUser
    }
}

impl Player<'_> {
    /// What a model is shown. The tool set first gets a moment to go quiet.
    pub async fn tools(&self) -> Result<Vec<Tool>, Stop> {
        self.await_tools().await?;
        Ok(self.page.tools().into_iter().map(|live| live.tool).collect())
    }

    /// A clean page that has all the tools of the first one has no more to come.
    async fn await_tools(&self) -> Result<(), Stop> {
        let is_complete = || {
            let now = self.page.tools();
            self.site.listing().tools.iter().all(|tool| now.iter().any(|live| live.tool.name == tool.name))
        };
        if self.acted.is_some() || !self.site.start.steps.is_empty() || !is_complete() {
            self.page.await_quiet_tools(self.acted.unwrap_or_else(Instant::now)).await?;
        }
        Ok(())
    }

    /// Waits for the tool that `step` names.
    pub async fn tool(&self, step: &Step) -> Result<Tool, Stop> {
        Ok(self.resolve(step, self.patience).await?.tool)
    }

    /// The same, each with the line that defines it as its source.
    pub async fn located_tools(&self) -> Result<Vec<Tool>, Stop> {
        self.await_tools().await?;
        let mut tools = self.page.tools();
        crate::definition::locate(self.page, &mut tools).await;
        Ok(tools.into_iter().map(|live| live.tool).collect())
    }

    /// Makes the moves of a set-up step and its unique texts. Gives its call, with the captures filled in.
    pub async fn arrive(&mut self, step: &Step) -> Result<Step, Stop> {
        self.way = None;
        self.site.arrive(self.page, step, &self.captures).await.map_err(cause_alone)?;
        if step.moves() {
            self.acted = Some(Instant::now());
        }
        self.captures.prepare(step);
        let call = Step::new(&step.tool, self.captures.fill(&step.input));
        Ok(Step { frame: step.frame.clone(), submit: step.submit, ..call })
    }

    /// Takes what `step` captures, from the page or from its call's `output`.
    pub async fn keep(&mut self, step: &Step, output: &Value) -> Result<(), Stop> {
        let reply = Reply::completed(output.clone());
        self.site.capture(self.page, step, &reply, &mut self.captures).await.map_err(cause_alone)
    }

    /// By name.
    pub fn captured(&self) -> Value {
        self.captures.iter().map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// A text or a pattern, with those of `names` filled in that have been captured.
    pub fn fill(&self, value: &Value, names: &[String]) -> Result<Value, Stop> {
        let known: Vec<String> =
            names.iter().filter(|name| self.captures.get(name).is_some()).cloned().collect();
        self.filled(&escaped_but(value.clone(), &known))
    }

    /// Makes one call, with the person's steps if it waits for them. A call that still waits is left as it is.
    pub async fn call(&mut self, wanted: &Wanted<'_>) -> Result<Answered, Stop> {
        let outcome = self.call_for_outcome(wanted).await?;
        self.acted = Some(Instant::now());
        let result = reported(&outcome, wanted.with_effects);
        let answered = Answered {
            result: CallResult { reply: result.reply.parsed(), ..result },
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
        hold_call(&answered.outcome, Some(&expect))?;
        self.expect_page(&expect, self.patience).await
    }

    async fn call_for_outcome(&mut self, wanted: &Wanted<'_>) -> Result<Outcome, Stop> {
        let name = self.next_name();
        self.way = None;
        self.page.dialogs().hold(answers_dialog(wanted.person));
        self.start(&name, &wanted.step, wanted.line, None).await?;
        let mut outcome = self.wait(&name, Ending::Reply(Wait::UntilPerson), wanted.with_effects).await?;
        if outcome.reply.status == Status::AwaitingUser && !wanted.person.is_empty() {
            self.made.pop();
            self.play(wanted.person).await?;
            let ending = Ending::Reply(Wait::AtMost(self.site.options.call_timeout));
            outcome = self.wait(&name, ending, wanted.with_effects).await?;
        }
        self.page.dialogs().hold(false);
        Ok(outcome)
    }
}

/// The usual words would send the user to wmcp.toml, and the step is in an eval file.
fn cause_alone(error: VerifyError) -> Stop {
    match error {
        VerifyError::Setup { cause, .. } => Stop::error(cause),
        other => other.into(),
    }
}
