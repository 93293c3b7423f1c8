//! The result of an audit.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallResult, Diagnosis, Evidence, Finding, Refuser, Severity, Step, Tool};

/// Version of the report format.
pub const REPORT_VERSION: u32 = 1;
/// The draft of the WebMCP specification that wmcp follows.
pub const SPECIFICATION: &str = "2026-11-24";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditReport {
    pub version: u32,
    pub environment: Environment,
    #[serde(flatten)]
    pub coverage: crate::Coverage,
    pub summary: Summary,
    pub targets: Vec<TargetReport>,
    pub controls: Vec<Control>,
    pub probes: Vec<Probe>,
    #[serde(default)]
    pub checks: Vec<EffectCheck>,
    pub findings: Vec<Finding>,
    /// Problems with the run, as opposed to findings about the site.
    pub warnings: Vec<String>,
    /// What to know of the result, though nothing is wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The least severity that fails the site. Null if none does.
    #[serde(default = "errors_fail", rename = "failOn")]
    pub fail_on: Option<Severity>,
    #[serde(flatten)]
    pub gate: crate::Gate,
}

fn errors_fail() -> Option<Severity> {
    Some(Severity::Error)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub wmcp: String,
    pub browser: Option<String>,
    pub specification: String,
    pub date: String,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    pub isolation: Isolation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Lint,
    Probes,
    Effects,
    Sequences,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// Reset the page when a trial may have changed it.
    #[default]
    Auto,
    /// A new browser context for every trial.
    Strict,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub tools: usize,
    pub probes: usize,
    pub honoured: usize,
    pub violated: usize,
    pub not_measured: usize,
    pub errors: usize,
    pub warnings: usize,
    pub infos: usize,
    pub seconds: f64,
    /// How many of the findings the `--baseline` has too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<usize>,
}

/// One audited page.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetReport {
    /// As the user named it.
    pub target: String,
    pub url: String,
    pub tools: Vec<Tool>,
    /// Why the page could not be audited. Empty when it could.
    pub diagnosis: Vec<Diagnosis>,
    /// The pages that a crawl has visited, one for each shape of address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<CrawledPage>,
    /// How many shapes of address its links have that were not visited.
    #[serde(default, rename = "linksLeft", skip_serializing_if = "is_zero")]
    pub links_left: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrawledPage {
    /// From its path on.
    pub address: String,
    /// The names of all that it offers.
    pub tools: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The valid input that a tool's probes start from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    pub target: String,
    pub tool: String,
    pub input: Value,
    pub accepted: bool,
    /// The steps taken before it on the clean page.
    pub setup: Vec<Step>,
    /// The places in `input` whose values `setup` captures anew on each page, with the names of the captures.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, String>,
    /// How many valid inputs were tried.
    pub attempts: usize,
    pub result: CallResult,
    pub replay: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Violated,
    Honoured,
    NotMeasured,
}

/// A valid input with one constraint broken, and the verdict on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub tool: String,
    /// JSON Pointer of the value that is wrong, missing or extra.
    pub path: String,
    pub keyword: String,
    /// Null when no input can break this constraint alone.
    pub input: Value,
    pub verdict: Verdict,
    pub reason: String,
    pub replay: String,
    pub target: String,
    pub frame: String,
    /// The keyword's value in the schema.
    pub constraint: Value,
    /// The valid input that `input` was made from.
    pub control: Value,
    /// The value differs from a valid one only in its type, like `"3"` for 3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coercion: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<Refuser>,
    /// How many earlier probes and other calls its page had accepted. `replay` makes them too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub after: usize,
    /// Null when the probe was not sent.
    pub result: Option<CallResult>,
}

impl Probe {
    /// Whether it only has a field too many, of which the call's reply and effects show no trace.
    pub fn is_harmless(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let has_kept_it = |result: &CallResult| {
            let values = result
                .effects
                .iter()
                .filter(|effect| effect.tier == crate::Tier::Stored)
                .map(|effect| format!("{} {}", effect.place, effect.after));
            values.chain([result.reply.text()]).any(|text| text.contains(name))
        };
        matches!(self.keyword.as_str(), "additionalProperties" | "unevaluatedProperties")
            && !self.result.as_ref().is_some_and(has_kept_it)
    }

    /// The best example among probes of one field: one that broke more than a type, on a clean page, and that changed something.
    pub fn most_telling<'a>(probes: &[&'a Probe]) -> Option<&'a Probe> {
        let idle = |probe: &Probe| probe.result.as_ref().is_none_or(|result| result.effects.is_empty());
        probes.iter().copied().min_by_key(|probe| {
            (
                probe.coercion,
                probe.after > 0,
                idle(probe),
                probe.keyword == "required",
                probe.keyword == "type",
            )
        })
    }
}

