//! Any result in the one shape that every file format is written from.

mod audit;
mod grid;
mod runs;

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Environment, Outcome, Source, TestOutcome};

pub(crate) use self::grid::Grid;
use crate::relay_eval::RelayEval;
use crate::{Project, Report, changes};

const SHOWN_VALUE: usize = 2000;

pub(crate) struct Digest {
    /// Such as `audit`.
    pub command: String,
    pub subject: String,
    pub outcome: Outcome,
    /// The outcome in words, and its tone.
    pub verdict: (String, Tone),
    /// The date, the seed and the versions.
    pub facts: Vec<(&'static str, String)>,
    pub figures: Vec<Figure>,
    pub seconds: f64,
    pub warnings: Vec<String>,
    pub grids: Vec<Grid>,
    pub items: Vec<Item>,
}

pub(crate) struct Figure {
    pub count: usize,
    pub label: &'static str,
    pub tone: Tone,
}

impl Figure {
    /// The label as it reads after the count.
    pub fn words(&self) -> String {
        let (noun, rest) = self.label.split_once(' ').unwrap_or((self.label, ""));
        let noun = noun.strip_suffix('s').filter(|_| self.count == 1).unwrap_or(noun);
        format!("{noun} {rest}").trim_end().into()
    }
}

/// The gravest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tone {
    Bad,
    Warning,
    Doubt,
    Note,
    #[default]
    Good,
}

impl Tone {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Doubt => "doubt",
            Self::Note => "note",
            Self::Good => "good",
        }
    }
}

/// A finding, a verdict, a test or a case.
#[derive(Default)]
pub(crate) struct Item {
    pub tone: Tone,
    /// Such as `error` or `passed`.
    pub label: String,
    /// `None` for one that only sums others up, and so is no test case.
    pub outcome: Option<TestOutcome>,
    /// It is counted, and a person is shown it only in a grid.
    pub is_minor: bool,
    /// The baseline has it too.
    pub is_known: bool,
    /// The id that SARIF files it under. Empty if it is no result there.
    pub rule: String,
    /// The page, or the file of tests.
    pub suite: String,
    /// The tool or the model.
    pub group: String,
    pub title: String,
    pub message: String,
    pub source: Option<Source>,
    /// Labelled values, such as the input.
    pub values: Vec<(&'static str, String)>,
    pub calls: Vec<Call>,
    pub transcripts: Vec<Transcript>,
    /// A caption and a data URL each.
    pub pictures: Vec<(&'static str, String)>,
    pub cure: String,
    pub replay: String,
    pub milliseconds: u64,
}

/// What a call said, beside what it did.
pub(crate) struct Call {
    pub heading: String,
    pub claim: &'static str,
    pub reply: String,
    pub changes: Vec<String>,
}

pub(crate) struct Transcript {
    pub heading: String,
    pub tone: Tone,
    /// Who spoke, and what.
    pub turns: Vec<(&'static str, String)>,
}

impl Digest {
    pub fn of(report: &Report, project: &dyn Project) -> Self {
        let mut digest = match report {
            Report::Audit(report) => audit::of_audit(report),
            Report::Check(proof) => audit::of_check(proof),
            Report::Suite(report) => runs::of_suite(report, project),
            Report::Eval(report) => runs::of_eval(report, project),
            Report::Relay(report) => runs::of_relay(&RelayEval::read(report)),
        };
        let coverage = report.extent();
        match coverage.remark().map(|remark| (coverage.partial, remark)) {
            Some((true, message)) => digest.items.push(Item {
                suite: "wmcp".into(),
                title: "the whole run".into(),
                message,
                ..Item::ended(TestOutcome::Error)
            }),
            Some((false, remark)) => digest.warnings.insert(0, remark),
            None => {}
        }
        digest
    }

    fn new(command: &str, subject: String, outcome: Outcome, environment: &Environment) -> Self {
        let facts = [
            ("Date", environment.date.clone()),
            ("wmcp", environment.wmcp.clone()),
            ("Browser", environment.browser.clone().unwrap_or_default()),
            ("WebMCP draft", environment.specification.clone()),
            ("Seed", environment.seed.to_string()),
        ];
        let facts = facts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        let tone = match outcome {
            Outcome::Passed => Tone::Good,
            Outcome::Failed => Tone::Bad,
            Outcome::CouldNotTell => Tone::Doubt,
        };
        Self {
            command: command.into(),
            subject,
            outcome,
            verdict: (outcome.as_str().into(), tone),
            facts,
            figures: Vec::new(),
            seconds: 0.0,
            warnings: Vec::new(),
            grids: Vec::new(),
            items: Vec::new(),
        }
    }

    /// The items for a person, the gravest first, each with its place among all.
    pub fn listed(&self) -> Vec<(usize, &Item)> {
        let mut listed: Vec<(usize, &Item)> =
            self.items.iter().enumerate().filter(|(_, item)| !item.is_minor).collect();
        listed.sort_by_key(|(_, item)| item.tone);
        listed
    }
}

impl Item {
    fn ended(outcome: TestOutcome) -> Self {
        let (tone, label) = match outcome {
            TestOutcome::Passed => (Tone::Good, "passed"),
            TestOutcome::Failed => (Tone::Bad, "failed"),
            TestOutcome::Error => (Tone::Doubt, "could not tell"),
            TestOutcome::Skipped => (Tone::Note, "skipped"),
        };
        Self { tone, label: label.into(), outcome: Some(outcome), ..Self::default() }
    }

    /// All of its evidence as plain lines.
    pub fn details(&self) -> String {
        let values = self.values.iter().map(|(label, value)| (*label, value.clone()));
        let calls = self.calls.iter().flat_map(|call| {
            let changes = call.changes.iter().map(|change| ("changed", change.clone()));
            [("call", call.heading.clone()), ("reply", format!("{} ({})", call.reply, call.claim))]
                .into_iter()
                .chain(changes)
        });
        let turns = self
            .transcripts
            .iter()
            .filter(|run| run.tone != Tone::Good)
            .take(1)
            .flat_map(|run| run.turns.clone());
        values
            .chain(calls)
            .chain(turns)
            .map(|(label, text)| format!("{label:8} {text}"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Call {
    fn of(heading: String, result: &CallResult) -> Self {
        Self {
            heading: format!("{heading}: {}", result.reply.status.as_str()),
            claim: result.claim.as_str(),
            reply: clip(&result.reply.text(), SHOWN_VALUE),
            changes: changes::listed(result),
        }
    }
}

fn shown(value: &Value) -> String {
    clip(&plain(value), SHOWN_VALUE)
}

fn figures<const N: usize>(figures: [(usize, &'static str, Tone); N]) -> Vec<Figure> {
    figures.into_iter().map(|(count, label, tone)| Figure { count, label, tone }).collect()
}
