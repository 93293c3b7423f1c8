//! Seeded random walks through an app's writing tools, with the user's invariants checked after each call.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use wmcp_judge::rules::invariant_broken::RULE;
use wmcp_judge::sequence::{Fault, Ruling};
use wmcp_schema::edges::{fields, with_value};
use wmcp_types::{Step, TestOutcome};

use super::script::{Op, OpKind};
use super::{Bench, is_writer};
use crate::audit::model::Place;
use crate::audit::options::{AuditOptions, Invariant};
use crate::audit::runner::Need;
use crate::audit::subject::Subject;
use crate::error::VerifyError;
use crate::scenario::{objection, unmet};

const FEWEST_WALKS: usize = 10;
const WALK_LENGTH: usize = 14;
/// A walk begins with this many calls of one tool, each tool in its turn.
const OPENING_REPEATS: usize = 3;
const REPEAT_CHANCE: f64 = 0.25;

pub(in crate::audit) fn walk_count(subjects: &[Subject], options: &AuditOptions) -> usize {
    let writers = subjects.iter().filter(|subject| is_writer(subject)).count();
    if options.invariants.is_empty() || writers == 0 { 0 } else { writers.max(FEWEST_WALKS) }
}

impl Bench<'_, '_> {
    /// Only the loss of the browser is an error.
    pub async fn walk(&mut self, number: usize) -> Result<(), VerifyError> {
        let calls = self.random_calls(number);
        let options = self.options;
        let mut checks = Vec::new();
        for invariant in &options.invariants {
            let reader = self.subjects.iter().position(|subject| subject.tool.name == invariant.call.tool);
            let is_open =
                |reader: &usize| !self.work[*reader].study.closed_invariants.contains(&invariant.name);
            checks.extend(
                reader.filter(is_open).map(|reader| (invariant, self.check_of(reader, &invariant.call))),
            );
        }
        if checks.is_empty() {
            return Ok(());
        }
        let round = || checks.iter().map(|(_, check)| check.clone());
        let script: Vec<Op> =
            round().chain(calls.iter().flat_map(|call| [call.clone()].into_iter().chain(round()))).collect();
        let played = match VerifyError::unless_fatal(self.play_on(&script, Need::Tidy, Duration::ZERO).await)?
        {
            Ok(played) => played,
            Err(cause) => {
                for (_, check) in &checks {
                    let reason = format!("a walk could not be made: {cause}");
                    self.work[check.subject].study.note(&RULE, Ruling::Unmeasured(reason));
                }
                return Ok(());
            }
        };
        for (position, (invariant, check)) in checks.iter().enumerate() {
            let results = played.iter().skip(position).step_by(checks.len() + 1);
            let failure = results
                .enumerate()
                .find_map(|(made, played)| Some((made, objection(&played.call, &invariant.expect)?)));
            let ruling = match failure {
                None => Ruling::Holds(format!("`{}` held after each call of the walks", invariant.name)),
                Some((_, stop)) if stop.outcome == TestOutcome::Error => Ruling::Unmeasured(format!(
                    "`{}` could not be told: {}",
                    invariant.name, stop.failure.message
                )),
                Some((0, stop)) => Ruling::Unmeasured(format!(
                    "`{}` failed before any call of a walk: {}",
                    invariant.name, stop.failure.message
                )),
                Some((made, stop)) => {
                    let problem = stop.failure.message;
                    let script = [&calls[..made], std::slice::from_ref(check)].concat();
                    let seen = (0..made)
                        .map(|call| checks.len() + call * (checks.len() + 1))
                        .chain([position + made * (checks.len() + 1)]);
                    let seen = seen.map(|position| played[position].clone()).collect();
                    self.report_broken(invariant, &problem, script, seen).await?
                }
            };
            let study = &mut self.work[check.subject].study;
            if !matches!(ruling, Ruling::Holds(_)) {
                study.closed_invariants.push(invariant.name.clone());
            }
            study.note(&RULE, ruling);
        }
        Ok(())
    }

