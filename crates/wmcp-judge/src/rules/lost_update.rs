use serde_json::{Value, json};
use wmcp_types::{Rule, Severity};

use crate::sequence::{Fault, Record};

pub static RULE: Rule = Rule {
    id: "lost-update",
    severity: Severity::Error,
    summary: "Two overlapping calls both claim success, and the change of one is gone. Made one after the other, both are kept.",
    why: "Agents make calls in parallel. One is told that its change was made, and the other call has written over it.",
    fix: "Send the change and not the whole value, or let each call wait for the one before it.",
    bad: "await save({ labels: [...shown.labels, label] });",
    good: "await save({ addLabel: label });",
};

/// What one of the two calls leaves in the record.
#[derive(Debug, Clone, PartialEq)]
pub enum Trace {
    Value {
        place: String,
        value: Value,
    },
    /// Each call moves a number by `step`.
    Count {
        place: String,
        step: f64,
    },
}

/// Whether `after` has all that the two calls should leave. `fill` gives a value as the page had it.
pub fn has_all(
    traces: &[Trace],
    before: Option<&Record>,
    after: &Record,
    fill: impl Fn(&Value) -> Value,
) -> bool {
    traces.iter().all(|trace| match trace {
        Trace::Value { place, value } => after.has(place, &fill(value)),
        Trace::Count { place, step } => {
            before.and_then(|before| after.rise(before, place)) == Some(2.0 * step)
        }
    })
}

pub fn fault(
    traces: &[Trace],
    before: Option<&Record>,
    after: &Record,
    other: &str,
    reader: &str,
    id: &Value,
) -> Fault {
    let mut expected = Vec::new();
    for trace in traces {
        match trace {
            Trace::Value { place, value } => expected.push((place.as_str(), value.clone())),
            Trace::Count { place, step } => {
                let start = before.and_then(|before| before.at(place).first()?.as_f64()).unwrap_or_default();
                expected.push((place.as_str(), json!(start + 2.0 * step)));
            }
        }
    }
    let message = format!(
        "it overlaps with a call of {other}, both claim success, and {reader} shows the change of only one"
    );
    Fault::new(&RULE, message, json!({"output": after.pattern(id, &expected)}))
}
