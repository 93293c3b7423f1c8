//! What the relay's operations give. Each is the JSON that an agent reads, field for field.

mod authoring;
mod call;
mod listing;
mod search;

use serde::Serialize;
use serde_json::json;
use wmcp_browser::OpenDialog;

pub(crate) use self::authoring::*;
pub(crate) use self::call::*;
pub(crate) use self::listing::*;
pub(crate) use self::search::*;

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

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting_call(warnings: &[&str]) -> CallResult {
        CallResult {
            reply: ToolReply {
                large_output: None,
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
}
