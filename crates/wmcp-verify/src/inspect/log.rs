//! Every call on an inspected page, and the scenario that makes them again.

use serde::Serialize;
use serde_json::{Value, json};
use wmcp_types::{CallResult, Claim, Status, Step};

use crate::scenario::{call_step, escaped};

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
    fn is_waiting(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.reply.status == Status::AwaitingUser)
    }
}

#[derive(Debug, Clone)]
enum Happening {
    Began(usize),
    Ended(usize),
    /// What a person did while a call waited, as a step.
    Person(Value),
}

#[derive(Debug, Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub revision: u64,
    happenings: Vec<Happening>,
}

impl Log {
    pub(super) fn begin(&mut self, by: Maker, step: Step) -> usize {
        let id = self.entries.len();
        self.revision += 1;
        self.entries.push(Entry { id, by, step, result: None, revision: self.revision });
        self.happenings.push(Happening::Began(id));
        id
    }

    pub(super) fn answer(&mut self, id: usize, result: CallResult) {
        self.revision += 1;
        let entry = &mut self.entries[id];
        entry.result = Some(result);
        entry.revision = self.revision;
        self.happenings.extend((!entry.is_waiting()).then_some(Happening::Ended(id)));
    }

    /// Kept only while a call is open. At other times, a person's act may be what made a logged call.
    pub(super) fn person_did(&mut self, step: Value) {
        let is_open = |entry: &Entry| entry.result.is_none() || entry.is_waiting();
        self.happenings.extend(self.entries.iter().any(is_open).then_some(Happening::Person(step)));
    }

    /// One test that expects each call to end as it did. Outputs are left out, since they hold times and ids.
    pub fn scenario(&self, target: &str) -> Value {
        let (mut steps, mut happenings) = (Vec::new(), self.happenings.iter().peekable());
        let status = |id: usize| self.entries[id].result.as_ref().map(|result| result.reply.status);
        let expecting = |mut step: Value, id: usize| {
            step["expect"] = json!({"status": status(id)});
            let claim = self.entries[id]
                .result
                .as_ref()
                .map(|result| result.claim)
                .filter(|claim| *claim != Claim::Unclear && status(id) != Some(Status::Cancelled));
            if let Some(claim) = claim {
                step["expect"]["claim"] = json!(claim);
            }
            step
        };
        let name = |id: usize| format!("call {}", id + 1);
        while let Some(happening) = happenings.next() {
            steps.push(match *happening {
                Happening::Began(id)
                    if status(id) != Some(Status::Cancelled)
                        && happenings
                            .next_if(|next| matches!(next, Happening::Ended(same) if *same == id))
                            .is_some() =>
                {
                    expecting(call_step("call", &self.entries[id].step), id)
                }
                Happening::Began(id) => {
                    let mut start = call_step("start", &self.entries[id].step);
                    start["as"] = name(id).into();
                    start
                }
                Happening::Ended(id) if status(id) == Some(Status::Cancelled) => json!({"cancel": name(id)}),
                Happening::Ended(id) => expecting(json!({"await": name(id)}), id),
                Happening::Person(ref step) => step.clone(),
            });
        }
        json!({"target": target, "tests": [{"name": "recorded in the inspector", "steps": escaped(steps.into())}]})
    }
}
