//! What can be learned about a loaded page beyond the protocol's tool list.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;
use wmcp_types::net::{from_path_on, without_query};
use wmcp_types::{Source, ToolKind};

use super::{Page, custom};
use crate::BrowserError;
use crate::cdp::{Session, text};
use crate::route::OWN_SCRIPT;
use crate::state::{FormIssue, LiveTool};

/// The tools of a page, and the facts that explain any that are missing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PageReport {
    #[serde(skip)]
    pub tools: Vec<LiveTool>,
    pub rejected: Vec<Rejection>,
    #[serde(skip)]
    pub form_issues: Vec<FormIssue>,
    /// A script looked for `navigator.modelContext`.
    pub legacy_sought: bool,
    /// Names of the tools that came through the adapter.
    pub legacy_tools: Vec<String>,
    pub feature_on: bool,
    pub secure: bool,
    /// A script put its own registry in place of the browser's.
    pub polyfilled: bool,
    pub policy_blocked: bool,
    /// Forms with a `toolname` and no `tooldescription`.
    pub undescribed_forms: usize,
    pub asks_for_password: bool,
    pub content_type: String,
    #[serde(skip)]
    pub script_errors: Vec<String>,
    /// URLs of scripts that did not load, each with the cause.
    #[serde(skip)]
    pub missing_scripts: Vec<String>,
    /// The method and path of a request that was answered with 401 since the load began.
    #[serde(skip)]
    pub unauthorized: Option<String>,
    /// A promise that was given to `waitForToolsUntil` is pending, so tools may be missing.
    #[serde(skip)]
    pub promises_more_tools: bool,
    notes: HashMap<String, ToolNotes>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ToolNotes {
    title: Option<String>,
    schema_dropped: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OriginTrial {
    Enabled,
    NoToken,
    /// With the browser's word for what is wrong with the token, such as `Expired`.
    Refused(String),
}

/// A call of `registerTool` that the browser rejected.
#[derive(Debug, Clone, Deserialize)]
pub struct Rejection {
    pub name: String,
    pub error: String,
    stack: String,
}

impl Rejection {
    pub fn source(&self) -> Option<Source> {
        let line = self.stack.lines().find(|line| line.contains("http") && !line.contains(OWN_SCRIPT))?;
        Some(Source::from(line[line.find("http")?..].trim_end_matches(')').to_owned()))
    }
}

const MAX_FORM_ISSUES: usize = 50;

impl PageReport {
    /// The page looked for `navigator.modelContext`, and no script of it registered a tool natively.
    pub fn needs_legacy_adapter(&self) -> bool {
        self.legacy_sought
            && self
                .tools
                .iter()
                .all(|live| live.tool.kind == ToolKind::Declarative || live.tool.authorship.is_some())
    }
}

impl Page {
    pub async fn report(&self) -> Result<PageReport, BrowserError> {
        self.await_schemas().await;
        let mut tools = self.tools();
        let mut report = PageReport::default();
        for (frame_id, read) in self.run_everywhere::<PageReport>("describeRegistry", json!([])).await {
            let is_main = frame_id == self.shared.target_id;
            let frame = match read {
                Err(error) if is_main => return Err(error),
                other => other.unwrap_or_default(),
            };
            for LiveTool { tool, .. } in tools.iter_mut().filter(|live| live.frame_id == frame_id) {
                let notes = frame.notes.get(&tool.name).cloned().unwrap_or_default();
                tool.title = notes.title;
                tool.schema_dropped = notes.schema_dropped;
            }
            if is_main {
                report = frame;
            } else {
                report.rejected.extend(frame.rejected);
                report.legacy_tools.extend(frame.legacy_tools);
                report.legacy_sought |= frame.legacy_sought;
            }
        }
        for live in tools.iter_mut().filter(|live| live.tool.kind == ToolKind::Declarative) {
            live.tool.source = Some(self.locate_form(live).await);
        }
        for live in &mut tools {
            custom::mark(&self.shared, &live.origin, &mut live.tool);
        }
        report.tools = tools;
        report.form_issues = self.form_issues().await;

        let mut answers = self.timeline().answers_since(self.timeline().arrival()).into_iter();
        let denied = answers.find(|answer| answer.status == Some(401));
        report.unauthorized =
            denied.map(|answer| format!("{} {}", answer.method, from_path_on(without_query(&answer.url))));

        let state = self.state();
        report.promises_more_tools = state.frames.values().any(|frame| frame.promised_tools.is_some());
        report.script_errors = state.journal.errors(state.journal.load);
        let scripts = state.journal.exchanges(state.journal.load).filter(|exchange| exchange.is_script());
        report.missing_scripts = scripts
            .filter_map(|script| {
                let status = script
                    .request
                    .status
                    .filter(|status| *status >= 400)
                    .map(|status| format!("HTTP {status}"));
                Some(format!("{} ({})", script.request.url, status.or(script.failure.clone())?))
            })
            .collect();
        Ok(report)
    }

    /// Whether a browser with no flag would give the main frame WebMCP, by its origin-trial tokens.
    pub async fn origin_trial(&self) -> Option<OriginTrial> {
        let asked =
            self.shared.session.send("Page.getOriginTrials", json!({"frameId": self.shared.target_id}));
        let answer = asked.await.ok()?;
        let trials = answer["originTrials"].as_array()?;
        Some(match trials.iter().find(|trial| text(trial, "trialName").starts_with("WebMCP")) {
            None => OriginTrial::NoToken,
            Some(trial) if trial["status"] == "Enabled" => OriginTrial::Enabled,
            Some(trial) => OriginTrial::Refused(text(&trial["tokensWithStatus"][0], "status").into()),
        })
    }

    /// The line of the form in its document's HTML. A form that a script built has none.
    async fn locate_form(&self, live: &LiveTool) -> Source {
        let file = live.tool.frame.split('#').next().unwrap_or_default().to_owned();
        let session = self.session_of(&live.frame_id);
        let document = session
            .send("Page.getResourceContent", json!({"frameId": live.frame_id, "url": file}))
            .await
            .unwrap_or_default();
        let names_it = |line: &str| {
            line.to_lowercase().contains("toolname") && wmcp_types::text::contains_word(line, &live.tool.name)
        };
        let line = text(&document, "content")
            .lines()
            .position(names_it)
            .and_then(|index| u32::try_from(index + 1).ok());
        Source { file, line, column: None }
    }

    /// That of the tab, if the frame is gone.
    fn session_of(&self, frame_id: &str) -> Session {
        self.state().frames.get(frame_id).map_or(&self.shared.session, |frame| &frame.session).clone()
    }

    async fn form_issues(&self) -> Vec<FormIssue> {
        let raised = self.state().form_issues.clone();
        let mut issues: Vec<FormIssue> = Vec::new();
        for mut issue in raised {
            if issues.len() == MAX_FORM_ISSUES
                || issues.iter().any(|seen| (seen.node, &seen.kind) == (issue.node, &issue.kind))
            {
                continue;
            }
            let session = self.session_of(&issue.frame_id);
            let node = session
                .send("DOM.resolveNode", json!({"backendNodeId": issue.node}))
                .await
                .unwrap_or_default();
            let describe = json!({
                "objectId": node["object"]["objectId"],
                "functionDeclaration": include_str!("../scripts/describe-control.js"),
                "returnByValue": true,
            });
            let described = session.send("Runtime.callFunctionOn", describe).await.unwrap_or_default();
            let described = &described["result"]["value"];
            issue.tool = described["tool"].as_str().map(str::to_owned);
            issue.element = text(described, "element").into();
            issues.push(issue);
        }
        issues
    }
}
