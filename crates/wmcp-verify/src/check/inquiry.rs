//! Makes the calls of a check with every source read, and then the trials that the judge asks for.
//!
//! Those trials run on twins: new pages in the same known state, which are sealed, so that they write to no server.

use std::time::{Duration, Instant};

use serde_json::Value;
use wmcp_browser::{LiveTool, Page, Settling};
use wmcp_judge::check::{Case, Question, Verdict};
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::{Recording, TapeEntry};
use wmcp_judge::state::Readings;
use wmcp_types::net::any_is_remote;
use wmcp_types::{Step, Tier, Tool};

use super::others::OtherSteps;
use super::sources::{MAX_READERS, Sources, reading_step};
use super::trials::Trials;
use super::twin::Twin;
use crate::error::VerifyError;
use crate::trial::{Captures, KnownState, Site, TrialOptions, now};

/// For a whole check, the loading of its pages aside. No trial begins that is likely to end later.
const BUDGET: Duration = Duration::from_secs(12);
/// No further twin is opened once their loading has taken this long.
const LOADING_BUDGET: Duration = Duration::from_secs(30);
const MAX_TWINS: usize = 10;
const TWINS_IN_HASTE: usize = 5;
const COSTLY_TWINS: usize = 2;
/// A trial's call gets this long, or twice what the call under check took.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a server gets to finish what it has accepted.
const SERVER_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Inquiry<'a> {
    site: &'a Site<'a>,
    page: &'a Page,
    step: &'a Step,
    options: TrialOptions,
    /// The state that the first call meets and what the page captured in it, unless no new page can be brought there.
    state: Option<(KnownState, Captures)>,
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
    spare: Option<Twin>,
    opened: Instant,
    /// How long the last call on the page itself took, with its readings.
    call_time: Duration,
    loading: Duration,
    twins: usize,
    max_twins: usize,
}

impl<'a> Inquiry<'a> {
    /// Reads the page before its first call.
    pub async fn open(
        site: &'a Site<'a>,
        page: &'a Page,
        step: &'a Step,
        options: TrialOptions,
        state: Option<(KnownState, Captures)>,
    ) -> Result<Self, VerifyError> {
        let tool = site.resolve(page, step).await?;
        let (opened, url) = (Instant::now(), page.url());
        let may_call = |live: &LiveTool| {
            let hints = live.tool.annotations;
            (hints.read_only_hint || !any_is_remote(&[&site.options.url, &url, &live.origin]))
                && !hints.consequential_hint
                && !site.options.skipped.contains(&live.tool.name)
        };
        let others: Vec<Tool> = page
            .tools_where(|live| live.tool.name != step.tool && may_call(live))
            .into_iter()
            .map(|live| live.tool)
            .collect();
        let state = state.filter(|_| may_call(&tool));

        let mut inquiry = Self {
            site,
            page,
            step,
            options,
            first_readings: Sources::new(site, page, &[]).read_before(&tool).await?,
            state,
            tool,
            others,
            own_readers: Vec::new(),
            proved_readers: Vec::new(),
            latest: None,
            spare: None,
            opened,
            call_time: Duration::ZERO,
            loading: Duration::ZERO,
            twins: 0,
            max_twins: MAX_TWINS,
        };
        inquiry.own_readers = inquiry.choose_own_readers().await?;
        inquiry.latest = inquiry.own_readers.is_empty().then(|| inquiry.first_readings.clone());
        Ok(inquiry)
    }

    /// What cannot be done again on a twin must be read on the page itself.
    async fn choose_own_readers(&mut self) -> Result<Vec<Step>, VerifyError> {
        let Readings { memory, server, .. } = &self.first_readings;
        if self.state.is_some() && memory.as_ref().is_some_and(|memory| !memory.may_use_server) {
            return Ok(Vec::new());
        }
        let marked = self.others.iter().filter(|other| other.annotations.read_only_hint);
        let marked: Vec<Step> =
            marked.filter_map(|other| reading_step(other, &self.step.input)).take(MAX_READERS).collect();
        let unmarked = OtherSteps::of_readers(&self.others, &self.step.input);
        let has_own_requests = server.keys().any(|address| address.starts_with("http"));
        if !marked.is_empty() || has_own_requests || unmarked.is_empty() {
            return Ok(marked);
        }
        let Ok(Some(twin)) = VerifyError::unless_fatal(self.twin().await)? else { return Ok(Vec::new()) };
        let sources = Sources { may_fetch: true, ..Sources::on_twin(self.site, &twin, &[]) };
        let trials = unmarked.call(sources, self.twin_options(Duration::ZERO), Duration::ZERO).await;
        twin.page.close().await;
        Ok(trials?.proved_readers())
    }

    /// `took` is what the call under check took.
    fn twin_options(&self, took: Duration) -> TrialOptions {
        let timeout = TRIAL_TIMEOUT.max(2 * took);
        TrialOptions { settling: Settling::Throwaway, timeout, extra_wait: Duration::ZERO, ..self.options }
    }

