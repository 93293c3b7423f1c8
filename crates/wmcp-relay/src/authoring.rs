//! The tools with which an agent writes tools.

use std::time::Duration;

use serde_json::Value;
use wmcp_browser::Discovery;
use wmcp_types::Registration;
use wmcp_verify::custom::Prover;

use crate::request::AuthorRequest;
use crate::results::{Authored, AuthoringResult, json_bytes};
use crate::tabs::Tab;
use crate::text::{UNTRUSTED, truncate};
use crate::workshop::{Draft, Workshop};
use crate::{RelayError, RelayOptions};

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
        };
        Ok(Self { workshop, task })
    }

    pub async fn run(self, tab: &Tab) -> Result<AuthoringResult, RelayError> {
        let outcome = match self.task {
            Task::Discover { scope } => {
                Authored::Discovered(Box::new(discover(tab, scope.as_deref()).await?))
            }
            Task::Register { draft, timeout } => {
                Authored::Registered(register(self.workshop, tab, &draft, timeout).await?)
            }
            Task::Unregister { name, delete } => {
                self.workshop.unregister(&tab.page, &name, delete).await?;
                Authored::Unregistered { unregistered: name }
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
) -> Result<Registration, RelayError> {
    let options = tab.options();
    let prover =
        Prover { page: &tab.page, timeout, convention: &options.convention, ignored: &options.ignored };
    // A tool that is only being tried is not listed, and no other call's effects pass for its own.
    let _observing = tab.noise.lock().await;
    let _listing = tab.listing.lock().await;
    let dismiss_dialogs = async {
        loop {
            tab.page.dialogs().next().await;
            let _ = tab.page.dialogs().answer(false, None).await;
        }
    };
    let mut registration = tokio::select! {
        biased;
        never = dismiss_dialogs => never,
        registration = workshop.register(&prover, draft) => registration?,
    };
    for call in &mut registration.calls {
        if let (text, Some(_)) = truncate(call.reply.text(), SHOWN_REPLY) {
            call.reply.output = format!("{text}…").into();
        }
        call.effects.truncate(SHOWN_EFFECTS);
    }
    Ok(registration)
}
