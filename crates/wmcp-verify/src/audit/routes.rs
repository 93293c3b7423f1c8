//! Opens an app's routes: reports their tools, and makes subjects of them.

use serde_json::Value;
use wmcp_browser::{OriginTrial, PageReport};
use wmcp_judge::rules;
use wmcp_schema::{Clues, lint};
use wmcp_types::net::from_path_on;
use wmcp_types::{Finding, Phase, Step, Tool, json};

use super::auditor::Auditor;
use super::discovery::{Opening, routes_from};
use super::model::learning::learn_fresh;
use super::model::{Journey, Place, Route, ids};
use super::options::Event;
use super::publishing::Work;
use super::runner::Need;
use super::subject::Subject;
use crate::definition;
use crate::diagnosis::registration;
use crate::error::VerifyError;

const STILL_PROMISED: &str = "a promise that the page gave to waitForToolsUntil was still pending, so tools may be missing. \
    --wait-for-tools MS waits longer";

/// The page as it was loaded, and with `--crawl` all that its links lead to.
pub(super) async fn open_first(auditor: &mut Auditor<'_, '_>) -> Result<(), VerifyError> {
    auditor.model.home = auditor.runner.home();
    for (tool, settings) in &auditor.options.settings {
        for example in settings.examples.iter().filter(|example| !example.to_string().contains("{{")) {
            auditor.model.clues.read(tool, example);
        }
    }
    auditor.crawl.survey(&auditor.runner, &[], &[], auditor.options.crawl).await?;
    let mut first = auditor.runner.site().report.clone();
    definition::locate(auditor.runner.page()?, &mut first.tools).await;
    if !first.tools.is_empty() && !auditor.runner.site().browser.is_attached() {
        let trial = auditor.runner.page()?.origin_trial().await;
        auditor.report.notes.extend(trial.and_then(flag_note));
    }
    open(auditor, first, Route::default()).await?;
    crawl(auditor).await
}

/// wmcp's browser has WebMCP on every page, and a visitor's may not.
fn flag_note(trial: OriginTrial) -> Option<String> {
    let lack = match trial {
        OriginTrial::Enabled => return None,
        OriginTrial::NoToken => "has no origin-trial token for it".into(),
        OriginTrial::Refused(status) => {
            format!("has an origin-trial token that the browser refuses ({status})")
        }
    };
    Some(format!(
        "wmcp turned WebMCP on, and the page {lack}. Visitors may have no tools without a token or a browser flag"
    ))
}

async fn crawl(auditor: &mut Auditor<'_, '_>) -> Result<(), VerifyError> {
    while auditor.options.crawl
        && let Some(steps) = auditor.crawl.next(&mut auditor.runner).await?
    {
        (auditor.listener)(Event::Crawled { address: &from_path_on(&auditor.runner.page()?.url()) });
        open_here(auditor, Route { steps, ..Route::default() }, &[]).await?;
    }
    Ok(())
}

/// The routes that only the calls of the subject at `index` lead to.
pub(super) async fn open_behind(auditor: &mut Auditor<'_, '_>, index: usize) -> Result<(), VerifyError> {
    let own_depth = auditor.model.routes[auditor.subjects[index].route].depth;
    let (explores, depth) = (explores_at(auditor, own_depth), own_depth + 1);
    let Auditor { runner, model, subjects, options, known, .. } = auditor;
    let subject = &subjects[index];
    let made = model.made_by(&subject.tool.name).filter(|_| options.crawl);

    let mut openings = Vec::new();
    if explores {
        openings = routes_from(runner, subject, &model.clues_on(subject.route), options.seed, known).await?;
    }
    for Opening { steps, tools, clues } in openings {
        let entered = async {
            let need = if auditor.runner.can_afford_load() { Need::Clean } else { Need::Tidy };
            auditor.runner.ready(&steps, Some(&tools[0]), need).await?;
            auditor
                .runner
                .site()
                .resolve(auditor.runner.page()?, &Step::new(&tools[0], json::empty_object()))
                .await?;
            open_here(auditor, Route { steps, clues, depth, ..Route::default() }, &tools).await
        };
        if let Err(cause) = VerifyError::unless_fatal(entered.await)? {
            auditor.report.warnings.push(format!(
                "{} appeared after a call and could not be audited: {cause}",
                tools.join(", ")
            ));
        }
    }
    match made {
        Some(handle) => open_pages_of(auditor, handle).await,
        None => Ok(()),
    }
}

