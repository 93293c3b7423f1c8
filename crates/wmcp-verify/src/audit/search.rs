//! Looks for a valid input that one tool accepts, with as many of its fields as it will take.

use std::collections::HashSet;

use serde_json::Value;
use wmcp_schema::{Choice, Clues, Draft, Fill, Picks};
use wmcp_types::Step;
use wmcp_types::json::{child_pointer, plain};
use wmcp_types::text::{clip, contains_word, words};

use super::stage::{Stage, THROWAWAY};
use super::subject::{Found, Subject};
use crate::VerifyError;
use crate::outcome::Outcome;

const FIRST_SEARCH_ATTEMPTS: usize = 10;
const LATER_SEARCH_ATTEMPTS: usize = 3;
const ATTEMPTS_PER_OPTIONAL_FIELD: usize = 3;
const MAX_OPTIONAL_ATTEMPTS: usize = 24;

pub(super) struct Search<'a, 's> {
    stage: &'a mut Stage<'s>,
    subject: &'a Subject,
    setup: Vec<Step>,
    clues: Clues,
    seed: u64,
    tried: HashSet<String>,
    /// The latest accepted outcome, or else the first.
    best: Option<Outcome>,
    /// Set by an outcome after which more calls would teach nothing.
    ended: bool,
}

impl<'a, 's> Search<'a, 's> {
    /// Updates the subject. Only the loss of the browser is an error.
    pub async fn run(
        stage: &mut Stage<'s>,
        subject: &mut Subject,
        setup: Vec<Step>,
        clues: Clues,
        seed: u64,
    ) -> Result<(), VerifyError> {
        let mut search =
            Search { stage, subject, setup, clues, seed, tried: HashSet::new(), best: None, ended: false };
        let searched = search.search().await;
        let Search { best, tried, setup, .. } = search;
        let is_first = subject.attempts == 0;
        subject.attempts += tried.len();
        if let Some(outcome) = best.filter(|outcome| is_first || outcome.is_accepted()) {
            subject.control = Some(Found { setup, outcome });
        }
        match searched {
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) if subject.control.is_none() => subject.failure = Some(error.to_string()),
            _ => {}
        }
        Ok(())
    }

    async fn search(&mut self) -> Result<(), VerifyError> {
        let Some(maker) = self.subject.maker(&self.clues, self.seed) else { return Ok(()) };
        let given = self
            .subject
            .settings
            .examples
            .iter()
            .map(|example| maker.completed(example))
            .filter(|input| maker.schema.accepts(input));
        let fullest = maker.make(Fill::All, &Picks::new()).map(|draft| draft.input);
        let mut first: Vec<Value> =
            given.chain(maker.declared_inputs()).take(FIRST_SEARCH_ATTEMPTS).collect();
        first.extend(fullest);
        let mut refusal = None;
        for input in first {
            refusal = self.attempt(input).await?.or(refusal);
            if self.is_accepted() {
                break;
            }
        }
        self.vary_required_fields(refusal).await?;
        self.add_optional_fields().await
    }

    fn is_accepted(&self) -> bool {
        self.best.as_ref().is_some_and(Outcome::is_accepted)
    }

    fn make(&self, fill: Fill, picks: &Picks) -> Option<Draft> {
        self.subject.maker(&self.clues, self.seed)?.make(fill, picks)
    }

    /// Tries an input unless it has been tried. Returns what the tool said, if it did not accept.
    async fn attempt(&mut self, input: Value) -> Result<Option<String>, VerifyError> {
        if self.ended || !self.tried.insert(input.to_string()) {
            return Ok(None);
        }
        let accepted = self.best.as_ref().filter(|best| best.is_accepted()).map(|best| &best.trial);
        let outcome = self
            .stage
            .on_clean_page(&self.setup, &self.subject.step.with_input(input), accepted, THROWAWAY)
            .await?;
        self.ended = outcome.ends_search();
        let refusal = (!outcome.is_accepted()).then(|| clip(&outcome.trial.reply.text(), 2000));
        if refusal.is_some() {
            // A refusal often lists what would have done.
            let mut advice = Clues::default();
            outcome.reply_parts().iter().for_each(|part| advice.read_lists(part));
            self.clues = advice.followed_by(&self.clues);
        }
        if refusal.is_none() || self.best.is_none() || (self.ended && !self.is_accepted()) {
            self.best = Some(outcome);
        }
        Ok(refusal)
    }

    /// Changes the fields that the last refusal speaks of, or all of them if it names none.
    async fn vary_required_fields(&mut self, mut refusal: Option<String>) -> Result<(), VerifyError> {
        let limit = if self.subject.attempts == 0 { FIRST_SEARCH_ATTEMPTS } else { LATER_SEARCH_ATTEMPTS };
        let mut picks = Picks::new();
        let mut advised = HashSet::new();
        for _ in 0..limit * 2 {
            let Some(draft) = self
                .make(Fill::Required, &picks)
                .filter(|_| !self.is_accepted() && self.tried.len() <= limit)
            else {
                break;
            };
            refusal = self.attempt(draft.input).await?.or(refusal);
            let said = refusal.as_deref().unwrap_or_default();
            let open: Vec<&Choice> = draft
                .choices
                .iter()
                .filter(|choice| picks.get(&choice.path).unwrap_or(&0) + 1 < choice.candidates)
                .collect();
            let blamed = blamed(&draft.choices, said);
            // New advice comes first among a field's candidates, so its count starts again.
            let learned: Vec<&&Choice> = blamed
                .iter()
                .filter(|choice| {
                    !advised.contains(&choice.path)
                        && self.clues.read_advice(&choice.name, said, &choice.value)
                })
                .collect();
            let next: Vec<&Choice> = blamed.iter().copied().filter(|choice| open.contains(choice)).collect();
            for choice in &learned {
                advised.insert(choice.path.clone());
                picks.remove(&choice.path);
            }
            for choice in if next.is_empty() { &open } else { &next }.iter().filter(|_| learned.is_empty()) {
                *picks.entry(choice.path.clone()).or_default() += 1;
            }
        }
        Ok(())
    }

    /// A probe of an optional field needs a control that has it.
    async fn add_optional_fields(&mut self) -> Result<(), VerifyError> {
        let (Some(fullest), Some(smallest)) =
            (self.make(Fill::All, &Picks::new()), self.make(Fill::Required, &Picks::new()))
        else {
            return Ok(());
        };
        // With nothing required, one field alone may be what the tool is waiting for.
        if !self.is_accepted() && smallest.input != wmcp_types::json::empty_object() {
            return Ok(());
        }
        let base = |search: &Self| {
            search
                .best
                .as_ref()
                .filter(|best| best.is_accepted())
                .map_or(smallest.input.clone(), |best| best.trial.input.clone())
        };
        let with = |search: &Self, fields: Vec<(&String, &Value)>| {
            let mut input = base(search);
            input
                .as_object_mut()?
                .extend(fields.into_iter().map(|(name, value)| (name.clone(), value.clone())));
            search.subject.usable_schema()?.accepts(&input).then_some(input)
        };
        let missing: Vec<(&String, &Value)> = fullest
            .input
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| base(self).get(name.as_str()).is_none())
            .collect();
        if let Some(input) = with(self, missing.clone()).filter(|_| !missing.is_empty()) {
            self.attempt(input).await?;
        }
        let limit = self.tried.len() + MAX_OPTIONAL_ATTEMPTS;
        for (name, _) in missing {
            let inside = format!("{}/", child_pointer("", name));
            for pick in 0..ATTEMPTS_PER_OPTIONAL_FIELD {
                let paths = fullest
                    .choices
                    .iter()
                    .map(|choice| &choice.path)
                    .filter(|path| format!("{path}/").starts_with(&inside));
                let draft = self.make(Fill::All, &paths.map(|path| (path.clone(), pick)).collect());
                let input = draft.and_then(|draft| with(self, vec![(name, draft.input.get(name)?)]));
                if let Some(input) =
                    input.filter(|_| base(self).get(name).is_none() && self.tried.len() < limit)
                {
                    self.attempt(input).await?;
                }
            }
        }
        Ok(())
    }
}

/// The fields whose value a refusal repeats, or else those whose name it uses.
fn blamed<'c>(choices: &'c [Choice], refusal: &str) -> Vec<&'c Choice> {
    let said = words(refusal);
    let named = |choice: &&Choice| words(&choice.name).iter().any(|word| word != "id" && said.contains(word));
    let repeated =
        |choice: &&Choice| plain(&choice.value).len() > 1 && contains_word(refusal, &plain(&choice.value));
    let tests: [&dyn Fn(&&Choice) -> bool; 4] =
        [&|choice| named(choice) && repeated(choice), &repeated, &named, &|_| choices.len() == 1];
    tests
        .into_iter()
        .map(|test| choices.iter().filter(test).collect::<Vec<_>>())
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}
