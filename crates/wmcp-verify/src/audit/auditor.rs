//! The audit of the tools that one state of the page offers, and of the states that they lead to.

use std::collections::{HashSet, VecDeque};

use wmcp_browser::PageReport;
use wmcp_judge::rules::{self, Exercised, Probed};
use wmcp_schema::{Clues, lint};
use wmcp_types::text::clip;
use wmcp_types::{AuditReport, CallResult, Finding, Phase, Step, Tool, json};

use super::discovery::{Route, routes_from};
use super::exercise::exercise;
use super::options::{AuditOptions, AuditTarget, Event};
use super::replays::ToolReplays;
use super::runner::Runner;
use super::screenshots::Retake;
use super::subject::Subject;
use super::{controls, probing};
use crate::diagnosis::registration;
use crate::error::VerifyError;
use crate::secrets::Secrets;

/// Past this size a reply is kept in the report only as its beginning.
const REPORTED_REPLY: usize = 2000;
/// So is one that is nested deeper than this.
const REPORTED_DEPTH: usize = 50;

pub(super) struct Auditor<'a, 's> {
    pub runner: Runner<'s>,
    pub target: &'a AuditTarget,
    pub options: &'a AuditOptions,
    pub report: &'a mut AuditReport,
    pub listener: &'a dyn Fn(Event<'_>),
    pub secrets: Secrets,
    /// The names of all tools met so far.
    pub known: HashSet<String>,
    pub retakes: Vec<Retake>,
}

impl Auditor<'_, '_> {
    /// Audits the page as it was loaded, then each state within `depth` calls that has new tools.
    pub async fn run(&mut self) -> Result<(), VerifyError> {
        let first = self.runner.site().report.clone();
        self.list(&first, &[]);
        let calls_tools = self.options.runs(Phase::Probes)
            || self.options.runs(Phase::Effects)
            || self.options.finds_controls;
        if self.known.is_empty() || !calls_tools {
            return Ok(());
        }
        let (routes, clues) = self.examine(&first, &[], &Clues::default(), 0).await?;
        let mut waiting: VecDeque<(Route, usize)> = routes.into_iter().map(|route| (route, 1)).collect();
        while let Some((route, depth)) = waiting.pop_front() {
            match VerifyError::unless_fatal(self.enter(&route).await)? {
                Ok(page) => {
                    self.list(&page, &route.steps);
                    let (routes, _) =
                        self.examine(&page, &route.steps, &route.clues.followed_by(&clues), depth).await?;
                    waiting.extend(routes.into_iter().map(|route| (route, depth + 1)));
                }
                Err(cause) => self.report.warnings.push(format!(
                    "{} appeared after a call and could not be audited: {cause}",
                    route.tools.join(", ")
                )),
            }
        }
        Ok(())
    }

    /// Follows a route on a clean page. The report has only the route's own tools.
    async fn enter(&mut self, route: &Route) -> Result<PageReport, VerifyError> {
        self.runner.enter(&route.steps).await?;
        let page = self.runner.page()?;
        self.runner.site().resolve(page, &Step::new(&route.tools[0], json::empty_object())).await?;
        let mut found = page.report().await?;
        found.tools.retain(|live| route.tools.contains(&live.tool.name));
        for live in &mut found.tools {
            live.tool.reached_by = route.steps.clone();
        }
        found.form_issues.retain(|issue| issue.tool.as_ref().is_some_and(|tool| route.tools.contains(tool)));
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
        let registration = registration(page);
        let mut findings = rules::registration_findings(&registration);
        if options.runs(Phase::Lint) {
            findings.extend(
                lint::lint(&tools, lint::Origin::Page).into_iter().chain(rules::form_findings(&registration)),
            );
        }
        findings.retain(|finding| finding.tool.as_deref().is_none_or(|tool| options.chooses(tool)));
        let setup = [target.site.setup.as_slice(), reached_by].concat();
        for finding in findings {
            let tool = finding.tool.as_deref().filter(|name| self.known.contains(*name));
            let replay = Some(target.replay.audit(tool, Some("lint"), &setup));
            self.report.findings.push(Finding { replay, ..finding });
        }
    }

    /// Calls the tools of `page`, which the runner has now. Returns the routes that lead on, and the clues found.
    async fn examine(
        &mut self,
        page: &PageReport,
        reached_by: &[Step],
        inherited: &Clues,
        depth: usize,
    ) -> Result<(Vec<Route>, Clues), VerifyError> {
        let Self { options, listener, .. } = *self;
        let offered = self.runner.page()?.dom().offered_values().await;
        self.runner.learn_noise().await?;
        // A tool named by --tool that has not appeared yet may lie behind any other.
        let seeks = options.tools.iter().any(|name| !self.known.contains(name));
        let explores = depth < options.depth && (options.tools.is_empty() || seeks);
        let mut subjects: Vec<Subject> = page
            .tools
            .iter()
            .map(|live| Subject::new(self.runner.site(), page, live, options, reached_by, explores))
            .collect();
        self.report
            .warnings
            .extend(subjects.iter().filter(|subject| subject.chosen).flat_map(Subject::warnings));
        let clues =
            controls::find_all(&mut self.runner, &mut subjects, offered, inherited, options, listener)
                .await?;

        let mut routes = Vec::new();
        for subject in subjects.iter().filter(|_| explores) {
            routes
                .extend(routes_from(&mut self.runner, subject, &clues, options.seed, &mut self.known).await?);
        }
        self.runner.start_preloading();
        for subject in subjects.iter().filter(|subject| options.chooses(&subject.tool.name)) {
            self.examine_tool(subject, &clues).await?;
        }
        self.runner.stop_preloading().await;
        Ok((routes, clues))
    }

    async fn examine_tool(&mut self, subject: &Subject, clues: &Clues) -> Result<(), VerifyError> {
        let Self { options, target, listener, .. } = *self;
        let mut control = subject.reported_control(target);
        let mut probes = Vec::new();
        if options.runs(Phase::Probes) {
            probes = probing::probe(&mut self.runner, subject, clues, target, options, listener).await?;
        }
        let mut findings = rules::probe_findings(&Probed {
            tool: &subject.tool,
            control: control.as_ref(),
            probes: &probes,
        });
        let mut checks = Vec::new();
        if options.runs(Phase::Effects) {
            listener(Event::Exercising { tool: &subject.tool.name });
            let exercise = exercise(&mut self.runner, subject, clues, options).await?;
            let exercised = Exercised {
                tool: &subject.tool,
                target: &target.name,
                has_setup: !subject.whole_setup(target).is_empty(),
                replays: &ToolReplays { subject, target },
            };
            checks = rules::effect_checks(&exercised, &exercise, &mut findings);
        }
        // A call that waited for a server that is down says nothing of the tool.
        if self.runner.check_site().is_err() {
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
        for result in results.chain(evidence) {
            abridge(result, &self.secrets);
        }
        self.report.controls.extend(control);
        self.report.probes.append(&mut probes);
        if options.screenshots {
            let retake =
                |finding| Retake { finding, setup: subject.setup().to_vec(), step: subject.step.clone() };
            self.retakes.extend((self.report.findings.len()..).take(findings.len()).map(retake));
        }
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
    if text.len() > REPORTED_REPLY || json::depth(&reply.output) > REPORTED_DEPTH {
        reply.output = clip(&text, REPORTED_REPLY).into();
    }
    reply.error = reply.error.as_deref().map(|error| clip(&secrets.redact(error), REPORTED_REPLY));
    for effect in &mut result.effects {
        secrets.redact_json(&mut effect.before);
        secrets.redact_json(&mut effect.after);
    }
}
