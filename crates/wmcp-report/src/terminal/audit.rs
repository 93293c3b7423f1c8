//! An audit, tool by tool and grouped by cause.

use indexmap::IndexMap;
use wmcp_types::text::{clip, counted};
use wmcp_types::{AuditReport, EffectCheck, Finding, Phase, Probe, Step, TargetReport, Tool, Verdict};

use super::findings::{fixes, grouped, style_of};
use super::gate::{against_baseline, verdict};
use super::listing::{heading, list_causes};
use super::overview::{overview, weight};
use super::{BAD, BOLD, DIM, DOUBT, GOOD, Lines, PLAIN, call};

/// How many of a tool's violated fields show their evidence, unless all are asked for.
const FIELDS_WITH_EVIDENCE: usize = 3;
const SHOWN_REASONS: usize = 4;
const LISTED_FIELDS_LENGTH: usize = 240;

/// `verbose` shows the evidence for every violated probe, and cuts no list short.
pub fn audit(report: &AuditReport, verbose: bool) -> String {
    let mut lines = Lines::default();
    overview(&mut lines, report);
    for page in &report.targets {
        page_section(&mut lines, report, page, verbose);
    }
    fixes(&mut lines, &report.findings);
    for warning in &report.warnings {
        lines.line(0, &[(DOUBT, "warning"), (PLAIN, warning)]);
    }
    for note in &report.notes {
        lines.line(0, &[(DIM, "note"), (PLAIN, note)]);
    }
    totals(&mut lines, report);
    lines.coverage(&report.coverage);
    verdict(&mut lines, report);
    lines.0
}

fn page_section(lines: &mut Lines, report: &AuditReport, page: &TargetReport, verbose: bool) {
    let tools = if page.tools.is_empty() && !page.diagnosis.is_empty() {
        "not audited".into()
    } else {
        counted(page.tools.len(), "tool")
    };
    lines.line(
        0,
        &[
            (BOLD, &page.target),
            (PLAIN, &tools),
            (DIM, report.environment.browser.as_deref().unwrap_or_default()),
        ],
    );
    list_causes(lines, &page.diagnosis);
    let mut findings: Vec<&Finding> =
        report.findings.iter().filter(|finding| finding.target.as_ref() == Some(&page.target)).collect();
    let mut take_for = |tool: &Tool| -> Vec<&Finding> {
        findings
            .extract_if(.., |finding| {
                finding.tool.as_ref() == Some(&tool.name) && finding.source == tool.source
            })
            .collect()
    };
    let mut by_tool: Vec<(&Tool, Vec<&Finding>)> =
        page.tools.iter().map(|tool| (tool, take_for(tool))).collect();
    by_tool.sort_by_key(|(_, findings)| {
        std::cmp::Reverse(findings.iter().map(|finding| weight(report, finding)).max())
    });
    // What is left is about the page, or about a tool that it failed to register.
    for finding in &findings {
        lines.0.push_str(&format!("  {}", super::findings(std::slice::from_ref(finding))));
    }
    lines.blank();

    let probing = report.environment.phases.contains(&Phase::Probes);
    let calling = probing || has_checks(report);
    for (tool, findings) in by_tool.into_iter().filter(|(_, findings)| calling || !findings.is_empty()) {
        let own = |probe: &&Probe| {
            probe.target == page.target && probe.tool == tool.name && probe.frame == tool.frame
        };
        let probes: Vec<&Probe> = report.probes.iter().filter(own).collect();
        let original = findings.iter().find_map(|finding| finding.original_source.clone());
        heading(lines, &Tool { source: original.or(tool.source.clone()), ..tool.clone() }, &page.url);
        if !tool.reached_by.is_empty() {
            let steps: Vec<&str> =
                tool.reached_by.iter().filter(|step| step.calls() || step.moves()).map(Step::name).collect();
            let how = if tool.reached_by.iter().any(Step::calls) { "appears after" } else { "at" };
            lines.line(2, &[(DIM, &format!("{how} {}", steps.join(", then ")))]);
        }
        violations(lines, &probes, &findings, verbose);
        let (_, others): (Vec<&Finding>, Vec<&Finding>) =
            findings.into_iter().partition(|finding| is_violation(finding));
        grouped(lines, &others, verbose);
        the_rest(lines, &probes, verbose);
        if probing && probes.is_empty() {
            let is_whole = page.diagnosis.is_empty();
            lines.line(
                2,
                &[(DIM, if is_whole { "its schema has no constraint to probe" } else { "not probed" })],
            );
        }
        let own = |check: &&EffectCheck| {
            check.target == page.target && check.tool == tool.name && check.frame == tool.frame
        };
        effect_checks(lines, &report.checks.iter().filter(own).collect::<Vec<_>>(), &probes);
        lines.blank();
    }
}

