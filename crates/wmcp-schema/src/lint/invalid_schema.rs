use wmcp_types::text::clip;
use wmcp_types::{Finding, Rule, Severity};

use super::Subject;
use crate::{Defect, Schema};

pub(super) static RULE: Rule = Rule {
    id: "invalid-schema",
    severity: Severity::Error,
    summary: "A schema is not valid JSON Schema or is too deep to use, or the input schema is not for an object.",
    why: "Chromium registers any schema without checking it. Agents then guess at the input, or their provider rejects the tool.",
    fix: "Correct the keyword that the message names.",
    bad: r#"qty: { type: "int", required: true }"#,
    good: r#"properties: { qty: { type: "integer" } }, required: ["qty"]"#,
};

pub(super) fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let problems = match subject.tool.output_schema.as_ref().map(Schema::compile) {
        None => Vec::new(),
        Some(Err(error)) => vec![error.to_string()],
        Some(Ok(schema)) => {
            schema.defects().iter().filter(|defect| defect.is_invalid).map(describe).collect()
        }
    };
    let of_output =
        problems.iter().map(|problem| RULE.on(subject.tool, format!("in its outputSchema, {problem}")));
    check_input(subject).into_iter().chain(of_output).collect()
}

fn describe(defect: &Defect) -> String {
    format!("`{}: {}` is not valid: {}", defect.keyword, clip(&defect.value.to_string(), 60), defect.problem)
}

fn check_input(subject: &Subject<'_>) -> Vec<Finding> {
    let tool = subject.tool;
    if let Some(cause) = &tool.schema_dropped {
        return vec![
            RULE.on(tool, format!("the schema never reaches an agent: {cause}; pass a flatter object")),
        ];
    }
    let schema = match subject.compiled {
        None => return Vec::new(),
        Some(Err(error)) => return vec![RULE.on(tool, error.to_string())],
        Some(Ok(schema)) => schema,
    };
    let defects = schema.defects().iter().filter(|defect| defect.is_invalid);
    let mut findings: Vec<Finding> =
        defects.map(|defect| RULE.on(tool, describe(defect)).at(&defect.path)).collect();
    let root = schema.root().value;
    let names_object =
        |declared| wmcp_types::json::leaves(declared).iter().any(|(_, name)| **name == "object");
    if !root.is_object() || root.get("type").is_some_and(|declared| !names_object(declared)) {
        findings.push(RULE.on(tool, "the schema is not for an object, and a tool's input is always one"));
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::RULE;
    use crate::lint::fires;

    #[test]
    fn offenders() {
        assert!(fires(
            &RULE,
            json!({"inputSchema": {"type": "object", "properties": {"a": {"type": "banana"}}}})
        ));
        assert!(fires(
            &RULE,
            json!({"inputSchema": {"type": "object", "properties": {"a": {"pattern": "("}}}})
        ));
        assert!(fires(&RULE, json!({"inputSchema": {"type": "string"}})));
        assert!(fires(&RULE, json!({"outputSchema": {"type": "int"}})));
        assert!(fires(&RULE, json!({"inputSchema": {"$ref": "#"}})));
    }

    #[test]
    fn look_alikes() {
        assert!(!fires(
            &RULE,
            json!({"inputSchema": {"type": "object", "properties": {"type": {"type": ["string", "null"]}}}})
        ));
        assert!(!fires(
            &RULE,
            json!({"inputSchema": {"type": "object", "properties": {"a": {"pattern": "^[\\w-.]+$"}}}})
        ));
        assert!(!fires(
            &RULE,
            json!({"inputSchema": {"type": "object", "properties": {"a": {"items": [{"type": "string"}]}}}})
        ));
        assert!(!fires(&RULE, json!({"inputSchema": {}, "outputSchema": {"type": "array"}})));
    }
}
