//! What `wmcp test` and `wmcp eval smoke` share: a browser, a rig for each file and runtime, and the report.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wmcp_browser::{Browser, BrowserOptions};
use wmcp_report::terminal;
use wmcp_types::{
    Coverage, Environment, Failure, NOT_FINISHED, Outcome, Runtime, Status, SuiteKind, SuiteReport,
    TestOutcome, TestResult,
};
use wmcp_verify::audit::AuditTarget;
use wmcp_verify::scenario::{Origin, Rig, RigOptions, Stop};

use crate::cli::{Common, RuntimeArg, SuiteArgs};
use crate::error::CliError;
use crate::files;
use crate::output::{self, Progress};
use crate::setup::{DEFAULT_TIMEOUT, Setup};
use crate::shard::{Share, is_ours, page_of};
use crate::signals::unless_interrupted;

pub const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);

/// A test or an eval case.
pub trait Runnable {
    fn name_and_line(&self) -> (&str, Option<u64>);
    fn needs_effects(&self) -> bool;
    async fn run(&self, rig: &Rig<'_>, origin: Origin<'_>, seed: u64) -> TestResult;
}

/// Those of one file that share a target.
pub struct Group<T> {
    pub file: String,
    pub target: String,
    pub items: Vec<T>,
}

pub struct Suite<'a> {
    pub kind: SuiteKind,
    pub seed: u64,
    pub args: &'a SuiteArgs,
    pub common: &'a Common,
    pub setup: &'a Setup<'a>,
}

fn rig_options(args: &SuiteArgs, common: &Common, needs_effects: bool) -> RigOptions {
    RigOptions {
        jobs: args.jobs.map(usize::from),
        isolation: args.isolation.into(),
        patience: common.timeout.map_or(DEFAULT_PATIENCE, Duration::from_millis),
        needs_effects,
        screenshots: true,
    }
}

impl Suite<'_> {
    pub async fn run<T: Runnable>(&self, mut groups: Vec<Group<T>>) -> Result<Outcome, CliError> {
        let Self { args, common, setup, .. } = self;
        let started = Instant::now();
        crate::reports::check(&args.reports)?;
        groups.iter_mut().for_each(|group| {
            group.items.retain(|item| crate::cli::chooses(&args.filters, item.name_and_line().0))
        });
        groups.retain(|group| !group.items.is_empty());
        if groups.is_empty() {
            return Err(CliError::NothingChosen);
        }
        let runtimes: &[Runtime] = match common.runtime {
            RuntimeArg::Native => &[Runtime::Native],
            RuntimeArg::Mock => &[Runtime::Mock],
            RuntimeArg::Both => &[Runtime::Native, Runtime::Mock],
        };
        let (mut targets, mut options) = (Vec::new(), setup.browser_options([]));
        for group in &groups {
            targets.push(super::copy::open(&group.target, setup, DEFAULT_TIMEOUT, &mut options).await?);
        }
        let rounds = rounds(&groups, targets.iter().map(|(_, target)| target), runtimes, args.shard);
        let browser = Browser::start(BrowserOptions { copy_profile: true, ..options }).await?;
        let (shots, progress) = (RefCell::new(Screenshots::new(&args.output_dir)), Progress::new());
        let play = async {
            for round in rounds.iter().filter(|round| !round.slots.is_empty()) {
                self.play(round, &browser, &shots, &progress).await;
            }
        };
        let partial = unless_interrupted(play).await.is_none() || !browser.is_alive();
        drop(progress);

        let positions = rounds.iter().flat_map(|round| &round.slots).map(|slot| slot.position).collect();
        let plan: Vec<(String, Vec<&str>)> = groups
            .iter()
            .map(|group| {
                (page_of(&group.target), group.items.iter().map(|item| item.name_and_line().0).collect())
            })
            .collect();
        let environment = Environment {
            browser: Some(browser.version().into()),
            seed: self.seed,
            isolation: args.isolation.into(),
            ..super::environment(Vec::new())
        };
        let mut report = SuiteReport::new(
            self.kind,
            environment,
            rounds.into_iter().flat_map(Round::results).collect(),
            started.elapsed().as_secs_f64(),
        );
        report.coverage = Coverage {
            partial,
            shard: args.shard.map(|share| share.record(&(plan, runtimes, self.seed), positions)),
        };
        output::print_either(common.json, &report, &terminal::suite(&report, args.verbose));
        browser.close().await;
        crate::reports::save(&args.reports, &report)?;
        Ok(report.outcome())
    }

    async fn play<T: Runnable>(
        &self,
        round: &Round<'_, T>,
        browser: &Browser,
        shots: &RefCell<Screenshots<'_>>,
        progress: &Progress,
    ) {
        let (origin, mut site) = (round.origin, round.target.site.clone());
        (site.access.runtime, site.confirmed) = (origin.runtime, self.args.yes);
        let options =
            rig_options(self.args, self.common, round.slots.iter().any(|slot| slot.item.needs_effects()));
        let rig = match Rig::open(browser, site, options).await.map_err(Stop::from) {
            Ok(rig) => rig,
            Err(stop) => {
                return round
                    .slots
                    .iter()
                    .for_each(|slot| drop(slot.result.set(slot.stopped(origin, stop.clone()))));
            }
        };
        let run = async |slot: &Slot<'_, T>| {
            let mut test = slot.item.run(&rig, origin, self.seed).await;
            // The system may have ended the renderer for reasons of its own.
            if test.outcome == TestOutcome::Failed
                && test.calls.iter().any(|call| call.result.reply.status == Status::Crashed)
            {
                progress.say(&format!("the page crashed, so {} runs again", test.name));
                test = slot.item.run(&rig, origin, self.seed).await;
            }
            progress.say(&format!("{} {}", test.outcome.as_str(), test.name));
            let name = format!(
                "{} {} {}",
                Path::new(&test.file).file_stem().unwrap_or_default().display(),
                test.name,
                origin.runtime.as_str()
            );
            test.failure.iter_mut().for_each(|failure| shots.borrow_mut().save(&name, failure));
            slot.result.get_or_init(|| test);
        };
        rig.each(&round.slots, run, |()| {}).await;
    }
}

