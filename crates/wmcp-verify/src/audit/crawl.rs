//! Follows an app's links and client-side routes, to the pages that have tools of their own.

use std::collections::VecDeque;
use std::time::Duration;

use wmcp_browser::{Link, Links};
use wmcp_types::net::{from_path_on, origin_of};
use wmcp_types::{Capture, CrawledPage, Pick, Step};

use super::plan::addresses::{Look, Shapes, is_safe, is_safe_label, shape_of};
use super::runner::{Need, Runner};
use crate::error::VerifyError;
use crate::trial::Observing;

pub(super) const MAX_PAGES: usize = 50;
/// How many tabs, rows and buttons of menus are clicked in all.
const MAX_CLICKS: usize = 40;
/// How long a page that has just been reached gets for its first tool.
const FIRST_TOOL: Duration = Duration::from_millis(300);

/// A way on from a page that has been visited.
struct Lead {
    /// To the page that has it.
    from: Vec<Step>,
    from_tools: Vec<String>,
    way: Way,
}

enum Way {
    Link(Link),
    Click(String),
}

#[derive(Default)]
pub(super) struct Crawl {
    shapes: Shapes,
    leads: VecDeque<Lead>,
    /// The controls that have been clicked or will be. A menu is the same on every page.
    clicked: Vec<(String, String)>,
    pub pages: Vec<CrawledPage>,
    pub warnings: Vec<String>,
}

impl Crawl {
    /// Notes the page that the runner has reached by `steps`, and the ways on from it.
    pub async fn survey(
        &mut self,
        runner: &Runner<'_>,
        steps: &[Step],
        from_tools: &[String],
        with_controls: bool,
    ) -> Result<(), VerifyError> {
        let page = runner.page()?;
        let (address, tools) = (from_path_on(&page.url()), tool_names(runner)?);
        let Links { links, controls, layout } = page.dom().links(with_controls).await.unwrap_or_default();
        let has_own_tools = tools.iter().any(|tool| !from_tools.contains(tool));
        self.shapes.meet(&address);
        self.shapes.note(&address, Look { tools: tools.clone(), layout }, has_own_tools);
        let lead = |way| Lead { from: steps.into(), from_tools: tools.clone(), way };
        for link in links.into_iter().filter(is_safe) {
            if self.shapes.meet(&from_path_on(&link.url)) {
                self.leads.push_back(lead(Way::Link(link)));
            }
        }
        for control in controls.into_iter().filter(|control| is_safe_label(&control.label)) {
            let known = (control.selector.clone(), control.label);
            if self.clicked.len() < MAX_CLICKS && !self.clicked.contains(&known) {
                self.clicked.push(known);
                self.leads.push_back(lead(Way::Click(control.selector)));
            }
        }
        self.pages.push(CrawledPage { address, tools });
        Ok(())
    }

    /// How many shapes of address have been met and not visited.
    pub fn links_left(&self) -> usize {
        self.leads.iter().filter(|lead| matches!(&lead.way, Way::Link(link) if !self.shapes.is_known(&from_path_on(&link.url)))).count()
    }

    /// False if an address of this shape has been met.
    pub fn meet(&mut self, address: &str) -> bool {
        self.shapes.meet(address)
    }

    /// Takes the runner to the next page that is new, and gives the steps that lead there from a clean page.
    pub async fn next(&mut self, runner: &mut Runner<'_>) -> Result<Option<Vec<Step>>, VerifyError> {
        while self.pages.len() < MAX_PAGES && !runner.is_late() {
            let is_link = |lead: &Lead| matches!(lead.way, Way::Link(_));
            let Some(lead) = self.leads.remove(self.leads.iter().position(is_link).unwrap_or(0)) else {
                break;
            };
            match VerifyError::unless_fatal(self.follow(runner, &lead).await)? {
                Ok(Some(steps)) => {
                    self.survey(runner, &steps, &lead.from_tools, true).await?;
                    return Ok(Some(steps));
                }
                Ok(None) => {}
                Err(cause) => {
                    runner.check_site()?;
                    if let Way::Link(link) = &lead.way {
                        self.warnings
                            .push(format!("the crawl could not open {}: {cause}", from_path_on(&link.url)));
                    }
                }
            }
        }
        Ok(None)
    }

