//! The tools with which an agent writes tools.

use std::time::Duration;

use serde_json::Value;
use wmcp_browser::Discovery;
use wmcp_store::library::Saved;
use wmcp_types::net::origin_of;
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Registration, Reproof};
use wmcp_verify::custom::Prover;

use crate::request::AuthorRequest;
use crate::results::{Authored, AuthoringResult, json_bytes};
use crate::tabs::{Tab, Tabs};
use crate::text::UNTRUSTED;
use crate::workshop::{Draft, Workshop};
use crate::{Caller, RelayError, RelayOptions};

/// Of each fixture's call.
const SHOWN_REPLY: usize = 2000;
const SHOWN_EFFECTS: usize = 10;

/// A request that is allowed and complete. No page has been touched for it yet.
pub(crate) struct Authoring<'a> {
    workshop: &'a Workshop,
    task: Task,
}

enum Task {
    Discover { scope: Option<String> },
    Register { draft: Box<Draft>, timeout: Duration },
    Unregister { name: String, delete: bool },
    Read { name: String },
    Reprove { name: String, timeout: Duration },
}

impl<'a> Authoring<'a> {
    pub fn new(request: AuthorRequest, options: &'a RelayOptions) -> Result<Self, RelayError> {
        let workshop = match &options.workshop {
            Some(workshop) if options.allow_authoring => workshop,
            _ => return Err(RelayError::Authoring),
        };
        let task = match request {
            AuthorRequest::Discover { scope } => Task::Discover { scope },
            AuthorRequest::Register { spec, body, timeout } => Task::Register {
                draft: Box::new(draft(spec, body)?),
                timeout: timeout.unwrap_or(options.timeout),
            },
            AuthorRequest::Unregister { name, delete } => Task::Unregister { name, delete },
            AuthorRequest::Read { name } => Task::Read { name },
            AuthorRequest::Reprove { name, timeout } => {
                Task::Reprove { name, timeout: timeout.unwrap_or(options.timeout) }
            }
        };
        Ok(Self { workshop, task })
    }

    pub async fn run(
        self,
        tabs: &Tabs,
        tab: &Tab,
        caller: &Caller<'_>,
    ) -> Result<AuthoringResult, RelayError> {
        let saved = |name: String| {
            self.workshop.library().tool(&tab.page.origin(), &name).ok_or(RelayError::NotSaved(name))
        };
        let outcome = match self.task {
            Task::Discover { scope } => {
                Authored::Discovered(Box::new(discover(tab, scope.as_deref()).await?))
            }
            Task::Register { draft, timeout } => {
                Authored::Registered(register(self.workshop, tab, &draft, timeout, caller).await?)
            }
            Task::Unregister { name, delete } => {
                self.workshop.unregister(&tab.page, &name, delete).await?;
                Authored::Unregistered { unregistered: name }
            }
            Task::Read { name } => Authored::Read(Box::new(self.workshop.read(saved(name)?))),
            Task::Reprove { name, timeout } => {
                Authored::Reproved(reprove(self.workshop, tabs, &saved(name)?, timeout, caller).await?)
            }
        };
        Ok(AuthoringResult { outcome, notice: UNTRUSTED })
    }
}

/// The spec is an object, or one as JSON text.
fn draft(spec: Option<Value>, body: Option<String>) -> Result<Draft, RelayError> {
    let spec = match spec.ok_or_else(|| RelayError::missing("spec"))? {
        Value::String(text) => wmcp_types::json::parse(&text)
            .map_err(|error| RelayError::Arguments(format!("`spec` is not valid JSON: {error}")))?,
        spec => spec,
    };
    Draft::read(spec, body.ok_or_else(|| RelayError::missing("body"))?)
}

/// Drops the end of the snapshot until the rest fits.
async fn discover(tab: &Tab, scope: Option<&str>) -> Result<Discovery, RelayError> {
    let mut discovery = tab.page.custom_tools().discover(scope).await?;
    while json_bytes(&discovery) > tab.options().max_output && !discovery.snapshot.is_empty() {
        discovery.snapshot.truncate(discovery.snapshot.len() * 3 / 4);
        discovery.snapshot_truncated = true;
    }
    Ok(discovery)
}

async fn register(
    workshop: &Workshop,
    tab: &Tab,
    draft: &Draft,
    timeout: Duration,
    caller: &Caller<'_>,
) -> Result<Registration, RelayError> {
    // A tool that is only being tried is not listed, and no other call's effects pass for its own.
    let _observing = tab.noise.lock().await;
    let _listing = tab.listing.lock().await;
    let prover = prover(tab, timeout);
    let mut registration =
        without_dialogs(tab, workshop.register_until(&prover, draft, caller.cancel.cancelled())).await?;
    shorten(&mut registration.calls);
    Ok(registration)
}

/// In a tab of its own, since the agent's may be on some other route, where a sound tool would fail.
async fn reprove(
    workshop: &Workshop,
    tabs: &Tabs,
    saved: &Saved,
    timeout: Duration,
    caller: &Caller<'_>,
) -> Result<Reproof, RelayError> {
    let Saved { origin, spec, .. } = saved;
    if spec.fixtures().is_empty() {
        return Err(RelayError::Arguments(format!(
            "`{}` has no fixture that may run unasked, so it cannot be proved",
            spec.name
        )));
    }
    let options = &tabs.context.options;
    let address = spec.url.as_ref().filter(|url| origin_of(url).as_ref() == Some(origin));
    let url = options.permitted_url(address.unwrap_or(origin))?;
    let tab = tabs.open(None).await?;
    // It is the proof's alone.
    tabs.remove(tab.id);
    let proving = async {
        tab.load(&url, options.timeout).await?;
        without_dialogs(&tab, workshop.reprove(&prover(&tab, timeout), saved)).await
    };
    let mut reproof = caller.unless_cancelled(proving).await?;
    shorten(&mut reproof.calls);
    Ok(reproof)
}

fn prover(tab: &Tab, timeout: Duration) -> Prover<'_> {
    let options = tab.options();
    Prover { page: &tab.page, timeout, convention: &options.convention, ignored: &options.ignored }
}

async fn without_dialogs<T>(tab: &Tab, proof: impl Future<Output = T>) -> T {
    let dismiss = async {
        loop {
            tab.page.dialogs().next().await;
            let _ = tab.page.dialogs().answer(false, None).await;
        }
    };
    tokio::select! {
        biased;
        never = dismiss => never,
        done = proof => done,
    }
}

fn shorten(calls: &mut [CallResult]) {
    for call in calls {
        let text = call.reply.text();
        if text.chars().count() > SHOWN_REPLY || call.reply.large_output.is_some() {
            call.reply.replace_output(clip(&text, SHOWN_REPLY).into());
            call.reply.output_text = None;
        }
        call.effects.truncate(SHOWN_EFFECTS);
    }
}
