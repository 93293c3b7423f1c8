//! Does what a script asks for.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wmcp_sandbox::Ask;
use wmcp_store::Event;
use wmcp_verify::Secrets;

use super::account::Account;
use crate::call::{Patience, ToolCall};
use crate::request::RUN_SCRIPT;
use crate::results::{CallResult, CallStatus, OpenedPage};
use crate::selection::Users;
use crate::session::Session;
use crate::sync::lock;
use crate::tabs::{PageId, Tab};
use crate::text::{logged_url, visible};
use crate::{Answer, Caller, Decision, Person, RelayError, listing};

/// A script opens no page for a session that has this many.
const MAX_TABS: usize = 50;
/// Of a refusal.
const SHOWN_OUTPUT: usize = 500;

pub(super) struct Steps<'a> {
    session: &'a Session,
    pub cancel: CancellationToken,
    person: &'a dyn Person,
    /// Of each call and load, if it is not the relay's.
    timeout: Option<Duration>,
    account: Mutex<Account>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    /// The tools whose timers have been waited for, and changed no tool.
    quiet_tools: HashSet<(PageId, String)>,
    /// The tools that the person has said no to. They are not asked about again.
    declined: HashSet<(PageId, String)>,
    open_questions: usize,
    with_person: Duration,
}

/// The script's clock stands still while the person is asked.
impl Person for Steps<'_> {
    fn confirm(&self, question: String, subject: String) -> BoxFuture<'_, Decision> {
        Box::pin(async move {
            let asked = Instant::now();
            lock(&self.learnt).open_questions += 1;
            let decision = self.person.confirm(question, subject).await;
            let mut learnt = lock(&self.learnt);
            learnt.open_questions -= 1;
            learnt.with_person += asked.elapsed();
            decision
        })
    }
}

impl<'a> Steps<'a> {
    pub fn new(
        session: &'a Session,
        cancel: CancellationToken,
        person: &'a dyn Person,
        timeout: Option<Duration>,
    ) -> Self {
        Self { session, cancel, person, timeout, account: Mutex::default(), learnt: Mutex::default() }
    }

    /// How long the person has taken over the questions that are answered. `None` while one is open.
    pub fn time_with_person(&self) -> Option<Duration> {
        let learnt = lock(&self.learnt);
        (learnt.open_questions == 0).then_some(learnt.with_person)
    }

    pub fn log(&self, text: &str) {
        lock(&self.account).log(text);
    }

    pub fn warn(&self, warning: String) {
        lock(&self.account).warn([warning]);
    }

    /// Its value, and the fields of the error that it throws, if it does.
    pub async fn take(&self, ask: Ask) -> (Value, Option<Value>) {
        let caller = Caller { cancel: self.cancel.clone(), person: Some(self) };
        let selection = &self.session.selection;
        let taken = match ask {
            Ask::Call { page, name, input } => self.call(page, name, input, &caller).await,
            Ask::Open { url } => caller.unless_cancelled(self.open(&url)).await.map(|page| (page, None)),
            Ask::Page { page } => {
                let finding =
                    async { Ok((page_for_script(&*selection.resolve(Some(page)).await?).await, None)) };
                caller.unless_cancelled(finding).await
            }
            Ask::Close { page } => self.close(page).await.map(|()| (Value::Null, None)),
        };
        let (mut value, mut failure) = taken.unwrap_or_else(|error| {
            let message = error.to_string();
            (Value::Null, Answer::from(error).data.map(|fields| as_failure(fields, message)))
        });
        // A script could pass a secret on in a form that is no longer recognised.
        let secrets = Secrets::default();
        for part in [&mut value].into_iter().chain(&mut failure) {
            secrets.redact_json(part);
        }
        (value, failure)
    }

    async fn open(&self, asked: &str) -> Result<Value, RelayError> {
        let (started, mut event) = (Instant::now(), Event { kind: "open_site", ..Event::default() });
        let opened = self.load_in_new_tab(asked, &mut event).await;
        self.session.context().records.note_ending(
            event,
            started,
            opened.as_ref().err().map(RelayError::code),
        );
        let tab = opened?;
        let warnings = std::mem::take(&mut tab.state().warnings);
        lock(&self.account).warn(warnings);
        lock(&self.account).opened.push(OpenedPage { page_id: tab.id, url: visible(&tab.url(), 300) });
        let page = page_for_script(&tab).await;
        tab.note_tools_reported();
        Ok(page)
    }

    async fn load_in_new_tab(&self, asked: &str, event: &mut Event) -> Result<Arc<Tab>, RelayError> {
        let (selection, options) = (&self.session.selection, self.session.options());
        let url = options.permitted_url(asked)?;
        event.url = logged_url(&url);
        if selection.users == Users::One && selection.tabs.all().len() >= MAX_TABS {
            return Err(RelayError::Arguments(format!(
                "{MAX_TABS} pages are open. Use page(pageId) again, or close() some"
            )));
        }
        let tab = selection.tabs.open(None).await?;
        let loaded = tab.load(&url, self.timeout.unwrap_or(options.timeout)).await;
        loaded.inspect_err(|_| selection.tabs.remove(tab.id))?;
        event.metadata = Some(json!({"toolCount": tab.last_catalog().tools.len()}));
        Ok(tab)
    }

