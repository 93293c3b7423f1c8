//! Compares two versions of a page's tools. A change breaks if an input that was valid no longer is, or if an output
//! may now be what it could not.

mod comparison;

use serde_json::{Value, json};
use wmcp_types::json::empty_object;
use wmcp_types::{ContractChange, Impact, Tool};

use self::comparison::Side;
use crate::Schema;

const OUTPUT: &str = "outputSchema";

pub fn compare(old: &[Tool], new: &[Tool]) -> Vec<ContractChange> {
    let mut unmatched: Vec<&Tool> = new.iter().collect();
    let mut changes = Vec::new();
    let named = |tool: &Tool, change: Change| ContractChange {
        tool: tool.name.clone(),
        path: change.path,
        subject: change.subject,
        impact: change.impact,
        message: change.message,
    };
    for before in old {
        let found = match unmatched.iter().position(|tool| tool.name == before.name) {
            Some(index) => compare_tool(before, unmatched.remove(index)),
            None => vec![Change::new("", "tool", Impact::Breaking, "the tool is gone")],
        };
        changes.extend(found.into_iter().map(|change| named(before, change)));
    }
    changes.extend(
        unmatched
            .into_iter()
            .map(|tool| named(tool, Change::new("", "tool", Impact::Compatible, "the tool is new"))),
    );
    changes
}

#[derive(PartialEq)]
struct Change {
    path: String,
    subject: String,
    impact: Impact,
    message: String,
}

impl Change {
    fn new(path: &str, subject: &str, impact: Impact, message: impl Into<String>) -> Self {
        Self { path: path.into(), subject: subject.into(), impact, message: message.into() }
    }
}

fn compare_tool(old: &Tool, new: &Tool) -> Vec<Change> {
    let hints = [old, new].map(|tool| json!(tool.annotations));
    let names = hints.iter().filter_map(Value::as_object).flat_map(|hints| hints.keys());
    let mut changes = Vec::new();
    for name in crate::shape::distinct(names) {
        let [before, after] = hints.each_ref().map(|hints| hints[name] == true);
        if before != after {
            changes.push(Change::new(
                "",
                name,
                Impact::Breaking,
                format!("{name} was {before}, and is {after}"),
            ));
        }
    }
    for (name, changed) in
        [("title", old.title != new.title), ("description", old.description != new.description)]
    {
        changes.extend(
            changed.then(|| Change::new("", name, Impact::Compatible, format!("the {name} changed"))),
        );
    }
    let open = empty_object();
    let [before, after] = [old, new].map(|tool| tool.input_schema.as_ref().unwrap_or(&open));
    changes.extend(compare_schemas(before, after, Side::Input));
    changes.extend(match (&old.output_schema, &new.output_schema) {
        (None, None) => Vec::new(),
        (None, Some(_)) => vec![Change::new("", OUTPUT, Impact::Compatible, "it now has an outputSchema")],
        (Some(_), None) => vec![Change::new("", OUTPUT, Impact::Breaking, "its outputSchema is gone")],
        (Some(before), Some(after)) => compare_schemas(before, after, Side::Output)
            .into_iter()
            .map(|change| Change {
                subject: OUTPUT.into(),
                message: format!("in the output, {}", change.message),
                ..change
            })
            .collect(),
    });
    crate::shape::distinct(changes)
}

