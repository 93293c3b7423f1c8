//! Has a clean page show a fault again, in as few calls as will do, and makes a finding of that.

use std::time::Duration;

use serde_json::json;
use wmcp_judge::sequence::{Fault, Ruling};
use wmcp_types::{Evidence, Finding, ShownStep, joined};

use super::Bench;
use super::script::{Op, Played, compile};
use crate::audit::model::baked;
use crate::audit::runner::Need;
use crate::error::VerifyError;
use crate::scenario::unmet;

/// How long a server gets to catch up before the read that accuses it.
const SERVER_PATIENCE: Duration = Duration::from_millis(700);
/// How many shorter scripts are tried for one fault.
const MAX_SHRINKS: usize = 40;

impl Bench<'_, '_> {
    /// Notes a ruling on the subject at `index`. A fault counts if its script shows it again.
    pub(super) async fn rule(
        &mut self,
        index: usize,
        rule: &'static wmcp_types::Rule,
        ruling: Ruling<(Fault, Vec<Op>)>,
    ) -> Result<(), VerifyError> {
        let ruling = match ruling {
            Ruling::Broken((fault, _))
                if self.work[index].study.has_finding(fault.rule.id, fault.path.as_deref()) =>
            {
                return Ok(());
            }
            Ruling::Broken((fault, script)) => match self.shortest(&fault, script).await? {
                Some((script, played)) => {
                    self.raise(index, fault, &script, &played);
                    return Ok(());
                }
                None => Ruling::Unmeasured(format!("a clean page did not show again that {}", fault.message)),
            },
            other => other.map(drop),
        };
        self.work[index].study.note(rule, ruling);
        Ok(())
    }

    /// `None` if a clean page does not show the fault.
    pub(super) async fn shortest(
        &mut self,
        fault: &Fault,
        mut script: Vec<Op>,
    ) -> Result<Option<(Vec<Op>, Vec<Played>)>, VerifyError> {
        let Some(mut played) = self.shows(fault, &script).await? else { return Ok(None) };
        let mut shrinker = Shrinker::new(&script);
        for _ in 0..MAX_SHRINKS {
            let Some(shorter) = shrinker.next(&script).filter(|_| self.runner.can_afford_load()) else {
                break;
            };
            match self.shows(fault, &shorter).await? {
                Some(again) => (script, played) = (shorter, again),
                None => shrinker.keep(),
            }
        }
        Ok(Some((script, played)))
    }

    async fn shows(&mut self, fault: &Fault, script: &[Op]) -> Result<Option<Vec<Played>>, VerifyError> {
        let has_server = |op: &Op| {
            self.subjects[op.subject].control.as_ref().is_some_and(|found| found.outcome.reached_server())
        };
        let is_read_last = script.last().is_some_and(|op| op.kind == super::script::OpKind::Read);
        let pause =
            if is_read_last && script.iter().any(has_server) { SERVER_PATIENCE } else { Duration::ZERO };
        let observed: Vec<Op> = script.iter().cloned().map(Op::observed).collect();
        let Ok(played) = VerifyError::unless_fatal(self.play_on(&observed, Need::Clean, pause).await)? else {
            return Ok(None);
        };
        let Some((last, earlier)) = played.split_last() else { return Ok(None) };
        let has_gone_through =
            earlier.iter().zip(script).all(|(played, op)| op.is_optional || played.call.passed());
        // A reader that refuses shows no value, right or wrong.
        let has_answered = last.call.passed()
            || fault.expect.get("output").is_none_or(|_| fault.rule.id == "invariant-broken");
        let is_shown = has_gone_through
            && has_answered
            && unmet(&last.call, &last.captures.fill(&fault.expect)).is_some();
        Ok(is_shown.then_some(played))
    }

    pub(super) fn raise(&mut self, index: usize, fault: Fault, script: &[Op], played: &[Played]) {
        let mut steps = Vec::new();
        for (step, op) in compile(self.model, script).unwrap_or_default() {
            let expect = match op {
                Some(number) if number + 1 == script.len() => Some(fault.expect.clone()),
                Some(number) if played[number].call.is_refusal() => Some(json!({"claim": "refusal"})),
                _ => None,
            };
            steps.push(ShownStep { step, overlap: op.is_some_and(|number| script[number].overlaps), expect });
        }
        let steps = joined(self.with_plain_texts(steps, played));
        let own = script.iter().rposition(|op| op.subject == index).unwrap_or_default();
        let shown =
            if own + 1 == played.len() { &played[own..] } else { &played[own.min(played.len() - 2)..] };
        let calls = [shown.first(), shown.last().filter(|_| shown.len() > 1)].into_iter().flatten();
        let finding = Finding {
            severity: fault.severity,
            path: fault.path,
            replay: Some(self.target.replay.test(&self.target.site.setup, fault.rule.id, &steps)),
            evidence: Some(Evidence {
                input: played[own].call.input.clone(),
                calls: calls.map(|played| played.call.result()).collect(),
            }),
            steps,
            ..fault.rule.on(&self.subjects[index].tool, fault.message)
        };
        self.work[index].study.raise(finding);
    }