    async fn close(&self, page: PageId) -> Result<(), RelayError> {
        let tabs = &self.session.selection.tabs;
        tabs.close(&*tabs.find(page)?).await;
        let mut account = lock(&self.account);
        account.opened.retain(|opened| opened.page_id != page);
        account.used.shift_remove(&page);
        Ok(())
    }

    async fn call(
        &self,
        page: PageId,
        name: String,
        input: Value,
        caller: &Caller<'_>,
    ) -> Result<(Value, Option<Value>), RelayError> {
        let line = lock(&self.account).begin_call(page, &name, &input);
        let made = self.make_call(page, &name, input, caller).await;
        let trouble = match &made {
            Ok((result, _)) => trouble_of(result),
            Err(error) => Some(format!("was not made: {error}")),
        };
        if let Some(trouble) = &trouble {
            lock(&self.account).note_trouble(line, trouble);
        }
        let (result, mut value) = made?;
        let failure = trouble.map(|trouble| as_failure(json!(result), format!("{name} {trouble}")));
        lock(&self.account).warn(
            result
                .warnings
                .into_iter()
                .chain(result.reply.next)
                .chain(result.next)
                .map(|warning| format!("{name}: {warning}")),
        );
        value["output"] = result.reply.output.unwrap_or_default();
        Ok((value, failure))
    }

    /// Also gives the page with its tools, if the call has changed them.
    async fn make_call(
        &self,
        page: PageId,
        name: &str,
        input: Value,
        caller: &Caller<'_>,
    ) -> Result<(CallResult, Value), RelayError> {
        let key = (page, name.to_owned());
        if lock(&self.learnt).declined.contains(&key) {
            return Err(RelayError::Declined(name.into()));
        }
        if !input.is_object() {
            return Err(RelayError::Arguments("the input must be an object".into()));
        }
        let finding = async {
            let tab = self.session.selection.resolve(Some(page)).await?;
            let tool = tab.find_tool(name, |catalog| catalog.named(name)).await?;
            Ok((tab, tool))
        };
        let (tab, tool) = caller.unless_cancelled(finding).await?;
        lock(&self.account).used.insert(page, Arc::clone(&tab));
        let awaits_timers = !lock(&self.learnt).quiet_tools.contains(&key);
        let before = tab.last_catalog();
        let patience = Patience { timeout: self.timeout, awaits_timers };
        let result = self
            .session
            .call_as_step(
                RUN_SCRIPT,
                ToolCall { patience, ..ToolCall::new(Arc::clone(&tab), tool, input) },
                caller,
            )
            .await;
        if let Err(RelayError::Declined(_)) = result {
            lock(&self.learnt).declined.insert(key.clone());
        }
        let result = result?;
        if tab.catalog().await.version == before.version {
            lock(&self.learnt).quiet_tools.insert(key);
            return Ok((result, json!({})));
        }
        Ok((result, page_for_script(&tab).await))
    }

    /// `ending` is what the script returned, or why it failed.
    pub async fn conclude(&self, ending: Result<Option<Value>, String>) -> Answer {
        let account = std::mem::take(&mut *lock(&self.account));
        account.conclude(self.session, ending).await
    }
}

/// A call that waits for a person has no output to go on with, so it throws too.
fn trouble_of(CallResult { reply, .. }: &CallResult) -> Option<String> {
    let error = reply.error.as_deref().unwrap_or_default();
    match reply.status {
        CallStatus::Completed => None,
        CallStatus::Error => Some(match &reply.output {
            Some(output) => {
                format!("failed: {error}. It gave {}", visible(&output.to_string(), SHOWN_OUTPUT))
            }
            None => format!("failed: {error}"),
        }),
        CallStatus::Canceled => Some(format!("was cancelled, and may have taken effect: {error}")),
        CallStatus::AwaitingUser => Some(format!(
            "is waiting, and a later reply gives its result: {}",
            reply.waiting.as_deref().unwrap_or_default()
        )),
    }
}

fn as_failure(mut fields: Value, message: String) -> Value {
    fields["message"] = message.into();
    fields
}

async fn page_for_script(tab: &Tab) -> Value {
    let catalog = tab.catalog().await;
    let tools = catalog.tools.iter().zip(catalog.callable_names()).map(|(tool, name)| {
        let mut typed = json!(listing::typed(tool, name));
        typed["inputSchema"] = tool.listed_schema().into();
        typed
    });
    json!({"pageId": tab.id, "tools": tools.collect::<Value>()})
}
