//! Calls a tool of a tab. A call that waits for a person is answered at once, and goes on by itself.
//!
//! The rare branches of this path are boxed, since a future is copied whole each time it is moved.

mod openers;
mod reply;
mod trial;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wmcp_browser::LaterWork;
use wmcp_types::{Reply, Status, ToolKind};
use wmcp_verify::trial::{Trial, Wait};

pub(crate) use self::reply::prepare_output;
use self::trial::Observation;
use self::validate::{doubt_output, validate};
use crate::news::Inbox;
use crate::results::{CallResult, FinishedCall};
use crate::tabs::Tab;
use crate::tabs::catalog::PageTool;
use crate::{Caller, RelayError, RelayOptions};

const LISTED_EFFECTS: usize = 20;
/// A route mounts within this time of a reply. Timers that are due later are toasts and the like.
const LATER_TIMERS: Duration = Duration::from_secs(1);
const TIMED_OUT: &str =
    "Read the page before you call it again. `timeout` on webmcp_call_tool gives a call longer.";

/// What the request is answered with.
type FirstReply = Result<(Reply, Option<Observation>), RelayError>;

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub tab: Arc<Tab>,
    pub tool: Arc<PageTool>,
    pub input: Value,
    /// The registry's entry that led to the tool, if one did. A success counts as a use of it.
    pub entry_id: Option<String>,
    pub patience: Patience,
}

#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// For the reply, if it is not the relay's.
    pub timeout: Option<Duration>,
    /// After the reply, wait for the call's short timers too, and not only for its tasks and requests.
    pub awaits_timers: bool,
}

impl Patience {
    pub fn within(timeout: Option<Duration>) -> Self {
        Self { timeout, awaits_timers: true }
    }
}

impl ToolCall {
    pub fn new(tab: Arc<Tab>, tool: Arc<PageTool>, mut input: Value) -> Self {
        tool.aliases().restore(&mut input);
        Self { tab, tool, input, entry_id: None, patience: Patience::within(None) }
    }

    /// A failure of the tool is a result. An error means that it was not called.
    /// If it waits for a person, its end goes to `inbox`.
    pub async fn make(self, caller: &Caller<'_>, inbox: &Inbox) -> Result<CallResult, RelayError> {
        let warnings = validate(&self.tool, &self.input, self.tab.options())?;
        self.tab.check_no_dialog()?;
        if self.tool.live.tool.annotations.consequential_hint && !self.tab.options().allow_consequential {
            Box::pin(self.get_consent(caller)).await?;
        }
        if caller.cancel.is_cancelled() {
            return Err(RelayError::Cancelled);
        }
        let page = &self.tab.page;
        let (before, url, since) = (self.tab.last_catalog(), page.url(), page.timeline().now());
        let (sender, first) = oneshot::channel();
        // In a task of its own, since it may outlast the request.
        tokio::spawn(self.clone().run(caller.cancel.clone(), sender, inbox.clone()));
        let (reply, observation) = first.await.map_err(|_| RelayError::Cancelled)??;
        if reply.status == Status::Completed || reply.status == Status::Navigated {
            let later = if reply.status == Status::Completed && observation.is_none() {
                let horizon = if self.patience.awaits_timers || page.url() != url {
                    LATER_TIMERS
                } else {
                    Duration::ZERO
                };
                page.unless_dialog(page.await_later_work(&self.tool.live, since, horizon)).await
            } else {
                None
            };
            openers::note(&self, &before, later.unwrap_or(LaterWork::MayHaveWritten)).await;
        }
        Ok(self.result(reply, observation, warnings))
    }

    async fn get_consent(&self, caller: &Caller<'_>) -> Result<(), RelayError> {
        let Self { tab, tool, input, .. } = self;
        caller.confirm(&tool.live, input).await?;
        if tab.catalog().await.tools.iter().any(|now| Arc::ptr_eq(now, tool)) {
            Ok(())
        } else {
            Err(RelayError::Changed(tool.live.tool.name.clone()))
        }
    }

