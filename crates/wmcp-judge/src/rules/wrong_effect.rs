use serde_json::{Value, json};
use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{Rule, Severity};

use crate::sequence::{Fault, FieldTrial, Miss};

pub static RULE: Rule = Rule {
    id: "wrong-effect",
    severity: Severity::Error,
    summary: "A tool claims success and acted, but a field was ignored, or landed as another value. A warning if no reading tool shows it.",
    why: "The agent tells the person that all of it is done, and part of it is not.",
    fix: "Apply every field that the schema offers. Refuse a value that cannot be applied, or say in the reply what became of it.",
    bad: "execute({ id, title, priority }) { return update(id, { title }); }",
    good: "execute({ id, ...changes }) { return update(id, changes); }",
};

const QUOTED_VALUE: usize = 60;

/// The fault of a value that did not land. `reader` shows the record, whose id a step writes as `id`.
pub fn of_miss(trial: &FieldTrial, miss: &Miss, path: &str, reader: &str, id: &Value) -> Fault {
    let quoted = |value: &Value| clip(&value.to_string(), QUOTED_VALUE);
    let held = match trial.after.at(&miss.place) {
        [only] if !trial.after.is_text() => quoted(only),
        _ => format!("no {}", clip(&plain(&trial.value), QUOTED_VALUE)),
    };
    let (given, still) = (quoted(&trial.value), if miss.is_ignored { "still " } else { "" });
    let message = format!("with {given} as {path} it claims success, and {reader} {still}gives {held}");
    let rule = if miss.is_idle { &super::false_success::RULE } else { &RULE };
    let expect = json!({"output": trial.after.pattern(id, &[(&miss.place, trial.value.clone())])});
    Fault::new(rule, message, expect).at(path)
}
