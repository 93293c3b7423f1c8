//! Turns all that was measured of a tool into its part of the report.

use wmcp_judge::rules::{self, Exercise, Exercised, Probed};
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Control, EffectCheck, Finding, NOT_FINISHED, Phase, Probe, Verdict, json};

use super::auditor::Auditor;
use super::crawl::MAX_PAGES;
use super::plan::effects::Planner;
use super::probing::Probing;
use super::replays::ToolReplays;
use super::screenshots::Retake;
use super::sequences::Study;
use crate::secrets::Secrets;

/// Past this size a reply is kept in the report only as its beginning.
const REPORTED_REPLY: usize = 2000;
/// So is one that is nested deeper than this.
const REPORTED_DEPTH: usize = 50;
const OUT_OF_TIME: &str = "the --budget ran out before this was measured";

/// How far the audit of one tool has come.
#[derive(Default)]
pub(super) struct Work {
    /// It belongs in the report, and is not called just for the others' sake.
    pub is_listed: bool,
    pub searches: usize,
    pub probing: Option<Probing>,
    /// Or why it can have no trials.
    pub effects: Option<Result<Planner, String>>,
    pub study: Study,
    pub is_published: bool,
}

impl Auditor<'_, '_> {
    /// Why something was left, if it was.
    fn excuse(&self) -> &'static str {
        if self.options.deadline.is_some_and(|deadline| std::time::Instant::now() >= deadline) {
            OUT_OF_TIME
        } else {
            NOT_FINISHED
        }
    }

    pub fn publish(&mut self, index: usize) {
        let work = &mut self.work[index];
        if !work.is_listed || std::mem::replace(&mut work.is_published, true) || !self.calls_tools() {
            return;
        }
        let excuse = self.excuse();
        let subject = &mut self.subjects[index];
        if self.work[index].searches == 0 && subject.objection.is_none() {
            subject.failure = Some(excuse.into());
        }
        let mut control = subject.reported_control(self.target);
        self.report.warnings.extend(subject.warnings());
        let (mut probes, mut findings) = self.probe_results(index, control.as_ref());
        let mut checks = self.effect_results(index, &mut findings);
        // A call that waited for a server that is down says nothing of the tool.
        if self.runner.check_site().is_err() {
            findings.retain(|finding| finding.rule != rules::NEVER_RETURNS);
            checks.retain(|check| check.rule != rules::NEVER_RETURNS);
        }
        let evidence = findings
            .iter_mut()
            .filter_map(|finding| finding.evidence.as_mut())
            .flat_map(|evidence| &mut evidence.calls);
        let results = control
            .iter_mut()
            .map(|control| &mut control.result)
            .chain(probes.iter_mut().filter_map(|probe| probe.result.as_mut()));
        for result in results.chain(evidence) {
            abridge(result, &self.secrets);
        }
        let subject = &self.subjects[index];
        for (position, finding) in findings.iter().enumerate().filter(|_| self.options.screenshots) {
            if finding.steps.iter().all(|shown| shown.expect.is_none()) {
                self.retakes.push(Retake {
                    finding: self.report.findings.len() + position,
                    setup: subject.setup().into(),
                    references: subject.references().into(),
                    step: subject.step.clone(),
                });
            }
        }
        self.report.controls.extend(control);
        self.report.probes.append(&mut probes);
        self.report.checks.append(&mut checks);
        self.report.findings.append(&mut findings);
    }

    fn probe_results(&mut self, index: usize, control: Option<&Control>) -> (Vec<Probe>, Vec<Finding>) {
        let (subject, target, excuse) = (&self.subjects[index], self.target, self.excuse());
        let plan = || Probing::plan(subject, &self.model, self.options.seed, target);
        let probing = self.work[index].probing.take().or_else(|| self.options.runs(Phase::Probes).then(plan));
        let (probes, steps) = probing.unwrap_or_default().finish(subject, target, excuse);
        self.work[index].probing = Some(Probing::default());
        let output_length = subject.control.as_ref().map_or(0, |found| found.outcome.output_length());
        let mut findings =
            rules::probe_findings(&Probed { tool: &subject.tool, control, output_length, probes: &probes });
        for finding in &mut findings {
            finding.steps =
                finding.replay.as_ref().and_then(|replay| steps.get(replay)).cloned().unwrap_or_default();
        }
        (probes, findings)
    }

    fn effect_results(&mut self, index: usize, findings: &mut Vec<Finding>) -> Vec<EffectCheck> {
        let (subject, target, excuse) = (&self.subjects[index], self.target, self.excuse());
        let work = &mut self.work[index];
        let unplanned = || Err(subject.obstacle().unwrap_or(excuse.into()));
        let planner = work.effects.replace(Err(String::new())).unwrap_or_else(unplanned);
        let is_cut_short = planner.as_ref().is_ok_and(|planner| !planner.is_done());
        let exercise: Result<Exercise, String> = planner.map(Planner::finish);
        let exercised = Exercised {
            tool: &subject.tool,
            target: &target.name,
            has_setup: target.site.setup.iter().chain(subject.setup()).any(|step| step.calls()),
            replays: &ToolReplays { subject, target },
        };
        let mut checks = Vec::new();
        if self.options.runs(Phase::Effects) {
            checks = rules::effect_checks(&exercised, &exercise, findings);
        } else if let Ok(exercise) = &exercise {
            findings.extend(rules::repeat_findings(&exercised, exercise));
        }
        for check in checks.iter_mut().filter(|check| is_cut_short && check.verdict != Verdict::Violated) {
            (check.verdict, check.reason) = (Verdict::NotMeasured, excuse.into());
        }
        if self.options.runs(Phase::Sequences) {
            if self.options.invariants.iter().any(|invariant| invariant.call.tool == subject.tool.name) {
                work.study.expect_walks(self.queue.has_walks(), excuse);
            }
            work.study.add_trials(subject, &exercised, exercise.as_ref().ok());
            checks.extend(work.study.checks(subject, &exercised, excuse, findings));
        }
        checks
    }

    /// How much of the app was reached.
    pub fn publish_reach(&mut self) {
        let links_left = self.crawl.links_left();
        self.report.warnings.append(&mut self.crawl.warnings);
        if self.options.crawl && links_left > 0 && self.crawl.pages.len() >= MAX_PAGES {
            self.report
                .warnings
                .push(format!("a crawl visits {MAX_PAGES} pages at most; name the others as targets"));
        }
        for invariant in self.options.invariants.iter().filter(|_| self.options.runs(Phase::Sequences)) {
            if !self.known.contains(&invariant.call.tool) && !self.options.has_other_targets {
                let (name, tool) = (&invariant.name, &invariant.call.tool);
                self.report
                    .warnings
                    .push(format!("the invariant `{name}` was not checked, since no tool is named `{tool}`"));
            }
        }
        if self.excuse() == OUT_OF_TIME {
            self.report.warnings.push("the --budget ran out, and what was left is NOT_MEASURED".into());
        }
        if let Some(page) = self.report.targets.last_mut() {
            page.links_left = links_left;
            if self.options.crawl {
                page.pages = std::mem::take(&mut self.crawl.pages);
                // The first page need not have tools of its own.
                page.diagnosis.retain(|_| self.known.is_empty());
            }
        }
    }
}

/// Cuts long replies. Secrets go first, so that no cut leaves half of one.
fn abridge(result: &mut CallResult, secrets: &Secrets) {
    let reply = &mut result.reply;
    secrets.redact_json(&mut reply.output);
    let text = json::plain(&reply.output);
    if text.len() > REPORTED_REPLY
        || json::depth(&reply.output) > REPORTED_DEPTH
        || reply.large_output.is_some()
    {
        reply.replace_output(clip(&text, REPORTED_REPLY).into());
    }
    reply.error = reply.error.as_deref().map(|error| clip(&secrets.redact(error), REPORTED_REPLY));
    for effect in &mut result.effects {
        secrets.redact_json(&mut effect.before);
        secrets.redact_json(&mut effect.after);
    }
}
