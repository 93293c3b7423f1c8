//! What a script asks for, and the account of it that the agent gets.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wmcp_sandbox::Ask;
use wmcp_store::Event;
use wmcp_types::text::counted;
use wmcp_verify::Secrets;

use crate::call::{Patience, ToolCall, prepare_output};
use crate::news::take_news_of_page;
use crate::results::{CallResult, CallStatus, News, OpenedPage, ScriptResult};
use crate::selection::Users;
use crate::session::Session;
use crate::sync::lock;
use crate::tabs::{PageId, Tab};
use crate::text::{UNTRUSTED, logged_url, visible};
use crate::{Answer, Caller, Decision, Person, RelayError, listing};

/// A script opens no page for a session that has this many.
const MAX_TABS: usize = 50;
const MAX_LOGS: usize = 100;
const MAX_WARNINGS: usize = 10;
const SHOWN_INPUT: usize = 100;
const SHOWN_ERROR: usize = 200;
const MAX_TEXT: usize = 2000;

pub(super) struct Steps<'a> {
    session: &'a Session,
    pub cancel: CancellationToken,
    person: &'a dyn Person,
    /// Of each call and load, if it is not the relay's.
    timeout: Option<Duration>,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// In the order in which they began.
    calls: Vec<CallLine>,
    opened: Vec<OpenedPage>,
    /// The tabs whose tools it has called.
    used: IndexMap<PageId, Arc<Tab>>,
    /// The tools whose timers have been waited for, and changed no tool.
    quiet_tools: HashSet<(PageId, String)>,
    logs: Vec<String>,
    warnings: IndexSet<String>,
    /// The tools that the person has said no to. They are not asked about again.
    declined: HashSet<(PageId, String)>,
    open_questions: usize,
    with_person: Duration,
}

struct CallLine {
    page: PageId,
    name: String,
    input: String,
    /// `None` for a success.
    trouble: Option<String>,
}

/// The script's clock stands still while the person is asked.
impl Person for Steps<'_> {
    fn confirm(&self, question: String, subject: String) -> BoxFuture<'_, Decision> {
        Box::pin(async move {
            let asked = Instant::now();
            lock(&self.account).open_questions += 1;
            let decision = self.person.confirm(question, subject).await;
            let mut account = lock(&self.account);
            account.open_questions -= 1;
            account.with_person += asked.elapsed();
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
        Self { session, cancel, person, timeout, account: Mutex::default() }
    }

    /// How long the person has taken over the questions that are answered. `None` while one is open.
    pub fn time_with_person(&self) -> Option<Duration> {
        let account = lock(&self.account);
        (account.open_questions == 0).then_some(account.with_person)
    }

    pub fn log(&self, text: &str) {
        let logs = &mut lock(&self.account).logs;
        if logs.len() < MAX_LOGS {
            logs.push(visible(text, MAX_TEXT));
        } else if logs.len() == MAX_LOGS {
            logs.push("(later lines are left out)".into());
        }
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
        self.warn(std::mem::take(&mut tab.state().warnings));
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
        let line = {
            let calls = &mut lock(&self.account).calls;
            let input = visible(&Secrets::default().redact(&input.to_string()), SHOWN_INPUT);
            calls.push(CallLine { page, name: visible(&name, 128), input, trouble: None });
            calls.len() - 1
        };
        let made = self.make_call(page, &name, input, caller).await;
        let trouble = match &made {
            Ok((result, _)) => trouble_of(result),
            Err(error) => Some(format!("was not made: {error}")),
        };
        lock(&self.account).calls[line].trouble =
            trouble.as_deref().map(|trouble| visible(trouble, SHOWN_ERROR));
        let (result, mut value) = made?;
        let failure = trouble.map(|trouble| as_failure(json!(result), format!("{name} {trouble}")));
        self.warn(
            result.warnings.into_iter().chain(result.reply.next).map(|warning| format!("{name}: {warning}")),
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
        if lock(&self.account).declined.contains(&key) {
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
        let awaits_timers = {
            let mut account = lock(&self.account);
            account.used.insert(page, Arc::clone(&tab));
            !account.quiet_tools.contains(&key)
        };
        let before = tab.last_catalog();
        let patience = Patience { timeout: self.timeout, awaits_timers };
        let result = self
            .session
            .call_as_step(ToolCall { patience, ..ToolCall::new(Arc::clone(&tab), tool, input) }, caller)
            .await;
        if let Err(RelayError::Declined(_)) = result {
            lock(&self.account).declined.insert(key.clone());
        }
        let result = result?;
        if tab.catalog().await.version == before.version {
            lock(&self.account).quiet_tools.insert(key);
            return Ok((result, json!({})));
        }
        Ok((result, page_for_script(&tab).await))
    }

    fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        let known = &mut lock(&self.account).warnings;
        known.extend(warnings);
        known.truncate(MAX_WARNINGS);
    }

    /// `ending` is what the script returned, or why it failed.
    pub async fn conclude(&self, ending: Result<Option<Value>, String>) -> Answer {
        let Account { calls, opened, used, logs, warnings, .. } = std::mem::take(&mut *lock(&self.account));
        let (selection, mut warnings) = (&self.session.selection, Vec::from_iter(warnings));
        let troubled = calls.iter().filter(|call| call.trouble.is_some()).count();
        if ending.is_ok() && troubled > 0 {
            warnings.insert(0, format!("Of {}, {troubled} did not complete.", counted(calls.len(), "call")));
        }
        let mut news = News::default();
        for tab in used.values() {
            news.join(
                take_news_of_page(selection, tab).await,
                selection.current().is_some_and(|current| current.id == tab.id),
            );
            news.finished_calls.extend(self.session.inbox.take_calls(selection, tab));
        }
        // The inputs stay out of the model's context unless it needs them to tell what is left to do.
        let lines = calls.iter().map(|call| call.written(ending.is_err())).collect();
        let (mut output, error) = match ending {
            Ok(output) => (Some(output.unwrap_or_default()), None),
            Err(error) => (None, Some(visible(&error, MAX_TEXT))),
        };
        let images = output.as_mut().map(prepare_output).unwrap_or_default();
        let failure = error.is_some().then_some("script-failed");
        let result = ScriptResult {
            status: if error.is_some() { CallStatus::Error } else { CallStatus::Completed },
            next: (error.is_some() && !calls.is_empty())
                .then(|| "The calls that were made are not undone. Do not repeat them.".into()),
            error,
            output,
            calls: lines,
            pages: opened,
            logs,
            warnings,
            notice: UNTRUSTED,
        };
        Answer { images, failure, ..Answer::json(&news.after(result)) }
    }
}

impl CallLine {
    fn written(&self, with_input: bool) -> String {
        let Self { page, name, input, trouble } = self;
        match trouble {
            Some(trouble) => format!("page {page}: {name}({input}) {trouble}"),
            None if with_input => format!("page {page}: {name}({input}) ok"),
            None => format!("page {page}: {name} ok"),
        }
    }
}

/// A call that waits for a person has no output to go on with, so it throws too.
fn trouble_of(CallResult { reply, .. }: &CallResult) -> Option<String> {
    let error = reply.error.as_deref().unwrap_or_default();
    match reply.status {
        CallStatus::Completed => None,
        CallStatus::Error => Some(format!("failed: {error}")),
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
