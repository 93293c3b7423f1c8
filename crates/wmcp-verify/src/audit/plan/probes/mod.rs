//! Orders the probes that share a control, so that none depends on what an earlier one left behind.
//!
//! A page is reused only after a refusal with no lasting effect. It may still hold state in memory, so
//! results from a reused page count only if that page then accepts an input; otherwise they are
//! taken again, each from a clean page. Anything but such a refusal is always taken from a clean page.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::{Controls, server_failure};
use wmcp_types::{Status, Tier};

use super::Sent;

/// Each hang costs the whole timeout, so a field's other probes are left once this many have hung.
const HANGS_PER_FIELD: usize = 2;
/// A refusal that came this fast may be that of a limit on the rate of calls, which waiting would lift.
const QUICK: Duration = Duration::from_millis(250);

pub(crate) struct Case<'a> {
    /// Of the field that is wrong.
    pub path: &'a str,
    pub keyword: &'a str,
    pub input: &'a Value,
}

impl Case<'_> {
    /// Those that get furthest into a tool go first, so that they meet a page whose memory no refusal has touched.
    fn turn(&self) -> u8 {
        match self.keyword {
            "required" | "dependentRequired" => 2,
            "type" => 1,
            _ => 0,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    pub reuses_pages: bool,
    /// A clean page also undoes what trials did on the server.
    pub resets_server: bool,
}

/// The trial to run next.
#[derive(Debug, PartialEq)]
pub(crate) enum Order<'a> {
    OnCleanPage(&'a Value),
    /// `first` and then `others`, for as long as each is refused without a trace.
    Row {
        on_clean_page: bool,
        first: &'a Value,
        others: Vec<&'a Value>,
    },
    /// On the present page, `refused` once more and the control right after.
    AtOnce {
        refused: Vec<&'a Value>,
        control: &'a Value,
    },
}

/// What came of an order.
pub(crate) struct Report {
    /// The refusals of a row that came before `last`.
    pub traceless: Vec<Outcome>,
    pub last: Sent,
    pub lost_page: bool,
}

/// What the next trial is for. A number is the position of a case.
#[derive(Debug, Clone, Copy)]
enum Phase {
    /// These probes have another control than the one that the search found.
    Opening,
    Probing(usize),
    /// A used page did not refuse the case quietly, or was lost, so a clean page decides.
    Confirming {
        case: usize,
        was_accepted: bool,
    },
    /// The present page must accept the control for its refusals to count.
    ClosingPage,
    /// A server remembers across resets, and may by now refuse the control too.
    Closing,
    /// The server works now, so a probe that it failed gets a second try.
    Repeating(usize),
    Done,
}

/// What rests on pages that have had more than one trial.
#[derive(Default)]
struct Reuse {
    is_on: bool,
    /// The present page has had trials, and all were quiet refusals.
    page_is_quiet: bool,
    /// Refusals from the present page that count once it has accepted an input.
    unconfirmed: Vec<usize>,
    /// Refusals from earlier pages, which then accepted a probe.
    confirmed: Vec<usize>,
}

pub(crate) struct Planner<'a> {
    cases: &'a [Case<'a>],
    control: &'a Value,
    policy: Policy,
    phase: Phase,
    waiting: VecDeque<usize>,
    reuse: Reuse,
    probed: Probed,
}

/// All that the judge needs.
pub(crate) struct Probed {
    /// By the position of the case.
    pub results: Vec<Option<Sent>>,
    opening: Outcome,
    closing: Option<Outcome>,
    errors_repeat: bool,
}

impl Probed {
    pub fn controls(&self) -> Controls<'_> {
        Controls { opening: &self.opening, closing: self.closing.as_ref(), errors_repeat: self.errors_repeat }
    }

    fn outcome_of(&self, case: usize) -> Option<&Outcome> {
        self.results[case].as_ref()?.as_ref().ok()
    }

    fn was_failed_by_server(&self, case: usize) -> bool {
        let outcome = self.outcome_of(case);
        outcome
            .is_some_and(|outcome| outcome.is_refusal() && server_failure(outcome, &self.opening).is_some())
    }
}