    /// `script` ends in the check that failed, and `seen` is what came of it.
    async fn report_broken(
        &mut self,
        invariant: &Invariant,
        problem: &str,
        script: Vec<Op>,
        seen: Vec<super::script::Played>,
    ) -> Result<Ruling<()>, VerifyError> {
        let check = &script[script.len() - 1..];
        let start = VerifyError::unless_fatal(self.play_on(check, Need::Clean, Duration::ZERO).await)?;
        // A server that no reset reaches stays as the walk has left it, so nothing can be tried again.
        let has_stayed = start.is_ok_and(|played| unmet(&played[0].call, &invariant.expect).is_some());
        let mut fault = Fault::new(&RULE, String::new(), invariant.expect.clone());
        let shortest = if has_stayed { Some((script, seen)) } else { self.shortest(&fault, script).await? };
        let Some((script, played)) = shortest.filter(|(script, _)| script.len() > 1) else {
            return Ok(Ruling::Unmeasured(format!(
                "`{}` failed in a walk ({problem}), and a clean page did not show that again",
                invariant.name
            )));
        };
        let problem = played.last().and_then(|last| unmet(&last.call, &invariant.expect)).unwrap_or_default();
        fault.message = format!("after it, `{}` fails: {problem}", invariant.name);
        let culprit = script[script.len() - 2].subject;
        self.raise(culprit, fault, &script, &played);
        Ok(Ruling::Moot)
    }

    fn check_of(&self, reader: usize, call: &Step) -> Op {
        let subject = &self.subjects[reader];
        let place = Place { route: subject.route, ..Place::default() };
        Op::new(reader, &place, subject.step.with_input(call.input.clone()), OpKind::Read)
    }

    fn random_calls(&self, number: usize) -> Vec<Op> {
        let mut random =
            Pcg64::seed_from_u64(self.options.seed.wrapping_mul(1000).wrapping_add(number as u64));
        let writers: Vec<usize> =
            (0..self.subjects.len()).filter(|index| is_writer(&self.subjects[*index])).collect();
        let mut calls: Vec<Op> = Vec::new();
        while let Some(writer) = writers.choose(&mut random).filter(|_| calls.len() < WALK_LENGTH) {
            let is_opening = number < writers.len() && calls.len() < OPENING_REPEATS;
            let call = match calls.last() {
                Some(last) if is_opening || random.random_bool(REPEAT_CHANCE) => last.clone(),
                _ => self.random_call(if is_opening { writers[number] } else { *writer }, &mut random),
            };
            calls.push(call.optional());
        }
        calls
    }

    /// The control, with another valid value in about half of its fields.
    fn random_call(&self, index: usize, random: &mut Pcg64) -> Op {
        let subject = &self.subjects[index];
        let clues = self.model.clues_on(subject.route);
        let control = subject.control.as_ref().map(|found| &found.outcome.input).cloned().unwrap_or_default();
        let mut input = control.clone();
        if let Some(maker) = subject.maker(&clues, self.options.seed) {
            let alternatives = maker.alternatives(&control, WALK_LENGTH);
            for (path, own) in
                fields(&control).into_iter().filter(|(_, value)| !value.is_object() && !value.is_array())
            {
                let spread = maker.spread(&control, &path);
                let known = alternatives
                    .iter()
                    .filter(|other| other.path == path)
                    .filter_map(|other| other.input.pointer(&path).cloned());
                let values: Vec<_> = match own.is_string() && spread.members.is_empty() {
                    true => known.take(3).collect(),
                    false => [spread.members, spread.ordinary, spread.limits].concat(),
                };
                let is_free = subject.references().iter().all(|reference| reference.path != path)
                    && random.random_bool(0.5);
                let changed = values
                    .choose(random)
                    .filter(|_| is_free)
                    .and_then(|value| with_value(&input, &path, value.clone()));
                input = changed.filter(|input| maker.schema.accepts(input)).unwrap_or(input);
            }
        }
        self.write(index, &input)
    }
}
