//! Orders the probes that share a control, so that no verdict depends on what an earlier probe left behind.
//!
//! Refusals share a page. It may hold state in memory, so they count only if that page then accepts the control.
//! A tool that accepts a probe has broken its schema on whatever page, so the rest are first sifted for more
//! violations on the same one. One violation of each field is then confirmed on a clean page.

mod results;

use std::collections::VecDeque;
use std::time::Duration;

use wmcp_judge::outcome::Outcome;
use wmcp_types::{Status, Tier};

pub(crate) use self::results::{Case, Probed};
use super::Sent;

/// Each hang costs the whole timeout, so a field's other probes are left once this many have hung.
const HANGS_PER_FIELD: usize = 2;
/// A refusal that came this fast may be that of a limit on the rate of calls, which waiting would lift.
const QUICK: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    pub reuses_pages: bool,
    /// Refusals are taken on a page that other calls have changed.
    pub spares_pages: bool,
    /// There is time to confirm violations.
    pub confirms: bool,
    /// A clean page also undoes what trials did on the server.
    pub resets_server: bool,
    /// No further probe is sent for now.
    pub pauses: bool,
}

/// The page that an order is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum On {
    Clean,
    /// A used one, after the tool's set-up steps.
    Renewed,
    Same,
}

/// The trial to run next. A number is the position of a case.
#[derive(Debug, PartialEq)]
pub(crate) enum Order {
    Control(On),
    /// The cases, for as long as each is refused without a trace.
    Row(On, Vec<usize>),
    /// On any page. Only the reply is waited for.
    Sift(usize),
    /// On the present page, these once more and the control right after.
    AtOnce(Vec<usize>),
}

/// What came of an order.
pub(crate) struct Report {
    /// The refusals of a row that came before `last`.
    pub traceless: Vec<Outcome>,
    pub last: Sent,
    pub lost_page: bool,
}

/// What the next trial is for.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    /// These probes have another control than the one that the search found.
    Opening,
    Probing(usize, On),
    Sifting(usize),
    /// A used page neither refused the case nor accepted it, or was lost, so a clean page decides.
    Deciding(usize),
    /// The present page must accept the control for its refusals to count.
    ClosingPage,
    /// A finding will show this violation.
    Confirming(usize),
    /// A server remembers across resets, and may by now refuse the control too.
    Closing,
    /// The server works now, so a probe that it failed gets a second try.
    Repeating(usize),
    Paused,
    Done,
}

/// What rests on pages that have had more than one trial.
#[derive(Default)]
struct Reuse {
    is_on: bool,
    /// Refusals have needed a clean page, though pages are spared.
    needs_clean_pages: bool,
    /// The latest sifting found nothing.
    is_sifted: bool,
    /// The present page has had trials, and all were harmless refusals.
    page_is_quiet: bool,
    /// Refusals from the present page that count once it has accepted an input.
    unconfirmed: Vec<usize>,
    /// Refusals from earlier pages, which then sent a probe to a server that took it.
    confirmed: Vec<usize>,
    /// Violations from used pages.
    provisional: Vec<usize>,
}

pub(crate) struct Planner {
    pub policy: Policy,
    phase: Phase,
    waiting: VecDeque<usize>,
    sifting: VecDeque<usize>,
    reuse: Reuse,
    probed: Probed,
}

impl Planner {
    /// `found` is what the search for a control ended on, and `is_control` whether that is these cases' own.
    pub fn new(cases: Vec<Case>, found: &Outcome, is_control: bool, policy: Policy) -> Self {
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        waiting.sort_by_key(|case| cases[*case].turn());
        let mut planner = Self {
            policy,
            phase: Phase::Opening,
            waiting: waiting.into(),
            sifting: VecDeque::new(),
            reuse: Reuse::default(),
            probed: Probed::new(cases, found.clone()),
        };
        if is_control {
            planner.phase = planner.opened();
        }
        planner
    }

    /// `None` once every case has its result, or during a pause.
    pub fn order(&self) -> Option<Order> {
        Some(match self.phase {
            Phase::Opening | Phase::Closing => Order::Control(self.new_page()),
            Phase::Deciding(case) | Phase::Confirming(case) => Order::Row(On::Clean, vec![case]),
            Phase::Repeating(case) => Order::Row(self.new_page(), vec![case]),
            Phase::Sifting(case) => Order::Sift(case),
            Phase::Probing(case, page) => {
                // A row that breaks is sent again later, by when a server may have changed.
                let may_follow = self.reuse.is_on && !self.is_lasting(self.probed.opening());
                let others = self
                    .waiting
                    .iter()
                    .take_while(|case| may_follow && !self.probed.case(**case).needs_clean_page);
                Order::Row(page, [case].into_iter().chain(others.copied()).collect())
            }
            Phase::ClosingPage => {
                let is_quick = |case: &usize| self.probed.outcome_of(*case).is_some_and(is_quick_and_local);
                Order::AtOnce(self.reuse.unconfirmed.iter().copied().filter(is_quick).collect())
            }
            Phase::Paused | Phase::Done => return None,
        })
    }

