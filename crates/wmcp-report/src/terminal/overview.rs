//! The opening of an audit's summary: its worst findings, and how much of the app it reached.

use std::cmp::Reverse;

use wmcp_types::text::counted;
use wmcp_types::{AuditReport, Finding, Phase, Severity, Verdict};

use super::findings::style_of;
use super::{BOLD, DIM, DOUBT, Lines, PLAIN, brief};

const WORST_FINDINGS: usize = 5;
const MESSAGE_LENGTH: usize = 140;

/// Highest for the finding that matters most.
pub(super) fn weight(report: &AuditReport, finding: &Finding) -> impl Ord + use<> {
    let own = |probe: &&wmcp_types::Probe| {
        finding.rule == "schema-violation"
            && probe.verdict == Verdict::Violated
            && (Some(&probe.tool), Some(&probe.path), Some(&probe.target))
                == (finding.tool.as_ref(), finding.path.as_ref(), finding.target.as_ref())
    };
    let probes: Vec<_> = report.probes.iter().filter(own).collect();
    let is_harmless = !probes.is_empty() && probes.iter().all(|probe| probe.is_harmless());
    let has_stored =
        probes.iter().filter_map(|probe| probe.result.as_ref()).any(|result| !result.state.is_empty());
    (!finding.baseline, !is_harmless, finding.severity, finding.evidence.is_some(), has_stored)
}

pub(super) fn overview(lines: &mut Lines, report: &AuditReport) {
    let calls_tools = report.environment.phases.iter().any(|phase| *phase != Phase::Lint);
    if !calls_tools || report.summary.tools == 0 {
        return;
    }
    let mut worst: Vec<&Finding> = report
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Info && !finding.baseline)
        .collect();
    worst.sort_by_cached_key(|finding| Reverse(weight(report, finding)));
    if !worst.is_empty() {
        let rest = worst.len().saturating_sub(WORST_FINDINGS);
        lines.line(
            0,
            &[
                (BOLD, "Worst findings"),
                (DIM, &if rest > 0 { format!("({rest} more below)") } else { String::new() }),
            ],
        );
    }
    for finding in worst.iter().take(WORST_FINDINGS) {
        let (style, tool) = (style_of(finding.severity), finding.tool.as_deref().unwrap_or_default());
        lines.line(
            2,
            &[
                (style, finding.severity.as_str()),
                (style, &finding.rule),
                (BOLD, tool),
                (PLAIN, &brief(&finding.message, MESSAGE_LENGTH)),
            ],
        );
    }
    reach(lines, report);
    lines.blank();
}

fn reach(lines: &mut Lines, report: &AuditReport) {
    let summary = &report.summary;
    let pages: usize = report.targets.iter().map(|target| target.pages.len().max(1)).sum();
    let accepted = report.controls.iter().filter(|control| control.accepted).count();
    let mut text = format!(
        "{}; {accepted} of {} accepted an input",
        counted(pages, "page"),
        counted(summary.tools, "tool")
    );
    if summary.probes > 0 {
        text += &format!(
            "; {} of {} measured",
            summary.probes - summary.not_measured,
            counted(summary.probes, "probe")
        );
    }
    lines.line(0, &[(BOLD, "Reached"), (PLAIN, &text)]);
    let left: usize = report.targets.iter().map(|target| target.links_left).sum();
    if left > 0 {
        let has_crawled = report.targets.iter().any(|target| !target.pages.is_empty());
        let advice = if has_crawled { "" } else { "; --crawl follows them" };
        lines.line(
            2,
            &[(DOUBT, &format!("Links to {} were not followed{advice}", counted(left, "other page")))],
        );
    }
}