/// This shard's tests of one group, under one runtime.
struct Round<'a, T> {
    origin: Origin<'a>,
    target: &'a AuditTarget,
    slots: Vec<Slot<'a, T>>,
}

struct Slot<'a, T> {
    item: &'a T,
    /// Among the results of the whole run.
    position: usize,
    result: OnceCell<TestResult>,
}

/// A test stays in one shard under both runtimes, which are compared.
fn rounds<'a, T>(
    groups: &'a [Group<T>],
    targets: impl Iterator<Item = &'a AuditTarget>,
    runtimes: &[Runtime],
    share: Option<Share>,
) -> Vec<Round<'a, T>> {
    let (mut rounds, mut earlier) = (Vec::new(), 0);
    for (group, target) in groups.iter().zip(targets) {
        for (turn, &runtime) in runtimes.iter().enumerate() {
            let first = earlier * runtimes.len() + turn * group.items.len();
            let ours = group.items.iter().enumerate().filter(|(index, _)| is_ours(share, earlier + index));
            let slots = ours
                .map(|(index, item)| Slot { item, position: first + index, result: OnceCell::new() })
                .collect();
            rounds.push(Round {
                origin: Origin { file: &group.file, target: &target.name, runtime },
                target,
                slots,
            });
        }
        earlier += group.items.len();
    }
    rounds
}

impl<T: Runnable> Slot<'_, T> {
    fn stopped(&self, origin: Origin<'_>, stop: Stop) -> TestResult {
        let (name, line) = self.item.name_and_line();
        origin.stopped(name, line, stop)
    }
}

impl<T: Runnable> Round<'_, T> {
    fn results(self) -> Vec<TestResult> {
        let result = |mut slot: Slot<'_, T>| {
            slot.result.take().unwrap_or_else(|| slot.stopped(self.origin, Stop::error(NOT_FINISHED)))
        };
        self.target.replay.secrets().redact_report(self.slots.into_iter().map(result).collect())
    }
}

pub struct Screenshots<'a> {
    folder: &'a Path,
    saved: Vec<PathBuf>,
}

impl<'a> Screenshots<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, saved: Vec::new() }
    }

    /// A picture that cannot be saved changes no result.
    pub fn save(&mut self, name: &str, failure: &mut Failure) {
        let Some(image) = failure.image.take().and_then(|image| STANDARD.decode(image).ok()) else { return };
        let words: Vec<&str> = name
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let stem = words.join("-").to_lowercase();
        let stem = &stem[..stem.floor_char_boundary(150)];
        let named = |number: usize| {
            self.folder.join(if number == 1 { format!("{stem}.png") } else { format!("{stem}-{number}.png") })
        };
        let path = (1..).map(named).find(|path| !self.saved.contains(path)).unwrap_or_default();
        match files::write(&path, &image) {
            Ok(()) => failure.screenshot = Some(path.display().to_string()),
            Err(error) => output::note(&terminal::warning(&error.to_string())),
        }
        self.saved.push(path);
    }
}
