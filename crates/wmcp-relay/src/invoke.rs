//! Calls a page's tool for an agent. A call that waits for a person is answered at once, and goes on by itself.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wmcp_browser::{Call, CallOptions, CustomTools, Settling};
use wmcp_schema::Validity;
use wmcp_store::Event;
use wmcp_types::{Authorship, Effect, Reply, Status, ToolKind};
use wmcp_verify::PageObserver;

use crate::catalog::{Catalog, PageTool};
use crate::definitions::Arguments;
use crate::error::describe;
use crate::open::logged_url;
use crate::outcome::Outcome;
use crate::tab::{Tab, lock};
use crate::{Answer, Caller, Relay, RelayError, Validate};

/// How long a person has to answer what a call waits for.
const PERSON_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// How long a tool gets to come back after a navigation or a re-render.
const RETURNING_TOOL: Duration = Duration::from_millis(500);
const LISTED_EFFECTS: usize = 20;

/// A call's effects and the gaps in them, if they were recorded.
type Effects = Option<(Vec<Effect>, Vec<String>)>;
/// What a request is answered with.
type First = Result<(Reply, Effects), RelayError>;

impl Relay {
    /// The tool that `pick` finds. One that is missing may be on its way.
    pub(crate) async fn find_tool(
        &self,
        tab: &Tab,
        name: &str,
        pick: impl Fn(&Catalog) -> Option<Result<Arc<PageTool>, RelayError>>,
    ) -> Result<Arc<PageTool>, RelayError> {
        let started = tokio::time::Instant::now();
        let mut version = tab.page.tools_version();
        loop {
            let catalog = self.catalog(tab).await;
            if let Some(found) = pick(&catalog) {
                return found;
            }
            tab.check_no_dialog()?;
            let is_patient = tab.page.is_loading() && started.elapsed() < self.options.timeout;
            let changed = tokio::time::timeout(RETURNING_TOOL, version.changed()).await.is_ok();
            if !is_patient && (!changed || started.elapsed() > RETURNING_TOOL * 4) {
                self.options.check_origin(&tab.page.url())?;
                return Err(RelayError::NoSuchTool {
                    name: name.into(),
                    url: tab.page.url(),
                    known: catalog.callable_names(),
                });
            }
        }
    }

    pub(crate) async fn call_dynamic(
        &self,
        name: &str,
        input: Value,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let tab = self.tab(None).await?;
        let tool = self
            .find_tool(&tab, name, |catalog| {
                catalog.tools.iter().find(|tool| tool.name == name).cloned().map(Ok)
            })
            .await?;
        (event.kind, event.metadata) = ("call_dynamic_tool", Some(json!({"dynamicName": name})));
        self.invoke(tab, tool, input, caller, event).await
    }

    /// Of several tools with one name, the main frame's wins.
    pub(crate) async fn call_named(
        &self,
        arguments: &Arguments,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let (name, input) = (arguments.required(&["name", "toolName"])?, arguments.input()?);
        let tab = self.tab(None).await?;
        let pick = |catalog: &Catalog| {
            let named: Vec<_> = catalog.tools.iter().filter(|tool| tool.live.tool.name == name).collect();
            match named[..] {
                [] => catalog.tools.iter().find(|tool| tool.name == name).cloned().map(Ok),
                [first, ..] if first.live.in_main_frame || named.len() == 1 => Some(Ok(Arc::clone(first))),
                _ => Some(Err(RelayError::Ambiguous {
                    name: name.into(),
                    names: named
                        .iter()
                        .map(|tool| format!("{} ({})", tool.name, tool.live.tool.frame))
                        .collect(),
                })),
            }
        };
        let tool = self.find_tool(&tab, name, pick).await?;
        event.kind = "call_site_tool";
        self.invoke(tab, tool, input, caller, event).await
    }

    /// What the library says now of a custom tool.
    pub(crate) fn authorship(&self, tool: &PageTool) -> Option<Authorship> {
        let workshop = tool.live.tool.authorship.and(self.options.workshop.as_ref())?;
        Some(workshop.describe(&tool.live.origin, &tool.live.tool.name)?.0)
    }

