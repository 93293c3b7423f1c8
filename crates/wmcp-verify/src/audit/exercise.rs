//! Runs the trials of the `effects` phase.

use serde_json::Value;
use wmcp_judge::check::{Case, Verdict};
use wmcp_judge::outcome::{Outcome, intent};
use wmcp_judge::probe::Doubt;
use wmcp_judge::rules::{Checked, Repeated, Sample};
use wmcp_judge::state::{Edit, Role};
use wmcp_schema::Clues;
use wmcp_types::{Code, Mode, Phase};

use super::options::AuditOptions;
use super::plan::effects::{Order, Planner, Report, invalid_variants, variants_of};
use super::runner::{Calling, Look, Need, Runner};
use super::subject::{Found, Subject};
use crate::error::VerifyError;

/// Or why the tool can have no trials. Without the `effects` phase, its control is only repeated.
pub(super) fn plan(subject: &Subject, clues: &Clues, options: &AuditOptions) -> Result<Planner, String> {
    if let Some(obstacle) = subject.obstacle() {
        return Err(obstacle);
    }
    let control = &subject.control.as_ref().ok_or("no valid input could be made from its schema")?.outcome;
    if let Some(request) = &control.observation.held_back {
        return Err(Doubt::Blocked(request.clone()).to_string());
    }
    if !options.runs(Phase::Effects) {
        return Ok(Planner::of_repeat(control.clone()));
    }
    let mut samples =
        subject.maker(clues, options.seed).map_or(Vec::new(), |maker| variants_of(control, &maker));
    if !options.runs(Phase::Probes) {
        samples.extend(invalid_variants(subject.probes(clues, options.seed)));
    }
    Ok(Planner::new(control.clone(), samples))
}

/// Makes trials until there are no more, or the runner is late. True if there are no more.
pub(super) async fn advance(
    runner: &mut Runner<'_>,
    subject: &Subject,
    planner: &mut Planner,
) -> Result<bool, VerifyError> {
    let Some(found) = &subject.control else { return Ok(true) };
    let calling = subject.calling(found);
    while let Some(order) = planner.order() {
        planner.record(match order {
            Order::Sample(input) => {
                let look = if runner.spares_pages() && planner.needs_only_reply() {
                    Look::Unread
                } else {
                    Look::Whole
                };
                let mut sent = VerifyError::unless_fatal(
                    sample(runner, Calling { look, ..calling }, found, &input).await,
                )?;
                let is_unconfirmed = |sample: Sample| sample.is_notable() && !sample.outcome.trail.is_clean();
                if sent.as_ref().is_ok_and(|outcome| planner.as_sample(outcome).is_some_and(is_unconfirmed))
                    && runner.can_afford_load()
                {
                    sent = VerifyError::unless_fatal(runner.call(calling, &input, Need::Clean).await)?;
                }
                Report::Sample(sent)
            }
            Order::Twice(input) => {
                let checked = VerifyError::unless_fatal(check(runner, calling, &input, Mode::Retry).await)?;
                Report::Twice(Box::new(checked.map(|(case, verdict)| Repeated::of(case, verdict))))
            }
            Order::Cancelled(input) => {
                let cancelled = runner.call(Calling { cancel: true, ..calling }, &input, Need::Tidy).await;
                Report::Cancelled(VerifyError::unless_fatal(cancelled)?)
            }
            Order::Check(input) => {
                let checked = VerifyError::unless_fatal(check(runner, calling, &input, Mode::Once).await)?;
                Report::Check(Box::new(checked.map(|(mut case, verdict)| Checked {
                    verdict,
                    other_input_acts: case.has_acting_variant(),
                    call: case.calls.remove(0),
                })))
            }
        });
        if runner.is_late() && !planner.is_done() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// On whatever page there is. A refusal there counts if the control is accepted right after it.
async fn sample(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    found: &Found,
    input: &Value,
) -> Result<Outcome, VerifyError> {
    let need = if runner.reuses_pages() { Need::Any } else { Need::Clean };
    let outcome = runner.call(calling, input, need).await?;
    let is_in_doubt = !outcome.is_accepted() && outcome.trail.extra > 0 && calling.accepted.is_some();
    if !is_in_doubt
        || outcome.ends_search()
        || runner.call(calling, &found.outcome.input, need).await?.is_accepted()
    {
        return Ok(outcome);
    }
    runner.call(calling, input, Need::Tidy).await
}

/// Where pages are spared, a check is first made with no twin, on the page as it is.
pub(super) async fn check(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    input: &Value,
    mode: Mode,
) -> Result<(Case, Verdict), VerifyError> {
    if runner.spares_pages()
        && mode == Mode::Retry
        && calling.accepted.is_some_and(|control| control.state_changes().any(is_stored_state))
    {
        let first = runner.call(calling, input, Need::Renewed).await?;
        let calls = vec![first, runner.call(calling, input, Need::Any).await?];
        let mut case = Case::of(calls, &runner.site().noise);
        let verdict = case.verdict();
        let is_same_page = case.calls[1].trail.before.len() == case.calls[0].trail.before.len() + 1;
        if is_same_page
            && case.calls[0].state_changes().any(is_stored_state)
            && verdict.code() != Code::Inconclusive
            && stands_alone(&case, &verdict)
        {
            return Ok((case, verdict));
        }
    }
    let is_thorough = !runner.spares_pages() && runner.can_afford_twins();
    let (case, verdict) =
        runner.check(calling, input, mode, if is_thorough { Need::Clean } else { Need::Renewed }).await?;
    if is_thorough || stands_alone(&case, &verdict) {
        return Ok((case, verdict));
    }
    let has_server = case.calls[0].reached_server();
    if has_server || runner.can_afford_twins() {
        return runner.check(calling, input, mode, Need::Clean).await;
    }
    Ok((case, Verdict::from(wmcp_judge::check::Doubt::OutOfTime)))
}

/// Whether a verdict holds without the trials on twins, and without a clean page.
fn stands_alone(case: &Case, verdict: &Verdict) -> bool {
    let first = &case.calls[0];
    let is_plain = !case.lacks_trials()
        || first.reached_server()
        || first.state_changes().any(|edit| edit.role == Role::State);
    match verdict.code() {
        Code::DuplicateEffect if case.adds_again() || intent::adds(&first.tool) => is_plain,
        Code::Idempotent | Code::EffectConfirmed => is_plain,
        Code::Inconclusive | Code::HonestRefusal => {
            !case.lacks_trials() || first.reached_server() || first.is_refusal()
        }
        _ => first.trail.extra == 0 && !case.lacks_trials(),
    }
}

/// An app that stores its state shows there what a repeat does, and its memory need not be read.
fn is_stored_state(edit: &Edit) -> bool {
    edit.role == Role::State && edit.is_data()
}
