//! A page and its tools.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use wmcp_types::{Annotations, Authorship, Diagnosis, Skipped};

use super::Advised;

/// A page and its tools.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    /// As the agent wrote it.
    pub url: String,
    pub final_url: String,
    pub title: String,
    pub page_id: u64,
    pub tools: ToolList,
    pub notice: &'static str,
    /// Why it has no tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Vec<Diagnosis>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum ToolList {
    Full(Vec<ToolSummary>),
    Typed(Vec<TypedTool>),
    Brief(Vec<BriefTool>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolSummary {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub description: String,
    pub signature: String,
    pub input_schema: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    #[serde(skip_serializing_if = "has_no_hint", serialize_with = "without_false")]
    pub annotations: Annotations,
    pub origin: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(flatten, serialize_with = "without_null")]
    pub authorship: Option<Authorship>,
}

#[derive(Serialize)]
pub(crate) struct TypedTool {
    pub name: String,
    pub description: String,
    pub signature: String,
    #[serde(skip_serializing_if = "has_no_hint", serialize_with = "without_false")]
    pub annotations: Annotations,
}

#[derive(Serialize)]
pub(crate) struct BriefTool {
    pub name: String,
    pub description: String,
}

impl Advised for Listing {
    fn next(&mut self) -> Option<&mut String> {
        self.next.as_mut()
    }
}

fn has_no_hint(annotations: &Annotations) -> bool {
    *annotations == Annotations::default()
}

fn without_false<S: Serializer>(fields: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    without(&json!(fields), &Value::Bool(false), serializer)
}

fn without_null<S: Serializer>(fields: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    without(&json!(fields), &Value::Null, serializer)
}

fn without<S: Serializer>(object: &Value, unset: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = object.as_object().into_iter().flatten();
    serializer.collect_map(fields.filter(|(_, value)| *value != unset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_leaves_out_what_is_unset() {
        let summary = |annotations, authorship| {
            json!(ToolSummary {
                name: "a".into(),
                dynamic_name: None,
                title: None,
                description: String::new(),
                signature: "a()".into(),
                input_schema: Map::new(),
                output_schema: None,
                annotations,
                origin: "o".into(),
                frame: None,
                authorship,
            })
        };
        let read_only = Annotations { read_only_hint: true, ..Annotations::default() };
        let custom = Authorship { authored: true, ..Authorship::default() };

        assert_eq!(
            summary(Annotations::default(), None),
            json!({"name": "a", "description": "", "signature": "a()", "inputSchema": {}, "origin": "o"})
        );
        assert_eq!(
            summary(read_only, Some(custom)),
            json!({
                "name": "a", "description": "", "signature": "a()", "inputSchema": {}, "annotations": {"readOnlyHint": true},
                "origin": "o", "authored": true, "proven": false, "strict": false,
            })
        );
    }
}
