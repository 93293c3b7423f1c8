//! The calls that are judged, and the trials that were made to understand them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wmcp_types::{CallResult, StateChange};

use super::advice::Advice;
use super::contrast::Witness;
use super::doubt::{Doubt, unfinished};
use super::verdict::Verdict;
use super::{once, retry, server};
use crate::observer::Noise;
use crate::outcome::{Outcome, state_of};
use crate::state::{Edit, Kind, Role, Source};

/// What the judge needs to know next. All but the first are answered on a twin page that sends nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    /// What goes on changing with no call.
    Rest,
    /// What the page's other tools change, those that may only read first.
    Others,
    /// What the same calls change, with the readers that were proved asked around each.
    Replay,
    /// What one call with this input changes.
    Vary(Value),
}

pub(super) type Asked<T> = Result<T, Question>;

#[derive(Debug, Clone)]
pub struct Case {
    /// One call, or the same call twice.
    pub calls: Vec<Outcome>,
    answers: Vec<(Question, Vec<Outcome>)>,
    pub(super) witnesses: Vec<Witness>,
}

impl Case {
    pub(super) fn of_one(call: Outcome) -> Self {
        Self { calls: vec![call], answers: Vec::new(), witnesses: Vec::new() }
    }

    pub fn of(mut calls: Vec<Outcome>, noise: &Noise) -> Self {
        if calls.len() == 2 {
            let second = calls.remove(1).following(&calls[0], noise);
            calls.push(second);
        }
        Self { calls, answers: Vec::new(), witnesses: Vec::new() }
    }

    /// The verdict, or what must be known first.
    pub fn judge(&self) -> Result<Verdict, Question> {
        if let Some(doubt) = self.calls.iter().find_map(unfinished) {
            return Ok(doubt.into());
        }
        server::rule_out_noise(self)?;
        if self.calls.len() == 2 { retry::judge(self) } else { once::judge(self) }
    }

    /// No trials mean that the question could not be answered.
    pub fn answer(&mut self, question: Question, trials: Vec<Outcome>) {
        if question == Question::Others {
            self.witnesses = Witness::all(&trials, self.first());
        }
        self.answers.push((question, trials));
    }

    /// The verdict if no more can be found out.
    pub fn verdict(&mut self) -> Verdict {
        loop {
            match self.judge() {
                Ok(verdict) => return verdict,
                Err(question) => self.answer(question, Vec::new()),
            }
        }
    }

    /// Each call as the public JSON has it.
    pub fn results(&self, verdict: &Verdict) -> Vec<CallResult> {
        let mut results = Vec::new();
        for (number, call) in self.calls.iter().enumerate() {
            let mut result = CallResult { state: self.state(number), ..call.result() };
            if verdict.doubt() == Some(&Doubt::MemoryOutOfReach) {
                result.unobserved.push("the tools reach more code than is followed into memory".into());
            }
            results.push(result);
        }
        results
    }

    /// The records that a call changed, as far as the trials have told them from the rest.
    pub fn state(&self, call: usize) -> Vec<StateChange> {
        let acts = self.known_acts(call);
        let has_data = acts.iter().any(|edit| edit.is_data() && !edit.is_obscure());
        let has_plain = acts.iter().any(|edit| !edit.is_obscure());
        state_of(
            acts.into_iter()
                .filter(|edit| if edit.is_obscure() { !has_plain } else { edit.is_data() || !has_data }),
        )
    }

    /// Whether the judge has asked for a trial on a twin, and got none.
    pub fn lacks_trials(&self) -> bool {
        self.answers.iter().any(|(question, trials)| *question != Question::Rest && trials.is_empty())
    }

    /// Whether the second call added a record, and the first set nothing that then stayed as it was.
    pub fn adds_again(&self) -> bool {
        let is_state = |edit: &&Edit| self.role(edit) == Role::State || edit.holds_input;
        let is_set_once = |act: &Edit| {
            act.is_named && act.kind() == Kind::Set && !self.edits(1).any(|later| later.overlaps(act))
        };
        let has_new_answer = self.calls[1].writes().any(|write| write.after["status"] == 201);
        (has_new_answer || self.known_acts(1).iter().any(|edit| edit.kind() == Kind::Added))
            && !self.edits(0).filter(is_state).any(is_set_once)
    }

    /// Whether the tool was seen to act on some other input.
    pub fn has_acting_variant(&self) -> bool {
        let variants = self.answers.iter().filter(|(question, _)| matches!(question, Question::Vary(_)));
        variants
            .flat_map(|(_, trials)| trials)
            .flat_map(|trial| &trial.edits)
            .any(|edit| self.role(edit) == Role::State)
    }

    pub(super) fn first(&self) -> &Outcome {
        &self.calls[0]
    }

    /// `None` until the question is answered.
    pub fn known(&self, question: &Question) -> Option<&[Outcome]> {
        self.answers.iter().find(|(asked, _)| asked == question).map(|(_, trials)| trials.as_slice())
    }

    pub(super) fn ask(&self, question: Question) -> Asked<&[Outcome]> {
        self.known(&question).ok_or(question)
    }

    /// The first call as it went on a twin, unless it went otherwise there.
    pub(super) fn replay(&self) -> Asked<Option<&Outcome>> {
        // Readers must be proved first, unless the call has shown where the state is.
        if !self.first().edits.iter().any(|edit| edit.role == Role::State && edit.is_data()) {
            self.ask(Question::Others)?;
        }
        self.ask(Question::Replay)?;
        Ok(self.replayed(0))
    }

    fn replayed(&self, call: usize) -> Option<&Outcome> {
        let replays = self.known(&Question::Replay)?;
        let went_alike =
            replays.iter().zip(&self.calls).all(|(replay, own)| replay.reading.claim == own.reading.claim);
        replays.get(call).filter(|_| went_alike)
    }

    /// A call's own edits, and those that only the readers of its twin saw.
    pub(super) fn edits(&self, call: usize) -> impl Iterator<Item = &Edit> {
        let own = &self.calls[call].edits;
        let is_new = move |edit: &&Edit| {
            edit.source == Source::Reader && own.iter().all(|known| known.root != edit.root)
        };
        self.replayed(call).into_iter().flat_map(|replay| &replay.edits).filter(is_new).chain(own)
    }

    pub(super) fn known_acts(&self, call: usize) -> Vec<&Edit> {
        self.acts_among(self.edits(call))
    }

    /// Those that may be state, the most telling first.
    pub(super) fn acts_among<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Vec<&'e Edit> {
        let mut acts: Vec<&Edit> = edits.into_iter().filter(|edit| self.role(edit) >= Role::Likely).collect();
        acts.sort_by_key(|edit| edit.rank());
        acts
    }

    pub(super) fn doubtful(&self, doubt: Doubt) -> Verdict {
        Verdict::Inconclusive(doubt, Some(Advice::about(self)))
    }
}
