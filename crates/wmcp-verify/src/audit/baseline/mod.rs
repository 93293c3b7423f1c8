//! What an earlier audit found and measured, without its lines, ports and wording.

mod compare;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wmcp_types::{AuditReport, Finding, KnownFinding, Phase, Probe, Verdict};

pub use self::compare::Scope;

/// Of the file's format.
pub const BASELINE_VERSION: u32 = 1;
const SCHEMA_VIOLATION: &str = "schema-violation";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    #[serde(rename = "baseline")]
    version: u32,
    phases: Vec<Phase>,
    targets: BTreeSet<String>,
    findings: Vec<KnownFinding>,
    measured: Vec<Measured>,
}

/// What was measured of one tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Measured {
    target: String,
    tool: String,
    /// How many probes of each constraint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    probes: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    checks: BTreeSet<String>,
}

/// Marks the findings of `report` that `baseline` has too, and notes what was fixed and what is no longer measured.
pub fn apply_baseline(report: &mut AuditReport, baseline: &AuditReport) {
    Baseline::of(baseline).apply(report, &Scope::default());
}

impl Baseline {
    pub fn of(report: &AuditReport) -> Self {
        let mut measured = BTreeMap::<(&str, &str), Measured>::new();
        for probe in report.probes.iter().filter(|probe| probe.verdict != Verdict::NotMeasured) {
            let own = measured.entry((&probe.target, &probe.tool)).or_default();
            *own.probes.entry(constraint_of(probe)).or_default() += 1;
        }
        for check in report.checks.iter().filter(|check| check.verdict != Verdict::NotMeasured) {
            measured.entry((&check.target, &check.tool)).or_default().checks.insert(check.rule.clone());
        }
        let named = |((target, tool), own): ((&str, &str), _)| Measured {
            target: target.into(),
            tool: tool.into(),
            ..own
        };
        let mut findings: Vec<KnownFinding> =
            report.findings.iter().map(|finding| known(report, finding)).collect();
        findings.sort();
        Self {
            version: BASELINE_VERSION,
            phases: report.environment.phases.clone(),
            targets: report.targets.iter().map(|page| page.target.clone()).collect(),
            findings,
            measured: measured.into_iter().map(named).collect(),
        }
    }

    /// JSON with a line for each finding and each tool, so that a change reads well in a review.
    pub fn to_text(&self) -> String {
        fn list(items: &[impl Serialize]) -> String {
            let lines: Vec<String> = items.iter().map(|item| format!("\n    {}", line(item))).collect();
            format!("[{}{}]", lines.join(","), if lines.is_empty() { "" } else { "\n  " })
        }
        fn line(value: &impl Serialize) -> String {
            wmcp_types::text::escape_hidden(&serde_json::json!(value).to_string())
        }
        let fields = [
            ("baseline", line(&self.version)),
            ("phases", line(&self.phases)),
            ("targets", line(&self.targets)),
            ("findings", list(&self.findings)),
            ("measured", list(&self.measured)),
        ];
        format!("{{\n{}\n}}\n", fields.map(|(name, value)| format!("  \"{name}\": {value}")).join(",\n"))
    }
}

fn constraint_of(probe: &Probe) -> String {
    format!("{} {}", probe.path, probe.keyword).trim().into()
}

fn known(report: &AuditReport, finding: &Finding) -> KnownFinding {
    let Finding { target, tool, rule, path, severity, .. } = finding;
    let is_behind = |probe: &&Probe| {
        rule == SCHEMA_VIOLATION
            && probe.verdict == Verdict::Violated
            && (Some(&probe.target), Some(&probe.tool), Some(&probe.path))
                == (target.as_ref(), tool.as_ref(), path.as_ref())
    };
    let keywords: BTreeSet<&String> =
        report.probes.iter().filter(is_behind).map(|probe| &probe.keyword).collect();
    KnownFinding {
        target: target.clone(),
        tool: tool.clone(),
        rule: rule.clone(),
        path: path.clone(),
        severity: *severity,
        keywords: keywords.into_iter().cloned().collect(),
    }
}