/// Whether more tools are sought behind those of a route at `depth`. One named by --tool may lie behind any other.
fn explores_at(Auditor { options, known, .. }: &Auditor<'_, '_>, depth: usize) -> bool {
    let seeks = options.tools.iter().any(|name| !known.contains(name));
    depth < options.depth && (options.tools.is_empty() || seeks)
}

/// An app that starts empty has no link to a record's page until one is made.
async fn open_pages_of(auditor: &mut Auditor<'_, '_>, handle: usize) -> Result<(), VerifyError> {
    let own = auditor.model.handles[handle].clone();
    for address in own.made.iter().flat_map(|made| &made.addresses) {
        let has_route = (0..auditor.model.routes.len())
            .any(|route| auditor.model.address_of(handle, route).as_ref() == Some(address));
        if has_route || !auditor.crawl.meet(&address.replace(&super::model::template_of(&own.name), "0")) {
            continue;
        }
        let mut journey = Journey::new(&auditor.model, false);
        journey.obtain(handle, None);
        let steps = [journey.steps, vec![Step::going_to(address)]].concat();
        let entered = async {
            auditor.runner.ready(&steps, None, Need::Renewed).await?;
            auditor.runner.page()?.await_quiet_tools(tokio::time::Instant::now()).await?;
            auditor.crawl.survey(&auditor.runner, &steps, &[], false).await?;
            open_here(auditor, Route { steps, ..Route::default() }, &[]).await
        };
        if let Err(cause) = VerifyError::unless_fatal(entered.await)? {
            auditor.report.warnings.push(format!("the crawl could not open {address}: {cause}"));
        }
    }
    crawl(auditor).await
}

/// The route that the runner has reached. Its own tools are `awaited`, and any that have not been met.
async fn open_here(
    auditor: &mut Auditor<'_, '_>,
    route: Route,
    awaited: &[String],
) -> Result<(), VerifyError> {
    let mut found = auditor.runner.page()?.report().await?;
    let tools = found.tools.iter().map(|live| live.tool.name.clone()).collect();
    warn_of_namesakes(auditor, &found);
    let is_own =
        |name: &String| awaited.contains(name) || (awaited.is_empty() && !auditor.known.contains(name));
    found.tools.retain(|live| is_own(&live.tool.name));
    found.form_issues.retain(|issue| issue.tool.as_ref().is_some_and(is_own));
    // A page that registers its tools again on each route is told so once.
    found.rejected.retain(|rejection| {
        !auditor.known.contains(&rejection.name)
            && auditor.report.findings.iter().all(|finding| finding.tool.as_ref() != Some(&rejection.name))
    });
    found.legacy_tools.clear();
    if found.tools.is_empty() && found.rejected.is_empty() {
        return Ok(());
    }
    definition::locate(auditor.runner.page()?, &mut found.tools).await;
    for live in &mut found.tools {
        live.tool.reached_by = route.steps.clone();
    }
    open(auditor, found, Route { tools, ..route }).await
}

