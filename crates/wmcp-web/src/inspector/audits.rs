//! The inspector's latest audit. It runs in a browser of its own, whatever page is open.

use std::cell::RefCell;
use std::convert::Infallible;

use serde_json::{Value, json};
use tokio::sync::watch;
use wmcp_project::auditing::{perform, progress_of};
use wmcp_project::{Setup, reports};
use wmcp_report::{Format, Report};
use wmcp_types::{AuditReport, Finding, Outcome};
use wmcp_verify::audit::{AuditOptions, Event};

use super::error::InspectorError;

#[derive(Default)]
struct Latest {
    target: String,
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

    /// One of the same target that is under way goes on. Any other is ended.
    pub fn start(&self, target: &str) {
        let latest = &mut *self.latest.borrow_mut();
        if latest.target != target || latest.progress.is_none() {
            *latest = Latest {
                target: target.into(),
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
        let target = Some(self.latest.borrow().target.clone()).filter(|target| !target.is_empty());
        let Some(target) = target else { return };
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
        let ending = perform(&[target], 1, &self.options, setup, &listener, std::future::pending()).await;
        let latest = &mut *self.latest.borrow_mut();
        latest.error = ending.as_ref().err().map(ToString::to_string);
        latest.progress = None;
        latest.revision += 1;
        latest.report = ending.ok().map(|audited| audited.report);
    }

    pub fn status(&self) -> Value {
        let Latest { target, progress, report, error, revision } = &*self.latest.borrow();
        let state = match (progress, report.as_ref().map(|report| report.outcome(report.fail_on))) {
            _ if target.is_empty() => "none",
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
            "target": target,
            "progress": progress,
            "cause": error.as_ref().or(cause),
            "summary": report.as_ref().map(|report| &report.summary),
            "hasReport": progress.is_none() && report.is_some(),
            "revision": revision,
        })
    }

    /// The gravest first.
    pub fn findings(&self) -> Value {
        let latest = self.latest.borrow();
        let of = |report: &AuditReport, finding: &Finding| Finding {
            evidence: report.evidence_of(finding),
            screenshots: None,
            ..finding.clone()
        };
        let mut findings: Vec<Finding> = latest
            .report
            .iter()
            .flat_map(|report| report.findings.iter().map(|finding| of(report, finding)))
            .collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        json!({"audit": self.status(), "findings": findings})
    }

    pub fn render(&self, format: Format) -> Result<String, InspectorError> {
        let latest = self.latest.borrow();
        let report = latest.report.clone().filter(|_| latest.progress.is_none());
        let report = report.ok_or(InspectorError::NoReport)?;
        Ok(reports::render(&Report::Audit(Box::new(report)), format))
    }
}
