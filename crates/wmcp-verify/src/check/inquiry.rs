//! Makes the calls of a check with every source read, and then the trials that the judge asks for.
//!
//! Those trials run on twins: new pages in the same known state, which are sealed, so that they write to no server.

use std::time::{Duration, Instant};

use serde_json::Value;
use wmcp_browser::{LiveTool, Page, Settling};
use wmcp_judge::check::{Case, Question, Verdict, proved_readers};
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::{Recording, TapeEntry};
use wmcp_judge::state::{Edit, Readings};
use wmcp_schema::{Clues, Fill, InputMaker, Picks, Schema, verbs};
use wmcp_types::net::is_loopback;
use wmcp_types::{Step, Tier, Tool};

use super::sources::{MAX_READERS, Sources, reading_step};
use crate::error::VerifyError;
use crate::trial::{KnownState, Site, TrialOptions, now};

/// For a whole check, the loading of its pages aside. No trial begins that is likely to end later.
const BUDGET: Duration = Duration::from_secs(12);
/// For the calls of other tools.
const OTHERS_BUDGET: Duration = Duration::from_secs(4);
/// No further twin is opened once their loading has taken this long.
const LOADING_BUDGET: Duration = Duration::from_secs(30);
const MAX_TWINS: usize = 10;
/// A trial's call gets this long, or twice what the call under check took.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// How many other tools that write are called, and how many of them need to be accepted.
const OTHER_WRITERS: (usize, usize) = (5, 3);
/// How long a server gets to finish what it has accepted.
const SERVER_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Inquiry<'a> {
    site: &'a Site<'a>,
    page: &'a Page,
    step: &'a Step,
    options: TrialOptions,
    /// The state that the first call meets, unless no new page can be brought into it.
    state: Option<KnownState>,
    tool: LiveTool,
    /// The tools that the page had before the first call, and that may be called unasked.
    others: Vec<Tool>,
    /// Those that are asked on the page itself, and those that a twin has proved.
    own_readers: Vec<Step>,
    proved_readers: Vec<Step>,
    first_readings: Readings,
    /// What was read last, if nothing has been called since.
    latest: Option<Readings>,
    /// A twin on which calls have only been refused.
    spare: Option<Page>,
    opened: Instant,
    /// How long the last call on the page itself took, with its readings.
    call_time: Duration,
    loading: Duration,
    twins: usize,
}

impl<'a> Inquiry<'a> {
    /// Reads the page before its first call.
    pub async fn open(
        site: &'a Site<'a>,
        page: &'a Page,
        step: &'a Step,
        options: TrialOptions,
        state: Option<KnownState>,
    ) -> Result<Self, VerifyError> {
        let tool = site.resolve(page, step).await?;
        let opened = Instant::now();
        let is_remote =
            [&site.options.url, &page.url()].iter().any(|url| url.starts_with("http") && !is_loopback(url));
        let may_call = |live: &LiveTool| {
            let hints = live.tool.annotations;
            let is_local = !is_remote && (!live.origin.starts_with("http") || is_loopback(&live.origin));
            (hints.read_only_hint || is_local)
                && !hints.consequential_hint
                && !site.options.skipped.contains(&live.tool.name)
        };
        let others: Vec<Tool> = page
            .tools_where(|live| live.tool.name != step.tool && may_call(live))
            .into_iter()
            .map(|live| live.tool)
            .collect();
        let state = state.filter(|_| may_call(&tool));

        let mut readings = Sources { site, page, readers: &[] }.read_before(&tool).await?;
        // What cannot be done again on a twin must be read now.
        let may_use_server = readings.memory.as_ref().is_none_or(|memory| memory.may_use_server);
        let mut own_readers = Vec::new();
        if state.is_none() || may_use_server {
            let marked = others.iter().filter(|other| other.annotations.read_only_hint);
            own_readers.extend(marked.filter_map(|other| reading_step(other, &step.input)).take(MAX_READERS));
        }
        if !own_readers.is_empty() {
            readings = Sources { site, page, readers: &own_readers }.read_before(&tool).await?;
        }
        Ok(Self {
            site,
            page,
            step,
            options,
            state,
            tool,
            others,
            own_readers,
            proved_readers: Vec::new(),
            latest: Some(readings.clone()),
            first_readings: readings,
            spare: None,
            opened,
            call_time: Duration::ZERO,
            loading: Duration::ZERO,
            twins: 0,
        })
    }

