//! What the relay's operations give. Each is the JSON that an agent reads, field for field.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use wmcp_browser::{Discovery, OpenDialog};
use wmcp_schema::Problem;
use wmcp_store::library::LastFailure;
use wmcp_types::{
    Annotations, Authorship, Diagnosis, Effect, Entry, Navigation, Registration, Reproof, Skipped, Spec,
    Standing,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum CallStatus {
    Completed,
    AwaitingUser,
    Canceled,
    Error,
}

/// Why no tool of a page was called.
#[derive(Serialize)]
pub(crate) struct ErrorResult<'a> {
    pub status: CallStatus,
    pub error: String,
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<&'a [Problem]>,
}

/// What a page's tool replied.
#[derive(Serialize)]
pub(crate) struct ToolReply {
    pub status: CallStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Advice after a navigation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// What the call waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub navigation: Option<Navigation>,
    pub tool: String,
    pub origin: String,
    pub notice: &'static str,
    /// The kind of failure, if it is one.
    #[serde(skip)]
    pub failure: Option<&'static str>,
}

/// A reply, and what the relay knows besides.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CallResult {
    #[serde(flatten)]
    pub reply: ToolReply,
    /// Set if the relay chose the tab.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_id: Option<u64>,
    /// Set if the browser was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    /// Advice on a call that waits. Its reply has none then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale_suspect: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The records that the call changed, if effects are recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub state: Vec<wmcp_types::StateChange>,
    /// `None` unless effects are recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effects: Option<Vec<Effect>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unobserved: Vec<String>,
}

/// A call that waited for a person, and has ended.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FinishedCall {
    #[serde(flatten)]
    pub reply: ToolReply,
    pub input: Value,
    pub page_id: u64,
}

#[derive(Serialize)]
pub(crate) struct ScriptResult {
    pub status: CallStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// A line for each.
    pub calls: Vec<String>,
    /// Those that it opened and left open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<OpenedPage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenedPage {
    pub page_id: u64,
    pub url: String,
}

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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SearchResult {
    pub query: String,
    pub matches: Vec<BriefMatch>,
    /// Given if the search was weak.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalogue: Vec<CataloguedSite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<&'static str>,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BriefMatch {
    pub id: String,
    pub tool_name: String,
    pub url: String,
    pub description: String,
    pub signature: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CataloguedSite {
    pub site: String,
    pub tools: Vec<CataloguedTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_tools: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum CataloguedTool {
    Described { id: String, name: String, description: String },
    Named(String),
}

#[derive(Serialize)]
pub(crate) struct SearchMatch {
    #[serde(flatten)]
    pub entry: Entry,
    pub score: Option<f64>,
    pub rank: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct AuthoringResult {
    #[serde(flatten)]
    pub outcome: Authored,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Authored {
    Discovered(Box<Discovery>),
    Registered(Registration),
    Unregistered { unregistered: String },
    Read(Box<SavedTool>),
    Reproved(Reproof),
}

impl Authored {
    pub fn is_disproof(&self) -> bool {
        match self {
            Self::Registered(registration) => registration.error.is_some(),
            Self::Reproved(reproof) => reproof.status != Standing::Proved,
            Self::Discovered(_) | Self::Unregistered { .. } | Self::Read(_) => false,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedTool {
    pub spec: Spec,
    pub body: String,
    pub proven: bool,
    pub stale_suspect: bool,
    pub last_failure: Option<LastFailure>,
}

/// What the agent has yet to hear of a tab.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct News {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialog: Option<OpenDialog>,
    /// Advice on the dialog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_changed: Option<ToolsChanged>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub popups: Vec<OpenedPage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finished_calls: Vec<FinishedCall>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct ToolsChanged {
    pub url: String,
    pub tools: Vec<String>,
    pub next: &'static str,
}

/// A result that shares fields with the news.
pub(crate) trait Advised {
    fn next(&mut self) -> Option<&mut String> {
        None
    }

    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        None
    }
}

impl Advised for CallResult {
    fn next(&mut self) -> Option<&mut String> {
        self.reply.next.as_mut().or(self.next.as_mut())
    }

    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.warnings)
    }
}

impl Advised for ScriptResult {
    fn next(&mut self) -> Option<&mut String> {
        self.next.as_mut()
    }

    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.warnings)
    }
}

impl Advised for Listing {
    fn next(&mut self) -> Option<&mut String> {
        self.next.as_mut()
    }
}

impl Advised for AuthoringResult {
    fn warnings(&mut self) -> Option<&mut Vec<String>> {
        match &mut self.outcome {
            Authored::Registered(registration) => Some(&mut registration.warnings),
            _ => None,
        }
    }
}

/// One object, in which no field comes twice.
#[derive(Serialize)]
pub(crate) struct WithNews<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    news: News,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.dialog.is_none()
            && self.tools_changed.is_none()
            && self.popups.is_empty()
            && self.finished_calls.is_empty()
            && self.warnings.is_empty()
    }

    /// Adds the news of one more tab. Only the selected tab's tools are the client's.
    pub fn join(&mut self, other: Self, is_selected: bool) {
        if other.dialog.is_some() {
            self.dialog = other.dialog;
            self.next = other.next;
        }
        if is_selected {
            self.tools_changed = other.tools_changed;
        }
        self.popups.extend(other.popups);
        self.warnings.extend(other.warnings);
    }

    /// Its advice replaces the result's own, and its warnings follow the result's.
    pub fn after<T: Advised>(mut self, mut result: T) -> WithNews<T> {
        if let Some(own) = result.next()
            && let Some(next) = self.next.take()
        {
            *own = next;
        }
        if let Some(own) = result.warnings()
            && !own.is_empty()
        {
            own.append(&mut self.warnings);
        }
        WithNews { result, news: self }
    }
}

/// Its size as compact JSON.
pub(crate) fn json_bytes(result: &impl Serialize) -> usize {
    json!(result).to_string().len()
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

    fn waiting_call(warnings: &[&str]) -> CallResult {
        CallResult {
            reply: ToolReply {
                status: CallStatus::AwaitingUser,
                error: None,
                next: None,
                waiting: Some("a dialog".into()),
                output: None,
                navigation: None,
                tool: "pay".into(),
                origin: "o".into(),
                notice: "n",
                failure: None,
            },
            page_id: None,
            code: None,
            next: Some("wait".into()),
            stale_suspect: false,
            warnings: warnings.iter().map(ToString::to_string).collect(),
            effects: Some(Vec::new()),
            state: Vec::new(),
            unobserved: Vec::new(),
        }
    }

    #[test]
    fn news_and_a_result_never_repeat_a_field() {
        let text = |result| {
            let news = News { next: Some("answer".into()), warnings: vec!["b".into()], ..News::default() };
            serde_json::to_string(&news.after(result)).unwrap()
        };
        let start = r#"{"status":"AwaitingUser","waiting":"a dialog","tool":"pay","origin":"o","notice":"n""#;

        assert_eq!(
            text(waiting_call(&["a"])),
            format!(r#"{start},"next":"answer","warnings":["a","b"],"effects":[]}}"#)
        );
        assert_eq!(
            text(waiting_call(&[])),
            format!(r#"{start},"next":"answer","effects":[],"warnings":["b"]}}"#)
        );
    }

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
