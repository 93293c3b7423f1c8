//! Tells the findings that an earlier report had from new ones. Lines, ports and wording may have changed since.

use wmcp_types::{AuditReport, Finding, Verdict};

/// Marks the findings of `report` that `baseline` has too. Each of its findings excuses one.
pub fn apply_baseline(report: &mut AuditReport, baseline: &AuditReport) {
    let mut unused: Vec<&Finding> = baseline.findings.iter().collect();
    let is_known = |finding: &Finding| {
        // A baseline that was made under another address stands for this one. A shard cannot tell that from another's target.
        let is_renamed = |old: &Finding| {
            report.coverage.shard.is_none()
                && baseline.targets.iter().all(|page| Some(&page.target) != finding.target.as_ref())
                && report.targets.iter().all(|page| Some(&page.target) != old.target.as_ref())
        };
        let excuses = |old: &&Finding| {
            (&old.rule, &old.tool, &old.path) == (&finding.rule, &finding.tool, &finding.path)
                && (old.target == finding.target || is_renamed(old))
                && old.severity >= finding.severity
                && violated(report, finding)
                    .all(|keyword| violated(baseline, old).any(|known| known == keyword))
        };
        unused.iter().position(excuses).map(|index| unused.swap_remove(index)).is_some()
    };
    let known: Vec<bool> = report.findings.iter().map(is_known).collect();
    report.summary.baseline = Some(known.iter().filter(|is_known| **is_known).count());
    for (finding, is_known) in report.findings.iter_mut().zip(known) {
        finding.baseline = is_known;
    }
}

/// The constraints behind a `schema-violation`, which is one finding for all those of a field.
fn violated<'r>(report: &'r AuditReport, finding: &'r Finding) -> impl Iterator<Item = &'r str> {
    let behind = report.probes.iter().filter(move |probe| {
        finding.rule == "schema-violation"
            && probe.verdict == Verdict::Violated
            && (Some(&probe.target), Some(&probe.tool), Some(&probe.path))
                == (finding.target.as_ref(), finding.tool.as_ref(), finding.path.as_ref())
    });
    behind.map(|probe| probe.keyword.as_str())
}