    /// The warning about an input that is let through all the same.
    fn validate(&self, tool: &PageTool, input: &Value) -> Result<Option<String>, RelayError> {
        let is_strict = tool.live.tool.authorship.is_some_and(|authorship| authorship.strict);
        let how = if is_strict { Validate::Strict } else { self.options.validate };
        let Some(gate) = tool.gate.as_ref().filter(|_| how != Validate::Off) else { return Ok(None) };
        if let Some(objection) = is_strict.then(|| gate.schema().unlisted_field(input)).flatten() {
            return Err(RelayError::Arguments(objection));
        }
        match (gate.check(input), how) {
            (Validity::Valid, _) => Ok(None),
            (Validity::Invalid(problems), Validate::Lenient | Validate::Strict)
            | (Validity::Doubtful(problems), Validate::Strict) => Err(RelayError::Invalid(problems)),
            (Validity::Invalid(problems) | Validity::Doubtful(problems), _) => Ok(Some(format!(
                "The input was sent, though it fails the tool's {}: {}",
                problems[0].keyword,
                describe(&problems)
            ))),
        }
    }

    pub(crate) async fn invoke(
        &self,
        tab: Arc<Tab>,
        tool: Arc<PageTool>,
        input: Value,
        caller: &Caller<'_>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        (event.url, event.tool_name) = (logged_url(&tab.page.url()), Some(tool.live.tool.name.clone()));
        let warning = self.validate(&tool, &input)?;
        tab.check_no_dialog()?;
        if tool.live.tool.annotations.consequential_hint && !self.options.allow_consequential {
            caller.confirm(&tool, &input).await?;
            if !self.catalog(&tab).await.tools.iter().any(|now| Arc::ptr_eq(now, &tool)) {
                return Err(RelayError::Changed(tool.live.tool.name.clone()));
            }
        }
        let relay =
            self.itself.upgrade().filter(|_| !caller.cancel.is_cancelled()).ok_or(RelayError::Cancelled)?;
        let (sender, first) = oneshot::channel();
        let run = Run {
            relay,
            tab: Arc::clone(&tab),
            tool: Arc::clone(&tool),
            input: input.clone(),
            cancel: caller.cancel.clone(),
        };
        tokio::spawn(run.run(sender));
        let (reply, observed) = first.await.map_err(|_| RelayError::Cancelled)??;

        let is_waiting = reply.status == Status::AwaitingUser;
        let lost_browser =
            (reply.status == Status::Crashed).then(|| tab.page.check_browser().err()).flatten();
        let mut outcome = Outcome::of(reply, &tool, &input, &self.options);
        if let Some(lost) = lost_browser {
            (outcome.data["code"], outcome.data["error"]) = (lost.code().into(), lost.to_string().into());
        }
        if is_waiting {
            let (snapshot, click) =
                (self.browser_tool_named("take_snapshot"), self.browser_tool_named("click"));
            outcome.data["next"] = format!("Do not call it again. Let the person finish it in the browser, or if they have asked you to, find the button with {snapshot} and press it with {click}. A later reply gives the result under finishedCalls.").into();
        } else if outcome.failure.is_none() {
            self.records.remember(|registry| {
                registry.note_use(event.registry_id.as_ref().unwrap_or(&tool.registry_id))
            });
        }
        if self.authorship(&tool).is_some_and(|authorship| authorship.stale_suspect) {
            outcome.data["staleSuspect"] = true.into();
        }
        warning.into_iter().for_each(|warning| outcome.data["warnings"] = json!([warning]));
        if let Some((effects, gaps)) = observed {
            outcome.data["effects"] = json!(effects[..effects.len().min(LISTED_EFFECTS)]);
            let omitted = (effects.len() > LISTED_EFFECTS)
                .then(|| format!("{} more effects are left out", effects.len() - LISTED_EFFECTS));
            Some(gaps.into_iter().chain(omitted).collect::<Vec<_>>())
                .into_iter()
                .filter(|gaps| !gaps.is_empty())
                .for_each(|gaps| outcome.data["unobserved"] = json!(gaps));
        }
        self.add_news(&tab, &mut outcome.data).await;
        Ok(outcome.into())
    }
}

