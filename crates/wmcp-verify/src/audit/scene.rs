//! The audit of the tools that one state of the page offers, and of the states that they lead to.

use std::collections::{HashSet, VecDeque};

use wmcp_browser::PageReport;
use wmcp_schema::{Clues, lint};
use wmcp_types::text::clip;
use wmcp_types::{AuditReport, CallResult, Finding, Phase, Step, Tool, json};

use super::discovery::{Way, ways_on};
use super::exercise::exercise;
use super::screenshots::Shoot;
use super::stage::Stage;
use super::subject::Subject;
use super::{AuditOptions, AuditTarget, Event, controls, probing};
use crate::rules::{self, Examined, Exercised};
use crate::{Secrets, VerifyError};

/// Past this size a reply is kept in the report only as its beginning.
const REPORTED_REPLY: usize = 2000;

pub(super) struct Auditor<'a, 's> {
    pub stage: Stage<'s>,
    pub target: &'a AuditTarget,
    pub options: &'a AuditOptions,
    pub report: &'a mut AuditReport,
    pub listener: &'a dyn Fn(Event<'_>),
    pub secrets: Secrets,
    /// The names of all tools met so far.
    pub known: HashSet<String>,
    pub shoots: Vec<Shoot>,
}

impl Auditor<'_, '_> {
    /// Audits the page as it was loaded, then each state within `depth` calls that has new tools.
    pub async fn run(&mut self) -> Result<(), VerifyError> {
        let first = self.stage.site.report.clone();
        self.list(&first, &[]);
        let calls_tools = self.options.runs(Phase::Probes)
            || self.options.runs(Phase::Effects)
            || self.options.finds_controls;
        if self.known.is_empty() || !calls_tools {
            return Ok(());
        }
        let (ways, clues) = self.examine(&first, &[], &Clues::default(), 0).await?;
        let mut waiting: VecDeque<(Way, usize)> = ways.into_iter().map(|way| (way, 1)).collect();
        while let Some((way, depth)) = waiting.pop_front() {
            match VerifyError::unless_fatal(self.enter(&way).await)? {
                Ok(page) => {
                    self.list(&page, &way.steps);
                    let (ways, _) =
                        self.examine(&page, &way.steps, &way.clues.followed_by(&clues), depth).await?;
                    waiting.extend(ways.into_iter().map(|way| (way, depth + 1)));
                }
                Err(cause) => self.report.warnings.push(format!(
                    "{} appeared after a call and could not be audited: {cause}",
                    way.tools.join(", ")
                )),
            }
        }
        Ok(())
    }

    /// Follows a way on a clean page. The report has only the way's own tools.
    async fn enter(&mut self, way: &Way) -> Result<PageReport, VerifyError> {
        self.stage.reset(&way.steps).await?;
        let page = self.stage.page()?;
        self.stage.site.resolve(page, &Step::new(&way.tools[0], json::empty_object())).await?;
        let mut found = page.report().await?;
        found.tools.retain(|live| way.tools.contains(&live.tool.name));
        found.tools.iter_mut().for_each(|live| live.tool.reached_by = way.steps.clone());
        found.form_issues.retain(|issue| issue.tool.as_ref().is_some_and(|tool| way.tools.contains(tool)));
        // A page that registers its tools again on each route is told so once.
        found.rejected.retain(|rejection| {
            !self.known.contains(&rejection.name)
                && self.report.findings.iter().all(|finding| finding.tool.as_ref() != Some(&rejection.name))
        });
        found.legacy_tools.clear();
        Ok(found)
    }

    /// Reports the tools, and what is wrong with their definitions.
    fn list(&mut self, page: &PageReport, reached_by: &[Step]) {
        let Self { options, target, .. } = *self;
        let tools: Vec<Tool> = page.tools.iter().map(|live| live.tool.clone()).collect();
        if let Some(audited) = self.report.targets.last_mut() {
            audited.tools.extend(tools.iter().filter(|tool| options.chooses(&tool.name)).cloned());
            (self.listener)(Event::Listed { tools: audited.tools.len() });
        }
        let mut findings = rules::registration_findings(page);
        if options.runs(Phase::Lint) {
            findings
                .extend(lint::lint(&tools, lint::Origin::Page).into_iter().chain(rules::form_findings(page)));
        }
        findings.retain(|finding| finding.tool.as_deref().is_none_or(|tool| options.chooses(tool)));
        let setup = [target.site.setup.as_slice(), reached_by].concat();
        for finding in findings {
            let tool = finding.tool.as_deref().filter(|name| self.known.contains(*name));
            let replay = Some(target.replay.audit(tool, Some("lint"), &setup));
            self.report.findings.push(Finding { replay, ..finding });
        }
    }

