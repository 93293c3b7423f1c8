//! Holds an audit to a baseline: which findings are known or fixed, and what is no longer measured.

use indexmap::IndexMap;
use wmcp_types::{
    AuditReport, EffectCheck, KnownFinding, Lost, Phase, Probe, RuleLevels, TargetReport, Verdict,
};

use super::{Baseline, Measured, SCHEMA_VIOLATION, constraint_of, known};

/// What a run was asked to leave out, which is therefore neither lost nor fixed.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Only tools of these names. Empty for all.
    pub tools: Vec<String>,
    /// The run is of the whole project, so a target that it lacks is gone.
    pub has_all_targets: bool,
    pub levels: RuleLevels,
}

/// What a run has of one tool of the baseline.
struct Now<'r> {
    is_offered: bool,
    is_accepted: bool,
    probes: Vec<&'r Probe>,
    checks: Vec<&'r EffectCheck>,
}

impl<'r> Now<'r> {
    fn of(report: &'r AuditReport, pages: &[&TargetReport], tool: &str) -> Self {
        let is_own = |target: &str, own: &str| own == tool && pages.iter().any(|page| page.target == target);
        Self {
            is_offered: pages.iter().flat_map(|page| &page.tools).any(|own| own.name == tool),
            is_accepted: report
                .controls
                .iter()
                .any(|control| control.accepted && is_own(&control.target, &control.tool)),
            probes: report.probes.iter().filter(|probe| is_own(&probe.target, &probe.tool)).collect(),
            checks: report.checks.iter().filter(|check| is_own(&check.target, &check.tool)).collect(),
        }
    }

    /// A constraint that the schema has dropped leaves nothing to measure.
    fn why_not_probed(&self, constraint: &str, count: usize) -> Option<&'r str> {
        if self.probes.is_empty() {
            return Some("its schema gives no probes now");
        }
        let own = self.probes.iter().filter(|probe| constraint_of(probe) == constraint);
        let (left, measured): (Vec<&Probe>, Vec<&Probe>) =
            own.partition(|probe| probe.verdict == Verdict::NotMeasured);
        left.first().filter(|_| measured.len() < count).map(|probe| probe.reason.as_str())
    }

    /// A rule may have ceased to apply, as it does to a tool that is now read-only.
    fn why_not_checked(&self, rule: &str) -> Option<&'r str> {
        let own: Vec<&&EffectCheck> = self.checks.iter().filter(|check| check.rule == rule).collect();
        match own.first() {
            None => (!self.is_accepted).then_some("it accepted no input"),
            Some(first) => {
                own.iter().all(|check| check.verdict == Verdict::NotMeasured).then_some(&first.reason)
            }
        }
    }
}

impl Baseline {
    /// Each of its findings excuses one.
    pub fn apply(&self, report: &mut AuditReport, scope: &Scope) {
        let mut unused: Vec<&KnownFinding> = self.findings.iter().collect();
        let found: Vec<KnownFinding> = report.findings.iter().map(|finding| known(report, finding)).collect();
        let mut is_known = Vec::new();
        for finding in &found {
            let excuses = |old: &&KnownFinding| {
                self.is_same(report, old, finding)
                    && old.severity >= finding.severity
                    && finding.keywords.iter().all(|keyword| old.keywords.contains(keyword))
            };
            is_known.push(unused.iter().position(excuses).map(|index| unused.remove(index)).is_some());
        }
        let lost: Vec<Lost> = self.measured.iter().flat_map(|old| self.lost(report, scope, old)).collect();
        unused.retain(|old| {
            !found.iter().any(|finding| self.is_same(report, old, finding))
                && self.is_fixed(report, scope, old, &lost)
        });
        report.gate.fixed = unused.into_iter().cloned().collect();
        report.gate.lost = lost;
        report.summary.baseline = Some(is_known.iter().filter(|is_known| **is_known).count());
        for (finding, is_known) in report.findings.iter_mut().zip(is_known) {
            finding.baseline = is_known;
        }
    }

