//! Looks for a valid input that one tool accepts, with as many of its fields as it will take.

use std::collections::HashSet;

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_schema::edges::{fields, with_value};
use wmcp_schema::{Choice, Clues, Draft, Fill, InputMaker, Picks};
use wmcp_types::json::{child_pointer, plain};
use wmcp_types::text::{clip, contains_word, words};

const FIRST_SEARCH_ATTEMPTS: usize = 10;
const LATER_SEARCH_ATTEMPTS: usize = 3;
const ATTEMPTS_PER_OPTIONAL_FIELD: usize = 3;
const MAX_OPTIONAL_ATTEMPTS: usize = 24;
const MAX_COPIES: usize = 2;
/// How much of a refusal is read for advice.
const READ_REFUSAL: usize = 2000;

/// `call` makes a trial on a clean page. It is given an input, and a call that the tool accepted.
pub(crate) struct Search<'a, C> {
    maker: InputMaker<'a>,
    call: C,
    /// The maker's, and what refusals have added.
    clues: Clues,
    attempts: usize,
    tried: HashSet<String>,
    /// The latest accepted outcome, or else the first.
    best: Option<Outcome>,
    /// Set by an outcome after which more calls would teach nothing.
    ended: bool,
}

impl<'a, E, C: AsyncFnMut(&Value, Option<&Outcome>) -> Result<Outcome, E>> Search<'a, C> {
    /// A tool's first search gets more attempts than later ones.
    pub fn new(maker: InputMaker<'a>, is_first: bool, call: C) -> Self {
        let attempts = if is_first { FIRST_SEARCH_ATTEMPTS } else { LATER_SEARCH_ATTEMPTS };
        let clues = maker.clues.clone();
        Self { maker, call, clues, attempts, tried: HashSet::new(), best: None, ended: false }
    }

    /// The best outcome, and how many inputs were tried. They hold even if `run` failed.
    pub fn finish(self) -> (Option<Outcome>, usize) {
        (self.best, self.tried.len())
    }

    /// `examples` are the user's.
    pub async fn run(&mut self, examples: &[Value]) -> Result<(), E> {
        let maker = &self.maker;
        let given = examples.iter().map(|example| maker.completed(example));
        let given = given.filter(|input| maker.schema.accepts(input));
        let mut first: Vec<Value> =
            given.chain(maker.declared_inputs()).take(FIRST_SEARCH_ATTEMPTS).collect();
        first.extend(maker.make(Fill::All, &Picks::new()).map(|draft| draft.input));
        let mut refusal = None;
        for input in first {
            refusal = self.attempt(input).await?.or(refusal);
            if self.is_accepted() {
                break;
            }
        }
        if !self.is_accepted() {
            self.copy_records().await?;
        }
        self.vary_required_fields(refusal).await?;
        self.add_optional_fields().await
    }

    fn is_accepted(&self) -> bool {
        self.best.as_ref().is_some_and(Outcome::is_accepted)
    }

    fn make(&self, fill: Fill, picks: &Picks) -> Option<Draft> {
        InputMaker { clues: &self.clues, ..self.maker }.make(fill, picks)
    }

    /// Tries an input unless it has been tried. Returns what the tool said, if it did not accept.
    async fn attempt(&mut self, input: Value) -> Result<Option<String>, E> {
        if self.ended || !self.tried.insert(input.to_string()) {
            return Ok(None);
        }
        let accepted = self.best.as_ref().filter(|best| best.is_accepted());
        let outcome = (self.call)(&input, accepted).await?;
        self.ended = outcome.ends_search();
        let refusal = (!outcome.is_accepted()).then(|| clip(&outcome.reply.text(), READ_REFUSAL));
        if refusal.is_some() {
            // A refusal often lists what would have done.
            let mut advice = Clues::default();
            for part in outcome.reply_parts() {
                advice.read_lists(&part);
            }
            self.clues = advice.followed_by(&self.clues);
        }
        if refusal.is_none() || self.best.is_none() || (self.ended && !self.is_accepted()) {
            self.best = Some(outcome);
        }
        Ok(refusal)
    }

