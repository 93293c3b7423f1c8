//! The digests of tests and evals.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexSet;
use serde_json::{Value, json};
use wmcp_types::json::plain;
use wmcp_types::{
    CaseResult, Environment, EvalReport, EvalRun, Failure, Outcome, Source, SuiteKind, SuiteReport,
    TestOutcome, TestResult, Turn,
};

use super::grid::Cell;
use super::{Call, Digest, Figure, Grid, Item, Tone, Transcript, figures, shown};
use crate::{Project, words};

fn counts(passed: usize, failed: usize, errors: usize, skipped: usize) -> Vec<Figure> {
    figures([
        (passed, "passed", Tone::Good),
        (failed, "failed", Tone::Bad),
        (errors, "could not tell", Tone::Doubt),
        (skipped, "skipped", Tone::Note),
    ])
}

/// An item with what its failure says. `line` is the test's own.
fn with_failure(
    outcome: TestOutcome,
    failure: Option<&Failure>,
    file: &str,
    line: Option<u64>,
    project: &dyn Project,
) -> Item {
    let failure = failure.cloned().unwrap_or_default();
    let compared = failure
        .comparison
        .iter()
        .flat_map(|both| [("expected", shown(&both.expected)), ("actual", shown(&both.actual))]);
    let step = (!failure.step.is_empty()).then(|| ("step", failure.step.clone()));
    let png = failure.screenshot.and_then(|file| project.png(&file));
    Item {
        suite: file.into(),
        message: failure.message,
        source: Some(Source {
            file: file.into(),
            line: failure.line.or(line).and_then(|line| line.try_into().ok()),
            column: None,
        }),
        values: step
            .into_iter()
            .chain(compared)
            .chain(failure.page_errors.into_iter().map(|error| ("page", error)))
            .collect(),
        pictures: png
            .iter()
            .map(|png| ("When it failed", format!("data:image/png;base64,{}", STANDARD.encode(png))))
            .collect(),
        ..Item::ended(outcome)
    }
}

fn rule_if_failed(outcome: TestOutcome, rule: &str) -> String {
    if outcome == TestOutcome::Failed { rule.into() } else { String::new() }
}

pub(super) fn of_suite(report: &SuiteReport, project: &dyn Project) -> Digest {
    let targets: IndexSet<&str> = report.tests.iter().map(|test| test.target.as_str()).collect();
    let command = if report.kind == SuiteKind::Smoke { "eval smoke" } else { "test" };
    let (mut digest, summary) = (
        Digest::new(command, Vec::from_iter(targets).join(", "), report.outcome(), &report.environment),
        &report.summary,
    );
    let has_both = report.tests.iter().any(|test| test.runtime != report.tests[0].runtime);
    let item = |test: &TestResult| Item {
        rule: rule_if_failed(test.outcome, "test-failed"),
        group: test.file.clone(),
        title: if has_both {
            format!("{} ({})", test.name, test.runtime.as_str())
        } else {
            test.name.clone()
        },
        calls: test
            .calls
            .iter()
            .map(|call| Call::of(format!("{} {}", call.tool, shown(&call.input)), &call.result))
            .collect(),
        milliseconds: test.duration_ms,
        ..with_failure(test.outcome, test.failure.as_ref(), &test.file, test.line, project)
    };
    (digest.figures, digest.seconds) =
        (counts(summary.passed, summary.failed, summary.errors, summary.skipped), summary.seconds);
    digest.items = report.tests.iter().map(item).collect();
    digest.warnings = report
        .disagreements
        .iter()
        .map(|both| {
            format!("The runtimes disagree on {}. Native: {}. Mock: {}", both.test, both.native, both.mock)
        })
        .collect();
    digest
}

pub(super) fn of_eval(report: &EvalReport, project: &dyn Project) -> Digest {
    let command = format!("eval {}", plain(&json!(report.kind)));
    let (mut digest, summary) = (
        Digest::new(&command, report.target.clone(), report.outcome(), &report.environment),
        &report.summary,
    );
    digest.facts.push(("Models", report.models.join(", ")));
    let helpers = [("User", "userModel"), ("Judge", "judgeModel")]
        .into_iter()
        .filter_map(|(label, field)| Some((label, report.config[field].as_str()?.to_owned())));
    digest.facts.extend(helpers.chain(report.replayed.clone().map(|folder| ("Replayed from", folder))));
    digest.facts.push(("Tokens", format!("{} in, {} out", summary.tokens.input, summary.tokens.output)));
    (digest.figures, digest.seconds, digest.warnings) = (
        counts(summary.passed, summary.failed, summary.errors, summary.skipped),
        summary.seconds,
        report.warnings.clone(),
    );
    let mut grid = Grid::new("Pass rates", "Case", "Runs passed, with the 95% interval");
    for (index, case) in report.cases.iter().enumerate() {
        let item = of_case(case, report, project);
        let interval = case
            .interval
            .zip(case.summary.pass_rate)
            .map(|([low, high], rate)| [low, rate, high].map(|share| (share * 100.0).round() as u8));
        let place = crate::terminal::place(&case.file, case.line);
        grid.put(
            (case.name.clone(), place),
            &case.model,
            Cell {
                tone: item.tone,
                text: words::rate(case),
                hint: item.label.clone(),
                item: Some(index),
                interval,
            },
        );
        digest.items.push(item);
    }
    digest.grids.push(grid);
    digest
}

