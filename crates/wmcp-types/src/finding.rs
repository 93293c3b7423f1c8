//! Rules, and the findings that they raise.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallResult, ShownStep, Source, Tool};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A rule's id and explanation. The text feeds `wmcp explain`, the reports and the docs.
#[derive(Debug, Serialize)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    /// What raises it, in one sentence.
    pub summary: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    pub bad: &'static str,
    pub good: &'static str,
}

impl Rule {
    /// A finding about the page as a whole.
    pub fn on_page(&self, message: impl Into<String>) -> Finding {
        Finding {
            rule: self.id.into(),
            severity: self.severity,
            tool: None,
            message: message.into(),
            source: None,
            replay: None,
            path: None,
            target: None,
            fix: self.fix.into(),
            evidence: None,
            steps: Vec::new(),
            baseline: false,
            original_source: None,
            screenshots: None,
        }
    }

    /// A finding about one tool.
    pub fn on(&self, tool: &Tool, message: impl Into<String>) -> Finding {
        Finding { tool: Some(tool.name.clone()), source: tool.source.clone(), ..self.on_page(message) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: String,
    pub severity: Severity,
    pub tool: Option<String>,
    pub message: String,
    pub source: Option<Source>,
    pub replay: Option<String>,
    /// JSON Pointer of the input field concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default)]
    pub fix: String,
    /// The calls behind a finding that no probe shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The shortest sequence that shows it, from a clean page.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<ShownStep>,
    /// The `--baseline` has it too, so it fails nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub baseline: bool,
    /// Where a source map puts `source`, or the document where there is no `source`.
    #[serde(default, rename = "originalSource", skip_serializing_if = "Option::is_none")]
    pub original_source: Option<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshots: Option<Screenshots>,
}

/// The page around a call, as JPEG in base64.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Screenshots {
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub input: serde_json::Value,
    pub calls: Vec<CallResult>,
}

impl Finding {
    /// `fail_on` is the least severity that fails the site.
    pub fn fails(&self, fail_on: Option<Severity>) -> bool {
        !self.baseline && fail_on.is_some_and(|level| self.severity >= level)
    }

    pub fn at(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }
}

/// A project's own severities, by rule id or by `RULE TOOL`. `None` switches a rule off.
#[derive(Debug, Clone, Default)]
pub struct RuleLevels(pub BTreeMap<String, Option<Severity>>);

impl RuleLevels {
    /// For every tool, or for one.
    pub fn set(&mut self, rule: &str, tool: Option<&str>, level: Option<Severity>) {
        self.0.insert(tool.map_or(rule.into(), |tool| format!("{rule} {tool}")), level);
    }

    /// What is set for the tool wins. `None` if nothing is set.
    pub fn of(&self, rule: &str, tool: Option<&str>) -> Option<Option<Severity>> {
        tool.and_then(|tool| self.0.get(&format!("{rule} {tool}"))).or(self.0.get(rule)).copied()
    }

    pub fn apply(&self, findings: &mut Vec<Finding>) {
        findings.retain_mut(|finding| match self.of(&finding.rule, finding.tool.as_deref()) {
            Some(Some(severity)) => {
                finding.severity = severity;
                true
            }
            Some(None) => false,
            None => true,
        });
    }
}