    /// Takes what came of the latest order.
    pub fn record(&mut self, report: Report) {
        self.phase = match self.phase {
            Phase::Opening => match report.last {
                Ok(control) => {
                    self.probed.open(control);
                    self.opened()
                }
                Err(reason) => {
                    for case in std::mem::take(&mut self.waiting) {
                        self.probed.set(case, Err(reason.clone()));
                    }
                    Phase::Done
                }
            },
            Phase::Probing(case, page) => self.after_row(case, page, report),
            Phase::Sifting(case) => self.after_sifting(case, report),
            Phase::Deciding(case) => {
                self.reuse.is_on = false;
                self.waiting.extend(self.reuse.unconfirmed.drain(..));
                self.settle(case, report.last)
            }
            Phase::ClosingPage => self.after_closing_page(report.last),
            Phase::Confirming(case) => self.after_confirming(case, report.last),
            Phase::Closing => {
                self.probed.close(report.last.ok());
                self.closed()
            }
            Phase::Repeating(case) => {
                self.probed.repeat(case, report.last);
                self.next_repeat(case + 1)
            }
            phase @ (Phase::Paused | Phase::Done) => phase,
        };
    }

    /// Goes on after a pause, during which the page has been used for other things.
    pub fn resume(&mut self) {
        if self.phase == Phase::Paused {
            self.reuse.page_is_quiet = false;
            self.phase = self.next_case();
        }
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    pub fn probed(&self) -> &Probed {
        &self.probed
    }

    /// A refusal that is not confirmed yet is no result.
    pub fn finish(mut self) -> Probed {
        for case in self.reuse.unconfirmed.iter().chain(&self.waiting) {
            self.probed.forget(*case);
        }
        self.probed
    }

    fn new_page(&self) -> On {
        if self.policy.spares_pages && !self.reuse.needs_clean_pages { On::Renewed } else { On::Clean }
    }

    fn opened(&mut self) -> Phase {
        // Only an accepted input can confirm the refusals of a reused page. With none, refusals count for nothing.
        self.reuse.is_on = self.policy.reuses_pages;
        self.next_case()
    }

    fn after_row(&mut self, mut case: usize, page: On, report: Report) -> Phase {
        let Report { traceless, last, lost_page } = report;
        let is_in_row = !traceless.is_empty();
        let on_used_page = page != On::Clean || is_in_row;
        for refusal in traceless {
            self.probed.set(case, Ok(refusal));
            self.reuse.unconfirmed.push(case);
            case = self.waiting.pop_front().unwrap_or(case);
        }
        let outcome = match &last {
            _ if lost_page => return Phase::Deciding(case),
            Err(_) if on_used_page => return Phase::Deciding(case),
            Err(_) => return self.settle(case, last),
            Ok(outcome) => outcome,
        };
        if self.probed.is_accepted_violation(outcome) {
            // A write that the server took cannot be taken again from the same state, nor can what came before it.
            if self.is_lasting(outcome) {
                self.reuse.confirmed.append(&mut self.reuse.unconfirmed);
            }
            let is_final = self.is_lasting(outcome) && outcome.trail.extra == 0;
            self.reuse.provisional.extend((on_used_page && !is_final).then_some(case));
            if self.reuse.is_on && !std::mem::replace(&mut self.reuse.is_sifted, true) {
                self.sifting = std::mem::take(&mut self.waiting);
            }
            self.waiting.extend(self.reuse.unconfirmed.drain(..));
            return self.settle(case, last);
        }
        // What an earlier call of the row has stored late would be put down to this one.
        let is_quiet = self.probed.is_harmless(outcome) && !(is_in_row && outcome.wrote());
        if is_quiet || !on_used_page {
            self.reuse.unconfirmed.extend((on_used_page && outcome.is_refusal()).then_some(case));
            return self.settle(case, last);
        }
        if self.policy.spares_pages
            && !outcome.is_refusal()
            && !matches!(outcome.reply.status, Status::Timeout | Status::Crashed)
        {
            self.waiting.extend(self.reuse.unconfirmed.drain(..));
            return self.settle(case, last);
        }
        Phase::Deciding(case)
    }

    fn after_sifting(&mut self, case: usize, report: Report) -> Phase {
        match &report.last {
            Ok(outcome) if self.probed.is_accepted_violation(outcome) => {
                self.reuse.is_sifted = false;
                self.reuse.provisional.push(case);
                self.probed.set(case, report.last);
            }
            Ok(outcome) if report.lost_page || outcome.reply.status == Status::Timeout => {
                self.waiting.append(&mut self.sifting);
                return Phase::Deciding(case);
            }
            _ => self.waiting.push_back(case),
        }
        self.next_case()
    }

    fn settle(&mut self, case: usize, result: Sent) -> Phase {
        self.reuse.page_is_quiet =
            self.reuse.is_on && result.as_ref().is_ok_and(|outcome| self.probed.is_harmless(outcome));
        self.probed.set(case, result);
        self.skip_hanging_fields();
        self.next_case()
    }

    fn after_closing_page(&mut self, control: Sent) -> Phase {
        let control = control.ok().filter(Outcome::is_accepted);
        let Reuse { unconfirmed, confirmed, .. } = &mut self.reuse;
        if control.is_none() {
            self.waiting.extend(unconfirmed.iter().chain(&*confirmed));
            self.reuse.is_on = self.new_page() == On::Renewed;
            self.reuse.needs_clean_pages = true;
        }
        self.reuse.unconfirmed.clear();
        self.reuse.confirmed.clear();
        self.reuse.page_is_quiet = false;
        self.probed.close(control);
        self.next_case()
    }

    fn after_confirming(&mut self, case: usize, result: Sent) -> Phase {
        self.reuse.provisional.retain(|other| *other != case);
        let is_confirmed = result.as_ref().is_ok_and(|outcome| self.probed.is_accepted_violation(outcome));
        // A server that has taken the write may refuse a second one, and a trial that failed says nothing.
        let stands =
            result.is_err() || self.probed.outcome_of(case).is_some_and(|first| self.is_lasting(first));
        if !is_confirmed && !stands {
            self.waiting.extend(self.reuse.provisional.drain(..));
            (self.reuse.is_on, self.reuse.needs_clean_pages) = (false, true);
        }
        if is_confirmed || !stands {
            self.probed.set(case, result);
        }
        self.next_case()
    }

    fn next_case(&mut self) -> Phase {
        let has_control = self.probed.accepted().is_some();
        let needs_clean_page =
            self.waiting.front().is_some_and(|case| self.probed.case(*case).needs_clean_page);
        let leaves_page = self.waiting.is_empty() || needs_clean_page || self.policy.pauses;
        if leaves_page && !self.reuse.unconfirmed.is_empty() {
            if has_control {
                return Phase::ClosingPage;
            }
            self.reuse.unconfirmed.clear();
        }
        if self.policy.pauses && !(self.waiting.is_empty() && self.sifting.is_empty()) {
            return Phase::Paused;
        }
        if let Some(case) = self.sifting.pop_front() {
            return Phase::Sifting(case);
        }
        if let Some(case) = self.waiting.pop_front() {
            let page = match () {
                () if self.probed.case(case).needs_clean_page && has_control => On::Clean,
                () if self.reuse.page_is_quiet => On::Same,
                () => self.new_page(),
            };
            return Phase::Probing(case, page);
        }
        let unconfirmed = self.probed.examples().find(|case| self.reuse.provisional.contains(case));
        if let Some(case) = unconfirmed.filter(|_| self.policy.confirms) {
            return if self.policy.pauses { Phase::Paused } else { Phase::Confirming(case) };
        }
        if has_control && self.probed.has_refusals() && !self.probed.is_closed() {
            return Phase::Closing;
        }
        self.closed()
    }

    fn closed(&mut self) -> Phase {
        if self.probed.expect_errors_to_repeat() { self.next_repeat(0) } else { Phase::Done }
    }

    fn next_repeat(&self, from: usize) -> Phase {
        let failed = (from..self.probed.len()).find(|case| self.probed.was_failed_by_server(*case));
        failed.map_or(Phase::Done, Phase::Repeating)
    }

    fn skip_hanging_fields(&mut self) {
        let Self { waiting, probed, .. } = self;
        // One that has been answered and waits to be taken again does not hang.
        let is_left =
            |case: &usize| probed.outcome_of(*case).is_none() && probed.hangs_like(*case) >= HANGS_PER_FIELD;
        let left: Vec<usize> = waiting.iter().copied().filter(is_left).collect();
        waiting.retain(|case| !left.contains(case));
        for case in left {
            probed.set(case, Err("not sent: the tool hung on other values for this field".into()));
        }
    }

    /// Whether it wrote to a server that no reset reaches.
    fn is_lasting(&self, outcome: &Outcome) -> bool {
        outcome.reached_server() && !self.policy.resets_server
    }
}

fn is_quick_and_local(outcome: &Outcome) -> bool {
    outcome.took < QUICK && outcome.changes().iter().all(|change| change.tier != Tier::Sent)
}

#[cfg(test)]
mod tests;