    /// The parts of an object may have to agree, as they do in one that the app itself has given.
    async fn copy_records(&mut self) -> Result<(), E> {
        let Some(Draft { input, .. }) = self.make(Fill::Required, &Picks::new()) else { return Ok(()) };
        let copies = fields(&input).into_iter().flat_map(|(path, made)| {
            let input = &input;
            self.clues.records_like(made).filter_map(move |record| with_value(input, &path, record.clone()))
        });
        let copies: Vec<Value> =
            copies.filter(|copy| self.maker.schema.accepts(copy)).take(MAX_COPIES).collect();
        for copy in copies {
            self.attempt(copy).await?;
            if self.is_accepted() {
                break;
            }
        }
        Ok(())
    }

    /// Changes the fields that the last refusal speaks of, or all of them if it names none.
    async fn vary_required_fields(&mut self, mut refusal: Option<String>) -> Result<(), E> {
        let limit = self.attempts;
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
    async fn add_optional_fields(&mut self) -> Result<(), E> {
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
                .map_or(smallest.input.clone(), |best| best.input.clone())
        };
        let with = |search: &Self, fields: Vec<(&String, &Value)>| {
            let mut input = base(search);
            input
                .as_object_mut()?
                .extend(fields.into_iter().map(|(name, value)| (name.clone(), value.clone())));
            search.maker.schema.accepts(&input).then_some(input)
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
        let limit = self.tried.len() + if self.is_accepted() { MAX_OPTIONAL_ATTEMPTS } else { self.attempts };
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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures_util::FutureExt;
    use serde_json::json;
    use wmcp_schema::Schema;
    use wmcp_types::Tool;

    use super::super::fake_page::{Answer, outcome};
    use super::*;

    /// The input that the search ends on, if the tool accepted it, and how many were tried.
    fn search(properties: Value, tool: impl Fn(&Value) -> Answer) -> (Option<Value>, usize) {
        let schema = json!({"type": "object", "properties": properties, "required": ["size"]});
        let (definition, mut clues) = (Tool::default(), Clues::default());
        clues.read("export", &json!({"menu": {"first": "s9", "cups": {"s9": 1}}}));
        let schema = Schema::compile(&schema).unwrap();
        let today = jiff::civil::date(2027, 1, 8);
        let maker = InputMaker { tool: &definition, schema: &schema, clues: &clues, seed: 0, today };
        let call =
            async |input: &Value, _: Option<&Outcome>| Ok::<_, Infallible>(outcome(input, tool(input)));
        let mut search = Search::new(maker, true, call);
        search.run(&[]).now_or_never().expect("a fake page answers at once").unwrap();
        let (best, tried) = search.finish();
        (best.filter(Outcome::is_accepted).map(|best| best.input), tried)
    }

    #[test]
    fn a_value_that_a_refusal_lists_is_tried() {
        let (control, _) =
            search(json!({"size": {"type": "string"}}), |input| match input["size"].as_str() {
                Some("tall" | "venti") => Answer::Accepted,
                _ => Answer::RefusedSaying("size must be one of: tall, venti"),
            });
        assert_eq!(control, Some(json!({"size": "tall"})));
    }

    #[test]
    fn the_control_has_each_optional_field_that_the_tool_takes() {
        let properties = json!({"size": {"const": 1}, "lid": {"const": true}, "coupon": {"type": "string"}});
        let tool =
            |input: &Value| if input.get("coupon").is_some() { Answer::Refused } else { Answer::Accepted };
        assert_eq!(search(properties, tool).0, Some(json!({"size": 1, "lid": true})));
    }

    #[test]
    fn an_object_whose_parts_must_agree_is_copied_from_a_reply() {
        let parts = json!({"first": {"type": "string"}, "cups": {"type": "object"}});
        let size = json!({"type": "object", "properties": parts, "required": ["first", "cups"]});
        let tool = |input: &Value| match input["size"]["cups"].get(plain(&input["size"]["first"])) {
            Some(_) => Answer::Accepted,
            None => Answer::Refused,
        };
        let (control, _) = search(json!({"size": size}), tool);
        assert_eq!(control, Some(json!({"size": {"first": "s9", "cups": {"s9": 1}}})));
    }

    #[test]
    fn a_hang_ends_the_search() {
        assert_eq!(search(json!({"size": {"enum": [1, 2, 3]}}), |_| Answer::Hung), (None, 1));
    }
}