fn compare_schemas(old: &Value, new: &Value, side: Side) -> Vec<Change> {
    if old == new {
        return Vec::new();
    }
    let [old, new] = match [old, new].map(Schema::compile) {
        [Ok(old), Ok(new)] => [old, new],
        [Err(error), _] | [_, Err(error)] => {
            return vec![Change::new(
                "",
                "inputSchema",
                Impact::Unknown,
                format!("the schema changed, and {error}"),
            )];
        }
    };
    let unusable = new.defects().iter().filter(|defect| !old.defects().contains(defect)).map(|defect| {
        let message = format!("{} cannot be used: {}", defect.keyword, defect.problem);
        Change::new(&defect.path, &defect.keyword, Impact::Unknown, message)
    });
    comparison::changes(&old, &new, side).into_iter().chain(unusable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst(old: &Value, new: &Value) -> Option<Impact> {
        let tool = |field: &Value| {
            let schema =
                json!({"properties": {"a": field}, "$defs": {"small": {"type": "integer", "maximum": 5}}});
            [Tool { name: "t".into(), input_schema: Some(schema), ..Tool::default() }]
        };
        compare(&tool(old), &tool(new)).iter().map(|change| change.impact).max()
    }

    #[test]
    fn narrowing_breaks_and_widening_does_not() {
        for (wide, narrow) in [
            (json!({"enum": [1, 2]}), json!({"enum": [1]})),
            (json!({"type": "string"}), json!({"type": "string", "enum": ["a"]})),
            (json!({"type": "number"}), json!({"type": "integer"})),
            (json!({"type": ["string", "null"]}), json!({"type": "string"})),
            (json!({"anyOf": [{"type": "string"}, {"type": "null"}]}), json!({"type": "string"})),
            (json!({"type": "number", "minimum": 0}), json!({"type": "number", "exclusiveMinimum": 0})),
            (json!({"type": "integer", "maximum": 6}), json!({"$ref": "#/$defs/small"})),
            (json!({"type": "integer", "multipleOf": 2}), json!({"type": "integer", "multipleOf": 4})),
            (json!({"type": "string"}), json!({"type": "string", "maxLength": 9})),
            (json!({"type": "string"}), json!({"type": "string", "pattern": "^a"})),
            (json!({"items": {"enum": ["a", "b"]}}), json!({"items": {"const": "a"}})),
            (json!({"properties": {"b": {}}}), json!({"properties": {"b": {}}, "required": ["b"]})),
            (json!({"properties": {"b": {}}}), json!({"properties": {}})),
            (json!({"type": "object"}), json!({"type": "object", "additionalProperties": false})),
        ] {
            assert_eq!(worst(&wide, &narrow), Some(Impact::Breaking), "{wide} to {narrow}");
            assert_eq!(worst(&narrow, &wide), Some(Impact::Compatible), "{narrow} to {wide}");
        }
    }

    #[test]
    fn an_output_breaks_when_it_widens_or_loses_a_field() {
        let changes = |old: Value, new: Value| -> Vec<String> {
            let tool = |schema: Value| {
                [Tool { output_schema: Some(schema).filter(Value::is_object), ..Tool::default() }]
            };
            let described =
                |change: ContractChange| format!("{:?} {}: {}", change.impact, change.path, change.message);
            compare(&tool(old), &tool(new))
                .into_iter()
                .map(described)
                .map(|line| line.replace("in the output, ", ""))
                .collect()
        };
        let total = |kind: &str| json!({"properties": {"total": {"type": kind}}, "required": ["total"]});
        let optional = json!({"properties": {"total": {"type": "number"}}});
        let tagged = |tags: Value| json!({"type": "array", "items": {"enum": tags}});

        assert_eq!(
            changes(total("number"), total("string")),
            [
                "Breaking /total: it can now be of type string",
                "Compatible /total: it can no longer be of type number",
            ]
        );
        assert_eq!(
            changes(total("number"), optional.clone()),
            ["Breaking /total: the field may now be missing"]
        );
        assert_eq!(
            changes(optional.clone(), total("number")),
            ["Compatible /total: the field is now always there"]
        );
        assert_eq!(changes(optional.clone(), json!({})), ["Breaking /total: the field is gone"]);
        assert_eq!(changes(json!({}), total("number")), ["Compatible /total: the field is new"]);
        assert_eq!(changes(tagged(json!([1])), tagged(json!([1, 2]))), ["Breaking /*: it can now be 2"]);
        assert_eq!(
            changes(json!({"type": "number", "maximum": 5}), json!({"type": "number", "maximum": 9})),
            ["Breaking : it had maximum 5, and has maximum 9"]
        );
        assert_eq!(changes(optional.clone(), Value::Null), ["Breaking : its outputSchema is gone"]);
        assert_eq!(changes(Value::Null, optional), ["Compatible : it now has an outputSchema"]);
    }

    #[test]
    fn another_spelling_is_no_change_and_a_doubt_is_no_pass() {
        for (one, other) in [
            (json!({"type": "integer", "exclusiveMaximum": 6}), json!({"$ref": "#/$defs/small"})),
            (json!({"type": ["null", "string"]}), json!({"anyOf": [{"type": "string"}, {"type": "null"}]})),
            (json!({"enum": [1, 2]}), json!({"oneOf": [{"const": 2}, {"const": 1}]})),
            (json!({"$ref": "#"}), json!({"allOf": [{"$ref": "#"}]})),
        ] {
            assert_eq!(worst(&one, &other), None, "{one} to {other}");
        }
        let [three, four] =
            ["^a{3}$", "^a{3,4}$"].map(|pattern| json!({"type": "string", "pattern": pattern}));
        assert_eq!(
            [worst(&four, &three), worst(&three, &four)],
            [Some(Impact::Breaking), Some(Impact::Unknown)]
        );
        assert_eq!(worst(&json!({}), &json!({"not": {"const": 1}})), Some(Impact::Unknown));
    }
}
