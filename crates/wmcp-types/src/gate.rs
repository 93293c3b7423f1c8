//! What an audit is held to besides its findings: a baseline, and a floor for what it measures.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::counted;
use crate::{AuditReport, Outcome, Phase, Severity, Verdict};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Gate {
    /// The least share of the probes that must be measured, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_measured: Option<f64>,
    /// What the baseline had measured, and this run has not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Lost>,
    /// The baseline's findings that were measured again, and are gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<KnownFinding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lost {
    pub target: String,
    pub tool: String,
    /// Constraints such as `/title maxLength`, and rules.
    pub measures: Vec<String>,
    pub reason: String,
}

/// A finding, without all that may change from run to run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct KnownFinding {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub severity: Severity,
    /// The constraints behind a `schema-violation`, which is one finding for all those of a field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
}

impl KnownFinding {
    pub fn title(&self) -> String {
        let words = [Some(&self.rule), self.tool.as_ref(), self.path.as_ref()];
        words.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ").trim().into()
    }
}

impl AuditReport {
    /// Says so if fewer probes were measured than `--min-measured` asks.
    pub fn shortfall(&self) -> Option<String> {
        let floor = self.gate.min_measured.filter(|floor| *floor > 0.0)?;
        if !self.environment.phases.contains(&Phase::Probes) {
            return Some(format!("no probe was sent, and --min-measured is {floor}"));
        }
        let all = self.probes.len();
        let measured = self.probes.iter().filter(|probe| probe.verdict != Verdict::NotMeasured).count();
        (100.0 * (measured as f64) < floor * all as f64).then(|| {
            let (all, percent) = (counted(all, "probe"), 100 * measured / all);
            format!("only {measured} of {all} ({percent}%) were measured, and --min-measured is {floor}")
        })
    }

    /// A new fault may keep its own tool from being measured further, and the run has failed all the same.
    pub(crate) fn has_unexplained_loss(&self, fail_on: Option<Severity>) -> bool {
        let has_failed = |lost: &Lost| {
            self.findings
                .iter()
                .any(|finding| finding.fails(fail_on) && finding.tool.as_ref() == Some(&lost.tool))
        };
        !self.gate.lost.iter().all(has_failed)
    }

    /// Such as "6 of 7 probes and 1 of 4 effect checks". `None` if all was measured.
    pub fn unmeasured(&self) -> Option<String> {
        let share = |verdicts: Vec<Verdict>, noun| {
            let count = verdicts.iter().filter(|verdict| **verdict == Verdict::NotMeasured).count();
            (count > 0).then(|| format!("{count} of {}", counted(verdicts.len(), noun)))
        };
        let probes = share(self.probes.iter().map(|probe| probe.verdict).collect(), "probe");
        let checks = share(self.checks.iter().map(|check| check.verdict).collect(), "effect check");
        let shares: Vec<String> = probes.into_iter().chain(checks).collect();
        (!shares.is_empty()).then(|| shares.join(" and "))
    }

    /// The outcome in words. A pass names what it does not cover.
    pub fn verdict(&self) -> String {
        match (self.outcome(self.fail_on), self.unmeasured()) {
            (Outcome::Passed, Some(unmeasured)) => format!("Passed, with {unmeasured} not measured"),
            (outcome, _) => outcome.as_str().into(),
        }
    }
}
