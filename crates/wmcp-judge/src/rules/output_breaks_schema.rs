use serde_json::{Value, json};
use wmcp_schema::Schema;
use wmcp_types::{Claim, Rule, Severity, Status};

use crate::outcome::Outcome;
use crate::sequence::{Fault, Ruling};

pub static RULE: Rule = Rule {
    id: "output-breaks-schema",
    severity: Severity::Error,
    summary: "A successful reply fails the tool's `outputSchema`.",
    why: "An agent, or the code that it writes, relies on the shape that the tool has promised. A strict client drops the reply.",
    fix: "Return what the schema describes on every path, or correct the schema.",
    bad: r#"outputSchema: { properties: { total: { type: "number" } } }, execute: () => ({ total: "12.50" })"#,
    good: r#"execute: () => ({ total: 12.5 })"#,
};

pub fn judge(schema: &Schema, call: &Outcome) -> Ruling<Fault> {
    let is_whole =
        call.reply.status == Status::Completed && call.uncut_length.is_none() && call.reply.error.is_none();
    if call.reading.claim != Claim::Success || !is_whole {
        return Ruling::Moot;
    }
    match objection(schema, &call.reply.whole_output()) {
        Some(objection) => {
            let message = format!("its reply fails its outputSchema: {objection}");
            Ruling::Broken(Fault::new(&RULE, message, json!({"outputSchema": true})))
        }
        None => Ruling::Holds("its replies keep to its outputSchema".into()),
    }
}

/// The schema may describe the output itself, or what its wrappers hold.
pub fn objection(schema: &Schema, output: &Value) -> Option<String> {
    let inner = crate::claim::unwrapped(output);
    let objections: Option<Vec<String>> =
        inner.iter().chain([output]).map(|view| schema.objection(view)).collect();
    objections?.into_iter().next()
}