    /// A text is made anew at each replay only where a server would still have the last.
    fn with_plain_texts(&self, mut steps: Vec<ShownStep>, played: &[Played]) -> Vec<ShownStep> {
        let has_server =
            played.iter().any(|played| played.call.reached_server()) && !self.runner.site().resets_server();
        let mut names: Vec<String> = Vec::new();
        for shown in &steps {
            let made = shown.step.capture.iter().filter(|(_, capture)| capture.pick().unique.is_some());
            names.extend(made.map(|(name, _)| name.clone()));
        }
        let is_plain = |name: &&String| {
            let label = self
                .model
                .handles
                .iter()
                .filter_map(|handle| handle.label())
                .find(|label| label.name == **name);
            let is_on_new_record = steps
                .iter()
                .any(|shown| shown.step.capture.values().any(|capture| capture.pick().unique.is_none()));
            names.iter().filter(|other| other == name).count() == 1
                && (!has_server || label.map_or(is_on_new_record, |label| label.usual.is_some()))
        };
        let plain: Vec<&String> = names.iter().filter(is_plain).collect();
        for name in plain {
            let Some(value) = played.last().and_then(|last| last.captures.get(name)) else { continue };
            let mut known = crate::trial::Captures::default();
            known.set(name, value.clone());
            for shown in &mut steps {
                shown.step = baked(std::mem::take(&mut shown.step), name, value);
                shown.expect = shown.expect.as_ref().map(|expect| known.fill(expect));
            }
        }
        steps
    }
}

/// Leaves out runs of optional ops, the longest first, until no single one can be left out.
struct Shrinker {
    length: usize,
    /// Among the optional ops, where the next run starts.
    start: usize,
}

impl Shrinker {
    fn new(script: &[Op]) -> Self {
        Self { length: script.iter().filter(|op| op.is_optional).count().div_ceil(2), start: 0 }
    }

    fn next(&mut self, script: &[Op]) -> Option<Vec<Op>> {
        let optional: Vec<usize> =
            (0..script.len()).filter(|position| script[*position].is_optional).collect();
        if self.start >= optional.len() {
            (self.length, self.start) = (self.length / 2, 0);
        }
        let left_out = &optional[self.start..optional.len().min(self.start + self.length)];
        let kept = script.iter().enumerate().filter(|(position, _)| !left_out.contains(position));
        (!left_out.is_empty()).then(|| kept.map(|(_, op)| op.clone()).collect())
    }

    /// The latest run is needed.
    fn keep(&mut self) {
        self.start += self.length;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;
    use wmcp_types::Step;

    use super::super::script::OpKind;
    use super::*;
    use crate::audit::model::Place;

    #[test]
    fn a_script_shrinks_to_just_the_calls_that_a_fault_needs() {
        for length in 0..10 {
            for needed in 0..1_usize << length {
                let op = |number| Op::new(number, &Place::default(), Step::blank(), OpKind::Write).optional();
                let mut script: Vec<Op> = (0..length).map(op).collect();
                let bits = |script: &[Op]| script.iter().map(|op| 1 << op.subject).sum::<usize>();
                let mut shrinker = Shrinker::new(&script);
                while let Some(shorter) = shrinker.next(&script) {
                    if bits(&shorter) & needed == needed { script = shorter } else { shrinker.keep() }
                }
                assert_eq!(bits(&script), needed);
            }
        }
    }

    /// A page may show a fault at one time and not at another.
    #[test]
    fn shrinking_ends_and_keeps_the_needed_calls_in_order_whatever_the_page_does() {
        for seed in 0..500 {
            let mut random = Pcg64::seed_from_u64(seed);
            let op = |number| {
                let op = Op::new(number, &Place::default(), Step::blank(), OpKind::Write);
                if random.random_bool(0.8) { op.optional() } else { op }
            };
            let mut script: Vec<Op> = (0..seed as usize % 200).map(op).collect();
            let needed = |script: &[Op]| {
                Vec::from_iter(script.iter().filter(|op| !op.is_optional).map(|op| op.subject))
            };
            let (first, length) = (needed(&script), script.len());
            let (mut shrinker, mut tries) = (Shrinker::new(&script), 0);
            while let Some(shorter) = shrinker.next(&script) {
                tries += 1;
                assert!(shorter.len() < script.len() && tries <= 3 * length, "seed {seed}");
                assert!(
                    needed(&shorter) == first && shorter.is_sorted_by_key(|op| op.subject),
                    "seed {seed}"
                );
                if random.random_bool(0.3) { script = shorter } else { shrinker.keep() }
            }
        }
    }
}
