//! `wmcp audit`.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use wmcp_report::terminal;
use wmcp_schema::regex;
use wmcp_types::{AuditReport, Outcome, Phase};
use wmcp_verify::audit::{AuditOptions, apply_baseline};

use crate::auditing::{Audited, default_options, perform};
use crate::cli::{AuditArgs, Common, PhaseArg};
use crate::error::CliError;
use crate::output::{self, Progress};
use crate::setup::Setup;
use crate::shard::is_ours;
use crate::{files, reports};

pub async fn run(args: &AuditArgs, common: &Common) -> Result<Outcome, CliError> {
    let setup = Setup::read(common)?;
    let options = options(args, &setup)?;
    let baseline = args.baseline.as_deref().map(read_baseline).transpose()?;
    args.exports.iter().try_for_each(|path| super::export::check(path))?;
    reports::check(&args.verdict.reports)?;
    let is_baseline = |path: &&PathBuf| {
        path.canonicalize().is_ok_and(|path| {
            args.baseline.as_ref().and_then(|baseline| baseline.canonicalize().ok()) == Some(path)
        })
    };
    if let Some(path) = args.verdict.reports.iter().find(is_baseline) {
        return Err(CliError::malformed(
            files::name_of(path),
            "it is the baseline, and new findings would become known",
            "To renew it, leave out --baseline",
        ));
    }
    let (all, optional) = targets(args, &setup, common).await?;
    let (positions, names): (Vec<usize>, Vec<String>) =
        all.iter().cloned().enumerate().filter(|(unit, _)| is_ours(args.shard, *unit)).unzip();
    let progress = Progress::new();
    let Audited { mut report, loss } =
        perform(&names, args.jobs.into(), &options, &setup, &|event, target| progress.show(event, target))
            .await?;
    drop(progress);
    report.coverage.shard = args
        .shard
        .map(|share| share.record(&(&all, &options.phases, &options.tools, options.seed), positions));
    for page in report.targets.iter_mut().filter(|page| {
        optional.contains(&page.target)
            && page
                .diagnosis
                .iter()
                .all(|cause| matches!(cause.code.as_str(), "nothing-registered" | "not-html"))
    }) {
        page.diagnosis.clear();
    }

    let audited = |name: &&String| {
        report
            .targets
            .iter()
            .any(|page| page.tools.iter().any(|tool| tool.name == **name) || page.tools.is_empty())
    };
    let unknown = setup.config.tools.keys().filter(|name| {
        args.tools.is_empty() && args.targets.is_empty() && args.shard.is_none() && !audited(name)
    });
    let unknown: Vec<String> =
        unknown.map(|name| format!("wmcp.toml has settings for `{name}`, which no target offers")).collect();
    report.warnings.extend(unknown);
    baseline.iter().for_each(|baseline| apply_baseline(&mut report, baseline));
    report.summarize(report.summary.seconds);
    if common.json {
        let causes = report.targets.iter().flat_map(|page| &page.diagnosis);
        let causes: IndexSet<String> =
            causes.map(|cause| format!("{}. {}", cause.message, cause.remedy)).collect();
        causes.iter().for_each(|cause| output::note(&terminal::error(cause.trim_end_matches(['.', ' ']))));
    }
    let outcome = super::conclude(&mut report, loss.as_ref(), &args.verdict, common.json)?;
    args.exports.iter().try_for_each(|path| super::export::write(path, &report))?;
    Ok(outcome)
}

/// Every target of the whole run, and those among them that only a sitemap names.
async fn targets(
    args: &AuditArgs,
    setup: &Setup<'_>,
    common: &Common,
) -> Result<(IndexSet<String>, IndexSet<String>), CliError> {
    let mut all: IndexSet<String> = args.targets.iter().cloned().collect();
    if let Some(path) = &args.target_file {
        let text = files::read_text(path)?;
        all.extend(
            text.lines()
                .filter_map(|line| regex!(r"^\s*#|\s#(\s|$)").split(line).next().map(str::trim))
                .filter(|line| !line.is_empty())
                .map(|line| crate::target::beside(path, line)),
        );
    }
    let named = all.len();
    if let Some(sitemap) = &args.sitemap {
        all.extend(crate::sitemap::pages(sitemap, &setup.headers, common.offline).await?);
    }
    let optional = all.iter().skip(named).cloned().collect();
    if all.is_empty() {
        if let Some(path) = &args.target_file {
            return Err(CliError::NoTargetIn(files::name_of(path)));
        }
        all.extend(setup.config.targets.iter().cloned());
    }
    if all.is_empty() { Err(CliError::NoTarget) } else { Ok((all, optional)) }
}

fn read_baseline(path: &Path) -> Result<AuditReport, CliError> {
    let remedy = "Make one with `wmcp audit TARGET --json > FILE`";
    let saved = files::read_json(path).map_err(|error| match error {
        CliError::Unreadable { name, source } => CliError::malformed(name, source, remedy),
        other => other,
    })?;
    serde_json::from_value(saved).map_err(|error| {
        CliError::malformed(files::name_of(path), format!("it is not an audit's report ({error})"), remedy)
    })
}

fn options(args: &AuditArgs, setup: &Setup<'_>) -> Result<AuditOptions, CliError> {
    let mut settings = setup.config.tools.clone();
    for path in &args.evals {
        for (tool, example) in files::read_eval_examples(path)? {
            settings.entry(tool).or_default().examples.push(example);
        }
    }
    let phases = [
        (PhaseArg::Lint, Phase::Lint),
        (PhaseArg::Probes, Phase::Probes),
        (PhaseArg::Effects, Phase::Effects),
    ];
    Ok(AuditOptions {
        phases: phases
            .into_iter()
            .filter(|(flag, _)| args.only.is_empty() || args.only.contains(flag))
            .map(|(_, phase)| phase)
            .collect(),
        tools: args.tools.clone(),
        isolation: args.isolation.into(),
        allow_writes: args.allow_writes,
        allow_consequential: args.allow_consequential,
        seed: args.seed,
        depth: args.depth,
        settings,
        screenshots: args.screenshots || reports::has_html(&args.verdict.reports),
        ..default_options(setup)
    })
}
