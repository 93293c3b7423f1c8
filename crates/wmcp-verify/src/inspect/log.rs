//! Every call on an inspected page, and all that the person did between them.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;
use wmcp_types::{CallResult, Status, Step};

/// A call of the page's that is noticed this soon after a load, a gesture or another call is taken to be its work.
const AFTERMATH: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Maker {
    Person,
    Model,
    /// The page itself, or any other client of the browser.
    Page,
}

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    /// From 0.
    pub id: usize,
    pub by: Maker,
    #[serde(flatten)]
    pub step: Step,
    /// `None` until its first reply.
    pub result: Option<CallResult>,
    /// Of the log, when this last changed.
    pub revision: u64,
}

impl Entry {
    pub(super) fn is_waiting(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.reply.status == Status::AwaitingUser)
    }
}

#[derive(Debug, Clone)]
pub(super) enum Happening {
    Began(usize),
    Ended(usize),
    /// As a step of a test.
    Person(Value),
}

#[derive(Debug)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub revision: u64,
    /// What a test must do again. It leaves out the calls that the page will make again by itself.
    pub(super) happenings: Vec<Happening>,
    latest_cause: Instant,
}

impl Default for Log {
    fn default() -> Self {
        Self { entries: Vec::new(), revision: 0, happenings: Vec::new(), latest_cause: Instant::now() }
    }
}

impl Log {
    pub(super) fn begin(&mut self, by: Maker, step: Step) -> usize {
        let id = self.entries.len();
        let has_cause = self.latest_cause.elapsed() < AFTERMATH
            || self.entries.iter().any(|entry| entry.by != Maker::Page && entry.result.is_none());
        if by != Maker::Page || !has_cause {
            self.happenings.push(Happening::Began(id));
        }
        self.revision += 1;
        self.entries.push(Entry { id, by, step, result: None, revision: self.revision });
        id
    }

    pub(super) fn answer(&mut self, id: usize, result: CallResult) {
        self.revision += 1;
        let entry = &mut self.entries[id];
        entry.result = Some(result);
        entry.revision = self.revision;
        if entry.by != Maker::Page {
            self.latest_cause = Instant::now();
        }
        let is_kept = self.happenings.iter().any(|one| matches!(one, Happening::Began(own) if *own == id));
        self.happenings.extend((is_kept && !entry.is_waiting()).then_some(Happening::Ended(id)));
    }

    /// A step that goes on from the last takes its place: more text in one field, or one more click in a row.
    pub(super) fn person_did(&mut self, step: Value) {
        self.latest_cause = Instant::now();
        let goes_on = |last: &mut Happening| {
            let Happening::Person(last) = last else { return false };
            let is_same = |verb: &str| {
                step[verb].is_string() && (&last[verb], &last["nth"]) == (&step[verb], &step["nth"])
            };
            is_same("fill") || (is_same("click") && step.get("times").is_some())
        };
        self.happenings.pop_if(goes_on);
        self.happenings.push(Happening::Person(step));
    }
}
