//! What a script has done, as the agent is told it.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use wmcp_types::text::counted;
use wmcp_verify::Secrets;

use crate::Answer;
use crate::call::prepare_output;
use crate::news::take_news_of_page;
use crate::results::{CallStatus, News, OpenedPage, ScriptResult};
use crate::session::Session;
use crate::tabs::{PageId, Tab};
use crate::text::{UNTRUSTED, visible};

const MAX_LOGS: usize = 100;
const MAX_WARNINGS: usize = 10;
const SHOWN_INPUT: usize = 100;
const SHOWN_LAST_INPUT: usize = 1000;
const SHOWN_TROUBLE: usize = 200;
const MAX_TEXT: usize = 2000;
const NOT_UNDONE: &str = "The calls that were made are not undone. Do not repeat them.";

#[derive(Default)]
pub(super) struct Account {
    /// In the order in which they began.
    calls: Vec<CallLine>,
    /// The input of the last of them, at more length.
    last_input: String,
    pub opened: Vec<OpenedPage>,
    /// The tabs whose tools it has called.
    pub used: IndexMap<PageId, Arc<Tab>>,
    logs: Vec<String>,
    warnings: IndexSet<String>,
}

#[derive(Clone)]
struct CallLine {
    page: PageId,
    name: String,
    input: String,
    /// `None` for a success.
    trouble: Option<String>,
}

impl CallLine {
    fn written(&self, with_input: bool) -> String {
        let Self { page, name, input, trouble } = self;
        match trouble {
            Some(trouble) => format!("page {page}: {name}({input}) {trouble}"),
            None if with_input => format!("page {page}: {name}({input}) ok"),
            None => format!("page {page}: {name} ok"),
        }
    }
}

/// A secret is hidden first, since half of one would no longer be recognised.
fn shown(text: &str, limit: usize) -> String {
    visible(&Secrets::default().redact(text), limit)
}

impl Account {
    /// Returns the number of its line.
    pub fn begin_call(&mut self, page: PageId, name: &str, input: &Value) -> usize {
        self.last_input = shown(&input.to_string(), SHOWN_LAST_INPUT);
        let input = visible(&self.last_input, SHOWN_INPUT);
        self.calls.push(CallLine { page, name: shown(name, SHOWN_TROUBLE), input, trouble: None });
        self.calls.len() - 1
    }

    pub fn note_trouble(&mut self, line: usize, trouble: &str) {
        self.calls[line].trouble = Some(shown(trouble, SHOWN_TROUBLE));
    }

    pub fn log(&mut self, text: &str) {
        if self.logs.len() < MAX_LOGS {
            self.logs.push(shown(text, MAX_TEXT));
        } else if self.logs.len() == MAX_LOGS {
            self.logs.push("(later lines are left out)".into());
        }
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
        self.warnings.truncate(MAX_WARNINGS);
    }

    /// `ending` is what the script returned, or why it failed.
    pub async fn conclude(self, session: &Session, ending: Result<Option<Value>, String>) -> Answer {
        let Self { calls, last_input, opened, used, logs, warnings } = self;
        let Session { selection, inbox, .. } = session;
        let mut warnings = Vec::from_iter(warnings);
        let troubled = calls.iter().filter(|call| call.trouble.is_some()).count();
        if ending.is_ok() && troubled > 0 {
            warnings.insert(0, format!("Of {}, {troubled} did not complete.", counted(calls.len(), "call")));
        }
        let mut news = News::default();
        for tab in used.values() {
            let is_selected = selection.current().is_some_and(|current| current.id == tab.id);
            news.join(take_news_of_page(selection, tab).await, is_selected);
            news.finished_calls.extend(inbox.take_calls(selection, tab));
        }
        // The inputs stay out of the model's context unless it needs them to tell what is left to do.
        let lines = calls.iter().map(|call| call.written(ending.is_err())).collect();
        let last_call = calls.last().map(|last| CallLine { input: last_input, ..last.clone() }.written(true));
        let (mut output, error) = match ending {
            Ok(output) => (Some(output.unwrap_or_default()), None),
            Err(error) => (None, Some(shown(&error, MAX_TEXT))),
        };
        let images = output.as_mut().map(prepare_output).unwrap_or_default();
        let failure = error.is_some().then_some("script-failed");
        let result = ScriptResult {
            status: if error.is_some() { CallStatus::Error } else { CallStatus::Completed },
            next: last_call
                .filter(|_| error.is_some())
                .map(|last| format!("{NOT_UNDONE} The last of {} was: {last}", calls.len())),
            error,
            output,
            calls: lines,
            pages: opened,
            logs,
            warnings,
            notice: UNTRUSTED,
        };
        Answer { images, failure, ..Answer::json(&news.after(result)) }
    }
}