fn has_checks(report: &AuditReport) -> bool {
    report.environment.phases.iter().any(|phase| matches!(phase, Phase::Effects | Phase::Sequences))
}

fn is_violation(finding: &Finding) -> bool {
    finding.evidence.is_none() && (finding.rule == "schema-violation" || finding.rule == "silent-effect")
}

fn by_field<'a>(probes: &[&'a Probe], wanted: impl Fn(&Probe) -> bool) -> IndexMap<&'a str, Vec<&'a Probe>> {
    let mut fields = IndexMap::<&str, Vec<&Probe>>::new();
    for probe in probes.iter().filter(|probe| wanted(probe)) {
        fields.entry(&probe.path).or_default().push(probe);
    }
    fields
}

fn field_name(path: &str) -> String {
    if path.is_empty() { "(the input)".into() } else { clip(path, 80) }
}

/// The distinct constraints of these probes, such as `type integer, minimum 1`.
fn constraints(probes: &[&Probe], with_values: bool) -> String {
    let name = |probe: &&Probe| match &probe.constraint {
        value if with_values && !value.is_boolean() && !value.is_null() => {
            format!("{} {}", probe.keyword, clip(&wmcp_types::json::plain(value), 40))
        }
        _ => probe.keyword.clone(),
    };
    probes.iter().map(name).collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}

fn violations(lines: &mut Lines, probes: &[&Probe], findings: &[&Finding], verbose: bool) {
    let mut fields = by_field(probes, |probe| probe.verdict == Verdict::Violated);
    fields.sort_by_key(|_, probes| {
        (probes.iter().all(|probe| probe.is_harmless()), probes.iter().all(|probe| probe.coercion))
    });
    for (index, (path, probes)) in fields.iter().enumerate() {
        let raised: Vec<&&Finding> = findings
            .iter()
            .filter(|finding| is_violation(finding) && finding.path.as_deref() == Some(path))
            .collect();
        let severity = raised.iter().map(|finding| finding.severity).max();
        let rules = raised.iter().map(|finding| finding.rule.as_str()).collect::<Vec<_>>().join(", ");
        let rules = severity.map_or(String::new(), |severity| format!("[{}: {rules}]", severity.as_str()));
        lines.line(
            2,
            &[
                (severity.map_or(BAD, style_of), "VIOLATED"),
                (BOLD, &field_name(path)),
                (PLAIN, &constraints(probes, true)),
                (DIM, &rules),
            ],
        );
        if verbose {
            for probe in probes.iter() {
                evidence(lines, probe);
            }
        } else if let Some(probe) = Probe::most_telling(probes).filter(|_| index < FIELDS_WITH_EVIDENCE) {
            evidence(lines, probe);
        }
    }
    if !verbose && fields.len() > FIELDS_WITH_EVIDENCE {
        lines.line(6, &[(DIM, "--verbose shows the evidence for each")]);
    }
}

fn evidence(lines: &mut Lines, probe: &Probe) {
    let Some(result) = &probe.result else { return };
    lines.field(6, "sent", &clip(&probe.input.to_string(), 200));
    call::reply_and_effects(lines, result);
    lines.field(6, "replay", &probe.replay);
}

