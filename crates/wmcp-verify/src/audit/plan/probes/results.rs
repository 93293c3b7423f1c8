//! The probes that share a control, and what has come of each.

use indexmap::IndexMap;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::{Controls, Judgement, judge, server_failure};
use wmcp_types::Status;

use super::super::Sent;

pub(crate) struct Case {
    /// Of the field that is wrong.
    pub path: String,
    pub keyword: String,
    pub is_coercion: bool,
    /// A form keeps what an earlier call has filled in, so a field can be left out only on a clean page.
    pub needs_clean_page: bool,
}

impl Case {
    /// Those that get furthest into a tool go first, so that they meet a page whose memory no refusal has touched.
    pub(super) fn turn(&self) -> u8 {
        match self.keyword.as_str() {
            "required" | "dependentRequired" => 2,
            "type" => 1,
            _ => 0,
        }
    }
}

/// All that the judge needs.
pub(crate) struct Probed {
    cases: Vec<Case>,
    /// By the position of the case.
    results: Vec<Option<Sent>>,
    opening: Outcome,
    closing: Option<Outcome>,
    errors_repeat: bool,
    /// The field of each probe that hung.
    hung: Vec<String>,
}

impl Probed {
    pub(super) fn new(cases: Vec<Case>, opening: Outcome) -> Self {
        let results = vec![None; cases.len()];
        Self { cases, results, opening, closing: None, errors_repeat: false, hung: Vec::new() }
    }

    pub fn controls(&self) -> Controls<'_> {
        Controls { opening: &self.opening, closing: self.closing.as_ref(), errors_repeat: self.errors_repeat }
    }

    /// The control, if the tool accepts it.
    pub fn accepted(&self) -> Option<&Outcome> {
        Some(&self.opening).filter(|control| control.is_accepted())
    }

    /// How many cases have a result so far.
    pub fn answered(&self) -> usize {
        self.results.iter().flatten().count()
    }

    /// Its outcome has a null input unless that has references, since the probe keeps it.
    pub fn take(&mut self, case: usize) -> Option<Sent> {
        self.results[case].take()
    }

    pub(super) fn len(&self) -> usize {
        self.cases.len()
    }

    pub(super) fn case(&self, case: usize) -> &Case {
        &self.cases[case]
    }

    pub(super) fn opening(&self) -> &Outcome {
        &self.opening
    }

    pub(super) fn open(&mut self, control: Outcome) {
        self.opening = control;
    }

    pub(super) fn close(&mut self, control: Option<Outcome>) {
        self.closing = control;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closing.is_some()
    }

    pub(super) fn set(&mut self, case: usize, result: Sent) {
        let result = result.map(|outcome| {
            let mut outcome = outcome.for_probe();
            if outcome.reply.status == Status::Timeout {
                self.hung.push(self.cases[case].path.clone());
            }
            if outcome.trail.template.is_none() {
                outcome.input.take();
            }
            outcome
        });
        self.results[case] = Some(result);
    }

    pub(super) fn forget(&mut self, case: usize) {
        self.results[case] = None;
    }

    /// False if the closing control was not accepted, so that a second try would show nothing.
    pub(super) fn expect_errors_to_repeat(&mut self) -> bool {
        self.errors_repeat = self.closing.as_ref().is_some_and(Outcome::is_accepted);
        self.errors_repeat
    }

    pub(super) fn repeat(&mut self, case: usize, result: Sent) {
        self.set(case, result);
        self.errors_repeat &= self.was_failed_by_server(case);
    }

    pub(super) fn outcome_of(&self, case: usize) -> Option<&Outcome> {
        self.results[case].as_ref()?.as_ref().ok()
    }

    pub(super) fn has_refusals(&self) -> bool {
        self.results.iter().flatten().flatten().any(Outcome::is_refusal)
    }

    /// How many probes of the same field have hung.
    pub(super) fn hangs_like(&self, case: usize) -> usize {
        self.hung.iter().filter(|path| **path == self.cases[case].path).count()
    }

    pub(super) fn was_failed_by_server(&self, case: usize) -> bool {
        let outcome = self.outcome_of(case);
        outcome
            .is_some_and(|outcome| outcome.is_refusal() && server_failure(outcome, &self.opening).is_some())
    }

    pub(super) fn is_accepted_violation(&self, outcome: &Outcome) -> bool {
        !outcome.is_refusal()
            && matches!(judge(outcome, self.controls()), Judgement::ClaimsSuccess | Judgement::ActedAsControl)
    }

    /// Whether the next probe may follow it on the same page.
    pub(super) fn is_harmless(&self, outcome: &Outcome) -> bool {
        outcome.is_harmless_refusal()
            && !matches!(judge(outcome, self.controls()), Judgement::RefusedYetWrote(_))
    }

    /// For each field, the violation that its finding will show, as `Probe::most_telling` picks it.
    pub(super) fn examples(&self) -> impl Iterator<Item = usize> {
        let mut by_field = IndexMap::<&str, Vec<_>>::new();
        for (position, case) in self.cases.iter().enumerate() {
            if let Some(outcome) = self.outcome_of(position).filter(|outcome| outcome.is_accepted()) {
                let rank =
                    (case.is_coercion, outcome.trail.extra > 0, outcome.changes().is_empty(), case.turn());
                by_field.entry(&case.path).or_default().push((rank, position));
            }
        }
        by_field.into_values().filter_map(|ranked| Some(ranked.into_iter().min()?.1))
    }
}