    async fn run(self, cancel: CancellationToken, first: oneshot::Sender<FirstReply>, inbox: Inbox) {
        let Self { tab, tool, input, patience, .. } = &self;
        let timeout = patience.timeout.unwrap_or(tab.options().timeout);
        self.stop_earlier_fills();
        let (call, reply, observation) = match trial::run(tab, &tool.live, input, timeout, &cancel).await {
            Ok(trial) => trial,
            Err(error) => return drop(first.send(Err(error))),
        };
        let reply = self.with_navigation(reply);
        if reply.status != Status::AwaitingUser {
            return drop(first.send(Ok((reply, observation))));
        }
        let stop = CancellationToken::new();
        tab.state().waiting.push((tool.name.clone(), stop.clone()));
        let _ = first.send(Ok((reply, observation)));
        inbox.push(Box::pin(self.await_person(&call, &stop)).await);
        stop.cancel();
        tab.state().waiting.retain(|(_, stop)| !stop.is_cancelled());
        tab.call_ended.notify_waiters();
    }

    /// A form answers only the call that filled it last.
    fn stop_earlier_fills(&self) {
        if self.tool.live.tool.kind != ToolKind::Declarative {
            return;
        }
        for (name, stop) in &self.tab.state().waiting {
            if *name == self.tool.name {
                stop.cancel();
            }
        }
    }

    async fn await_person(&self, call: &Trial<'_>, stop: &CancellationToken) -> FinishedCall {
        let last = match stop.run_until_cancelled(call.reply(Wait::ForPerson)).await {
            Some(reply) => self.with_navigation(reply),
            None => Reply::ended(Status::Cancelled, "a later call filled the form again"),
        };
        let mut reply = reply::for_agent(last.parsed(), &self.tool.live, &self.input, self.tab.options());
        if reply.failure.is_none() {
            self.count_use(&self.tool.registry_id);
        }
        reply.prepare_for_model();
        FinishedCall { reply, input: self.input.clone(), page_id: self.tab.id }
    }

    fn with_navigation(&self, reply: Reply) -> Reply {
        let navigation = match reply.status {
            Status::Navigated => self.tab.page.whereabouts(&self.tool.live),
            _ => None,
        };
        Reply { navigation, ..reply }
    }

    fn count_use(&self, entry_id: &str) {
        self.tab.context.records.count_use(entry_id);
    }

    fn result(&self, reply: Reply, observation: Option<Observation>, warnings: Vec<String>) -> CallResult {
        let Self { tab, tool, input, entry_id, .. } = self;
        let options = tab.options();
        let status = reply.status;
        let mut result = CallResult {
            reply: reply::for_agent(reply, &tool.live, input, options),
            code: None,
            next: None,
            stale_suspect: tool.authorship(options).is_some_and(|authorship| authorship.stale_suspect),
            warnings,
            page_id: None,
            state: Vec::new(),
            effects: None,
            unobserved: Vec::new(),
        };
        if status == Status::Completed && result.reply.failure.is_none() {
            result
                .warnings
                .extend(result.reply.output.as_ref().and_then(|output| doubt_output(tool, output)));
        }
        if status == Status::Crashed
            && let Err(lost) = tab.page.check_browser()
        {
            result.code = Some(lost.code());
            result.reply.error = Some(lost.to_string());
        }
        if status == Status::Timeout {
            result.next = Some(TIMED_OUT.into());
        } else if status == Status::AwaitingUser {
            result.next = Some(waiting_advice(options));
        } else if result.reply.failure.is_none() {
            self.count_use(entry_id.as_ref().unwrap_or(&tool.registry_id));
        }
        if let Some(Observation { state, mut effects, mut gaps }) = observation {
            if effects.len() > LISTED_EFFECTS {
                gaps.push(format!("{} more effects are left out", effects.len() - LISTED_EFFECTS));
                effects.truncate(LISTED_EFFECTS);
            }
            result.state = state;
            result.effects = Some(effects);
            result.unobserved = gaps;
        }
        result
    }
}

fn waiting_advice(options: &RelayOptions) -> String {
    let (snapshot, click) =
        (options.browser_tool_named("take_snapshot"), options.browser_tool_named("click"));
    let way = if options.browser.has_window() {
        "Let the person finish it in the browser, or if they have asked you to,"
    } else {
        "The browser has no window, so the person cannot finish it there (the relay has no display, or has --headless). \
         Tell them what waits, and if they ask you to,"
    };
    format!(
        "Do not call it again. {way} find the button with {snapshot} and press it with {click}. \
         A later reply gives the result under finishedCalls."
    )
}