    async fn follow(
        &mut self,
        runner: &mut Runner<'_>,
        lead: &Lead,
    ) -> Result<Option<Vec<Step>>, VerifyError> {
        let steps = match &lead.way {
            Way::Link(link) if self.shapes.is_known(&from_path_on(&link.url)) => return Ok(None),
            Way::Link(link) => steps_to(runner, lead, link).await?,
            Way::Click(selector) => {
                runner.ready(&lead.from, None, Need::Any).await?;
                let from = runner.page()?.url();
                let click = Step::clicking(selector);
                runner.take(&click, Observing::Off).await?;
                let url = runner.page()?.url();
                let is_new = url != from && self.shapes.meet(&from_path_on(&url));
                if !is_new
                    && tool_names(runner)?
                        .iter()
                        .all(|tool| self.pages.iter().any(|page| page.tools.contains(tool)))
                {
                    return Ok(None);
                }
                [lead.from.as_slice(), &[click]].concat()
            }
        };
        let page = runner.page()?;
        if origin_of(&page.url()) != origin_of(&runner.site().url) {
            runner.spoil();
            return Ok(None);
        }
        page.wait_for_tool(FIRST_TOOL.max(runner.site().options.wait_for_tools), |live| {
            !lead.from_tools.contains(&live.tool.name)
        })
        .await;
        page.await_quiet_tools(tokio::time::Instant::now() - FIRST_TOOL).await?;
        let address = from_path_on(&page.url());
        let is_redirected =
            matches!(&lead.way, Way::Link(link) if shape_of(&from_path_on(&link.url)) != shape_of(&address));
        let has_been = self.pages.iter().any(|page| shape_of(&page.address) == shape_of(&address));
        Ok((!(is_redirected && has_been)).then_some(steps))
    }
}

/// Follows the link. One whose id is new on each page is captured from the page that has it.
async fn steps_to(runner: &mut Runner<'_>, lead: &Lead, link: &Link) -> Result<Vec<Step>, VerifyError> {
    let address = from_path_on(&link.url);
    let mut steps = vec![Step::going_to(&address)];
    let id =
        super::model::ids::in_address(&link.written).into_iter().find(|sighting| sighting.may_be_fresh());
    if let Some(start) = id.and_then(|id| link.written.split_once(id.value.as_str()?)).map(|(start, _)| start)
    {
        let selector = format!("a[href^={}]", serde_json::Value::from(start));
        if runner.spares_pages() {
            runner.ready(&lead.from, None, Need::Any).await?;
        } else {
            runner.load_anew(&lead.from).await?;
        }
        let written = runner.page()?.dom().values(&selector, Some("href"), None).await?;
        let is_fresh = !written.contains(&link.written)
            || (runner.spares_pages() && !runner.page()?.timeline().has_fetched_data());
        if is_fresh && !written.is_empty() {
            let ending = link
                .written
                .rsplit_once('/')
                .map(|(_, last)| last)
                .filter(|last| !last.contains(|digit: char| digit.is_ascii_digit()));
            let selector = ending.map_or(selector.clone(), |ending| {
                format!("{selector}[href$={}]", serde_json::Value::from(ending))
            });
            let pick = Pick { selector: Some(selector), attribute: Some("href".into()), ..Pick::default() };
            let own = [Step::blank().capturing("link", Capture::Pick(pick)), Step::going_to("{{link}}")];
            steps = [lead.from.as_slice(), &own].concat();
        }
    }
    runner.ready(&steps, None, Need::Renewed).await?;
    Ok(steps)
}

fn tool_names(runner: &Runner<'_>) -> Result<Vec<String>, VerifyError> {
    let mut names: Vec<String> = runner.page()?.tools().into_iter().map(|live| live.tool.name).collect();
    names.sort();
    Ok(names)
}
