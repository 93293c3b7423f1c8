use std::path::{Path, PathBuf};

use serde_json::Value;
use wmcp_judge::check::{Case, Question, Verdict};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::Noise;
use wmcp_judge::outcome::{Context, Outcome};
use wmcp_judge::recording::{Recording, TapeEntry};
use wmcp_types::Mode;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tapes")
}

pub fn entries(path: &Path) -> Vec<TapeEntry> {
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    text.lines().map(|line| serde_json::from_value(wmcp_types::json::parse(line).unwrap()).unwrap()).collect()
}

#[derive(Default)]
pub struct Tape {
    pub noise: Noise,
    pub trials: Vec<Recording>,
    pub readings: Vec<Value>,
    pub answers: Vec<(Question, Vec<Recording>)>,
}

impl Tape {
    pub fn load(name: &str) -> Self {
        let mut tape = Self::default();
        for entry in entries(&folder().join(format!("{name}.jsonl"))) {
            match entry {
                TapeEntry::Idle(idle) => tape.noise.learn(&idle),
                TapeEntry::Trial(recording) => tape.trials.push(*recording),
                TapeEntry::Reading(reading) => tape.readings.push(reading),
                TapeEntry::Answer(question, trials) => tape.answers.push((question, trials)),
            }
        }
        tape
    }

    pub fn recordings(&self, tool: &str) -> Vec<Recording> {
        let found: Vec<_> = self.trials.iter().filter(|trial| trial.tool.name == tool).cloned().collect();
        assert!(!found.is_empty(), "the tape has no trial of {tool}");
        found
    }

    pub fn judge(&self, recording: Recording, accepted: Option<&Outcome>) -> Outcome {
        Outcome::of(recording, Context { noise: &self.noise, convention: &Convention::default(), accepted })
    }

    /// The check that is on the tape, or its first call alone. A question that the tape lacks goes unanswered.
    pub fn check(&self, mode: Mode) -> (Case, Verdict) {
        let outcomes =
            |trials: &[Recording]| Vec::from_iter(trials.iter().map(|trial| self.judge(trial.clone(), None)));
        let mut calls = self.trials.clone();
        calls.retain(|call| call.readings.is_some());
        calls.truncate(if mode == Mode::Once { 1 } else { 2 });
        let mut case = Case::of(outcomes(&calls), &self.noise);
        loop {
            let question = match case.judge() {
                Ok(verdict) => return (case, verdict),
                Err(question) => question,
            };
            let answer = self.answers.iter().find(|(asked, _)| *asked == question);
            case.answer(question, answer.map_or(Vec::new(), |(_, trials)| outcomes(trials)));
        }
    }

    pub fn outcomes(&self, tool: &str) -> Vec<Outcome> {
        self.recordings(tool).into_iter().map(|recording| self.judge(recording, None)).collect()
    }
}

/// The first call on the tape of a check, after `edit`.
pub fn edited(tool: &str, edit: impl FnOnce(&mut Recording)) -> Outcome {
    let tape = Tape::load(&format!("check/{tool}"));
    let mut recording = tape.recordings(tool).remove(0);
    edit(&mut recording);
    tape.judge(recording, None)
}
