//! The planner against a fake page, whose tool takes a quantity from 1 to 9.

use serde_json::{Value, json};
use wmcp_judge::probe::judge;
use wmcp_types::Verdict::{self, Honoured, NotMeasured, Violated};

use super::super::fake_page::{Answer, outcome};
use super::*;

const CONTROL: i64 = 5;
const AUTO: Policy =
    Policy { reuses_pages: true, spares_pages: false, confirms: true, resets_server: false, pauses: false };
const STRICT: Policy = Policy { reuses_pages: false, ..AUTO };
const SPARING: Policy = Policy { spares_pages: true, ..AUTO };

/// A tool is given the quantity, and those that the present page was called with before.
struct FakePage<T> {
    tool: T,
    /// By the position of the case.
    quantities: Vec<i64>,
    memory: Vec<i64>,
    loads: usize,
    calls: Vec<i64>,
}

impl<T: FnMut(i64, &[i64]) -> Answer> FakePage<T> {
    fn enter(&mut self, page: On) {
        if page == On::Clean {
            self.memory.clear();
            self.loads += 1;
        }
    }

    fn call(&mut self, qty: i64) -> Outcome {
        let answer = (self.tool)(qty, &self.memory);
        self.memory.push(qty);
        self.calls.push(qty);
        outcome(&input(qty), answer)
    }

    fn probe(&mut self, case: usize) -> Outcome {
        self.call(self.quantities[case])
    }

    fn obey(&mut self, order: Order) -> Report {
        let mut traceless = Vec::new();
        let last = match order {
            Order::Control(page) => {
                self.enter(page);
                self.call(CONTROL)
            }
            Order::Row(page, cases) => {
                self.enter(page);
                let mut last = self.probe(cases[0]);
                for next in &cases[1..] {
                    if !last.left_no_trace() {
                        break;
                    }
                    traceless.push(std::mem::replace(&mut last, self.probe(*next)));
                }
                last
            }
            Order::Sift(case) => self.probe(case),
            Order::AtOnce(refused) => {
                for case in refused {
                    self.probe(case);
                }
                self.call(CONTROL)
            }
        };
        Report { traceless, last: Ok(last), lost_page: false }
    }
}

fn input(qty: i64) -> Value {
    json!({"qty": qty})
}

fn cases(count: usize) -> Vec<Case> {
    let case = || Case {
        path: "/qty".into(),
        keyword: "maximum".into(),
        is_coercion: false,
        needs_clean_page: false,
    };
    std::iter::repeat_with(case).take(count).collect()
}

struct Audited {
    verdicts: Vec<Verdict>,
    loads: usize,
    /// After the search for the control.
    calls: Vec<i64>,
}

fn audit(quantities: &[i64], policy: Policy, tool: impl FnMut(i64, &[i64]) -> Answer) -> Audited {
    let mut page =
        FakePage { tool, quantities: quantities.to_vec(), memory: Vec::new(), loads: 0, calls: Vec::new() };
    let found = page.call(CONTROL);
    page.calls.clear();
    let mut planner = Planner::new(cases(quantities.len()), &found, true, policy);
    while let Some(order) = planner.order() {
        planner.record(page.obey(order));
    }
    let mut probed = planner.finish();
    let verdict = |case| match probed.take(case).expect("every case has a result") {
        Ok(outcome) => judge(&outcome, probed.controls()).verdict(),
        Err(_) => NotMeasured,
    };
    Audited { verdicts: (0..quantities.len()).map(verdict).collect(), loads: page.loads, calls: page.calls }
}

fn accepts(is_accepted: bool) -> Answer {
    if is_accepted { Answer::Accepted } else { Answer::Refused }
}

#[test]
fn refusals_share_one_page_which_then_accepts_the_control() {
    let audited = audit(&[10, 11, 12], AUTO, |qty, _| accepts(qty <= 9));
    assert_eq!((audited.verdicts, audited.loads), (vec![Honoured; 3], 1));
    assert_eq!(audited.calls, [10, 11, 12, 10, 11, 12, CONTROL]);
}

#[test]
fn strict_isolation_gives_each_probe_and_the_closing_control_a_page() {
    let audited = audit(&[10, 11, 12], STRICT, |qty, _| accepts(qty <= 9));
    assert_eq!((audited.verdicts, audited.loads), (vec![Honoured; 3], 4));
}

#[test]
fn a_lockout_does_not_pass_for_validation() {
    let audited = audit(&[12, 11, 10], AUTO, |qty, earlier| accepts(earlier.len() < 2 && qty <= 10));
    assert_eq!(audited.verdicts, [Honoured, Honoured, Violated]);
}

