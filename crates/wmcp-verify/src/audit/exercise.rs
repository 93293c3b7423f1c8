//! Runs the trials of the `effects` phase.

use serde_json::Value;
use wmcp_judge::probe::Doubt;
use wmcp_judge::rules::{Checked, Exercise, Repeated};
use wmcp_schema::Clues;
use wmcp_types::{Mode, Phase};

use super::options::AuditOptions;
use super::plan::effects::{Order, Planner, Report, invalid_variants, variants_of};
use super::runner::{Calling, Runner};
use super::subject::Subject;
use crate::error::VerifyError;

/// The trials, or why the tool could have none.
pub(super) async fn exercise(
    runner: &mut Runner<'_>,
    subject: &Subject,
    clues: &Clues,
    options: &AuditOptions,
) -> Result<Result<Exercise, String>, VerifyError> {
    if let Some(obstacle) = subject.obstacle() {
        return Ok(Err(obstacle));
    }
    let Some(found) = &subject.control else {
        return Ok(Err("no valid input could be made from its schema".into()));
    };
    let control = &found.outcome;
    if let Some(request) = &control.observation.held_back {
        return Ok(Err(Doubt::Blocked(request.clone()).to_string()));
    }
    let mut samples =
        subject.maker(clues, options.seed).map_or(Vec::new(), |maker| variants_of(control, &maker));
    if !options.runs(Phase::Probes) {
        samples.extend(invalid_variants(subject.probes(clues, options.seed)));
    }

    let calling = subject.calling(found);
    let mut planner = Planner::new(control.clone(), samples);
    while let Some(order) = planner.order() {
        planner.record(match order {
            Order::Sample(input) => {
                Report::Sample(VerifyError::unless_fatal(runner.on_clean_page(calling, &input).await)?)
            }
            Order::Twice(input) => {
                Report::Twice(Box::new(VerifyError::unless_fatal(twice(runner, calling, &input).await)?))
            }
            Order::Cancelled(input) => {
                let cancelled = runner.on_clean_page(Calling { cancel: true, ..calling }, &input).await;
                Report::Cancelled(VerifyError::unless_fatal(cancelled)?)
            }
            Order::Check(input) => {
                Report::Check(Box::new(VerifyError::unless_fatal(checked(runner, calling, &input).await)?))
            }
        });
    }
    Ok(Ok(planner.finish()))
}

async fn twice(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    input: &Value,
) -> Result<Repeated, VerifyError> {
    let (mut case, verdict) = runner.check(calling, input, Mode::Retry).await?;
    Ok(Repeated { verdict, calls: [case.calls.remove(0), case.calls.remove(0)] })
}

async fn checked(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    input: &Value,
) -> Result<Checked, VerifyError> {
    let (mut case, verdict) = runner.check(calling, input, Mode::Once).await?;
    Ok(Checked { verdict, other_input_acts: case.has_acting_variant(), call: case.calls.remove(0) })
}