/// What the `effects` or the `sequences` phase made of one rule for one tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EffectCheck {
    pub target: String,
    pub tool: String,
    pub frame: String,
    pub rule: String,
    pub verdict: Verdict,
    pub reason: String,
}

/// How a run ends. The order is that of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    Failed,
    CouldNotTell,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "Passed",
            Self::Failed => "Failed",
            Self::CouldNotTell => "Could not tell",
        }
    }
}

impl AuditReport {
    pub fn new(environment: Environment) -> Self {
        Self {
            version: REPORT_VERSION,
            environment,
            coverage: crate::Coverage::default(),
            summary: Summary::default(),
            targets: Vec::new(),
            controls: Vec::new(),
            probes: Vec::new(),
            checks: Vec::new(),
            findings: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            fail_on: errors_fail(),
            gate: crate::Gate::default(),
        }
    }

    /// Adds the targets of another report, with all that is said of them.
    pub fn absorb(&mut self, mut other: Self) {
        self.targets.append(&mut other.targets);
        self.controls.append(&mut other.controls);
        self.probes.append(&mut other.probes);
        self.checks.append(&mut other.checks);
        self.findings.append(&mut other.findings);
        self.gate.lost.append(&mut other.gate.lost);
        self.gate.fixed.append(&mut other.gate.fixed);
        self.gate.min_measured = self.gate.min_measured.or(other.gate.min_measured);
        for (own, others) in [(&mut self.warnings, other.warnings), (&mut self.notes, other.notes)] {
            own.extend(others);
            own.sort();
            own.dedup();
        }
    }

    /// The input and the calls behind a finding: its own, or those of the probe or the control that its command replays.
    pub fn evidence_of(&self, finding: &Finding) -> Option<Evidence> {
        let probes = self
            .probes
            .iter()
            .filter_map(|probe| Some((&probe.replay, &probe.input, probe.result.as_ref()?)));
        let controls = self.controls.iter().map(|control| (&control.replay, &control.input, &control.result));
        let replayed = || probes.chain(controls).find(|(replay, ..)| finding.replay.as_ref() == Some(replay));
        finding.evidence.clone().or_else(|| {
            replayed()
                .map(|(_, input, result)| Evidence { input: input.clone(), calls: vec![result.clone()] })
        })
    }

    /// Counts the report's contents into its summary.
    pub fn summarize(&mut self, seconds: f64) {
        let probes = |verdict| self.probes.iter().filter(|probe| probe.verdict == verdict).count();
        let findings = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        self.summary = Summary {
            tools: self.targets.iter().map(|target| target.tools.len()).sum(),
            probes: self.probes.len(),
            honoured: probes(Verdict::Honoured),
            violated: probes(Verdict::Violated),
            not_measured: probes(Verdict::NotMeasured),
            errors: findings(Severity::Error),
            warnings: findings(Severity::Warning),
            infos: findings(Severity::Info),
            seconds: (seconds * 100.0).round() / 100.0,
            baseline: self.summary.baseline,
        };
    }

    /// The targets whose tools were to be called, yet nothing about them was measured.
    pub fn unmeasured_targets(&self) -> impl Iterator<Item = &TargetReport> {
        let runs = |phase| self.environment.phases.contains(&phase);
        self.targets.iter().filter(move |page| {
            let mut probes = self.probes.iter().filter(|probe| probe.target == page.target).peekable();
            // A measured effect cannot stand in for probes that were not measured.
            let checked = || {
                self.checks
                    .iter()
                    .any(|check| check.target == page.target && check.verdict != Verdict::NotMeasured)
            };
            let measured = match probes.peek() {
                Some(_) => probes.any(|probe| probe.verdict != Verdict::NotMeasured),
                None => checked(),
            };
            [Phase::Probes, Phase::Effects, Phase::Sequences].into_iter().any(runs)
                && page.diagnosis.is_empty()
                && !page.tools.is_empty()
                && !measured
        })
    }

    /// The outcome when findings at or above `fail_on` fail the site. `None` lets none fail it.
    pub fn outcome(&self, fail_on: Option<Severity>) -> Outcome {
        let has_no_tools =
            self.coverage.shard.is_none() && self.targets.iter().all(|target| target.tools.is_empty());
        let is_short = self.has_unexplained_loss(fail_on) || self.shortfall().is_some();
        if let Some(outcome) = self.coverage.outcome() {
            outcome
        } else if has_no_tools || self.targets.iter().any(|target| !target.diagnosis.is_empty()) || is_short {
            Outcome::CouldNotTell
        } else if self.findings.iter().any(|finding| finding.fails(fail_on)) {
            Outcome::Failed
        } else if self.unmeasured_targets().next().is_some() {
            Outcome::CouldNotTell
        } else {
            Outcome::Passed
        }
    }
}