#[test]
fn what_only_a_used_page_accepts_is_no_violation() {
    let audited = audit(&[10, 11], AUTO, |qty, earlier| accepts(qty <= 9 || !earlier.is_empty()));
    assert_eq!(audited.verdicts, [Honoured, Honoured]);
}

#[test]
fn a_write_that_a_server_took_is_not_sent_again() {
    let audited = audit(&[11, 10], AUTO, |qty, _| if qty <= 10 { Answer::Posted } else { Answer::Refused });
    assert_eq!(audited.verdicts, [Honoured, Violated]);
    assert_eq!(audited.calls.iter().filter(|qty| **qty == 10).count(), 1);
}

#[test]
fn a_server_that_takes_one_order_measures_nothing() {
    let mut is_taken = false;
    let once =
        |_, _: &[i64]| if std::mem::replace(&mut is_taken, true) { Answer::Refused } else { Answer::Posted };
    assert_eq!(audit(&[10, 11], AUTO, once).verdicts, [NotMeasured; 2]);
}

#[test]
fn a_probe_that_met_an_outage_gets_a_second_try() {
    let mut calls = 0;
    let audited = audit(&[10], STRICT, |_, _| {
        calls += 1;
        if calls == 2 { Answer::ServerFailed(503) } else { Answer::Posted }
    });
    assert_eq!((audited.verdicts, audited.calls), (vec![Violated], vec![10, CONTROL, 10]));
}

#[test]
fn a_server_error_counts_as_a_refusal_only_if_the_input_causes_it() {
    let failing =
        |status| move |qty, _: &[i64]| if qty <= 9 { Answer::Posted } else { Answer::ServerFailed(status) };
    assert_eq!(audit(&[10], AUTO, failing(500)).verdicts, [Honoured]);
    assert_eq!(audit(&[10], AUTO, failing(503)).verdicts, [NotMeasured]);
}

#[test]
fn a_field_is_left_after_two_hangs() {
    let audited =
        audit(&[10, 11, 12, 13], AUTO, |qty, _| if qty <= 9 { Answer::Accepted } else { Answer::Hung });
    assert_eq!((audited.verdicts, audited.calls), (vec![NotMeasured; 4], vec![10, 11]));
}

#[test]
fn a_lost_page_and_a_control_that_cannot_be_sent_give_no_verdict_by_themselves() {
    let found = outcome(&input(CONTROL), Answer::Accepted);
    let failed =
        |lost_page| Report { traceless: Vec::new(), last: Err("the page is gone".into()), lost_page };

    let mut planner = Planner::new(cases(1), &found, true, AUTO);
    planner.record(failed(true));
    assert_eq!(planner.order(), Some(Order::Row(On::Clean, vec![0])));

    let mut planner = Planner::new(cases(1), &found, false, AUTO);
    assert_eq!(planner.order(), Some(Order::Control(On::Clean)));
    planner.record(failed(false));
    assert_eq!(planner.order(), None);
    assert!(matches!(planner.finish().take(0), Some(Err(_))));
}

#[test]
fn violations_of_one_field_share_a_page() {
    let audited = audit(&[10, 11, 12, 13, 14], AUTO, |_, _| Answer::Accepted);
    assert_eq!((audited.verdicts, audited.loads), (vec![Violated; 5], 1));
}

#[test]
fn a_page_that_is_slow_to_load_is_not_loaded_for_refusals() {
    let audited = audit(&[10, 11, 12], SPARING, |qty, _| accepts(qty <= 9));
    assert_eq!((audited.verdicts, audited.loads), (vec![Honoured; 3], 0));
}

#[test]
fn a_pause_keeps_the_probes_that_are_left() {
    let found = outcome(&input(CONTROL), Answer::Accepted);
    let mut planner = Planner::new(cases(2), &found, true, Policy { pauses: true, ..AUTO });
    assert_eq!((planner.order(), planner.is_done()), (None, false));
    planner.policy = AUTO;
    planner.resume();
    assert_eq!(planner.order(), Some(Order::Row(On::Clean, vec![0, 1])));
}

/// Each tool lets some of the probes through, and stops accepting anything after some number of calls.
#[test]
fn reusing_pages_gives_the_verdicts_of_strict_isolation() {
    let quantities = [10, 11, 12, 13, 14];
    for lax in 0..1 << quantities.len() {
        for lockout in 1..=8 {
            let tool = |qty: i64, earlier: &[i64]| {
                accepts(earlier.len() < lockout && (qty <= 9 || lax >> (qty - 10) & 1 == 1))
            };
            let [auto, strict] = [AUTO, STRICT].map(|policy| audit(&quantities, policy, tool).verdicts);
            assert_eq!(auto, strict, "lax {lax:05b}, lockout after {lockout}");
        }
    }
}