async fn open(auditor: &mut Auditor<'_, '_>, page: PageReport, mut route: Route) -> Result<(), VerifyError> {
    let Auditor { options, .. } = *auditor;
    auditor.known.extend(page.tools.iter().map(|live| live.tool.name.clone()));
    let is_listed = |tool: &Tool| {
        options.chooses(&tool.name) && !options.audited.iter().any(|other| is_same(tool, other))
    };
    list(auditor, &page, &route.steps, &is_listed);
    route.address = from_path_on(&auditor.runner.page()?.url());
    if route.tools.is_empty() {
        route.tools = page.tools.iter().map(|live| live.tool.name.clone()).collect();
    }
    let explores = explores_at(auditor, route.depth);
    let index = auditor.model.routes.len();
    for live in &page.tools {
        let subject = Subject::new(auditor.runner.site(), &page, live, options, index, explores);
        auditor.work.push(Work { is_listed: is_listed(&live.tool), ..Work::default() });
        auditor.subjects.push(subject);
    }
    auditor.runner.expect_tools(auditor.subjects.len());
    let in_address = ids::in_address(&route.address);
    let is_made = route.steps.iter().any(|step| step.calls() && !step.capture.is_empty());
    // The audit may be ended at any wait, and then reports on every subject through its route.
    auditor.model.routes.push(route);
    if !auditor.calls_tools() || page.tools.is_empty() {
        return Ok(());
    }
    let dom = auditor.runner.page()?.dom();
    let mut shown = Clues::default();
    for sighting in &in_address {
        shown.add(&sighting.key, &sighting.context.join(" "), sighting.value.clone());
    }
    for (name, value) in dom.offered_values().await {
        shown.add(&name, "", Value::String(value));
    }
    let sightings = [in_address, ids::in_page(&dom.id_attributes().await)].concat();
    let known =
        if index == 0 { &auditor.runner.site().noise } else { &auditor.model.routes[0].noise }.clone();
    let route = &mut auditor.model.routes[index];
    route.clues = route.clues.followed_by(&shown);
    route.noise = auditor.runner.learn_noise(&known).await?;
    let takes_values = auditor
        .subjects
        .iter()
        .any(|subject| subject.route == index && !subject.required_fields().is_empty());
    if takes_values && !is_made {
        let place = Place { route: index, ..Place::default() };
        learn_fresh(&mut auditor.runner, &mut auditor.model, (&place, &Step::blank()), sightings).await?;
    }
    Ok(())
}

/// Tools are told apart by name, so a second schema under one name is left.
fn warn_of_namesakes(auditor: &mut Auditor<'_, '_>, page: &PageReport) {
    let fields = |tool: &Tool| -> Vec<String> {
        let properties = tool.input_schema.as_ref().and_then(|schema| schema["properties"].as_object());
        properties.into_iter().flat_map(|properties| properties.keys().cloned()).collect()
    };
    for live in &page.tools {
        let mut namesakes = auditor.subjects.iter().filter(|subject| subject.tool.name == live.tool.name);
        let is_met = namesakes.clone().next().is_some();
        let warning = format!(
            "{} has other fields on another route, and was audited on the first only; name that route as a target",
            live.tool.name
        );
        if is_met
            && namesakes.all(|subject| fields(&subject.tool) != fields(&live.tool))
            && !auditor.report.warnings.contains(&warning)
        {
            auditor.report.warnings.push(warning);
        }
    }
}

fn is_same(one: &Tool, other: &Tool) -> bool {
    let origin = |tool: &Tool| wmcp_types::net::origin_of(&tool.frame);
    (&one.name, &one.description, &one.input_schema, origin(one))
        == (&other.name, &other.description, &other.input_schema, origin(other))
}

/// Reports the tools, and what is wrong with their definitions.
fn list(
    auditor: &mut Auditor<'_, '_>,
    page: &PageReport,
    reached_by: &[Step],
    is_listed: &dyn Fn(&Tool) -> bool,
) {
    let Auditor { options, target, .. } = *auditor;
    let tools: Vec<Tool> = page.tools.iter().map(|live| live.tool.clone()).collect();
    if let Some(audited) = auditor.report.targets.last_mut() {
        audited.tools.extend(tools.iter().filter(|tool| is_listed(tool)).cloned());
        (auditor.listener)(Event::Listed { tools: audited.tools.len() });
    }
    if page.promises_more_tools && !auditor.report.warnings.iter().any(|warning| warning == STILL_PROMISED) {
        auditor.report.warnings.push(STILL_PROMISED.into());
    }
    let registration = registration(page);
    let mut findings = rules::registration_findings(&registration);
    if options.runs(Phase::Lint) {
        findings.extend(
            lint::lint(&tools, lint::Origin::Page).into_iter().chain(rules::form_findings(&registration)),
        );
    }
    let is_left_out =
        |name: &str| !options.chooses(name) || tools.iter().any(|tool| tool.name == name && !is_listed(tool));
    findings.retain(|finding| !finding.tool.as_deref().is_some_and(is_left_out));
    let setup = [target.site.setup.as_slice(), reached_by].concat();
    for finding in findings {
        let tool = finding.tool.as_deref().filter(|name| auditor.known.contains(*name));
        let replay = Some(target.replay.audit(tool, Some("lint"), &setup));
        auditor.report.findings.push(Finding { replay, ..finding });
    }
}
