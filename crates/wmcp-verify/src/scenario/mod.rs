//! Scenario tests, in which a tool's calls and a person's actions interleave. Evals drive pages through this too.

mod action;
mod cases;
mod checking;
mod document;
mod expect;
mod expectations;
mod export;
mod file;
mod forms;
mod person;
mod player;
mod runner;
mod sign_in;
mod starter;
mod step;
mod stop;
mod stubs;
mod template;
mod wanted;

use std::path::Path;
use std::time::Instant;

use wmcp_types::{TestOutcome, TestResult};

pub use self::cases::{case_step, read_case_captures, read_case_step};
pub use self::document::{BadFile, Document, Place};
pub use self::expect::hold;
pub(crate) use self::expect::{objection, unmet};
pub use self::expectations::Expectations;
pub use self::export::{Regression, expected_call, regressions, to_evals, to_scenario};
pub(crate) use self::export::{call_step, test_steps};
pub use self::file::{SCHEMA, Scenario, Test};
pub use self::player::Player;
pub use self::runner::{Runner, RunnerOptions};
pub use self::sign_in::SignInSteps;
pub use self::starter::{first_evals, first_scenario};
pub use self::step::TestStep;
pub use self::stop::Stop;
pub(crate) use self::template::escaped;
pub use self::wanted::{Answered, Wanted};
// The released names.
pub use self::{Runner as Rig, RunnerOptions as RigOptions};

/// What the results of one file share.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a str,
    pub target: &'a str,
    pub runtime: wmcp_types::Runtime,
}

impl Origin<'_> {
    /// The result of a test that never had a page.
    pub fn stopped(&self, name: &str, line: Option<u64>, stop: Stop) -> TestResult {
        TestResult { outcome: stop.outcome, failure: Some(*stop.failure), ..self.passed(name, line) }
    }

    fn passed(&self, name: &str, line: Option<u64>) -> TestResult {
        TestResult {
            name: name.into(),
            file: self.file.into(),
            line,
            target: self.target.into(),
            runtime: self.runtime,
            outcome: TestOutcome::Passed,
            duration_ms: 0,
            calls: Vec::new(),
            failure: None,
        }
    }

    /// Runs `play` on a clean page.
    pub async fn run(
        &self,
        runner: &Runner<'_>,
        name: &str,
        line: Option<u64>,
        play: impl AsyncFnOnce(&mut Player<'_>) -> Result<(), Stop>,
    ) -> TestResult {
        let started = Instant::now();
        let (ending, calls) = runner.play(play).await;
        let result = ending.map_or_else(|stop| self.stopped(name, line, stop), |()| self.passed(name, line));
        TestResult { calls, duration_ms: started.elapsed().as_millis() as u64, ..result }
    }
}

impl Test {
    pub async fn run(&self, runner: &Runner<'_>, origin: Origin<'_>) -> TestResult {
        if self.skip {
            return origin.stopped(&self.name, self.line, Stop::skipped("it is marked skip"));
        }
        let play = async |player: &mut Player<'_>| {
            player.folder = Path::new(origin.file).parent().map(Path::to_owned).unwrap_or_default();
            player.play(&self.steps).await?;
            player.hold_stubs()
        };
        origin.run(runner, &self.name, self.line, play).await
    }
}
