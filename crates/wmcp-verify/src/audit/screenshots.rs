//! Pictures of the page around the call behind each finding.

use wmcp_types::{AuditReport, Evidence, Screenshots, Status, Step};

use super::runner::{Calling, Need, Reference, Runner};
use crate::error::VerifyError;

const MOST_FINDINGS: usize = 40;

/// How to make a finding's calls again.
pub(super) struct Retake {
    /// Its place among the report's findings.
    pub finding: usize,
    pub setup: Vec<Step>,
    pub references: Vec<Reference>,
    pub step: Step,
}

/// The calls are made again once every verdict is in, so that taking pictures changes none. The gravest findings come first.
pub(super) async fn take_all(
    runner: &mut Runner<'_>,
    mut retakes: Vec<Retake>,
    report: &mut AuditReport,
) -> Result<(), VerifyError> {
    let hangs = |evidence: &Evidence| {
        evidence.calls.iter().any(|call| matches!(call.reply.status, Status::Timeout | Status::Crashed))
    };
    runner.draw_everything();
    retakes.sort_by_key(|retake| std::cmp::Reverse(report.findings[retake.finding].severity));
    for retake in retakes.iter().take(MOST_FINDINGS) {
        let evidence = report.evidence_of(&report.findings[retake.finding]);
        if let Some(evidence) = evidence.filter(|evidence| !hangs(evidence)) {
            let taken = VerifyError::unless_fatal(take(runner, retake, &evidence).await)?;
            report.findings[retake.finding].screenshots = taken.ok().flatten();
        }
    }
    Ok(())
}

/// `None` if a call goes otherwise this time, since the pictures would then mislead.
async fn take(
    runner: &mut Runner<'_>,
    Retake { setup, references, step, .. }: &Retake,
    evidence: &Evidence,
) -> Result<Option<Screenshots>, VerifyError> {
    runner.ready(setup, None, Need::Clean).await?;
    let before = runner.page()?.display().thumbnail().await;
    for call in &evidence.calls {
        let calling = Calling {
            references,
            cancel: call.reply.status == Status::Cancelled,
            ..Calling::new(setup, step)
        };
        let again = runner.on_same_page(calling, &evidence.input).await?;
        if again.reply.status != call.reply.status || (again.is_sure_refusal() && call.passed()) {
            return Ok(None);
        }
    }
    let after = runner.page()?.display().thumbnail().await;
    Ok(before.zip(after).map(|(before, after)| Screenshots { before, after }))
}
