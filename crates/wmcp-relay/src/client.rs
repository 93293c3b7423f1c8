//! One client's tools by name: JSON in, an `Answer` out, and a record of each. It knows nothing of the transport.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use wmcp_store::Event;

use crate::context::Context;
use crate::request::{OPEN_PAGE, Request, definitions};
use crate::selection::{ListChanges, Users};
use crate::session::Session;
use crate::{Answer, Caller, LoggedCall, RelayError, RelayOptions};

pub(crate) struct Client {
    session: Arc<Session>,
    started: OnceCell<()>,
}

impl Client {
    pub fn new(context: &Arc<Context>, users: Users) -> Arc<Self> {
        Arc::new(Self { session: Arc::new(Session::new(context, users)), started: OnceCell::new() })
    }

    pub fn options(&self) -> &RelayOptions {
        self.session.options()
    }

    /// Opens the start page once for this client, and before that the seeds once for all.
    pub async fn start(&self) {
        let Context { options, seeded, .. } = self.session.context();
        let open_seeds = async || {
            for url in &options.seeds {
                self.open_at_start(url, None).await;
            }
        };
        let open_all = async || {
            seeded.get_or_init(open_seeds).await;
            if let Some(start) = &options.start {
                self.open_at_start(&start.url, start.wait_for_text.as_deref()).await;
            }
        };
        self.started.get_or_init(|| Box::pin(open_all())).await;
    }

    async fn open_at_start(&self, url: &str, wait_for_text: Option<&str>) {
        let records = &self.session.context().records;
        let mut arguments = json!({"url": url});
        if let Some(text) = wait_for_text {
            arguments["waitForText"] = text.into();
        }
        let mut in_one_tab = arguments.clone();
        in_one_tab["pageId"] = json!(self.session.selection.current().map(|tab| tab.id));
        let result = self.handle(OPEN_PAGE, in_one_tab, &Caller::default()).await;
        if let Err(error) = &result {
            records.log_error("start_page_failed", error);
        }
        records.log_call(&LoggedCall {
            is_setup: true,
            ..LoggedCall::of(OPEN_PAGE, arguments, result.as_ref())
        });
    }

    /// The relay's own tools, which never change.
    pub fn fixed_tools(&self) -> Vec<Value> {
        let Context { options, records, .. } = self.session.context();
        definitions::listed(options, records.has_registry())
    }

    /// Those, and the selected page's.
    pub async fn tools(&self) -> Vec<Value> {
        self.start().await;
        let mut tools = self.fixed_tools();
        for tool in self.session.selection.listed_tools() {
            tools.push(definitions::of_page_tool(&tool));
        }
        tools
    }

    /// Whether the tool of this name is listed with an `outputSchema`.
    pub fn promises_structure(&self, name: &str) -> bool {
        self.session
            .selection
            .listed_tools()
            .iter()
            .any(|tool| tool.name == name && tool.output_schema().is_some())
    }

    pub fn list_changes(&self) -> ListChanges {
        self.session.selection.list_changes()
    }

    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        caller: &Caller<'_>,
    ) -> Result<Answer, RelayError> {
        self.start().await;
        let records = &self.session.context().records;
        let logged = records.logs_calls().then(|| arguments.clone());
        let result = self.handle(name, arguments, caller).await;
        if let Some(arguments) = logged
            && !will_come_again(&result)
        {
            records.log_call(&LoggedCall::of(name, arguments, result.as_ref()));
        }
        result
    }

    async fn handle(&self, name: &str, arguments: Value, caller: &Caller<'_>) -> Result<Answer, RelayError> {
        let started = Instant::now();
        let request = Request::parse(name, arguments, &self.session.selection)?;
        let mut event = Event::default();
        let result = self.session.answer(request, caller, &mut event).await;
        if !self.started.initialized() {
            event.metadata.get_or_insert_default()["setup"] = true.into();
        }
        if !will_come_again(&result) {
            let failure = result.as_ref().map_or_else(|error| Some(error.code()), |answer| answer.failure);
            self.session.context().records.note_ending(event, started, failure);
        }
        result.map(|answer| self.fitted(answer))
    }

    /// Without secrets, and within `--max-output`.
    pub fn fitted(&self, answer: Answer) -> Answer {
        self.session.kept.fit(answer.without_variables(), self.options().max_output)
    }
}

/// A request that waits for a person's yes is recorded when it is made again.
fn will_come_again(result: &Result<Answer, RelayError>) -> bool {
    matches!(result, Err(RelayError::AwaitsConfirmation))
}