impl<'a> Planner<'a> {
    /// `found` is what the search for a control ended on.
    pub fn new(cases: &'a [Case<'a>], control: &'a Value, found: &Outcome, policy: Policy) -> Self {
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        waiting.sort_by_key(|case| cases[*case].turn());
        let results = vec![None; cases.len()];
        let mut planner = Self {
            cases,
            control,
            policy,
            phase: Phase::Opening,
            waiting: waiting.into(),
            reuse: Reuse::default(),
            probed: Probed { results, opening: found.clone(), closing: None, errors_repeat: false },
        };
        if *control == found.input {
            planner.phase = planner.opened();
        }
        planner
    }

    /// `None` once every case has its result.
    pub fn order(&self) -> Option<Order<'a>> {
        let input = |case: &usize| self.cases[*case].input;
        Some(match self.phase {
            Phase::Opening | Phase::Closing => Order::OnCleanPage(self.control),
            Phase::Confirming { case, .. } | Phase::Repeating(case) => Order::OnCleanPage(input(&case)),
            Phase::Probing(case) => {
                // A row that breaks is sent again later, by when a server may have changed.
                let may_follow = self.reuse.is_on && !self.is_lasting(&self.probed.opening);
                let others = self.waiting.iter().filter(|_| may_follow).map(input).collect();
                Order::Row { on_clean_page: !self.reuse.page_is_quiet, first: input(&case), others }
            }
            Phase::ClosingPage => {
                let is_quick = |case: &&usize| self.probed.outcome_of(**case).is_some_and(is_quick_and_local);
                let refused = self.reuse.unconfirmed.iter().filter(is_quick).map(input).collect();
                Order::AtOnce { refused, control: self.control }
            }
            Phase::Done => return None,
        })
    }

    /// Takes what came of the latest order.
    pub fn record(&mut self, report: Report) {
        self.phase = match self.phase {
            Phase::Opening => self.after_opening(report.last),
            Phase::Probing(case) => self.after_row(case, report),
            Phase::Confirming { case, was_accepted } => {
                self.after_confirming(case, was_accepted, report.last)
            }
            Phase::ClosingPage => self.after_closing_page(report.last),
            Phase::Closing => {
                self.probed.closing = report.last.ok();
                self.closed()
            }
            Phase::Repeating(case) => {
                self.probed.results[case] = Some(report.last);
                self.probed.errors_repeat &= self.probed.was_failed_by_server(case);
                self.next_repeat(case + 1)
            }
            Phase::Done => Phase::Done,
        };
    }

    /// The control, if the tool accepts it.
    pub fn accepted(&self) -> Option<&Outcome> {
        Some(&self.probed.opening).filter(|control| control.is_accepted())
    }

    /// How many cases have a result so far.
    pub fn answered(&self) -> usize {
        self.probed.results.iter().flatten().count()
    }

    pub fn finish(self) -> Probed {
        self.probed
    }

    fn after_opening(&mut self, control: Sent) -> Phase {
        match control {
            Ok(control) => {
                self.probed.opening = control;
                self.opened()
            }
            Err(reason) => {
                self.probed.results.fill(Some(Err(reason)));
                Phase::Done
            }
        }
    }

    fn opened(&mut self) -> Phase {
        // Only an accepted input can confirm the refusals of a reused page.
        self.reuse.is_on = self.policy.reuses_pages && self.accepted().is_some();
        self.next_case()
    }

    fn after_row(&mut self, mut case: usize, report: Report) -> Phase {
        let Report { traceless, last, lost_page } = report;
        let on_used_page = self.reuse.page_is_quiet || !traceless.is_empty();
        for refusal in traceless {
            self.probed.results[case] = Some(Ok(refusal));
            self.reuse.unconfirmed.push(case);
            case = self.waiting.pop_front().unwrap_or(case);
        }
        if !on_used_page && !lost_page {
            return self.settle(case, last);
        }
        if is_quiet_refusal(&last) && !lost_page {
            self.reuse.unconfirmed.push(case);
            return self.settle(case, last);
        }
        let was_accepted = is_accepted(&last);
        // A write that the server took cannot be taken again from the same state, nor can what came before it.
        if was_accepted && last.as_ref().is_ok_and(|outcome| self.is_lasting(outcome)) {
            self.reuse.confirmed.append(&mut self.reuse.unconfirmed);
            return self.settle(case, last);
        }
        Phase::Confirming { case, was_accepted }
    }

    fn after_confirming(&mut self, case: usize, was_accepted: bool, result: Sent) -> Phase {
        self.reuse.is_on = was_accepted && is_accepted(&result);
        self.waiting.extend(self.reuse.unconfirmed.drain(..));
        if was_accepted != is_accepted(&result) {
            self.waiting.extend(self.reuse.confirmed.drain(..));
        }
        self.settle(case, result)
    }

    fn settle(&mut self, case: usize, result: Sent) -> Phase {
        self.reuse.page_is_quiet = self.reuse.is_on && is_quiet_refusal(&result);
        self.probed.results[case] = Some(result);
        self.skip_hanging_fields();
        self.next_case()
    }

    fn after_closing_page(&mut self, control: Sent) -> Phase {
        self.probed.closing = control.ok().filter(Outcome::is_accepted);
        let Reuse { unconfirmed, confirmed, .. } = std::mem::take(&mut self.reuse);
        if self.probed.closing.is_none() {
            self.waiting.extend(unconfirmed.into_iter().chain(confirmed));
        }
        self.next_case()
    }

    fn next_case(&mut self) -> Phase {
        if let Some(case) = self.waiting.pop_front() {
            return Phase::Probing(case);
        }
        if !self.reuse.unconfirmed.is_empty() {
            return Phase::ClosingPage;
        }
        let has_refusals = self.probed.results.iter().flatten().flatten().any(Outcome::is_refusal);
        if has_refusals && self.probed.closing.is_none() && self.accepted().is_some() {
            return Phase::Closing;
        }
        self.closed()
    }

    fn closed(&mut self) -> Phase {
        if !self.probed.closing.as_ref().is_some_and(Outcome::is_accepted) {
            return Phase::Done;
        }
        self.probed.errors_repeat = true;
        self.next_repeat(0)
    }

    fn next_repeat(&self, from: usize) -> Phase {
        let failed = (from..self.cases.len()).find(|case| self.probed.was_failed_by_server(*case));
        failed.map_or(Phase::Done, Phase::Repeating)
    }

    fn skip_hanging_fields(&mut self) {
        let Self { cases, waiting, probed, .. } = self;
        let has_hung = |case: &usize| {
            probed.outcome_of(*case).is_some_and(|outcome| outcome.reply.status == Status::Timeout)
        };
        let hung: Vec<&str> = (0..cases.len()).filter(has_hung).map(|case| cases[case].path).collect();
        waiting.retain(|case| {
            let hangs = hung.iter().filter(|path| **path == cases[*case].path).count();
            // One that has been answered and waits to be taken again does not hang.
            let is_left = hangs >= HANGS_PER_FIELD && probed.results[*case].is_none();
            if is_left {
                probed.results[*case] =
                    Some(Err("not sent: the tool hung on other values for this field".into()));
            }
            !is_left
        });
    }

    /// Whether it wrote to a server that no reset reaches.
    fn is_lasting(&self, outcome: &Outcome) -> bool {
        outcome.reached_server() && !self.policy.resets_server
    }
}

fn is_accepted(result: &Sent) -> bool {
    result.as_ref().is_ok_and(Outcome::is_accepted)
}

fn is_quiet_refusal(result: &Sent) -> bool {
    result.as_ref().is_ok_and(Outcome::is_quiet_refusal)
}

fn is_quick_and_local(outcome: &Outcome) -> bool {
    outcome.took < QUICK && outcome.changes().iter().all(|change| change.tier != Tier::Sent)
}

#[cfg(test)]
mod tests;
