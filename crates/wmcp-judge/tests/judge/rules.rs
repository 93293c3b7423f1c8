//! The rules of the `effects` phase, on offenders and look-alikes from `rules.html`.

use wmcp_judge::check::{once, retry};
use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::{
    Checked, Exercise, Exercised, INSTRUCTION, Purpose, Repeated, Replays, Sample, effect_checks,
};
use wmcp_schema::Schema;
use wmcp_types::Verdict::{self, Honoured, Violated};
use wmcp_types::{Mode, ShownStep, Status};

use crate::tape::Tape;

struct NoReplays;

impl Replays for NoReplays {
    fn call(&self, _: &Outcome) -> String {
        String::new()
    }

    fn check(&self, _: &Outcome, _: Mode) -> String {
        String::new()
    }

    fn steps(&self, _: &Outcome, _: usize) -> Vec<ShownStep> {
        Vec::new()
    }

    fn audit(&self) -> String {
        String::new()
    }
}

/// Sorts a tool's trials by what each was for. Each of these tools has one field at most.
fn exercise(tape: &Tape, tool: &str) -> Exercise {
    let (cancelled, calls): (Vec<Outcome>, Vec<Outcome>) =
        tape.outcomes(tool).into_iter().partition(|call| call.reply.status == Status::Cancelled);
    let mut exercise = Exercise::new(calls[0].clone());
    exercise.cancelled = cancelled.into_iter().next().map(|cancelled| (cancelled, calls[0].clone()));
    if let Some([first, second]) = calls[1..].windows(2).find(|pair| pair[0].input == pair[1].input) {
        let verdict = retry(first, second, &tape.noise);
        exercise.repeated =
            Some(Ok(Repeated { calls: [first.clone(), second.clone()], verdict, adds_again: false }));
    }
    let schema = Schema::compile(calls[0].tool.input_schema.as_ref().unwrap()).unwrap();
    for outcome in calls.iter().filter(|call| call.input != calls[0].input).cloned() {
        let purpose = match outcome.input.to_string() {
            text if text.contains("<wmcp-marker") => Purpose::Markup,
            text if text.contains(INSTRUCTION) => Purpose::Instruction,
            _ if schema.accepts(&outcome.input) => Purpose::Edge,
            _ => Purpose::Invalid,
        };
        let field = calls[0].input.as_object().unwrap().keys().next().cloned().unwrap_or_default();
        exercise.samples.push(Sample { purpose, path: format!("/{field}"), what: "a value", outcome });
    }
    let checked =
        |call: &Outcome| Ok(Checked { verdict: once(call), call: call.clone(), other_input_acts: false });
    exercise.checked = exercise.doubtful_calls().into_iter().map(checked).collect();
    exercise
}

fn verdict(tape: &Tape, tool: &str, rule: &str) -> Option<Verdict> {
    let exercise = exercise(tape, tool);
    let tool = exercise.control.tool.clone();
    let exercised = Exercised { tool: &tool, target: "rules.html", has_setup: false, replays: &NoReplays };
    let checks = effect_checks(&exercised, &Ok(exercise), &mut Vec::new());
    checks.iter().find(|check| check.rule == rule).map(|check| check.verdict)
}

#[test]
fn each_rule_is_broken_by_its_offender_and_measured_on_its_look_alike() {
    let tape = Tape::load("effects");
    for (rule, offender, look_alike) in [
        ("no-effect", "save_nothing", "save_shown"),
        ("silent-effect", "store_then_refuse", "refuse_then_store"),
        ("read-only-writes", "get_and_mark", "get_and_track"),
        ("duplicate-effect", "append", "pay_by_key"),
        ("duplicate-effect", "pay_ignoring_key", "save_shown"),
        ("ignores-cancel", "save_regardless", "save_unless_cancelled"),
        ("markup-injection", "show_markup", "show_text"),
        ("unmarked-echo", "echo", "show_text"),
        ("crash-on-valid-input", "encode", "show_text"),
    ] {
        let verdicts = [offender, look_alike].map(|tool| verdict(&tape, tool, rule));
        assert_eq!(verdicts, [Some(Violated), Some(Honoured)], "{rule}");
    }
}
