//! The calls of a check, and its proof.

use serde_json::{Map, Value};
use wmcp_browser::{BrowserError, Page, Settling};
use wmcp_judge::check::{self as judge, Doubt, Measured, Verdict};
use wmcp_judge::observer::is_write;
use wmcp_judge::outcome::Outcome;
use wmcp_types::{
    CallResult, CheckVerdict, Effect, Environment, Mode, Proof, Screenshots, Status, ToolSurface,
};

use super::module::ModuleHost;
use super::options::{CheckOptions, Observer};
use super::readers::ask_readers;
use super::watch;
use crate::error::VerifyError;
use crate::trial::{Action, KnownState, Pool, TrialOptions, now};

/// A check on `page` as it is, after the clicks of `options`.
pub(crate) async fn check_on(
    pool: &mut Pool<'_>,
    page: &Page,
    options: &CheckOptions,
    settling: Settling,
) -> Result<Proof, VerifyError> {
    let browser = pool.site.browser;
    let clicks: Vec<Action> = options.clicks.iter().cloned().map(Action::Click).collect();
    pool.site.perform(page, &clicks).await?;
    let tool = pool.site.resolve(page, &options.step).await?.tool;
    let registered = page.tools().into_iter().map(|live| live.tool.name).collect();
    pool.site.learn_noise(page).await?;
    let host = match &options.observer {
        Observer::Module { source, .. } => Some(ModuleHost::load(browser, source).await?),
        _ => None,
    };
    let uncalled = pool.site.start.then(clicks);
    let run = Run { pool, page, options, settling, host, home: page.url(), uncalled };

    let picture = async || if options.screenshots { page.display().thumbnail().await } else { None };
    let before = picture().await;
    let (outcomes, readings) = run.calls().await?;
    let screenshots = before.zip(picture().await).map(|(before, after)| Screenshots { before, after });
    let Judged { mut verdict, calls, states } = run.judge(&outcomes, readings).await?;
    if let Some(doubt) = judge::unless_ack_dropped(&outcomes[0]).filter(|_| options.drop_ack) {
        verdict = doubt.into();
    }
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
        calls,
        verdict,
        generated_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        environment: Environment { browser: Some(browser.version().into()), ..Environment::default() },
        source: tool.source,
        original_source: None,
        replay: None,
        screenshots,
    })
}

struct Run<'a> {
    pool: &'a Pool<'a>,
    page: &'a Page,
    options: &'a CheckOptions,
    settling: Settling,
    host: Option<ModuleHost>,
    /// Where the tool lives.
    home: String,
    /// The state that the first call met.
    uncalled: KnownState,
}

struct Judged {
    verdict: CheckVerdict,
    calls: Vec<CallResult>,
    /// What the observer held before the first call, and after each.
    states: Vec<Value>,
}

impl Run<'_> {
    /// The outcome of each call, and what a named observer read before the first and after each.
    async fn calls(&self) -> Result<(Vec<Outcome>, Vec<Value>), VerifyError> {
        let Self { page, options, .. } = *self;
        let site = &self.pool.site;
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

    async fn call(&self) -> Result<Outcome, VerifyError> {
        let CheckOptions { accept_dialogs, extra_wait, .. } = *self.options;
        let site = &self.pool.site;
        let options =
            TrialOptions { settling: self.settling, accept_dialogs, extra_wait, ..site.trial_options() };
        let outcome = site.trial(self.page, &self.options.step, options, None).await?;
        self.page.faults().keep_acks();
        if outcome.reply.status == Status::Crashed {
            return Err(BrowserError::PageGone.into());
        }
        Ok(outcome)
    }

    async fn read(&self, phase: &str) -> Result<Option<Value>, VerifyError> {
        let site = &self.pool.site;
        let reading = match (&self.host, &self.options.observer) {
            (Some(host), _) => host.observe(self.page, &self.options.step, phase).await?,
            (_, Observer::Watches(watches)) => watch::read_all(site, self.page, &self.home, watches).await?,
            _ => return Ok(None),
        };
        site.save_reading(&reading);
        Ok(Some(reading))
    }

    async fn judge(&self, outcomes: &[Outcome], readings: Vec<Value>) -> Result<Judged, VerifyError> {
        match &self.options.observer {
            Observer::Automatic => Ok(Judged {
                verdict: self.automatic_verdict(outcomes).await?.into(),
                calls: outcomes.iter().map(Outcome::result).collect(),
                states: changed_places(outcomes),
            }),
            Observer::Watches(watches) => {
                watch::check_found(watches, &readings)?;
                let mut judged = as_measured(judge::by_watches(outcomes, &readings), outcomes, readings);
                judged.verdict.reason += &watch::never_found(watches, &judged.states);
                Ok(judged)
            }
            Observer::Module { expectation, .. } => {
                Ok(as_measured(judge::by_count(outcomes, &readings, *expectation), outcomes, readings))
            }
        }
    }

    /// "Nothing changed" stands only if the page's readers agree.
    async fn automatic_verdict(&self, outcomes: &[Outcome]) -> Result<Verdict, VerifyError> {
        let verdict = match outcomes {
            [first, second] => judge::retry(first, second, &self.pool.site.noise),
            _ => judge::once(&outcomes[0]),
        };
        // A check that lost no answer has no verdict either way.
        if self.options.drop_ack || !judge::rests_on_absence(&verdict, &outcomes[0]) {
            return Ok(verdict);
        }
        Ok(self.doubt_from_readers().await?.unwrap_or(verdict))
    }

    async fn doubt_from_readers(&self) -> Result<Option<Verdict>, VerifyError> {
        let site = &self.pool.site;
        let tools: Vec<_> = self.page.tools().into_iter().map(|live| live.tool).collect();
        let Some(called) = ask_readers(site, self.page, &tools).await? else { return Ok(None) };
        let mut lease = self.pool.lease();
        let page = match self.pool.enter(&mut lease, &self.uncalled).await {
            // On an open page, what was clicked may have come with an earlier command.
            Err(VerifyError::Browser(error @ BrowserError::NotClickable(_))) => {
                return Ok(Some(Doubt::NoBaseline(error.to_string()).into()));
            }
            entered => entered?,
        };
        let uncalled = ask_readers(site, page, &tools).await?.unwrap_or_default();
        Ok(judge::doubt_from_readers(&uncalled, &called, now()))
    }
}

/// A named observer's changes replace the automatic ones. The writes stay, since they say what the server answered.
fn as_measured(measured: Measured, outcomes: &[Outcome], readings: Vec<Value>) -> Judged {
    let Measured { verdict, changes, effect_delta } = measured;
    let mut calls = Vec::new();
    for (outcome, mut changes) in outcomes.iter().zip(changes) {
        changes.extend(outcome.writes().cloned());
        calls.push(outcome.result_with(&changes));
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
