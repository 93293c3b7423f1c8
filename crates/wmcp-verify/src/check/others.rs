//! Calls a page's other tools on a twin, to show what changes with any call.

use std::time::{Duration, Instant};

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::state::{Readings, is_id_name};
use wmcp_schema::{Clues, Fill, InputMaker, Picks, Schema, verbs};
use wmcp_types::json::empty_object;
use wmcp_types::{Step, Tool, large};

use super::sources::{MAX_READERS, Sources, reading_step};
use super::trials::Trials;
use crate::error::VerifyError;
use crate::trial::TrialOptions;

const BUDGET: Duration = Duration::from_secs(4);
const MAX_WRITERS: usize = 5;
/// No further tool is called once so many have acted.
const ENOUGH_ACTS: usize = 3;

pub(super) struct OtherSteps {
    /// Calls of the tools that may only read.
    readers: Vec<Step>,
    /// Those that destroy come last.
    writers: Vec<Step>,
}

impl OtherSteps {
    /// `input` is that of the call under check.
    pub fn of_readers(tools: &[Tool], input: &Value) -> Self {
        let mut readers: Vec<&Tool> = tools.iter().filter(|tool| verbs::may_only_read(tool)).collect();
        readers.sort_by_key(|tool| !tool.annotations.read_only_hint);
        let readers = readers.into_iter().filter_map(|tool| reading_step(tool, input));
        Self { readers: readers.take(MAX_READERS).collect(), writers: Vec::new() }
    }

    /// The inputs of those that write are made from the app's data.
    pub fn of(tools: &[Tool], call: &Outcome, readings: &Readings) -> Self {
        let mut writers: Vec<&Tool> = tools.iter().filter(|tool| !verbs::may_only_read(tool)).collect();
        writers.sort_by_key(|tool| {
            (verbs::risk(&tool.name).is_some(), verbs::changing_verb(&tool.name).is_none())
        });

        let mut clues = Clues::default();
        for (name, data) in
            readings.server.iter().chain(readings.memory.iter().flat_map(|memory| &memory.variables))
        {
            match data.as_str().filter(|text| large::is_large(text)) {
                Some(text) => clues.read(name, &large::outline(text)),
                None => clues.read(name, data),
            }
        }
        let working_input = call.state_changes().any(|edit| edit.is_named).then_some(&call.input);
        let writers = writers.into_iter().filter_map(|tool| writing_step(tool, &clues, working_input));
        Self { writers: writers.take(MAX_WRITERS).collect(), ..Self::of_readers(tools, &call.input) }
    }

    pub fn is_empty(&self) -> bool {
        self.readers.is_empty() && self.writers.is_empty()
    }

    /// One after the other. Each is expected to take `call_time`.
    pub async fn call(
        &self,
        sources: Sources<'_>,
        options: TrialOptions,
        call_time: Duration,
    ) -> Result<Trials, VerifyError> {
        let Sources { site, page: twin, .. } = sources;
        let last_start = Instant::now() + BUDGET.saturating_sub(call_time).max(call_time);
        let (mut trials, mut latest, mut acts) = (Trials::default(), None, 0);
        for (position, step) in self.readers.iter().chain(&self.writers).enumerate() {
            if acts == ENOUGH_ACTS || Instant::now() > last_start {
                break;
            }
            if twin.tools_where(|live| live.tool.name == step.tool).is_empty() {
                continue;
            }
            let Ok(recording) = VerifyError::unless_fatal(sources.record(step, options, latest).await)?
            else {
                break;
            };
            latest = recording.readings.as_ref().map(|readings| readings[1].clone());
            let trial = trials.add(site, recording);
            if trial.reply.navigation.is_some() || trial.ends_search() {
                trials.drop_last();
                break;
            }
            let has_acted = !trial.is_refusal() && trial.state_changes().next().is_some();
            acts += usize::from(position >= self.readers.len() && has_acted);
        }
        Ok(trials)
    }
}

/// An id is hard to guess, so those of an input that has picked a record are used again.
fn writing_step(tool: &Tool, clues: &Clues, working_input: Option<&Value>) -> Option<Step> {
    let schema = Schema::compile(tool.input_schema.as_ref().unwrap_or(&empty_object())).ok()?;
    let maker = InputMaker { tool, schema: &schema, clues, seed: 0, today: jiff::Zoned::now().date() };
    let mut made = maker.make(Fill::All, &Picks::new())?.input;
    for (name, value) in made.as_object_mut().into_iter().flatten() {
        if let Some(id) = working_input.and_then(|input| input.get(name)).filter(|_| is_id_name(name)) {
            *value = id.clone();
        }
    }
    Some(Step { submit: true, ..Step::new(&tool.name, made) })
}
