//! The audit of one page: lint its tools, find inputs that they accept, probe each constraint and check their effects.

mod baseline;
mod consent;
mod controls;
mod discovery;
mod exercise;
mod judge;
mod probing;
mod row;
mod scene;
mod screenshots;
mod search;
mod sending;
mod spare;
mod stage;
mod subject;

use std::collections::BTreeMap;

use serde_json::Value;
use wmcp_browser::{Browser, Context};
use wmcp_schema::lint;
use wmcp_types::{AuditReport, Diagnosis, Isolation, Phase, RuleLevels, Step, TargetReport};

pub use self::baseline::apply_baseline;
use self::scene::Auditor;
use self::stage::Stage;
use crate::site::Site;
use crate::{Replay, SiteOptions, VerifyError};

/// On one page. A model is offered a few hundred at most, so more than this is a runaway.
const MAX_TOOLS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct AuditOptions {
    pub phases: Vec<Phase>,
    /// Only tools of these names. Empty for all.
    pub tools: Vec<String>,
    pub isolation: Isolation,
    pub allow_writes: bool,
    pub allow_consequential: bool,
    pub seed: u64,
    /// What the user knows of tools, by name.
    pub settings: BTreeMap<String, ToolSettings>,
    pub levels: RuleLevels,
    /// Tools that appear within this many calls are audited too.
    pub depth: usize,
    /// Look for controls even if no phase needs them.
    pub finds_controls: bool,
    /// Take pictures of the page around each finding's call.
    pub screenshots: bool,
}

impl AuditOptions {
    fn runs(&self, phase: Phase) -> bool {
        self.phases.contains(&phase)
    }

    fn chooses(&self, name: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|tool| tool == name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct ToolSettings {
    /// Inputs that the tool accepts. One may give only some fields.
    pub examples: Vec<Value>,
    /// Calls to make first, after the site's own.
    pub setup: Vec<Step>,
    /// Never call it.
    pub skip: bool,
}

/// One page to audit.
pub struct AuditTarget {
    /// As the user named it.
    pub name: String,
    pub site: SiteOptions,
    pub replay: Replay,
}

impl AuditTarget {
    pub fn blank_report(&self) -> TargetReport {
        TargetReport { target: self.name.clone(), url: self.site.url.clone(), ..TargetReport::default() }
    }
}

/// Progress of an audit.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Loading,
    Listed {
        tools: usize,
    },
    /// Looking for an input that the tool accepts.
    Searching {
        tool: &'a str,
    },
    Probing {
        tool: &'a str,
        done: usize,
        total: usize,
    },
    /// Running the trials of the `effects` phase.
    Exercising {
        tool: &'a str,
    },
    /// One more tool is in the report.
    Examined(&'a AuditReport),
}

/// Adds one page's audit to `report`. A page that cannot be audited gets a diagnosis there;
/// only the loss of the browser, or a `--tool` that cannot be called, is an error.
pub async fn audit(
    browser: &Browser,
    target: &AuditTarget,
    options: &AuditOptions,
    report: &mut AuditReport,
    listener: &dyn Fn(Event<'_>),
) -> Result<(), VerifyError> {
    report.targets.push(target.blank_report());
    let first_finding = report.findings.len();
    let outcome = run(browser, target, options, report, listener).await;
    attribute_findings(report, first_finding, target, options);
    match (outcome, report.targets.last_mut()) {
        (Err(error), Some(page)) if !error.is_fatal() => {
            page.diagnosis.push(Diagnosis::new(error.code(), error.to_string(), ""));
            Ok(())
        }
        (outcome, _) => outcome,
    }
}

/// Gives the findings from `first` on their target and their configured levels. An audit that is dropped leaves this undone.
pub fn attribute_findings(
    report: &mut AuditReport,
    first: usize,
    target: &AuditTarget,
    options: &AuditOptions,
) {
    let mut findings = report.findings.split_off(first);
    options.levels.apply(&mut findings);
    for finding in &mut findings {
        finding.target = Some(target.name.clone());
    }
    report.findings.append(&mut findings);
}

async fn run(
    browser: &Browser,
    target: &AuditTarget,
    options: &AuditOptions,
    report: &mut AuditReport,
    listener: &dyn Fn(Event<'_>),
) -> Result<(), VerifyError> {
    listener(Event::Loading);
    let mut site_options = target.site.clone().with_copy_of_user_state(browser).await?;
    let mut secrets = target.replay.secrets().clone();
    secrets.add_state(&site_options.state);
    if site_options
        .reset
        .take_if(|reset| !options.allow_writes && !wmcp_types::net::is_loopback(&reset.url))
        .is_some()
    {
        report
            .warnings
            .push("the reset URL is not on loopback and was not called; --allow-writes calls it".into());
    }

    let (site, page) = Site::visit(browser, site_options, Context::Fresh).await?;
    let listing = site.listing();
    if let Some(audited) = report.targets.last_mut() {
        (audited.url, audited.diagnosis) = (listing.url, listing.diagnosis);
    }
    let first: Vec<String> = listing.tools.into_iter().map(|tool| tool.name).collect();
    if first.len() > MAX_TOOLS && options.tools.is_empty() {
        return Err(VerifyError::TooManyTools { count: first.len(), limit: MAX_TOOLS });
    }
    let missing = |name: &String| VerifyError::NoSuchTool { name: name.clone(), known: first.clone() };
    // A name that is nearly a known one is a slip, and no reason to call every tool in search of it.
    let is_slip = |name: &&String| {
        !first.contains(name)
            && lint::nearest(name, first.iter().map(String::as_str))
                .is_some_and(|near| strsim::damerau_levenshtein(near, name) <= 2)
    };
    if let Some(name) = options.tools.iter().find(is_slip) {
        return Err(missing(name));
    }

    let stage = Stage::new(site, page, options.isolation);
    let mut auditor = Auditor {
        stage,
        target,
        options,
        report,
        listener,
        secrets,
        known: first.iter().cloned().collect(),
        shoots: Vec::new(),
    };
    auditor.run().await?;
    auditor.stage.check_site()?;
    auditor.take_screenshots().await?;
    auditor.stage.close().await;
    let unmet = options.tools.iter().find(|name| !first.is_empty() && !auditor.known.contains(*name));
    unmet.map_or(Ok(()), |name| Err(missing(name)))
}