    fn own_sources(&self) -> Sources<'_> {
        Sources::new(self.site, self.page, &self.own_readers)
    }

    /// Makes the call under check, on the page itself.
    pub async fn call(&mut self) -> Result<Outcome, VerifyError> {
        let (started, before) = (Instant::now(), self.latest.take());
        let recording = self.own_sources().record(self.step, self.options, before).await?;
        self.call_time = started.elapsed();
        // Readers must be asked again before the rest is read.
        let after = recording
            .readings
            .as_ref()
            .filter(|_| self.own_readers.is_empty())
            .map(|readings| readings[1].clone());
        let outcome = self.site.judge(self.page, recording, None);
        self.latest = after.filter(|_| outcome.landing.is_none() && outcome.is_still_offered);
        Ok(outcome)
    }

    /// For an audit, which has many checks to make.
    pub fn in_haste(self, is_page_costly: bool) -> Self {
        Self { max_twins: if is_page_costly { COSTLY_TWINS } else { TWINS_IN_HASTE }, ..self }
    }

    pub async fn conclude(mut self, calls: Vec<Outcome>) -> Result<(Case, Verdict), VerifyError> {
        let mut case = Case::of(calls, &self.site.noise);
        loop {
            let question = match case.judge() {
                Ok(verdict) => {
                    if let Some(twin) = self.spare {
                        twin.page.close().await;
                    }
                    return Ok((case, verdict));
                }
                Err(question) => question,
            };
            let found = VerifyError::unless_fatal(self.answer(&question, &case.calls).await)?;
            let trials = found.unwrap_or_default();
            // The trials that are compared with each other must have the same readers.
            if question == Question::Others && case.known(&Question::Replay).is_none() {
                self.proved_readers = trials.proved_readers();
            }
            self.site.save(|| TapeEntry::Answer(question.clone(), trials.taped));
            case.answer(question, trials.outcomes);
        }
    }

    async fn answer(&mut self, question: &Question, calls: &[Outcome]) -> Result<Trials, VerifyError> {
        if *question == Question::Rest {
            let mut trials = Trials::default();
            trials.add(self.site, self.rest(calls).await?);
            return Ok(trials);
        }
        let cost = self.call_time * if *question == Question::Replay { calls.len() as u32 } else { 1 };
        let is_late = self.opened.elapsed() + cost > BUDGET + self.loading;
        if self.state.is_none() || is_late || calls.iter().any(has_used_server) {
            return Ok(Trials::default());
        }
        self.page.hold_frames(true).await;
        let trials = self.on_twin(question, calls).await;
        self.page.hold_frames(false).await;
        trials
    }

    async fn on_twin(&mut self, question: &Question, calls: &[Outcome]) -> Result<Trials, VerifyError> {
        let Some(twin) = self.twin().await? else { return Ok(Trials::default()) };
        let options = self.twin_options(calls[0].took);
        let trials = match question {
            Question::Vary(input) => self.repeat(&twin, input, 1, options).await,
            Question::Replay => self.repeat(&twin, &self.step.input, calls.len(), options).await,
            _ => {
                let steps = OtherSteps::of(&self.others, &calls[0], &self.first_readings);
                steps.call(Sources::on_twin(self.site, &twin, &[]), options, self.call_time).await
            }
        };
        if trials.as_ref().is_ok_and(Trials::left_page_untouched) {
            twin.page.hold_frames(true).await;
            self.spare = Some(twin);
        } else {
            twin.page.close().await;
        }
        trials
    }

    /// `None` if there can be no more.
    async fn twin(&mut self) -> Result<Option<Twin>, VerifyError> {
        let is_affordable = self.twins < self.max_twins && self.loading < LOADING_BUDGET;
        if let Some(spare) = self.spare.take() {
            spare.page.hold_frames(false).await;
            return Ok(Some(spare));
        }
        let Some((state, own)) = self.state.as_ref().filter(|_| is_affordable) else { return Ok(None) };
        let started = Instant::now();
        let twin = self.site.twin(state).await.map(|(page, captures)| Twin::new(page, own, &captures));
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
        twin: &Twin,
        input: &Value,
        times: usize,
        options: TrialOptions,
    ) -> Result<Trials, VerifyError> {
        let sources = Sources::on_twin(self.site, twin, &self.proved_readers);
        let (step, home) = (self.step.with_input(input.clone()), twin.page.url());
        let mut trials = Trials::default();
        for _ in 0..times {
            self.site.return_to(&twin.page, &home, &step.tool).await?;
            if has_used_server(trials.add(self.site, sources.record(&step, options, None).await?)) {
                return Ok(Trials::default());
            }
        }
        Ok(trials)
    }
}

/// Such a call cannot be made again without a write that nobody asked for.
fn has_used_server(call: &Outcome) -> bool {
    call.changes().iter().any(|change| change.tier == Tier::Sent && change.write)
        || !call.observation.served.is_empty()
}
