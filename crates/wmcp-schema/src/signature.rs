//! A tool as a TypeScript signature, which is shorter for a model to read than its schema.

use serde_json::{Map, Value};
use wmcp_types::json::plain;
use wmcp_types::text::clip;

/// What lies deeper is `unknown`.
const MAX_DEPTH: usize = 8;
const MAX_DESCRIPTION: usize = 300;
/// The keywords that a type cannot say, and how a comment does.
const NOTED: [(&str, &str); 12] = [
    ("minimum", ">="),
    ("exclusiveMinimum", ">"),
    ("maximum", "<="),
    ("exclusiveMaximum", "<"),
    ("multipleOf", "step "),
    ("minLength", "length>="),
    ("maxLength", "length<="),
    ("minItems", "length>="),
    ("maxItems", "length<="),
    ("format", ""),
    ("pattern", "matches "),
    ("default", "default "),
];

/// Such as `add_tea({tea: "green"|"black", qty?: number /* integer, >=1 */})`. `input` has no references.
pub fn signature(name: &str, input: &Map<String, Value>, with_descriptions: bool) -> String {
    let fields = Writer { with_descriptions }.fields(&Value::Object(input.clone()), 0);
    format!("{name}({})", fields.unwrap_or_default())
}

/// Such as `{total: number}`. `schema` has no references.
pub fn type_of(schema: &Map<String, Value>, with_descriptions: bool) -> String {
    Writer { with_descriptions }.union(&Value::Object(schema.clone()), 0).join("|")
}

struct Writer {
    with_descriptions: bool,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Writer {
    /// `None` for an object that lists none.
    fn fields(&self, schema: &Value, depth: usize) -> Option<String> {
        let listed = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
        let field = |(name, field): (&String, &Value)| {
            let mark = if items(&schema["required"]).any(|required| required == name) { "" } else { "?" };
            let is_plain =
                !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            let name = if is_plain { name.clone() } else { Value::from(name.as_str()).to_string() };
            format!("{name}{mark}: {}{}", self.union(field, depth + 1).join("|"), self.comment(field))
        };
        Some(format!("{{{}}}", listed.iter().map(field).collect::<Vec<_>>().join(", ")))
    }

    /// The types that it allows. Never empty.
    fn union(&self, schema: &Value, depth: usize) -> Vec<String> {
        let mut types: Vec<String> = match (schema.get("const"), &schema["enum"], &schema["type"]) {
            _ if depth > MAX_DEPTH => Vec::new(),
            (Some(only), ..) => vec![only.to_string()],
            (_, Value::Array(members), _) => members.iter().map(Value::to_string).collect(),
            _ => items(&schema["anyOf"])
                .chain(items(&schema["oneOf"]))
                .flat_map(|branch| self.union(branch, depth + 1))
                .collect(),
        };
        types.retain(|kind| kind != "unknown");
        if types.is_empty() && depth <= MAX_DEPTH {
            types = match &schema["type"] {
                Value::Array(kinds) => kinds.iter().map(|kind| self.of_kind(kind, schema, depth)).collect(),
                kind => vec![self.of_kind(kind, schema, depth)],
            };
        }
        types.dedup();
        if types.is_empty() { vec!["unknown".into()] } else { types }
    }

    fn of_kind(&self, kind: &Value, schema: &Value, depth: usize) -> String {
        match kind.as_str() {
            Some("integer") => "number".into(),
            Some(kind @ ("string" | "number" | "boolean" | "null")) => kind.into(),
            Some("array") => self.array(schema, depth),
            Some("object") => self.fields(schema, depth).unwrap_or_else(|| "object".into()),
            _ => self.fields(schema, depth).unwrap_or_else(|| "unknown".into()),
        }
    }

    fn array(&self, schema: &Value, depth: usize) -> String {
        let of = |item| self.union(item, depth + 1);
        let tuple: Vec<String> = items(&schema["prefixItems"])
            .chain(items(&schema["items"]))
            .map(|item| of(item).join("|"))
            .collect();
        if !tuple.is_empty() {
            return format!("[{}]", tuple.join(", "));
        }
        match &of(&schema["items"])[..] {
            [only] => format!("{only}[]"),
            several => format!("({})[]", several.join("|")),
        }
    }

    fn comment(&self, schema: &Value) -> String {
        let mut notes = Vec::from_iter((schema["type"] == "integer").then(|| "integer".to_owned()));
        for (keyword, sign) in NOTED {
            notes.extend(schema.get(keyword).map(|value| format!("{sign}{}", plain(value))));
        }
        let description = schema["description"].as_str().filter(|_| self.with_descriptions);
        notes.extend(description.map(|text| clip(text, MAX_DESCRIPTION)));
        if notes.is_empty() {
            String::new()
        } else {
            format!(" /* {} */", notes.join(", ").replace("*/", "*\\/"))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_signature_has_each_field_with_its_type_and_bounds() {
        let schema = json!({"required": ["tea"], "properties": {
            "tea": {"enum": ["green", 1], "description": "Which */ one"},
            "qty": {"type": "integer", "minimum": 1},
            "tags[]": {"type": "array", "items": {"type": ["string", "null"]}},
            "to": {"anyOf": [{"properties": {"id": true}}, {"type": "array", "prefixItems": [{"type": "number"}]}]},
        }});
        let written = |with_descriptions| signature("add", schema.as_object().unwrap(), with_descriptions);

        assert_eq!(
            written(false),
            r#"add({tea: "green"|1, qty?: number /* integer, >=1 */, "tags[]"?: (string|null)[], to?: {id?: unknown}|[number]})"#
        );
        assert!(written(true).starts_with(r#"add({tea: "green"|1 /* Which *\/ one */, "#));
        assert_eq!(signature("look", &Map::new(), true), "look()");
    }
}