    fn own_sources(&self) -> Sources<'_> {
        Sources { site: self.site, page: self.page, readers: &self.own_readers }
    }

    /// Makes the call under check, on the page itself.
    pub async fn call(&mut self) -> Result<Outcome, VerifyError> {
        let (started, before) = (Instant::now(), self.latest.take());
        let recording = self.own_sources().record(self.step, self.options, before).await?;
        self.call_time = started.elapsed();
        Ok(self.site.judge(self.page, recording, None))
    }

    pub async fn conclude(mut self, calls: Vec<Outcome>) -> Result<(Case, Verdict), VerifyError> {
        let mut case = Case::of(calls, &self.site.noise);
        let mut has_replayed = false;
        loop {
            let question = match case.judge() {
                Ok(verdict) => {
                    if let Some(twin) = self.spare {
                        twin.close().await;
                    }
                    return Ok((case, verdict));
                }
                Err(question) => question,
            };
            let recordings =
                VerifyError::unless_fatal(self.answer(&question, &case.calls).await)?.unwrap_or_default();
            self.site.save(|| TapeEntry::Answer(question.clone(), recordings.clone()));
            let trials: Vec<Outcome> = recordings.into_iter().map(|recording| self.read(recording)).collect();
            if question == Question::Others && !has_replayed {
                let proved = proved_readers(&trials).into_iter();
                self.proved_readers =
                    proved.map(|trial| Step::new(&trial.tool.name, trial.input.clone())).collect();
            }
            // The trials that are compared with each other must have the same readers.
            has_replayed |= question == Question::Replay;
            case.answer(question, trials);
        }
    }

    fn read(&self, recording: Recording) -> Outcome {
        Outcome::of(recording, self.site.context(None))
    }

    async fn answer(
        &mut self,
        question: &Question,
        calls: &[Outcome],
    ) -> Result<Vec<Recording>, VerifyError> {
        if *question == Question::Rest {
            return Ok(vec![self.rest(calls).await?]);
        }
        let cost = self.call_time * if *question == Question::Replay { calls.len() as u32 } else { 1 };
        let is_late = self.opened.elapsed() + cost > BUDGET + self.loading;
        if self.state.is_none() || is_late || calls.iter().any(has_used_server) {
            return Ok(Vec::new());
        }
        self.page.hold_frames(true).await;
        let recordings = self.on_twin(question, calls).await;
        self.page.hold_frames(false).await;
        recordings
    }

    async fn on_twin(
        &mut self,
        question: &Question,
        calls: &[Outcome],
    ) -> Result<Vec<Recording>, VerifyError> {
        let Some(twin) = self.twin().await? else { return Ok(Vec::new()) };
        let timeout = TRIAL_TIMEOUT.max(2 * calls[0].took);
        let options = TrialOptions {
            settling: Settling::Throwaway,
            timeout,
            extra_wait: Duration::ZERO,
            ..self.options
        };
        let recordings = match question {
            Question::Vary(input) => self.repeat(&twin, input, 1, options).await,
            Question::Replay => self.repeat(&twin, &self.step.input, calls.len(), options).await,
            _ => self.call_others(&twin, options).await,
        };
        let is_untouched = |recording: &Recording| {
            let trial = self.read(recording.clone());
            trial.is_refusal()
                && trial.reply.navigation.is_none()
                && trial.state_changes().all(Edit::is_tally)
        };
        if recordings
            .as_ref()
            .is_ok_and(|recordings| recordings.last().is_some() && recordings.iter().all(is_untouched))
        {
            twin.hold_frames(true).await;
            self.spare = Some(twin);
        } else {
            twin.close().await;
        }
        recordings
    }

    /// `None` if there can be no more.
    async fn twin(&mut self) -> Result<Option<Page>, VerifyError> {
        let is_affordable = self.twins < MAX_TWINS && self.loading < LOADING_BUDGET;
        if let Some(spare) = self.spare.take() {
            spare.hold_frames(false).await;
            return Ok(Some(spare));
        }
        let Some(state) = self.state.as_ref().filter(|_| is_affordable) else { return Ok(None) };
        let started = Instant::now();
        let twin = self.site.twin(state).await;
        self.twins += 1;
        self.loading += started.elapsed();
        if twin.is_err() {
            self.state = None;
        }
        twin.map(Some)
    }

    /// The page itself, left alone.
    async fn rest(&self, calls: &[Outcome]) -> Result<Recording, VerifyError> {
        let sources = self.own_sources();
        let before =
            match calls.last().map(Outcome::last_readings).filter(|_| calls.iter().any(has_used_server)) {
                Some(readings) => {
                    tokio::time::sleep(SERVER_PATIENCE).await;
                    readings
                }
                None => sources.read_before(&self.tool).await?,
            };
        let mut observed = self.page.idle().await?;
        // With no call, it makes no difference whose work a change is.
        for frame in observed.after.iter_mut().flat_map(|after| &mut after.frames) {
            frame.background = Default::default();
        }
        let after = sources.read_after(&self.tool, &before).await?;
        Ok(Recording {
            observed,
            readings: Some(Box::new([before, after])),
            ended_at: now(),
            ..Recording::default()
        })
    }

    async fn repeat(
        &self,
        twin: &Page,
        input: &Value,
        times: usize,
        options: TrialOptions,
    ) -> Result<Vec<Recording>, VerifyError> {
        let sources = Sources { site: self.site, page: twin, readers: &self.proved_readers };
        let (step, home) = (self.step.with_input(input.clone()), twin.url());
        let mut recordings = Vec::new();
        for _ in 0..times {
            self.site.return_to(twin, &home, &step.tool).await?;
            let recording = sources.record(&step, options, None).await?;
            if has_used_server(&self.read(recording.clone())) {
                return Ok(Vec::new());
            }
            recordings.push(recording);
        }
        Ok(recordings)
    }

    /// One after the other, on one twin.
    async fn call_others(&self, twin: &Page, options: TrialOptions) -> Result<Vec<Recording>, VerifyError> {
        let sources = Sources { site: self.site, page: twin, readers: &[] };
        let (readers, writers) = self.other_steps();
        let (started, reader_count) = (Instant::now(), readers.len());
        let (mut recordings, mut accepted) = (Vec::<Recording>::new(), 0);
        for (position, step) in readers.into_iter().chain(writers).enumerate() {
            if accepted == OTHER_WRITERS.1
                || started.elapsed() + self.call_time > OTHERS_BUDGET.max(2 * self.call_time)
            {
                break;
            }
            if twin.tools_where(|live| live.tool.name == step.tool).is_empty() {
                continue;
            }
            let latest =
                recordings.last().and_then(|last| last.readings.as_ref()).map(|readings| readings[1].clone());
            let Ok(recording) = VerifyError::unless_fatal(sources.record(&step, options, latest).await)?
            else {
                break;
            };
            let trial = self.read(recording.clone());
            if trial.reply.navigation.is_some() || trial.ends_search() {
                break;
            }
            accepted += usize::from(
                position >= reader_count && !trial.is_refusal() && trial.state_changes().next().is_some(),
            );
            recordings.push(recording);
        }
        Ok(recordings)
    }

    /// Calls of the tools that may only read, and of the others, those that destroy last.
    fn other_steps(&self) -> (Vec<Step>, Vec<Step>) {
        let (mut readers, mut writers): (Vec<&Tool>, Vec<&Tool>) = self
            .others
            .iter()
            .partition(|tool| tool.annotations.read_only_hint || verbs::only_reads(&tool.name));
        readers.sort_by_key(|tool| !tool.annotations.read_only_hint);
        writers.sort_by_key(|tool| {
            (verbs::risk(&tool.name).is_some(), verbs::changing_verb(&tool.name).is_none())
        });

        let mut clues = Clues::default();
        let Readings { server, memory, .. } = &self.first_readings;
        for (name, data) in server.iter().chain(memory.iter().flat_map(|memory| &memory.variables)) {
            clues.read(name, data);
        }
        let writing_step = |tool: &Tool| {
            let schema =
                Schema::compile(tool.input_schema.as_ref().unwrap_or(&wmcp_types::json::empty_object()))
                    .ok()?;
            let maker = InputMaker {
                tool,
                schema: &schema,
                clues: &clues,
                seed: 0,
                today: jiff::Zoned::now().date(),
            };
            Some(Step { submit: true, ..Step::new(&tool.name, maker.make(Fill::All, &Picks::new())?.input) })
        };
        (
            readers
                .into_iter()
                .filter_map(|tool| reading_step(tool, &self.step.input))
                .take(MAX_READERS)
                .collect(),
            writers.into_iter().filter_map(writing_step).take(OTHER_WRITERS.0).collect(),
        )
    }
}

/// Such a call cannot be made again without a write that nobody asked for.
fn has_used_server(call: &Outcome) -> bool {
    call.changes().iter().any(|change| change.tier == Tier::Sent && change.write)
        || !call.observation.served.is_empty()
}
