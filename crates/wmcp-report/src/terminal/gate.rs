//! The end of an audit's summary: how it compares with its baseline, and its verdict.

use wmcp_types::text::clip;
use wmcp_types::{AuditReport, Finding, Outcome, Phase};

use super::{BAD, BOLD, DIM, DOUBT, GOOD, Lines, PLAIN};

const LISTED_MEASURES: usize = 200;

pub(super) fn against_baseline(lines: &mut Lines, report: &AuditReport) {
    let Some(known) = report.summary.baseline else { return };
    let style = |count: usize, style| if count > 0 { style } else { DIM };
    let new: Vec<Finding> = report.findings.iter().filter(|finding| !finding.baseline).cloned().collect();
    let (fixed, lost) = (&report.gate.fixed, &report.gate.lost);
    let lost_count = lost.iter().map(|lost| lost.measures.len()).sum();
    let unit = if lost_count > 1 { " constraints and rules" } else { "" };
    lines.line(
        0,
        &[
            (BOLD, "Against the baseline:"),
            (DIM, &format!("{known} known")),
            (style(new.len(), BAD), &format!("{} new", new.len())),
            (style(fixed.len(), GOOD), &format!("{} fixed", fixed.len())),
            (style(lost_count, DOUBT), &format!("{lost_count}{unit} no longer measured")),
        ],
    );
    lines.0.push_str(&super::findings(&new));
    for finding in fixed {
        lines.line(0, &[(GOOD, "fixed"), (PLAIN, &finding.title())]);
    }
    for lost in lost {
        let measures = clip(&lost.measures.join("; "), LISTED_MEASURES);
        lines.line(0, &[(DOUBT, "no longer measured"), (BOLD, &lost.tool), (PLAIN, &measures)]);
        lines.line(6, &[(DIM, &lost.reason)]);
    }
    if !fixed.is_empty() || !lost.is_empty() {
        lines.line(0, &[(DIM, "If you meant this change, --update-baseline FILE accepts it.")]);
    }
}

/// A lint has its findings as its last word.
pub(super) fn verdict(lines: &mut Lines, report: &AuditReport) {
    let shortfall = report.shortfall().map(|shortfall| format!(": {shortfall}"));
    if shortfall.is_none() && report.environment.phases.iter().all(|phase| *phase == Phase::Lint) {
        return;
    }
    let style = match report.outcome(report.fail_on) {
        Outcome::Passed if report.summary.not_measured == 0 => GOOD,
        Outcome::Failed => BAD,
        _ => DOUBT,
    };
    lines.line(0, &[(style, &format!("{}{}.", report.verdict(), shortfall.unwrap_or_default()))]);
}