fn of_case(case: &CaseResult, report: &EvalReport, project: &dyn Project) -> Item {
    let outcome = case.outcome(report.min_pass_rate);
    let telling = case.runs.iter().find(|run| run.outcome == outcome);
    let item =
        with_failure(outcome, telling.and_then(|run| run.failure.as_ref()), &case.file, case.line, project);
    let kind =
        telling.and_then(|run| run.category).map(|kind| format!("{}: ", kind.as_words())).unwrap_or_default();
    Item {
        rule: rule_if_failed(outcome, "eval-failed"),
        group: case.model.clone(),
        title: if report.models.len() > 1 {
            format!("{} ({})", case.name, case.model)
        } else {
            case.name.clone()
        },
        message: format!("{}. {kind}{}", words::rate(case), item.message).trim().into(),
        transcripts: case.runs.iter().enumerate().map(transcript).collect(),
        milliseconds: (case.summary.seconds * 1000.0) as u64,
        ..item
    }
}

fn transcript((index, run): (usize, &EvalRun)) -> Transcript {
    let Item { tone, label, .. } = Item::ended(run.outcome);
    let turn = |turn: &Turn| match turn {
        Turn::Setup { tool, arguments, .. } => vec![("set-up", format!("{tool} {}", shown(arguments)))],
        Turn::User { text } => vec![("user", text.clone())],
        Turn::Model { text } => vec![("model", text.clone())],
        Turn::Call { tool, arguments, result, effects } => {
            let changes = effects.iter().flatten().map(|effect| ("changed", words::effect(effect)));
            [("call", format!("{tool} {}", shown(arguments))), ("result", shown(result))]
                .into_iter()
                .chain(changes)
                .collect()
        }
    };
    let ending = run.failure.iter().map(|failure| ("why", failure.message.clone())).chain(
        run.verdict
            .iter()
            .filter(|verdict| verdict.passed)
            .map(|verdict| ("judge", verdict.reasoning.clone())),
    );
    let label = run.category.map_or(label, |kind| kind.as_words().into());
    let heading = format!(
        "Run {}: {label}, {} tokens, {:.1} s",
        index + 1,
        run.tokens.input + run.tokens.output,
        run.duration_ms as f64 / 1000.0
    );
    Transcript { heading, tone, turns: run.transcript.iter().flat_map(turn).chain(ending).collect() }
}

pub(super) fn of_relay(report: &Value) -> Digest {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let results = report["score"]["results"].as_array().or(report["results"].as_array());
    let item = |result: &Value| {
        let list =
            |list: &Value| list.as_array().into_iter().flatten().map(plain).collect::<Vec<_>>().join("; ");
        let (outcome, message) = match result["success"] == true {
            true => (TestOutcome::Passed, String::new()),
            false if result["scoredSuccess"] == true => (
                TestOutcome::Error,
                format!("the records cannot decide {}", list(&result["unscoredCriteria"])),
            ),
            false if result["error"].is_string() && result["phases"].is_null() => {
                (TestOutcome::Error, text(&result["error"]))
            }
            false => (TestOutcome::Failed, list(&result["score"]["reasons"]) + &text(&result["error"])),
        };
        let values = ["goal", "intent", "query", "rank", "phases"]
            .into_iter()
            .filter_map(|field| Some((field, shown(result.get(field)?))))
            .collect();
        Item {
            rule: rule_if_failed(outcome, "eval-failed"),
            suite: "relay".into(),
            title: text(&result["id"]),
            message,
            values,
            milliseconds: result["durationMs"].as_f64().unwrap_or_default() as u64,
            ..Item::ended(outcome)
        }
    };
    let items: Vec<Item> = results.into_iter().flatten().map(item).collect();
    let count = |outcome| items.iter().filter(|item| item.outcome == Some(outcome)).count();
    let (passed, failed, errors) =
        (count(TestOutcome::Passed), count(TestOutcome::Failed), count(TestOutcome::Error));
    let outcome = if errors > 0 || items.is_empty() {
        Outcome::CouldNotTell
    } else if failed > 0 {
        Outcome::Failed
    } else {
        Outcome::Passed
    };
    let outcome = wmcp_types::Coverage::of(report).outcome().unwrap_or(outcome);
    let environment = Environment {
        wmcp: text(&report["wmcp"]),
        date: text(&report["startedAt"]),
        specification: text(&report["specification"]),
        ..Environment::default()
    };
    let mut digest = Digest::new("eval", "the relay".into(), outcome, &environment);
    digest.facts.extend(
        [("Model", text(&report["model"])), ("Agent", text(&report["harness"]))]
            .into_iter()
            .filter(|(_, name)| !name.is_empty()),
    );
    Digest {
        figures: counts(passed, failed, errors, 0),
        seconds: report["durationMs"].as_f64().unwrap_or_default() / 1000.0,
        items,
        ..digest
    }
}
