//! The calls of a check, and its proof.

use serde_json::{Map, Value};
use wmcp_browser::{BrowserError, LiveTool, Page, Settling};
use wmcp_judge::check::{self as judge, Advice, Measured, Verdict};
use wmcp_judge::observer::is_write;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::recording::TapeEntry;
use wmcp_types::{
    CallResult, CheckVerdict, Effect, Environment, Mode, Proof, Screenshots, Status, Step, ToolSurface,
};

use super::inquiry::Inquiry;
use super::module::ModuleHost;
use super::options::{CheckOptions, Observer};
use super::watch;
use crate::error::VerifyError;
use crate::trial::{Pool, Site, TrialOptions};

/// A check on `page` as it is, after the clicks of `options`. A page that `is_new` has had only the site's set-up calls.
pub(crate) async fn check_on(
    pool: &mut Pool<'_>,
    page: &Page,
    options: &CheckOptions,
    settling: Settling,
    is_new: bool,
) -> Result<Proof, VerifyError> {
    let browser = pool.site.browser;
    let clicks: Vec<Step> = options.clicks.iter().map(Step::clicking).collect();
    let mut captures = pool.site.captures.clone();
    pool.site.perform(page, &clicks, &mut captures).await?;
    let step = options.step.with_input(captures.fill(&options.step.input));
    let options = &CheckOptions { step, ..options.clone() };
    let mut found = [pool.site.resolve(page, &options.step).await?];
    crate::definition::locate(page, &mut found).await;
    let [LiveTool { tool, .. }] = found;
    let registered = page.tools().into_iter().map(|live| live.tool.name).collect();
    pool.site.learn_noise(page).await?;
    let host = match &options.observer {
        Observer::Module { source, .. } => Some(ModuleHost::load(browser, source).await?),
        _ => None,
    };
    let site = &pool.site;
    let CheckOptions { accept_dialogs, extra_wait, .. } = *options;
    let trial = TrialOptions { settling, accept_dialogs, extra_wait, ..site.trial_options() };
    let inquiry = match options.observer {
        Observer::Automatic => {
            let state = is_new.then(|| (site.start.then(&clicks), captures));
            Some(Inquiry::open(site, page, &options.step, trial, state).await?)
        }
        _ => None,
    };
    let mut run = Run { site, page, options, trial, inquiry, host, home: page.url() };

    let picture = async || if options.screenshots { page.display().thumbnail().await } else { None };
    let before = picture().await;
    let since = page.timeline().now();
    let (outcomes, readings) = run.calls().await?;
    site.check_session(page, since, options.mode == Mode::Once).await?;
    let screenshots = before.zip(picture().await).map(|(before, after)| Screenshots { before, after });
    let no_ack = judge::unless_ack_dropped(&outcomes).filter(|_| options.drop_ack);
    let Judged { verdict, calls, states } = run.judge(outcomes, readings).await?;
    let verdict = no_ack.map_or(verdict, CheckVerdict::from);
    Ok(Proof {
        version: wmcp_types::REPORT_VERSION,
        url: pool.site.options.url.clone(),
        tool: tool.name,
        input: options.step.input.clone(),
        mode: options.mode,
        chrome_version: browser.version().rsplit('/').next().unwrap_or_default().into(),
        tool_surface: ToolSurface {
            registered,
            description: tool.description,
            input_schema: tool.input_schema,
            annotations: tool.annotations,
        },
        before: states[0].clone(),
        between: (states.len() > 2).then(|| states[1].clone()),
        after: states[states.len() - 1].clone(),
        effects: calls.iter().flat_map(|call| call.effects.clone()).collect(),
        state: calls.iter().flat_map(|call| call.state.clone()).collect(),
        calls,
        verdict,
        generated_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        environment: Environment { browser: Some(browser.version().into()), ..Environment::default() },
        source: tool.source,
        original_source: None,
        source_map: tool.source_map,
        replay: None,
        screenshots,
    })
}

struct Run<'a> {
    site: &'a Site<'a>,
    page: &'a Page,
    options: &'a CheckOptions,
    trial: TrialOptions,
    /// For the automatic observer.
    inquiry: Option<Inquiry<'a>>,
    host: Option<ModuleHost>,
    /// Where the tool lives.
    home: String,
}

struct Judged {
    verdict: CheckVerdict,
    calls: Vec<CallResult>,
    /// What the observer held before the first call, and after each.
    states: Vec<Value>,
}

