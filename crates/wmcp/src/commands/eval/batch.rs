//! Every run of every case with every model, and where their answers come from.

use std::cell::{OnceCell, RefCell};
use std::time::Instant;

use indexmap::IndexSet;
use serde_json::Value;
use wmcp_evals::model::{Cast, Model, Provider, Recording, Session, Shelf};
use wmcp_evals::{rates, runs};
use wmcp_types::{
    CaseResult, Coverage, Environment, EvalKind, EvalReport, EvalRun, EvalSummary, NOT_FINISHED,
    REPORT_VERSION, TestOutcome,
};
use wmcp_verify::Secrets;
use wmcp_verify::scenario::Stop;

use super::models::Models;
use crate::cli::{RunArgs, chooses};
use crate::commands::suite::Screenshots;
use crate::error::CliError;
use crate::output::Progress;
use crate::shard::{is_ours, page_of};

/// A case of any kind.
pub struct Entry<T> {
    pub name: String,
    pub file: String,
    pub line: Option<u64>,
    /// All that it says to a model.
    pub request: String,
    pub case: T,
}

enum Answers {
    Live { agents: Vec<Model>, user: Option<Box<Model>>, judge: Option<Box<Model>> },
    Recorded(Shelf),
}

pub struct Job {
    entry: usize,
    model: usize,
    blank: Recording,
    result: OnceCell<EvalRun>,
}

pub struct Batch<'a, T> {
    args: &'a RunArgs,
    entries: Vec<Entry<T>>,
    labels: Vec<String>,
    answers: Answers,
    pub jobs: Vec<Job>,
    pub secrets: Secrets,
    warnings: RefCell<IndexSet<String>>,
    screenshots: RefCell<Screenshots<'a>>,
    progress: Progress,
    started: Instant,
}

impl<'a, T> Batch<'a, T> {
    /// `helpers` names the models of the user and the judge.
    pub fn new(
        mut entries: Vec<Entry<T>>,
        args: &'a RunArgs,
        helpers: [Option<&str>; 2],
    ) -> Result<Self, CliError> {
        crate::reports::check(&args.reports)?;
        let (labels, answers) = answers(args, helpers)?;
        let mut keys = recording_keys(&entries);
        let mut is_chosen = entries.iter().map(|entry| chooses(&args.filters, &entry.name));
        keys.retain(|_| is_chosen.next() == Some(true));
        entries.retain(|entry| chooses(&args.filters, &entry.name));
        if entries.is_empty() {
            return Err(CliError::NothingChosen);
        }
        let mut jobs = Vec::new();
        for (entry, key) in keys.iter().enumerate().filter(|(unit, _)| is_ours(args.shard, *unit)) {
            for (model, label) in labels.iter().enumerate() {
                let recorded =
                    if let Answers::Recorded(shelf) = &answers { shelf.runs(key, label) } else { 0 };
                let runs = 1..=args.runs.map_or(recorded.max(1), usize::from);
                jobs.extend(runs.map(|run| Job {
                    entry,
                    model,
                    blank: Recording::new(key, label, run, &entries[entry].request),
                    result: OnceCell::new(),
                }));
            }
        }
        if let Some(folder) = &args.record {
            std::fs::create_dir_all(folder)
                .map_err(|source| CliError::Unwritable { name: folder.display().to_string(), source })?;
        }
        let screenshots = RefCell::new(Screenshots::new(&args.output_dir));
        Ok(Self {
            args,
            entries,
            labels,
            answers,
            jobs,
            secrets: Secrets::default(),
            warnings: RefCell::default(),
            screenshots,
            progress: Progress::new(),
            started: Instant::now(),
        })
    }