    /// Calls the tools of `page`, which the stage shows now. Returns the ways that lead on, and the clues found.
    async fn examine(
        &mut self,
        page: &PageReport,
        reached_by: &[Step],
        inherited: &Clues,
        depth: usize,
    ) -> Result<(Vec<Way>, Clues), VerifyError> {
        let Self { options, listener, .. } = *self;
        let offered = self.stage.page()?.offered_values().await;
        self.stage.learn_noise().await?;
        // A tool named by --tool that has not appeared yet may lie behind any other.
        let seeks = options.tools.iter().any(|name| !self.known.contains(name));
        let explores = depth < options.depth && (options.tools.is_empty() || seeks);
        let mut subjects: Vec<Subject> = page
            .tools
            .iter()
            .map(|live| Subject::new(&self.stage.site, page, live, options, reached_by, explores))
            .collect();
        self.report
            .warnings
            .extend(subjects.iter().filter(|subject| subject.chosen).flat_map(Subject::warnings));
        let clues =
            controls::find_all(&mut self.stage, &mut subjects, offered, inherited, options, listener).await?;

        let mut ways = Vec::new();
        for subject in subjects.iter().filter(|_| explores) {
            ways.extend(ways_on(&mut self.stage, subject, &clues, options.seed, &mut self.known).await?);
        }
        let callable: Vec<Tool> = subjects
            .iter()
            .filter(|subject| subject.objection.is_none())
            .map(|subject| subject.tool.clone())
            .collect();
        self.stage.start_loading_ahead();
        for subject in subjects.iter().filter(|subject| options.chooses(&subject.tool.name)) {
            self.examine_tool(subject, &callable, &clues).await?;
        }
        self.stage.stop_loading_ahead().await;
        Ok((ways, clues))
    }

    async fn examine_tool(
        &mut self,
        subject: &Subject,
        callable: &[Tool],
        clues: &Clues,
    ) -> Result<(), VerifyError> {
        let Self { options, target, listener, .. } = *self;
        let mut control = subject.reported_control(target);
        let mut probes = match options.runs(Phase::Probes) {
            true => probing::probe(&mut self.stage, subject, clues, target, options, listener).await?,
            false => Vec::new(),
        };
        let mut findings =
            Examined { tool: &subject.tool, control: control.as_ref(), probes: &probes }.findings();
        let mut checks = Vec::new();
        if options.runs(Phase::Effects) {
            listener(Event::Exercising { tool: &subject.tool.name });
            let exercise = exercise(
                &mut self.stage,
                subject,
                callable,
                clues,
                options.seed,
                !options.runs(Phase::Probes),
            )
            .await?;
            let setup = subject.whole_setup(target);
            let exercised = Exercised { tool: &subject.tool, step: &subject.step, setup: &setup, target };
            checks.extend(exercised.judge(&exercise, &mut findings));
        }
        // A call that waited for a server that is down says nothing of the tool.
        if self.stage.check_site().is_err() {
            findings.retain(|finding| finding.rule != rules::NEVER_RETURNS);
            checks.retain(|check| check.rule != rules::NEVER_RETURNS);
        }
        self.report.checks.append(&mut checks);
        let evidence = findings
            .iter_mut()
            .filter_map(|finding| finding.evidence.as_mut())
            .flat_map(|evidence| &mut evidence.calls);
        let results = control
            .iter_mut()
            .map(|control| &mut control.result)
            .chain(probes.iter_mut().filter_map(|probe| probe.result.as_mut()));
        results.chain(evidence).for_each(|result| abridge(result, &self.secrets));
        self.report.controls.extend(control);
        self.report.probes.append(&mut probes);
        let setup = subject.whole_setup(target).split_off(target.site.setup.len());
        let places = (self.report.findings.len()..).take(findings.len()).filter(|_| options.screenshots);
        self.shoots.extend(places.map(|finding| Shoot {
            finding,
            setup: setup.clone(),
            step: subject.step.clone(),
        }));
        self.report.findings.append(&mut findings);
        listener(Event::Examined(self.report));
        Ok(())
    }
}

/// Cuts long replies. Secrets go first, so that no cut leaves half of one.
fn abridge(result: &mut CallResult, secrets: &Secrets) {
    let reply = &mut result.reply;
    secrets.redact_json(&mut reply.output);
    let text = json::plain(&reply.output);
    if text.len() > REPORTED_REPLY || json::depth(&reply.output) > 50 {
        reply.output = clip(&text, REPORTED_REPLY).into();
    }
    reply.error = reply.error.as_deref().map(|error| clip(&secrets.redact(error), REPORTED_REPLY));
    for effect in &mut result.effects {
        [&mut effect.before, &mut effect.after].into_iter().for_each(|side| secrets.redact_json(side));
    }
}
