//! One call and the recording around it.
//!
//! [`Trial::run`] is the whole of it. A caller that acts between the call and its reply,
//! as a person does, takes the same steps one by one: `start`, `reply`, `finish`.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde_json::Value;
use wmcp_browser::{BrowserError, Call, CallOptions, LiveTool, Page, Settling, Watch};
use wmcp_judge::recording::{Recording, Time};
use wmcp_schema::Schema;
use wmcp_types::recording::Observed;
use wmcp_types::{Reply, Status, Tool};

/// How long the page gets to end a call that was cancelled.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);
/// How long a person has to answer what a call waits for.
const PERSON_PATIENCE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Observing {
    /// Nothing is read from the page, so the call takes one round trip.
    Off,
    /// All work that begins from now on is the call's.
    Alone,
    /// The same, but the page is not read. Only requests and dialogs are recorded.
    Requests,
    /// Within work that has begun already, which other calls may share.
    Alongside,
}

#[derive(Debug, Clone, Copy)]
pub struct TrialOptions {
    pub timeout: Duration,
    pub observing: Observing,
    pub settling: Settling,
    pub accept_dialogs: bool,
    /// Submit a form that waits for a person.
    pub submit: bool,
    /// Cancel the call as soon as it is under way.
    pub cancel: bool,
    /// Wait this long after the reply, on top of settling.
    pub extra_wait: Duration,
}

impl TrialOptions {
    /// For a page that later calls depend on.
    pub const fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            observing: Observing::Alone,
            settling: Settling::Faithful,
            accept_dialogs: false,
            submit: false,
            cancel: false,
            extra_wait: Duration::ZERO,
        }
    }
}

/// How long to wait for a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Until the timeout, or until the call turns out to wait for a person.
    UntilPerson,
    /// The same, but that may be a wrong impression, and so a reply still gets this long.
    UntilPersonThen(Duration),
    /// This long. A call that has not ended by then, and waits for no person, has timed out.
    AtMost(Duration),
    /// For the person to answer what the call waits for.
    ForPerson,
}

enum Progress<'p> {
    UnderWay(Box<Call<'p>>),
    /// A strict custom tool is not called with an input that fails its schema.
    Refused(String),
}

/// A trial that has read the page, and has yet to call.
pub struct Ready<'p> {
    page: &'p Page,
    tool: Cow<'p, LiveTool>,
    options: TrialOptions,
    watch: Option<Watch<'p>>,
}

impl<'p> Ready<'p> {
    pub async fn call(self, input: &Value) -> Result<Trial<'p>, BrowserError> {
        let Self { page, tool, options, watch } = self;
        let started = Instant::now();
        let progress = call(page, &tool, input, options).await?;
        Ok(Trial { page, tool, input: input.clone(), options, watch, progress, started })
    }
}

/// A trial under way.
pub struct Trial<'p> {
    page: &'p Page,
    tool: Cow<'p, LiveTool>,
    input: Value,
    options: TrialOptions,
    watch: Option<Watch<'p>>,
    progress: Progress<'p>,
    started: Instant,
}

impl<'p> Trial<'p> {
    /// Sends `input` as it is. Fails only if the call could not be made.
    pub async fn run(
        page: &Page,
        tool: &LiveTool,
        input: &Value,
        options: TrialOptions,
    ) -> Result<Recording, BrowserError> {
        let mut trial = Trial::start(page, Cow::Borrowed(tool), input, options).await?;
        let (reply, took) = trial.timed_reply().await?;
        let mut cancelled_in_time = false;
        if let Some(watch) = &mut trial.watch
            && options.cancel
            && reply.status == Status::Cancelled
        {
            cancelled_in_time = !watch.restart().await?;
        }
        if !options.extra_wait.is_zero() {
            tokio::time::sleep(options.extra_wait).await;
        }
        Ok(Recording { cancelled_in_time, took, ..trial.finish_after(reply).await })
    }

    /// Reads the page and makes the call.
    pub async fn start(
        page: &'p Page,
        tool: Cow<'p, LiveTool>,
        input: &Value,
        options: TrialOptions,
    ) -> Result<Self, BrowserError> {
        Self::read_state(page, tool, options).await?.call(input).await
    }