    pub fn cases(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.case)
    }

    fn session(&self, job: &Job) -> Result<Session<'_>, Stop> {
        match &self.answers {
            Answers::Recorded(shelf) => shelf
                .find(&job.blank)
                .map(|found| Session::new(None, found))
                .map_err(|error| Stop::error(error.to_string())),
            Answers::Live { agents, user, judge } => {
                let agent = &agents[job.model];
                let cast = Cast {
                    agent,
                    user: user.as_deref().unwrap_or(agent),
                    judge: judge.as_deref().unwrap_or(&agents[0]),
                };
                Ok(Session::new(Some(cast), job.blank.clone()))
            }
        }
    }

    /// The job keeps its result.
    pub async fn run(&self, job: &Job, play: impl AsyncFnOnce(&T, &mut Session<'_>) -> EvalRun) {
        let run = self.attempt(job, play).await;
        job.result.get_or_init(|| run);
    }

    async fn attempt(&self, job: &Job, play: impl AsyncFnOnce(&T, &mut Session<'_>) -> EvalRun) -> EvalRun {
        let entry = &self.entries[job.entry];
        let mut session = match self.session(job) {
            Ok(session) => session,
            Err(stop) => return runs::stopped(stop),
        };
        let mut run = play(&entry.case, &mut session).await;
        self.warnings.borrow_mut().extend(std::mem::take(&mut session.warnings));
        // A run that broke off must not replace a whole recording.
        if let Some(folder) = self.args.record.as_ref().filter(|_| run.outcome != TestOutcome::Error) {
            if let Err(error) = session.recording.save(folder, &self.secrets) {
                return runs::stopped(Stop::error(error.to_string()));
            }
            if job.blank.run == self.args.runs.map_or(1, usize::from) {
                Shelf::remove_after(folder, &job.blank);
            }
        }
        let name = format!("{} {} {}", entry.name, job.blank.model, job.blank.run);
        if let Some(failure) = run.failure.as_mut().filter(|_| run.outcome == TestOutcome::Failed) {
            self.screenshots.borrow_mut().save(&name, failure);
        }
        self.progress.say(&format!(
            "{} {} ({}, run {})",
            run.outcome.as_str(),
            entry.name,
            job.blank.model,
            job.blank.run
        ));
        run
    }

    pub fn report(
        mut self,
        kind: EvalKind,
        target: &str,
        environment: Environment,
        mut config: Value,
    ) -> EvalReport {
        let partial = self.jobs.iter().any(|job| job.result.get().is_none());
        let runs: Vec<EvalRun> = self
            .jobs
            .iter_mut()
            .map(|job| job.result.take().unwrap_or_else(|| runs::stopped(Stop::error(NOT_FINISHED))))
            .collect();
        let Self { args, labels, .. } = &self;
        let mut positions: Vec<usize> =
            self.jobs.iter().map(|job| job.entry * labels.len() + job.model).collect();
        positions.dedup();
        let plan = (
            page_of(target),
            self.entries.iter().map(|entry| &entry.name).collect::<Vec<_>>(),
            labels,
            args.runs,
            args.min_pass_rate,
        );
        let summary = EvalSummary {
            seconds: (self.started.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            ..EvalSummary::of(runs.iter())
        };
        let mut runs = runs.into_iter();
        let case = |jobs: &[Job]| {
            let (entry, runs): (_, Vec<EvalRun>) =
                (&self.entries[jobs[0].entry], runs.by_ref().take(jobs.len()).collect());
            let summary = EvalSummary::of(runs.iter());
            CaseResult {
                name: entry.name.clone(),
                file: entry.file.clone(),
                line: entry.line,
                model: labels[jobs[0].model].clone(),
                interval: rates::interval(&summary),
                summary,
                runs,
            }
        };
        let cases: Vec<CaseResult> = self
            .jobs
            .chunk_by(|one, other| (one.entry, one.model) == (other.entry, other.model))
            .map(case)
            .collect();
        (config["model"], config["runs"], config["maxSteps"]) = (
            labels.join(", ").into(),
            cases.first().map(|case| case.runs.len()).into(),
            args.max_steps.into(),
        );
        (config["outputDir"], config["backend"]) = (
            args.output_dir.display().to_string().into(),
            args.asking.backend.as_deref().unwrap_or("vercel").into(),
        );
        self.secrets.redact_report(EvalReport {
            version: REPORT_VERSION,
            kind,
            environment,
            coverage: Coverage { partial, shard: args.shard.map(|share| share.record(&plan, positions)) },
            target: target.into(),
            models: labels.clone(),
            replayed: args.replay.as_ref().map(|folder| folder.display().to_string()),
            min_pass_rate: args.min_pass_rate,
            summary,
            results: rates::peer_results(kind, &cases),
            cases,
            warnings: self.warnings.take().into_iter().collect(),
            config,
        })
    }
}

/// Each name, with a number where an earlier case has it too.
fn recording_keys<T>(entries: &[Entry<T>]) -> Vec<String> {
    let key = |(index, entry): (usize, &Entry<T>)| match entries[..index]
        .iter()
        .filter(|earlier| earlier.name == entry.name)
        .count()
    {
        0 => entry.name.clone(),
        earlier => format!("{} ({})", entry.name, earlier + 1),
    };
    entries.iter().enumerate().map(key).collect()
}

fn answers(args: &RunArgs, [user, judge]: [Option<&str>; 2]) -> Result<(Vec<String>, Answers), CliError> {
    if let Some(folder) = &args.replay {
        let shelf = Shelf::open(folder)?;
        let is_named = |label: &str, name: &String| {
            label == name || Provider::split(label).is_some_and(|(_, model)| model == name)
        };
        let recorded = shelf.models();
        if let Some(name) =
            args.models.iter().find(|name| !recorded.iter().any(|label| is_named(label, name)))
        {
            return Err(CliError::malformed(
                "--replay",
                format!("it has no answers of {name}"),
                format!("It has those of {}", recorded.join(", ")),
            ));
        }
        let labels = recorded
            .into_iter()
            .filter(|label| args.models.is_empty() || args.models.iter().any(|name| is_named(label, name)));
        return Ok((labels.collect(), Answers::Recorded(shelf)));
    }
    let models = Models::new(&args.asking)?;
    let names =
        args.models.iter().map(|name| Some(name.as_str())).chain(args.models.is_empty().then_some(None));
    let (mut agents, mut labels) =
        (names.map(|name| models.open(name)).collect::<Result<Vec<_>, _>>()?, IndexSet::new());
    agents.retain(|agent| labels.insert(agent.label()));
    let helper = |name: Option<&str>| name.map(|name| models.open(Some(name)).map(Box::new)).transpose();
    Ok((labels.into_iter().collect(), Answers::Live { agents, user: helper(user)?, judge: helper(judge)? }))
}
