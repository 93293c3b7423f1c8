//! Checks an input before it goes to a page, and an output when it comes back.

use serde_json::Value;
use wmcp_judge::rules::output_breaks_schema::objection;
use wmcp_schema::Validity;
use wmcp_types::json::first_long_number;

use crate::error::describe;
use crate::tabs::catalog::PageTool;
use crate::{RelayError, RelayOptions, Validate};

/// The warnings about an input that is let through.
pub(super) fn validate(
    tool: &PageTool,
    input: &Value,
    options: &RelayOptions,
) -> Result<Vec<String>, RelayError> {
    let is_strict = tool.live.tool.authorship.is_some_and(|authorship| authorship.strict);
    let mode = if is_strict { Validate::Strict } else { options.validate };
    let mut warnings = Vec::new();
    if let Some(number) = first_long_number(input) {
        let rounding = format!("{number} has more digits than a page's numbers hold");
        if matches!(mode, Validate::Lenient | Validate::Strict) && !tool.live.tool.annotations.read_only_hint
        {
            return Err(RelayError::Arguments(format!(
                "the call was not made: {rounding}, so it could act on another record. Give it as a string, if the tool takes one"
            )));
        }
        warnings.push(format!("{rounding}, so the tool may have been given a rounded one."));
    }
    let Some(gate) = tool.gate.as_ref().filter(|_| mode != Validate::Off) else { return Ok(warnings) };
    let unlisted = gate.schema().unlisted_field(input);
    if is_strict && let Some(objection) = unlisted {
        return Err(RelayError::Arguments(objection));
    }
    match (gate.check(input), mode) {
        (Validity::Valid, _) => {}
        (Validity::Invalid(problems), Validate::Lenient | Validate::Strict)
        | (Validity::Doubtful(problems), Validate::Strict) => return Err(RelayError::Invalid(problems)),
        (Validity::Invalid(problems) | Validity::Doubtful(problems), _) => warnings.push(format!(
            "The input was sent, though it fails the tool's {}: {}",
            problems[0].keyword,
            describe(&problems)
        )),
    }
    // A schema that lists no field may be one that nobody wrote.
    if let Some(objection) = unlisted.filter(|_| tool.fields().is_some_and(|fields| !fields.is_empty())) {
        warnings.push(format!("The input was sent with an {objection}, which the tool may have ignored."));
    }
    Ok(warnings)
}

/// The warning about a successful reply that is not what its tool has promised.
pub(super) fn doubt_output(tool: &PageTool, output: &Value) -> Option<String> {
    Some(format!("The output fails the tool's outputSchema: {}", objection(tool.output_schema()?, output)?))
}