    /// The first half of `start`, for a caller that may yet decide against the call.
    pub async fn read_state(
        page: &'p Page,
        tool: Cow<'p, LiveTool>,
        options: TrialOptions,
    ) -> Result<Ready<'p>, BrowserError> {
        let watch = match options.observing {
            Observing::Off => None,
            Observing::Alone => Some(Box::pin(page.watch(Some(&tool))).await?),
            Observing::Requests => Some(Box::pin(page.watch_requests(Some(&tool))).await),
            Observing::Alongside => Some(Box::pin(page.watch_work(Some(&tool))).await?),
        };
        Ok(Ready { page, tool, options, watch })
    }

    /// Calls the tool again under the same recording, which then covers both calls.
    pub(crate) async fn call_again(&mut self, input: &Value) -> Result<(), BrowserError> {
        self.started = Instant::now();
        self.progress = call(self.page, &self.tool, input, self.options).await?;
        self.input = input.clone();
        Ok(())
    }

    pub fn tool(&self) -> &LiveTool {
        &self.tool
    }

    /// Whether the input never reached the page.
    pub(crate) fn was_refused(&self) -> bool {
        matches!(self.progress, Progress::Refused(_))
    }

    /// With the status `awaiting_user`, the call goes on, and can be waited for again.
    pub async fn reply(&self, wait: Wait) -> Reply {
        let call = match &self.progress {
            Progress::UnderWay(call) => call,
            Progress::Refused(objection) => return Reply::ended(Status::Threw, objection),
        };
        match wait {
            Wait::UntilPerson => call.supervise().await,
            Wait::UntilPersonThen(patience) => match call.supervise().await {
                reply if reply.status == Status::AwaitingUser => {
                    call.reply_within(patience).await.unwrap_or(reply)
                }
                reply => reply,
            },
            Wait::AtMost(patience) => Box::pin(call.conclude(patience)).await,
            Wait::ForPerson => Box::pin(call.resume(PERSON_PATIENCE)).await,
        }
    }

    /// The first reply, and how long it took. The loss of the browser is an error, and no crash of the page.
    pub(crate) async fn timed_reply(&self) -> Result<(Reply, Duration), BrowserError> {
        let reply = self.reply(Wait::UntilPerson).await;
        self.page.check_browser()?;
        Ok((reply, self.started.elapsed()))
    }

    /// Asks for the call to end, and does not wait.
    pub(crate) fn cancel(&self) {
        if let Progress::UnderWay(call) = &self.progress {
            call.cancel();
        }
    }

    /// Asks for the call to end, and gives it a moment to say whether that came in time.
    pub(crate) async fn cancel_and_reply(&self, reason: &str) -> Reply {
        self.cancel();
        if let Progress::UnderWay(call) = &self.progress
            && let Some(reply) = call.reply_within(CANCEL_PATIENCE).await
            && reply.status != Status::AwaitingUser
        {
            return reply;
        }
        self.abandon(reason).await
    }

    /// Cancels the call, and stops its script if that hogs the page.
    pub async fn abandon(&self, reason: &str) -> Reply {
        match &self.progress {
            Progress::UnderWay(call) => call.abandon(reason).await,
            Progress::Refused(objection) => Reply::ended(Status::Threw, objection),
        }
    }

    /// Waits for the call's work to end, and reads the page again. A call that waits for a person may be finished again later.
    pub async fn finish(&mut self, reply: Reply, settling: Settling) -> Recording {
        let watch = if reply.status == Status::AwaitingUser { self.watch.clone() } else { self.watch.take() };
        let observed = match watch {
            Some(watch) => settled(self.page, watch, settling).await,
            None => Observed::default(),
        };
        self.recording(reply, observed)
    }

    /// With the settling of its options. Firing the timers of a call that still waits would run its own timeout.
    pub(crate) async fn finish_after(mut self, reply: Reply) -> Recording {
        let waits = matches!(reply.status, Status::AwaitingUser | Status::Timeout);
        let settling = if waits { Settling::Faithful } else { self.options.settling };
        self.finish(reply, settling).await
    }

    /// What has been recorded so far, unless work is under way. The recording goes on.
    pub(crate) async fn peek(&self, reply: &Reply) -> Option<Recording> {
        let observed = self.watch.as_ref()?.peek().await?;
        Some(self.recording(reply.clone(), observed))
    }

    pub(crate) fn recording(&self, reply: Reply, observed: Observed) -> Recording {
        let tool = &self.tool.tool;
        Recording {
            tool: tool.clone(),
            input: self.input.clone(),
            reply,
            observed,
            is_still_offered: !self.page.tools_where(|other| other.tool.name == tool.name).is_empty(),
            ended_at: now(),
            ..Recording::default()
        }
    }

    /// The end of a trial whose call someone else made. `before` is the latest reading of the page from before it.
    pub(crate) async fn overheard(
        page: &Page,
        before: Option<Watch<'_>>,
        tool: Tool,
        input: Value,
        reply: Reply,
    ) -> Recording {
        let mut observed = match before {
            Some(watch) => settled(page, watch, Settling::Faithful).await,
            None => Observed::unread("the page was not read before the call"),
        };
        let caution = "wmcp did not make this call, so other changes of that moment may be among these";
        observed.gaps.push(caution.into());
        Recording { tool, input, reply, observed, ended_at: now(), ..Recording::default() }
    }
}

async fn call<'p>(
    page: &'p Page,
    tool: &Cow<'p, LiveTool>,
    input: &Value,
    options: TrialOptions,
) -> Result<Progress<'p>, BrowserError> {
    if let Some(objection) = strict_objection(&tool.tool, input) {
        return Ok(Progress::Refused(objection));
    }
    let TrialOptions { timeout, accept_dialogs, submit, cancel, .. } = options;
    let options = CallOptions { timeout, accept_dialogs, submit_form: submit, cancel };
    let call = match tool {
        Cow::Borrowed(tool) => page.start_call(tool, input, options).await?,
        Cow::Owned(tool) => page.start_owned_call(tool.clone(), input, options).await?,
    };
    Ok(Progress::UnderWay(Box::new(call)))
}

fn strict_objection(tool: &Tool, input: &Value) -> Option<String> {
    let is_strict = tool.authorship.is_some_and(|authorship| authorship.strict);
    let schema = Schema::compile(tool.input_schema.as_ref().filter(|_| is_strict)?).ok()?;
    let objection = schema.objection(input).or_else(|| schema.unlisted_field(input))?;
    Some(format!("[args-rejected] invalid input: {objection}"))
}

async fn settled(page: &Page, watch: Watch<'_>, settling: Settling) -> Observed {
    let observed = page.unless_dialog(watch.finish(settling)).await;
    observed.unwrap_or_else(|| Observed::unread("a dialog is open"))
}

/// The judge has no clock of its own.
pub(crate) fn now() -> Time {
    Time(jiff::Timestamp::now().as_second())
}
