//! Runs the trials of the `effects` phase.

use serde_json::Value;
use wmcp_judge::check::{Verdict, doubt_from_readers, retry};
use wmcp_judge::probe::Doubt;
use wmcp_judge::rules::{Exercise, Repeated};
use wmcp_schema::Clues;
use wmcp_types::{Phase, Tool};

use super::options::AuditOptions;
use super::plan::effects::{Order, Planner, Report, invalid_variants, variants_of};
use super::runner::{Calling, Runner};
use super::subject::Subject;
use crate::check::ask_readers;
use crate::error::VerifyError;
use crate::trial::now;

/// The trials, or why the tool could have none. `callable` are the tools that the audit may call.
pub(super) async fn exercise(
    runner: &mut Runner<'_>,
    subject: &Subject,
    callable: &[Tool],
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
            Order::AskReaders(inputs) => {
                let doubt = compare_readers(runner, calling, callable, &inputs).await;
                Report::AskReaders(VerifyError::unless_fatal(doubt)?)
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
    runner.enter(calling.setup).await?;
    let (site, page) = (runner.site(), runner.page()?);
    let home = page.url();
    let first = runner.on_same_page(calling, input).await?;
    site.return_to(page, &home, &calling.step.tool).await?;
    let second = runner.on_same_page(calling, input).await?;
    Ok(Repeated { verdict: retry(&first, &second, &site.noise), calls: [first, second] })
}

/// The doubt, if a reader among `tools` shows that one of these inputs changed something after all.
async fn compare_readers(
    runner: &mut Runner<'_>,
    calling: Calling<'_>,
    tools: &[Tool],
    inputs: &[Value],
) -> Result<Option<Verdict>, VerifyError> {
    runner.enter(calling.setup).await?;
    let Some(uncalled) = ask_readers(runner.site(), runner.page()?, tools).await? else { return Ok(None) };
    for input in inputs {
        runner.on_clean_page(calling, input).await?;
        if let Some(called) = ask_readers(runner.site(), runner.page()?, tools).await?
            && let Some(doubt) = doubt_from_readers(&uncalled, &called, now())
        {
            return Ok(Some(doubt));
        }
    }
    Ok(None)
}