/// The honoured constraints on one line, and the unmeasured ones by reason.
fn the_rest(lines: &mut Lines, probes: &[&Probe], verbose: bool) {
    let listed = |fields: IndexMap<&str, Vec<&Probe>>| {
        let each: Vec<String> = fields
            .iter()
            .map(|(path, probes)| format!("{} {}", field_name(path), constraints(probes, false)))
            .collect();
        clip(&each.join("; "), if verbose { usize::MAX } else { LISTED_FIELDS_LENGTH })
    };
    // A constraint holds only if every one of its probes says so.
    let holds = |probe: &Probe| {
        probes.iter().all(|other| {
            (&other.path, &other.keyword) != (&probe.path, &probe.keyword)
                || other.verdict == Verdict::Honoured
        })
    };
    let honoured = by_field(probes, holds);
    if !honoured.is_empty() {
        let by_browser =
            honoured.values().flatten().all(|probe| probe.refused_by == Some(wmcp_types::Refuser::Browser));
        lines.line(
            2,
            &[
                (GOOD, "HONOURED"),
                (PLAIN, &listed(honoured)),
                (DIM, if by_browser { "(by the browser's form validation)" } else { "" }),
            ],
        );
    }
    let reasons: indexmap::IndexSet<&str> = probes
        .iter()
        .filter(|probe| probe.verdict == Verdict::NotMeasured)
        .map(|probe| probe.reason.as_str())
        .collect();
    let limit = if verbose { reasons.len() } else { SHOWN_REASONS };
    for reason in reasons.iter().take(limit) {
        lines.line(
            2,
            &[(DOUBT, "NOT MEASURED"), (PLAIN, &listed(by_field(probes, |probe| probe.reason == *reason)))],
        );
        lines.line(6, &[(DIM, reason)]);
    }
    if reasons.len() > limit {
        lines.line(
            6,
            &[(DIM, &format!("and {}; --verbose lists them", counted(reasons.len() - limit, "more reason")))],
        );
    }
}

/// The rules that held on one line, and the unmeasured ones by reason. Those that were broken are findings.
fn effect_checks(lines: &mut Lines, checks: &[&EffectCheck], probes: &[&Probe]) {
    let mut groups = IndexMap::<Option<&str>, Vec<&str>>::new();
    for check in checks.iter().filter(|check| check.verdict != Verdict::Violated) {
        groups
            .entry((check.verdict == Verdict::NotMeasured).then_some(&check.reason))
            .or_default()
            .push(&check.rule);
    }
    groups.sort_by_key(|reason, _| reason.is_some());
    for (reason, rules) in groups {
        let label = if reason.is_some() { (DOUBT, "NOT MEASURED") } else { (GOOD, "CLEAR OF") };
        lines.line(2, &[label, (PLAIN, &rules.join(", "))]);
        if let Some(reason) = reason.filter(|reason| probes.iter().all(|probe| probe.reason != *reason)) {
            lines.line(6, &[(DIM, reason)]);
        }
    }
}

fn totals(lines: &mut Lines, report: &AuditReport) {
    let summary = &report.summary;
    let style = |count: usize, style| if count > 0 { style } else { DIM };
    if report.environment.phases.contains(&Phase::Probes) {
        lines.line(
            0,
            &[
                (BOLD, &format!("{}:", counted(summary.probes, "probe"))),
                (style(summary.honoured, GOOD), &format!("{} honoured", summary.honoured)),
                (style(summary.violated, BAD), &format!("{} violated", summary.violated)),
                (style(summary.not_measured, DOUBT), &format!("{} not measured", summary.not_measured)),
            ],
        );
    }
    if has_checks(report) {
        let count = |verdict| report.checks.iter().filter(|check| check.verdict == verdict).count();
        let [clear, raised, unmeasured] =
            [Verdict::Honoured, Verdict::Violated, Verdict::NotMeasured].map(count);
        lines.line(
            0,
            &[
                (BOLD, &format!("{}:", counted(report.checks.len(), "effect check"))),
                (style(clear, GOOD), &format!("{clear} clear")),
                (style(raised, BAD), &format!("{raised} raised")),
                (style(unmeasured, DOUBT), &format!("{unmeasured} not measured")),
            ],
        );
    }
    lines.line(
        0,
        &[
            (BOLD, &format!("{}:", counted(report.findings.len(), "finding"))),
            (style(summary.errors, BAD), &counted(summary.errors, "error")),
            (style(summary.warnings, DOUBT), &counted(summary.warnings, "warning")),
            (DIM, &format!("{} info", summary.infos)),
            (DIM, &format!("in {:.1} s", summary.seconds)),
        ],
    );
    against_baseline(lines, report);
    if report.coverage.shard.is_none()
        && report.targets.iter().all(|page| page.tools.is_empty() && page.diagnosis.is_empty())
    {
        lines.line(0, &[(DOUBT, "No tool was found, so this is not a pass.")]);
    }
    for page in report.unmeasured_targets() {
        lines
            .line(0, &[(DOUBT, &format!("Nothing was measured on {}, so this is not a pass.", page.target))]);
    }
}
