//! The digests of an audit and of a check.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;
use wmcp_types::json::plain;
use wmcp_types::{
    AuditReport, CheckStatus, Code, Finding, Proof, Screenshots, Severity, TestOutcome, Verdict,
};

use super::grid::Cell;
use super::{Call, Digest, Grid, Item, Tone, figures, shown};

/// What a probe and an effect check have in common.
struct Measure<'r> {
    target: &'r str,
    tool: &'r str,
    /// `None` for an effect check.
    path: Option<&'r str>,
    /// The keyword or the rule.
    what: &'r str,
    verdict: Verdict,
    reason: &'r str,
}

impl Measure<'_> {
    fn name(&self) -> String {
        format!("{} {}", self.path.unwrap_or_default(), self.what).trim().into()
    }
}

pub(super) fn of_audit(report: &AuditReport) -> Digest {
    let names: Vec<&str> = report.targets.iter().map(|page| page.target.as_str()).collect();
    let mut digest =
        Digest::new("audit", names.join(", "), report.outcome(report.fail_on), &report.environment);
    let summary = &report.summary;
    digest.verdict.0 = report.verdict();
    if summary.not_measured > 0 {
        digest.verdict.1 = digest.verdict.1.min(Tone::Doubt);
    }
    digest.figures = figures([
        (summary.errors, "errors", Tone::Bad),
        (summary.warnings, "warnings", Tone::Warning),
        (summary.violated, "probes violated", Tone::Bad),
        (summary.honoured, "probes honoured", Tone::Good),
        (summary.not_measured, "probes not measured", Tone::Doubt),
    ]);
    digest.seconds = summary.seconds;
    digest.warnings = [report.warnings.as_slice(), &report.notes].concat();
    digest.items = report.findings.iter().map(|finding| of_finding(report, finding)).collect();
    let causes = report.targets.iter().flat_map(|page| {
        page.diagnosis.iter().map(move |cause| (page, cause.message.as_str(), cause.remedy.as_str()))
    });
    let unmeasured =
        report.unmeasured_targets().map(|page| (page, "nothing was measured, so this is not a pass", ""));
    digest.items.extend(causes.chain(unmeasured).map(|(page, message, cure)| Item {
        suite: page.target.clone(),
        title: format!("{} was not audited", page.target),
        message: message.into(),
        cure: cure.into(),
        ..Item::ended(TestOutcome::Error)
    }));
    add_gate(&mut digest, report);
    add_measures(&mut digest, report);
    digest
}

fn add_gate(digest: &mut Digest, report: &AuditReport) {
    digest.items.extend(report.shortfall().map(|message| Item {
        suite: "wmcp".into(),
        title: "too little was measured".into(),
        message,
        ..Item::ended(TestOutcome::Error)
    }));
    digest.items.extend(report.gate.lost.iter().map(|lost| Item {
        label: "no longer measured".into(),
        suite: lost.target.clone(),
        group: lost.tool.clone(),
        title: format!("{} was measured in the baseline", lost.tool),
        message: lost.reason.clone(),
        values: vec![("concerns", lost.measures.join("; "))],
        cure: "Make it measurable again, or accept the loss with `--update-baseline`.".into(),
        ..Item::ended(TestOutcome::Error)
    }));
    digest.items.extend(report.gate.fixed.iter().map(|fixed| Item {
        tone: Tone::Note,
        label: "fixed".into(),
        suite: fixed.target.clone().unwrap_or_default(),
        group: fixed.tool.clone().unwrap_or_default(),
        title: fixed.title(),
        message: "The baseline has this finding, and it is gone.".into(),
        ..Item::ended(TestOutcome::Passed)
    }));
}

fn of_finding(report: &AuditReport, finding: &Finding) -> Item {
    let evidence = report.evidence_of(finding);
    let calls = evidence.iter().flat_map(|evidence| &evidence.calls).enumerate();
    let words = [Some(&finding.rule), finding.tool.as_ref(), finding.path.as_ref()];
    Item {
        tone: match finding.severity {
            Severity::Error => Tone::Bad,
            Severity::Warning => Tone::Warning,
            Severity::Info => Tone::Note,
        },
        label: format!("{}{}", finding.severity.as_str(), if finding.baseline { " (known)" } else { "" }),
        outcome: Some(if finding.fails(report.fail_on) { TestOutcome::Failed } else { TestOutcome::Skipped }),
        is_known: finding.baseline,
        rule: finding.rule.clone(),
        suite: finding.target.clone().unwrap_or_default(),
        group: finding.tool.clone().unwrap_or_default(),
        title: words.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ").trim().into(),
        message: finding.message.clone(),
        source: finding.original_source.clone().or(finding.source.clone()),
        values: {
            let steps = finding
                .steps
                .iter()
                .filter(|_| finding.steps.len() > 1)
                .map(|step| ("step", shown(&step.to_string().into())));
            steps.chain(evidence.iter().map(|evidence| ("input", shown(&evidence.input)))).collect()
        },
        calls: calls.map(|(index, result)| Call::of(format!("call {}", index + 1), result)).collect(),
        pictures: pictures(finding.screenshots.as_ref()),
        cure: finding.fix.clone(),
        replay: finding.replay.clone().unwrap_or_default(),
        ..Item::default()
    }
}