/// One call, in a task of its own, since it may outlast the request.
struct Run {
    relay: Arc<Relay>,
    tab: Arc<Tab>,
    tool: Arc<PageTool>,
    input: Value,
    cancel: CancellationToken,
}

impl Run {
    async fn run(self, first: oneshot::Sender<First>) {
        let (call, reply, effects) = match self.begin().await {
            Ok(begun) => begun,
            Err(error) => return drop(first.send(Err(error))),
        };
        if reply.status != Status::AwaitingUser {
            return drop(first.send(Ok((reply, effects))));
        }
        let Self { relay, tab, tool, input, .. } = &self;
        let stop = CancellationToken::new();
        tab.notes().waiting.push((tool.name.clone(), stop.clone()));
        let _ = first.send(Ok((reply, effects)));
        let last = stop.run_until_cancelled(call.resume(PERSON_PATIENCE)).await;
        stop.cancel();
        let last =
            last.unwrap_or_else(|| Reply::ended(Status::Cancelled, "a later call filled the form again"));
        let mut outcome = Outcome::of(self.with_landing(last), tool, input, &relay.options);
        outcome.data["input"] = input.clone();
        if outcome.failure.is_none() {
            relay.records.remember(|registry| registry.note_use(&tool.registry_id));
        }
        lock(&relay.finished).push(outcome.data);
        tab.notes().waiting.retain(|(_, stop)| !stop.is_cancelled());
        tab.call_ended.notify_waiters();
    }

    /// Makes the call and waits for its first reply.
    async fn begin(&self) -> Result<(Call<'_>, Reply, Effects), RelayError> {
        let Self { relay, tab, tool, input, cancel } = self;
        let (page, is_form) = (&tab.page, tool.live.tool.kind == ToolKind::Declarative);
        if is_form {
            // A form answers only the call that filled it last.
            tab.notes()
                .waiting
                .iter()
                .filter(|(name, _)| *name == tool.name)
                .for_each(|(_, stop)| stop.cancel());
        }
        // Effects can be told apart only while calls take turns.
        let mut observer = if relay.options.effects { Some(tab.observer.lock().await) } else { None };
        let mut recording = None;
        if let Some(known) = observer.as_deref_mut() {
            if known.as_ref().is_none_or(|(document, _)| *document != page.document()) {
                *known = Some((
                    page.document(),
                    PageObserver::new(relay.options.ignored.clone(), &page.idle().await?),
                ));
            }
            recording =
                known.as_ref().map(|(_, observer)| observer).zip(Some(page.watch(Some(&tool.live)).await?));
        }
        if cancel.is_cancelled() {
            return Err(RelayError::Cancelled);
        }
        let options = CallOptions {
            timeout: relay.options.timeout,
            accept_dialogs: false,
            submit_form: false,
            cancel: false,
        };
        let call = page.start_call(&tool.live, input, options).await?;
        let reply = match cancel.run_until_cancelled(call.supervise()).await {
            Some(reply) => reply,
            None => call.abandon("the client cancelled the call").await,
        };
        page.report_call(&tool.live, input, &reply);
        let mut effects = None;
        if let Some((observer, watch)) = recording {
            let observed = tab.page.unless_dialog(watch.finish(Settling::Faithful)).await;
            effects = Some(observed.map_or((Vec::new(), vec!["a dialog is open".into()]), |observed| {
                observer.effects(&observed, input, is_form)
            }));
        } else if reply.status == Status::Navigated {
            tab.page.unless_dialog(page.await_start_up()).await;
        }
        Ok((call, self.with_landing(reply), effects))
    }

    fn with_landing(&self, reply: Reply) -> Reply {
        let navigation =
            self.tab.page.whereabouts(&self.tool.live).filter(|_| reply.status == Status::Navigated);
        Reply { navigation, ..reply }
    }
}