impl Run<'_> {
    /// The outcome of each call, and what a named observer read before the first and after each.
    async fn calls(&mut self) -> Result<(Vec<Outcome>, Vec<Value>), VerifyError> {
        let Self { site, page, options, .. } = *self;
        let mut readings = Vec::from_iter(self.read("before").await?);
        if options.drop_ack {
            let (input, noise) = (options.step.input.clone(), site.noise.clone());
            page.faults().drop_next_ack(move |request| is_write(request, &input, &noise)).await?;
        }
        let mut outcomes = vec![self.call().await?];
        readings.extend(self.read("after").await?);
        if options.mode == Mode::Retry {
            site.return_to(page, &self.home, &options.step.tool).await?;
            outcomes.push(self.call().await?);
            readings.extend(self.read("after").await?);
        }
        Ok((outcomes, readings))
    }

    async fn call(&mut self) -> Result<Outcome, VerifyError> {
        let outcome = match &mut self.inquiry {
            Some(inquiry) => inquiry.call().await?,
            None => self.site.trial(self.page, &self.options.step, self.trial, None).await?,
        };
        self.page.faults().keep_acks();
        if outcome.reply.status == Status::Crashed {
            return Err(BrowserError::PageGone.into());
        }
        Ok(outcome)
    }

    async fn read(&self, phase: &str) -> Result<Option<Value>, VerifyError> {
        let site = self.site;
        let reading = match (&self.host, &self.options.observer) {
            (Some(host), _) => host.observe(self.page, &self.options.step, phase).await?,
            (_, Observer::Watches(watches)) => watch::read_all(site, self.page, &self.home, watches).await?,
            _ => return Ok(None),
        };
        site.save(|| TapeEntry::Reading(reading.clone()));
        Ok(Some(reading))
    }

    async fn judge(mut self, outcomes: Vec<Outcome>, readings: Vec<Value>) -> Result<Judged, VerifyError> {
        match (self.inquiry.take(), &self.options.observer) {
            (Some(inquiry), _) => self.judge_by_state(inquiry, outcomes).await,
            (None, Observer::Module { expectation, .. }) => {
                Ok(as_measured(judge::by_count(&outcomes, &readings, *expectation), &outcomes, readings))
            }
            (None, observer) => {
                let watches =
                    if let Observer::Watches(watches) = observer { watches.as_slice() } else { &[] };
                watch::check_found(watches, &readings)?;
                let mut judged = as_measured(judge::by_watches(&outcomes, &readings), &outcomes, readings);
                judged.verdict.reason += &watch::never_found(watches, &judged.states);
                Ok(judged)
            }
        }
    }

    async fn judge_by_state(
        &self,
        inquiry: Inquiry<'_>,
        outcomes: Vec<Outcome>,
    ) -> Result<Judged, VerifyError> {
        let (case, mut verdict) = inquiry.conclude(outcomes).await?;
        if let Verdict::Inconclusive(_, Some(Advice(watches))) = &mut verdict {
            *watches = Vec::from_iter(watch::first_working(self.site, self.page, &self.home, watches).await?);
        }
        Ok(Judged {
            calls: case.results(&verdict),
            verdict: verdict.into(),
            states: changed_places(&case.calls),
        })
    }
}

/// A named observer's changes replace the automatic ones. The writes stay, since they say what the server answered.
fn as_measured(measured: Measured, outcomes: &[Outcome], readings: Vec<Value>) -> Judged {
    let Measured { verdict, changes, effect_delta } = measured;
    let mut calls = Vec::new();
    for (outcome, mut changes) in outcomes.iter().zip(changes) {
        changes.extend(outcome.writes().cloned());
        calls.push(CallResult { state: Vec::new(), ..outcome.result_with(&changes) });
    }
    Judged { verdict: CheckVerdict { effect_delta, ..verdict.into() }, calls, states: readings }
}

/// For the automatic observer: what went at each place that changed, then what each call put there.
fn changed_places(outcomes: &[Outcome]) -> Vec<Value> {
    let side = |outcome: &Outcome, value: fn(Effect) -> Value| -> Value {
        let effects = outcome.lasting_effects().into_iter();
        effects.map(|effect| (effect.place.clone(), value(effect))).collect::<Map<_, _>>().into()
    };
    let mut states = vec![side(&outcomes[0], |effect| effect.before)];
    states.extend(outcomes.iter().map(|outcome| side(outcome, |effect| effect.after)));
    states
}
