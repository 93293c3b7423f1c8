//! The inspector's latest audit. It runs in a browser of its own, whatever page is open.

use std::cell::RefCell;
use std::convert::Infallible;

use serde_json::{Value, json};
use tokio::sync::watch;
use wmcp_project::auditing::{perform, progress_of};
use wmcp_project::{Setup, reports};
use wmcp_report::{Format, Report};
use wmcp_types::net::from_path_on;
use wmcp_types::{AuditReport, Finding, Outcome, ShownStep, Step};
use wmcp_verify::audit::{AuditOptions, Event};

use super::error::InspectorError;

/// An address of a site. One that no target names, such as a route of a served folder, takes a step to get to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    pub target: String,
    pub way: Vec<Step>,
}

impl Place {
    pub fn name(&self) -> String {
        self.way.iter().fold(self.target.clone(), |name, step| format!("{name}, at {}", step.name()))
    }
}

#[derive(Default)]
struct Latest {
    place: Place,
    /// The number of the open page whose address that is, if it is one's.
    page: Option<u64>,
    /// What it is doing now. `None` once it has ended.
    progress: Option<String>,
    /// As far as it has got.
    report: Option<AuditReport>,
    error: Option<String>,
    /// Rises whenever the findings may have changed.
    revision: u64,
}

pub struct Audits {
    options: AuditOptions,
    latest: RefCell<Latest>,
    wanted: watch::Sender<()>,
}

impl Audits {
    pub fn new(options: AuditOptions) -> Self {
        Self { options, latest: RefCell::default(), wanted: watch::Sender::default() }
    }

    pub fn options(&self) -> &AuditOptions {
        &self.options
    }

    /// One of the same target that is under way goes on. Any other is ended.
    pub fn start(&self, place: Place, page: Option<u64>) {
        let latest = &mut *self.latest.borrow_mut();
        if latest.place != place || latest.progress.is_none() {
            *latest = Latest {
                place,
                page,
                progress: Some("starting".into()),
                revision: latest.revision + 1,
                ..Latest::default()
            };
            self.wanted.send_replace(());
        }
    }

    pub async fn run(&self, setup: &Setup) -> Infallible {
        let mut wanted = self.wanted.subscribe();
        loop {
            let audit = async {
                self.audit_latest(setup).await;
                std::future::pending::<()>().await;
            };
            tokio::select! {
                biased;
                _ = wanted.changed() => {}
                () = audit => {}
            }
        }
    }

    async fn audit_latest(&self, setup: &Setup) {
        let Place { target, way } = self.latest.borrow().place.clone();
        if target.is_empty() {
            return;
        }
        let options = AuditOptions { first_steps: way, ..self.options.clone() };
        let listener = |event: Event<'_>, target: &str| {
            let latest = &mut *self.latest.borrow_mut();
            latest.progress = progress_of(event, target, true).or(latest.progress.take());
            if let Event::Examined(report) = event {
                let report = latest.report.insert(report.clone());
                self.options.levels.apply(&mut report.findings);
                report.summarize(0.0);
                latest.revision += 1;
            }
        };
        let ending = perform(&[target], 1, &options, setup, &listener, std::future::pending()).await;
        let latest = &mut *self.latest.borrow_mut();
        latest.error = ending.as_ref().err().map(ToString::to_string);
        latest.progress = None;
        latest.revision += 1;
        latest.report = ending.ok().map(|audited| audited.report);
    }

    pub fn status(&self) -> Value {
        let Latest { place, page, progress, report, error, revision } = &*self.latest.borrow();
        let state = match (progress, report.as_ref().map(|report| report.outcome(report.fail_on))) {
            _ if place.target.is_empty() => "none",
            (Some(_), _) => "running",
            (_, Some(Outcome::Passed)) => "passed",
            (_, Some(Outcome::Failed)) => "failed",
            _ => "could not tell",
        };
        let cause = report
            .iter()
            .flat_map(|report| &report.targets)
            .flat_map(|page| &page.diagnosis)
            .next()
            .map(|cause| &cause.message);
        json!({
            "state": state,
            "target": place.target,
            "place": place.name(),
            "page": page,
            "verdict": report.as_ref().filter(|_| progress.is_none()).map(AuditReport::verdict),
            "progress": progress,
            "cause": error.as_ref().or(cause),
            "summary": report.as_ref().map(|report| &report.summary),
            "hasReport": progress.is_none() && report.is_some(),
            "revision": revision,
        })
    }

    /// The gravest first. Each has its `number` in the report.
    pub fn findings(&self) -> Value {
        let latest = self.latest.borrow();
        let Some(report) = &latest.report else { return json!({"audit": self.status(), "findings": []}) };
        let mut findings: Vec<(usize, &Finding)> = report.findings.iter().enumerate().collect();
        findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
        let shown = |(number, finding): (usize, &Finding)| {
            let mut shown = json!(Finding {
                evidence: report.evidence_of(finding),
                screenshots: None,
                ..finding.clone()
            });
            shown["number"] = number.into();
            shown["canReplay"] = (!steps_of(report, finding).is_empty()).into();
            shown
        };
        json!({"audit": self.status(), "findings": findings.into_iter().map(shown).collect::<Value>()})
    }

    /// The address to load, from its path on, and the steps that show a finding from there. `home` is that of the site.
    pub fn way_to(&self, finding: usize, home: &str) -> Option<(String, Vec<ShownStep>)> {
        let latest = self.latest.borrow();
        let report = latest.report.as_ref()?;
        let steps = steps_of(report, report.findings.get(finding)?);
        let way = latest.place.way.iter().cloned().map(ShownStep::from);
        let address = if latest.place.way.is_empty() { &report.targets.first()?.url } else { home };
        (!steps.is_empty()).then(|| (from_path_on(address), way.chain(steps).collect()))
    }

    pub fn render(&self, format: Format) -> Result<String, InspectorError> {
        let latest = self.latest.borrow();
        let report = latest.report.clone().filter(|_| latest.progress.is_none());
        let report = report.ok_or(InspectorError::NoReport)?;
        Ok(reports::render(&Report::Audit(Box::new(report)), format))
    }
}

fn steps_of(report: &AuditReport, finding: &Finding) -> Vec<ShownStep> {
    let (Some(tool), Some(evidence), true) =
        (&finding.tool, report.evidence_of(finding), finding.steps.is_empty())
    else {
        return finding.steps.clone();
    };
    let control = report.controls.iter().find(|control| control.tool == *tool);
    let setup = control.iter().flat_map(|control| control.setup.clone());
    setup
        .chain(evidence.calls.iter().map(|_| Step::new(tool, evidence.input.clone())))
        .map(Into::into)
        .collect()
}
