//! Findings, and the explanations of their rules.

use anstyle::Style;
use indexmap::IndexMap;
use wmcp_types::text::clip;
use wmcp_types::{Finding, Rule, Severity};

use super::{BAD, BOLD, DIM, DOUBT, Lines, NOTE, PLAIN, brief, call};

/// How many findings of one rule a tool shows, unless all are asked for.
const SHOWN_PER_RULE: usize = 3;
const LONGEST_REPLAY: usize = 4000;

pub(super) fn style_of(severity: Severity) -> Style {
    match severity {
        Severity::Error => BAD,
        Severity::Warning => DOUBT,
        Severity::Info => NOTE,
    }
}

/// Findings on their own, each with its tool and source.
pub fn findings(findings: &[Finding]) -> String {
    let mut lines = Lines::default();
    for finding in findings {
        let source = finding.original_source.as_ref().or(finding.source.as_ref());
        let source = source.map(ToString::to_string).unwrap_or_default();
        let (style, tool) = (style_of(finding.severity), finding.tool.as_deref().unwrap_or_default());
        lines.line(
            0,
            &[
                (style, finding.severity.as_str()),
                (style, &finding.rule),
                (BOLD, tool),
                (PLAIN, &brief(&finding.message, 400)),
                (DIM, &source),
            ],
        );
    }
    lines.0
}

/// The findings of one tool or page, grouped by rule, the gravest first.
pub(super) fn grouped(lines: &mut Lines, findings: &[&Finding], verbose: bool) {
    let mut by_rule = IndexMap::<&str, Vec<&Finding>>::new();
    for finding in findings.iter() {
        by_rule.entry(&finding.rule).or_default().push(finding);
    }
    by_rule.sort_by_key(|_, group| std::cmp::Reverse(group[0].severity));
    for group in by_rule.values() {
        let limit = if verbose { group.len() } else { SHOWN_PER_RULE };
        for (index, finding) in group.iter().take(limit).enumerate() {
            let style = style_of(finding.severity);
            let path =
                finding.path.as_deref().filter(|path| !finding.message.contains(path)).unwrap_or_default();
            lines.line(
                2,
                &[
                    (style, finding.severity.as_str()),
                    (style, &finding.rule),
                    (BOLD, path),
                    (PLAIN, &brief(&finding.message, 400)),
                ],
            );
            if verbose || (index == 0 && finding.severity > Severity::Info) {
                evidence(lines, finding);
            }
        }
        if group.len() > limit {
            lines.line(6, &[(DIM, &format!("and {} more of this rule", group.len() - limit))]);
        }
    }
}

fn evidence(lines: &mut Lines, finding: &Finding) {
    let is_sequence = finding.steps.last().is_some_and(|last| last.expect.is_some());
    for (number, shown) in finding.steps.iter().enumerate().filter(|_| is_sequence) {
        lines.field(6, &format!("step {}", number + 1), &clip(&shown.to_string(), 200));
    }
    match &finding.evidence {
        Some(evidence) if is_sequence => {
            let last = evidence.calls.last().map(|call| call.reply.text()).unwrap_or_default();
            lines.field(6, "gives", &clip(&last, 200));
        }
        Some(evidence) => {
            lines.field(6, "sent", &clip(&evidence.input.to_string(), 200));
            for result in &evidence.calls {
                call::reply_and_effects(lines, result);
            }
        }
        None => {}
    }
    // Only a finding that came from a call has a command worth showing.
    let from_call = |replay: &&str| finding.evidence.is_some() || replay.contains("wmcp call ");
    match finding.replay.as_deref().filter(from_call) {
        Some(replay) if replay.len() > LONGEST_REPLAY => {
            lines.field(6, "replay", "too long to show; --json has it")
        }
        Some(replay) => lines.field(6, "replay", replay),
        None => {}
    }
}

/// The cure for each rule that was raised, once.
pub(super) fn fixes(lines: &mut Lines, findings: &[Finding]) {
    let mut by_rule: IndexMap<&str, &Finding> = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Info)
        .map(|finding| (finding.rule.as_str(), finding))
        .collect();
    by_rule.sort_by_key(|_, finding| std::cmp::Reverse(finding.severity));
    if !by_rule.is_empty() {
        lines.line(0, &[(BOLD, "How to fix"), (DIM, "(wmcp explain RULE says more)")]);
        for finding in by_rule.values() {
            lines.line(2, &[(NOTE, &finding.rule), (PLAIN, &finding.fix)]);
        }
        lines.blank();
    }
}

pub fn rule(rule: &Rule) -> String {
    let mut lines = Lines::default();
    lines.line(0, &[(BOLD, rule.id), (style_of(rule.severity), rule.severity.as_str())]);
    lines.line(0, &[(PLAIN, rule.summary)]);
    lines.blank();
    for (label, text) in [("why", rule.why), ("fix", rule.fix), ("bad", rule.bad), ("good", rule.good)] {
        lines.field(0, label, text);
    }
    lines.0
}

pub fn rule_list(rules: &[&Rule]) -> String {
    let mut lines = Lines::default();
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    for rule in rules {
        lines.line(
            0,
            &[
                (BOLD, &format!("{:width$}", rule.id)),
                (style_of(rule.severity), &format!("{:7}", rule.severity.as_str())),
                (PLAIN, rule.summary),
            ],
        );
    }
    lines.0
}
