//! Reads the sources of state that a snapshot lacks: memory, the server's data and the page's readers.

use std::time::Duration;

use serde_json::{Map, Value, json};
use wmcp_browser::{LiveTool, Page};
use wmcp_judge::claim::{unwrapped, unwrapped_texts};
use wmcp_judge::recording::Recording;
use wmcp_judge::state::Readings;
use wmcp_schema::Schema;
use wmcp_types::json::plain;
use wmcp_types::recording::ServerData;
use wmcp_types::{Claim, ClaimBasis, Status, Step, Tool, large};

use super::twin::Twin;
use crate::error::VerifyError;
use crate::trial::{Observing, Site, Trial, TrialOptions};

/// How many of a page's tools are asked for its state.
pub(super) const MAX_READERS: usize = 4;

/// How long a server gets for work that it has only queued, with HTTP 202.
const QUEUE_PATIENCE: Duration = Duration::from_secs(2);

/// What is read around each call on one page.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub site: &'a Site<'a>,
    pub page: &'a Page,
    pub readers: &'a [Step],
    /// On a twin, the call's own GET requests are let through.
    pub may_fetch: bool,
    pub twin: Option<&'a Twin>,
}

impl<'a> Sources<'a> {
    pub fn new(site: &'a Site<'a>, page: &'a Page, readers: &'a [Step]) -> Self {
        Self { site, page, readers, may_fetch: false, twin: None }
    }

    pub fn on_twin(site: &'a Site<'a>, twin: &'a Twin, readers: &'a [Step]) -> Self {
        Self { twin: Some(twin), ..Self::new(site, &twin.page, readers) }
    }

    fn input_of(self, step: &Step) -> Value {
        self.twin.map_or_else(|| step.input.clone(), |twin| twin.input(&step.input))
    }

    /// One call, with everything read before it and after it. `before` saves reading again what has just been read.
    pub async fn record(
        self,
        step: &Step,
        options: TrialOptions,
        before: Option<Readings>,
    ) -> Result<Recording, VerifyError> {
        let live = self.site.callable(self.page, step).await?;
        let before = match before {
            Some(before) => before,
            None => self.read_before(&live).await?,
        };
        self.page.faults().cut_off(!self.may_fetch);
        let recording = Trial::run(
            self.page,
            &live,
            &self.input_of(step),
            TrialOptions { submit: step.submit, ..options },
        )
        .await;
        self.page.faults().cut_off(false);
        let recording = recording?;
        crate::custom::report_call(self.page, &live, &step.input, &recording.reply).await;
        if recording
            .observed
            .requests
            .iter()
            .any(|request| request.status == Some(202) && !request.background)
        {
            tokio::time::sleep(QUEUE_PATIENCE).await;
        }
        let after = self.read_after(&live, &before).await?;
        let recording = Recording { readings: Some(Box::new([before, after])), ..recording };
        Ok(match self.twin {
            Some(twin) => twin.recording(recording),
            None => recording,
        })
    }

    /// Readers go first and come back last, so that what they leave in a log is no part of the call.
    pub async fn read_before(self, tool: &LiveTool) -> Result<Readings, VerifyError> {
        let readers = self.ask_readers().await?;
        Ok(Readings { readers, ..self.read_data(tool, &[]).await? })
    }

    pub async fn read_after(self, tool: &LiveTool, before: &Readings) -> Result<Readings, VerifyError> {
        let data = self.read_data(tool, &Vec::from_iter(before.server.keys().map(String::as_str))).await?;
        Ok(Readings { readers: self.ask_readers().await?, ..data })
    }

    async fn read_data(self, tool: &LiveTool, addresses: &[&str]) -> Result<Readings, VerifyError> {
        let read = async {
            let memory = self.page.memory(tool).await;
            let may_reload =
                memory.as_ref().map_or(true, |memory| memory.may_use_server || memory.is_partial);
            (memory, self.page.server_data(tool, addresses, may_reload).await)
        };
        let Some((memory, server)) = self.page.unless_dialog(read).await else {
            return Ok(Readings::default());
        };
        self.page.check_browser()?;
        let ServerData { answers, unread } = server.unwrap_or_default();
        Ok(Readings { memory: memory.ok(), server: answers, unread_addresses: unread, readers: Map::new() })
    }

    /// A reader that is gone or that fails is left out.
    async fn ask_readers(self) -> Result<Map<String, Value>, VerifyError> {
        let mut said = Map::new();
        for step in self.readers {
            let Some(live) = self.page.tools_where(|live| live.tool.name == step.tool).pop() else {
                continue;
            };
            if let Ok(Ok(answer)) =
                VerifyError::unless_fatal(ask(self.site, self.page, &live, &self.input_of(step)).await)?
            {
                said.insert(step.tool.clone(), by_line(answer));
            }
        }
        Ok(said)
    }
}

/// A reading tool's answer out of its wrappers, or the words with which it refused.
pub(super) async fn ask(
    site: &Site<'_>,
    page: &Page,
    live: &LiveTool,
    input: &Value,
) -> Result<Result<Value, String>, VerifyError> {
    let options = TrialOptions { observing: Observing::Off, ..site.trial_options() };
    let reply = Trial::run(page, live, input, options).await?.reply;
    let reading = site.context(None).read(&live.tool, input, &reply);
    if (reading.claim == Claim::Refusal && reading.basis != ClaimBasis::Prose)
        || reply.status != Status::Completed
    {
        return Ok(Err(reply.text()));
    }
    if let Some(whole) = &reply.large_output {
        return Ok(Ok(reading_of(match unwrapped_texts(whole.as_str()).as_slice() {
            [only] if only.starts_with('"') => plain(&large::value_of(only)),
            [only] => only.to_string(),
            parts => format!("[{}]", parts.join(",")),
        })));
    }
    let mut parts = unwrapped(&reply.output);
    Ok(Ok(if parts.len() == 1 { parts.remove(0) } else { parts.into() }))
}

/// The JSON in a text, unless it has none or is large. The judge takes a large text for what it holds.
pub(super) fn reading_of(text: String) -> Value {
    let parsed = (!large::is_large(&text)).then(|| serde_json::from_str(&text).ok()).flatten();
    parsed.unwrap_or(text.into())
}

/// In an answer that is text, each line is a record.
fn by_line(answer: Value) -> Value {
    match answer.as_str() {
        Some(text) if !large::is_large(text) => text.lines().collect(),
        Some(text) if !large::is_container(text) => {
            serde_json::to_string(&Vec::from_iter(text.lines())).ok().into()
        }
        _ => answer,
    }
}

/// A call of a tool that may only read: with no input, or with the values of `input` that it asks for by name.
pub(super) fn reading_step(tool: &Tool, input: &Value) -> Option<Step> {
    let Some(schema) = &tool.input_schema else { return Some(Step::new(&tool.name, json!({}))) };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let given: Option<Map<String, Value>> =
        required.map(|name| Some((name.into(), input.get(name)?.clone()))).collect();
    let given = Value::Object(given?);
    Schema::compile(schema).ok()?.accepts(&given).then(|| Step::new(&tool.name, given))
}