    /// The pages of `report` that stand for one of its own targets. A baseline that was made under another address
    /// stands for this one. A shard cannot tell that from another's target.
    fn pages<'r>(&self, report: &'r AuditReport, target: &str) -> Vec<&'r TargetReport> {
        let same: Vec<&TargetReport> = report.targets.iter().filter(|page| page.target == target).collect();
        if !same.is_empty() || report.coverage.shard.is_some() {
            return same;
        }
        report.targets.iter().filter(|page| !self.targets.contains(&page.target)).collect()
    }

    fn is_same(&self, report: &AuditReport, old: &KnownFinding, new: &KnownFinding) -> bool {
        let pages = || self.pages(report, old.target.as_deref().unwrap_or_default());
        (&old.rule, &old.tool, &old.path) == (&new.rule, &new.tool, &new.path)
            && (old.target == new.target
                || pages().iter().any(|page| Some(&page.target) == new.target.as_ref()))
    }

    fn lost(&self, report: &AuditReport, scope: &Scope, old: &Measured) -> Vec<Lost> {
        let pages = self.pages(report, &old.target);
        let is_left_out = pages.is_empty() && !(scope.has_all_targets && report.coverage.shard.is_none());
        // A page that could not be audited has said so already.
        if is_left_out || !scope.has(&old.tool) || pages.iter().any(|page| !page.diagnosis.is_empty()) {
            return Vec::new();
        }
        let now = Now::of(report, &pages, &old.tool);
        let runs = |phase| report.environment.phases.contains(&phase);
        // The rules of one phase cannot be told from another's, so one that is absent counts only if both ran.
        let is_due = |rule: &&String| {
            self.ran_the_same(report, &[Phase::Effects, Phase::Sequences])
                || now.checks.iter().any(|check| check.rule == **rule)
        };
        let is_wanted = |rule: &&String| scope.levels.of(rule, Some(&old.tool)) != Some(None);
        let probes = old.probes.iter().filter(|_| runs(Phase::Probes));
        let probes = probes.map(|(constraint, count)| (constraint, now.why_not_probed(constraint, *count)));
        let checks =
            old.checks.iter().filter(is_due).filter(is_wanted).map(|rule| (rule, now.why_not_checked(rule)));
        let absence = match pages.is_empty() {
            true => Some("its target was not audited"),
            false => {
                (!now.is_offered).then_some("the tool was not found: it is gone, or its page was not reached")
            }
        };
        let mut by_reason = IndexMap::<&str, Vec<String>>::new();
        for (measure, reason) in probes.chain(checks) {
            if let Some(reason) = absence.or(reason) {
                by_reason.entry(reason).or_default().push(measure.clone());
            }
        }
        let target = pages.first().map_or(&old.target, |page| &page.target);
        let lost = |(reason, measures): (&str, _)| Lost {
            target: target.clone(),
            tool: old.tool.clone(),
            measures,
            reason: reason.into(),
        };
        by_reason.into_iter().map(lost).collect()
    }

    /// Whether `report` ran each of `phases` that the baseline did.
    fn ran_the_same(&self, report: &AuditReport, phases: &[Phase]) -> bool {
        phases.iter().all(|phase| !self.phases.contains(phase) || report.environment.phases.contains(phase))
    }

    /// For a finding that the run lacks. It is fixed only if the run would have met it.
    fn is_fixed(&self, report: &AuditReport, scope: &Scope, old: &KnownFinding, lost: &[Lost]) -> bool {
        let pages = self.pages(report, old.target.as_deref().unwrap_or_default());
        let tool = old.tool.as_deref();
        let is_out = pages.is_empty()
            || report.coverage.partial
            || pages.iter().any(|page| !page.diagnosis.is_empty())
            || !tool.map_or(scope.tools.is_empty(), |tool| scope.has(tool))
            || scope.levels.of(&old.rule, tool) == Some(None);
        let now = Now::of(report, &pages, tool.unwrap_or_default());
        if is_out || (tool.is_some() && !now.is_offered) {
            return false;
        }
        if old.rule == SCHEMA_VIOLATION {
            let mut own = now.probes.iter().filter(|probe| Some(&probe.path) == old.path.as_ref());
            let is_open =
                |probe: &&Probe| old.keywords.contains(&probe.keyword) && probe.verdict != Verdict::Honoured;
            return !now.probes.is_empty() && !own.any(is_open);
        }
        match now.checks.iter().find(|check| check.rule == old.rule) {
            Some(check) => check.verdict != Verdict::NotMeasured,
            None => {
                self.ran_the_same(report, &self.phases)
                    && lost.iter().all(|lost| Some(&lost.tool) != old.tool.as_ref())
            }
        }
    }
}

impl Scope {
    fn has(&self, tool: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|own| own == tool)
    }
}
