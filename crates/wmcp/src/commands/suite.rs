//! What `wmcp test` and `wmcp eval smoke` share.

use wmcp_project::suite::{self, Event, Group, Runnable, SuiteOptions};
use wmcp_project::{Setup, reports};
use wmcp_report::terminal;
use wmcp_types::{Outcome, Runtime, SuiteKind};

use crate::error::CliError;
use crate::flags::{Common, RuntimeArg, SuiteArgs};
use crate::progress::Progress;
use crate::{output, signals};

pub async fn run(
    kind: SuiteKind,
    seed: u64,
    groups: Vec<Group<impl Runnable>>,
    args: &SuiteArgs,
    common: &Common,
    setup: &Setup,
) -> Result<Outcome, CliError> {
    reports::check(&args.reports)?;
    let options = SuiteOptions {
        kind,
        seed,
        runtimes: match common.runtime {
            RuntimeArg::Native => vec![Runtime::Native],
            RuntimeArg::Mock => vec![Runtime::Mock],
            RuntimeArg::Both => vec![Runtime::Native, Runtime::Mock],
        },
        filters: args.filters.clone(),
        jobs: args.jobs.map(usize::from),
        share: args.shard,
        isolation: args.isolation.into(),
        output_dir: args.output_dir.clone(),
        confirmed: args.yes,
    };
    let progress = Progress::new();
    let listener = |event: Event<'_>| progress.of_suite(event);
    let report = suite::perform(groups, &options, setup, &listener, signals::interruption()).await?;
    drop(progress);
    output::print_either(common.json, &report, &terminal::suite(&report, args.verbose));
    reports::save(&args.reports, &report)?;
    Ok(report.outcome())
}