fn pictures(screenshots: Option<&Screenshots>) -> Vec<(&'static str, String)> {
    let both = screenshots.into_iter().flat_map(|shots| [("Before", &shots.before), ("After", &shots.after)]);
    both.map(|(caption, jpeg)| (caption, format!("data:image/jpeg;base64,{jpeg}"))).collect()
}

/// The grids, a test case for all that raised no finding, and an item for each reason why something was not measured.
fn add_measures(digest: &mut Digest, report: &AuditReport) {
    let probes = report.probes.iter().map(|probe| Measure {
        target: &probe.target,
        tool: &probe.tool,
        path: Some(&probe.path),
        what: &probe.keyword,
        verdict: probe.verdict,
        reason: &probe.reason,
    });
    let checks = report.checks.iter().map(|check| Measure {
        target: &check.target,
        tool: &check.tool,
        path: None,
        what: &check.rule,
        verdict: check.verdict,
        reason: &check.reason,
    });
    let legend = "✓ held, ✗ violated, ? not measured";
    let mut grids =
        [Grid::new("Constraints", "Tool and field", legend), Grid::new("Effects", "Tool", legend)];
    let (first_reason, mut reasons, mut minor) =
        (digest.items.len(), IndexMap::<_, IndexSet<String>>::new(), Vec::new());
    for measure in probes.chain(checks) {
        let Measure { target, tool, path, what, verdict, reason } = measure;
        let is_its_finding = |finding: &Finding| {
            let is_about = if path.is_some() {
                finding.path.as_deref() == path && finding.rule == "schema-violation"
            } else {
                finding.rule == what
            };
            is_about && finding.target.as_deref() == Some(target) && finding.tool.as_deref() == Some(tool)
        };
        let (tone, text, item) = match verdict {
            Verdict::Honoured => (Tone::Good, "✓", None),
            Verdict::Violated => {
                let item = report.findings.iter().position(is_its_finding);
                (item.map_or(Tone::Bad, |item| digest.items[item].tone), "✗", item)
            }
            Verdict::NotMeasured => {
                let entry = reasons.entry((target, tool, reason));
                let item = first_reason + entry.index();
                entry.or_default().insert(measure.name());
                (Tone::Doubt, "?", Some(item))
            }
        };
        let name = if report.targets.len() > 1 { format!("{tool} ({target})") } else { tool.into() };
        let hint = format!("{}: {reason}", plain(&json!(verdict)).to_lowercase().replace('_', " "));
        grids[usize::from(path.is_none())].put(
            (name, path.unwrap_or_default().into()),
            what,
            Cell { tone, text: text.into(), hint, item, interval: None },
        );
        let outcome = if verdict == Verdict::Honoured { TestOutcome::Passed } else { TestOutcome::Skipped };
        let message =
            if verdict == Verdict::NotMeasured { format!("not measured: {reason}") } else { String::new() };
        minor.extend((verdict != Verdict::Violated).then(|| Item {
            is_minor: true,
            suite: target.into(),
            group: tool.into(),
            title: format!("{tool} {}", measure.name()),
            message,
            ..Item::ended(outcome)
        }));
    }
    digest.items.extend(reasons.into_iter().map(|((target, tool, reason), names)| Item {
        tone: Tone::Doubt,
        label: "not measured".into(),
        suite: target.into(),
        group: tool.into(),
        title: tool.into(),
        message: reason.into(),
        values: vec![("concerns", Vec::from_iter(names).join("; "))],
        ..Item::default()
    }));
    digest.items.append(&mut minor);
    digest.grids = grids.into_iter().filter(|grid| !grid.columns.is_empty()).collect();
}

pub(super) fn of_check(proof: &Proof) -> Digest {
    let mut digest = Digest::new(
        "check",
        format!("{} on {}", proof.tool, proof.url),
        proof.verdict.outcome(),
        &proof.environment,
    );
    let code = plain(&json!(proof.verdict.code));
    let outcome = match proof.verdict.status {
        CheckStatus::Pass => TestOutcome::Passed,
        CheckStatus::Fail => TestOutcome::Failed,
        CheckStatus::Inconclusive => TestOutcome::Error,
    };
    let cure = match proof.verdict.code {
        Code::FalseSuccess | Code::NoEffect => {
            "Await the work, and report success only once it has been done."
        }
        Code::WrongEffect => "Use the value as given, refuse it, or say in the reply what was done instead.",
        Code::SilentEffect => {
            "Check everything before the first write, or undo the write when the call is refused."
        }
        Code::DuplicateEffect => "Take an idempotency key, and give a repeated key the first answer again.",
        _ => "",
    };
    digest.items.push(Item {
        rule: if outcome == TestOutcome::Failed {
            code.to_lowercase().replace('_', "-")
        } else {
            String::new()
        },
        suite: proof.url.clone(),
        group: proof.tool.clone(),
        title: format!("{} ({})", proof.tool, plain(&json!(proof.mode))),
        message: format!("{code}: {}", proof.verdict.reason),
        source: proof.original_source.clone().or(proof.source.clone()),
        values: vec![("input", shown(&proof.input))],
        calls: proof
            .calls
            .iter()
            .enumerate()
            .map(|(index, result)| Call::of(format!("call {}", index + 1), result))
            .collect(),
        pictures: pictures(proof.screenshots.as_ref()),
        cure: cure.into(),
        replay: proof.replay.clone().unwrap_or_default(),
        ..Item::ended(outcome)
    });
    digest
}
