//! One target in one browser: how to open it, what it offers, and what it does by itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use wmcp_browser::{
    Access, Browser, Context, CustomTools, LiveTool, Page, PageOptions, PageReport, StorageState,
};
use wmcp_types::net::origin_of;
use wmcp_types::{Listing, Step};

use crate::claim::Convention;
use crate::observer::Noise;
use crate::{IgnoredNoise, VerifyError, diagnosis, rules};

/// How long a page with no tools at all gets to register one.
const FIRST_TOOL: Duration = Duration::from_secs(2);
/// How long a tool that is expected gets to appear.
const EXPECTED_TOOL: Duration = Duration::from_secs(6);
/// How long one that was never seen does.
const UNSEEN_TOOL: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default)]
pub struct SiteOptions {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub state: StorageState,
    pub load_timeout: Duration,
    pub call_timeout: Duration,
    /// Keep the page open at least this long before listing its tools.
    pub wait_for_tools: Duration,
    /// Calls that every clean page starts with.
    pub setup: Vec<Step>,
    pub reset: Option<Reset>,
    pub convention: Convention,
    pub ignored: IgnoredNoise,
    pub custom: Option<Arc<dyn CustomTools>>,
    /// The user has said yes to calls of consequential custom tools.
    pub confirmed: bool,
    /// Keep the page's console messages and requests.
    pub logged: bool,
    pub access: Access,
    /// Keep its `toolactivated` and `toolcancel` events.
    pub tool_events: bool,
}

impl SiteOptions {
    /// wmcp never clears state that it did not create, so trials in a profile or an attached browser run on a copy.
    pub(crate) async fn with_copy_of_user_state(mut self, browser: &Browser) -> Result<Self, VerifyError> {
        if browser.holds_user_state() {
            let options = PageOptions {
                context: Context::Shared,
                url: self.url.clone(),
                load_timeout: self.load_timeout,
                ..PageOptions::default()
            };
            let page = browser.new_page(options).await?;
            let copy = page.export_state().await;
            page.close().await;
            let given = std::mem::replace(&mut self.state, copy?);
            self.state.extend(given);
        }
        Ok(self)
    }
}

/// A request that puts the site's server back into a known state.
#[derive(Debug, Clone)]
pub struct Reset {
    pub url: String,
    pub method: String,
}

pub(crate) struct Site<'b> {
    pub browser: &'b Browser,
    pub options: SiteOptions,
    page_options: PageOptions,
    /// As of the first visit, after its set-up calls.
    pub report: PageReport,
    pub url: String,
    pub noise: Noise,
    resetter: Option<reqwest::Client>,
}

impl<'b> Site<'b> {
    /// Loads the page for the first time and runs its set-up calls.
    pub async fn visit(
        browser: &'b Browser,
        options: SiteOptions,
        context: Context,
    ) -> Result<(Self, Page), VerifyError> {
        let page_options = PageOptions {
            context,
            url: options.url.clone(),
            headers: options.headers.clone(),
            state: Arc::new(options.state.clone()),
            legacy_adapter: false,
            ignored_selectors: options.ignored.selectors.clone(),
            load_timeout: options.load_timeout,
            custom: options.custom.clone(),
            logged: options.logged,
            access: options.access,
            tool_events: options.tool_events,
            ..PageOptions::default()
        };
        let resetter = (options.reset.as_ref())
            .and_then(|reset| crate::http::client_for(&reset.url, options.load_timeout).build().ok());
        let noise = Noise::new(options.ignored.clone());
        let mut site = Self {
            browser,
            options,
            page_options,
            report: PageReport::default(),
            url: String::new(),
            noise,
            resetter,
        };
        site.reset_server().await?;
        let mut page = site.first_load().await?;
        if site.report.needs_legacy_adapter() {
            page.close().await;
            site.page_options.legacy_adapter = true;
            page = site.first_load().await?;
        }
        if !site.options.setup.is_empty() && !site.report.tools.is_empty() {
            site.prepare(&page, &site.options.setup).await?;
            page.await_quiet_tools(Instant::now()).await?;
            site.report = page.report().await?;
        }
        site.url = page.url();
        Ok((site, page))
    }

    async fn first_load(&mut self) -> Result<Page, VerifyError> {
        let page = self.browser.new_page(self.page_options.clone()).await?;
        let started = Instant::now();
        page.load(&self.options.url).await?;
        tokio::time::sleep_until(started + self.options.wait_for_tools).await;
        self.report = page.report().await?;
        let needs_adapter = self.report.legacy_sought && !self.page_options.legacy_adapter;
        if self.report.tools.is_empty() && self.report.feature_on && self.report.secure && !needs_adapter {
            if page.wait_for_tool(FIRST_TOOL, |_| true).await.is_some() {
                page.await_quiet_tools(Instant::now()).await?;
            }
            self.report = page.report().await?;
        }
        Ok(page)
    }

    /// Learns the page's noise, which holds for every later load of it too.
    pub async fn learn_noise(&mut self, page: &Page) -> Result<(), VerifyError> {
        self.noise.learn(&page.idle().await?);
        Ok(())
    }

    /// A newly loaded page before any set-up call.
    pub async fn clean_page(&self, used: Option<Page>) -> Result<Page, VerifyError> {
        let page = self.blank_page(used).await?;
        self.reset_server().await?;
        page.load_again(&self.options.url).await?;
        Ok(page)
    }

    /// A page that is ready to be loaded: `used` once it is wiped, or else a new one.
    pub async fn blank_page(&self, used: Option<Page>) -> Result<Page, VerifyError> {
        match used {
            Some(page) if page.wipe().await => Ok(page),
            other => {
                drop(other);
                Ok(self.browser.new_page(self.page_options.clone()).await?)
            }
        }
    }

    async fn reset_server(&self) -> Result<(), VerifyError> {
        let Some(Reset { url, method }) = &self.options.reset else { return Ok(()) };
        let failed = |cause: String| VerifyError::Reset { url: url.clone(), cause };
        let client = self.resetter.as_ref().ok_or_else(|| failed("no HTTP client could be made".into()))?;
        let mut request =
            client.request(method.parse().map_err(|_| failed(format!("`{method}` is no HTTP method")))?, url);
        for (name, value) in
            self.options.headers.iter().filter(|_| origin_of(url) == origin_of(&self.options.url))
        {
            request = request.header(name, value);
        }
        let status = request
            .send()
            .await
            .map_err(|error| {
                failed(if error.is_timeout() { "it did not answer" } else { "it cannot be reached" }.into())
            })?
            .status();
        if status.is_success() {
            Ok(())
        } else {
            Err(failed(format!("{method} was answered with HTTP {status}")))
        }
    }

    /// The tool that a step names, as it is registered now. The main frame's wins over others of its name.
    pub async fn resolve(&self, page: &Page, step: &Step) -> Result<LiveTool, VerifyError> {
        let is_expected = self.report.tools.iter().any(|live| is_named(live, step));
        self.resolve_within(page, step, if is_expected { EXPECTED_TOOL } else { UNSEEN_TOOL }).await
    }

    pub async fn resolve_within(
        &self,
        page: &Page,
        step: &Step,
        patience: Duration,
    ) -> Result<LiveTool, VerifyError> {
        let named = |live: &LiveTool| is_named(live, step);
        // On a page that is still registering, a frame's tool must not stand in for the main frame's.
        let in_main = self.report.tools.iter().any(|live| named(live) && live.in_main_frame);
        page.wait_for_tool(patience.max(self.options.wait_for_tools), |live| {
            named(live) && (live.in_main_frame || !in_main)
        })
        .await;
        let tools = page.tools_where(named);
        let mut found: Vec<&LiveTool> = tools.iter().collect();
        found.dedup_by_key(|live| &live.tool.frame);
        match found.as_slice() {
            [] if !page.is_alive() => Err(wmcp_browser::BrowserError::PageGone.into()),
            [] => Err(VerifyError::NoSuchTool {
                name: step.tool.clone(),
                known: page.tools().into_iter().map(|live| live.tool.name).collect(),
            }),
            [only] => Ok((*only).clone()),
            [first, ..] if first.in_main_frame && step.frame.is_none() => Ok((*first).clone()),
            several => match several
                .iter()
                .find(|live| step.frame.as_deref().is_some_and(|frame| live.tool.frame.ends_with(frame)))
            {
                Some(exact) => Ok((*exact).clone()),
                None => Err(VerifyError::AmbiguousTool {
                    name: step.tool.clone(),
                    frames: several.iter().map(|live| live.tool.frame.clone()).collect(),
                }),
            },
        }
    }

    pub fn listing(&self) -> Listing {
        let diagnosis = match self.report.tools.is_empty() {
            true => diagnosis::diagnose(&self.report, &self.options.url, &self.url, self.browser.version()),
            false => Vec::new(),
        };
        let tools = self.report.tools.iter().map(|live| live.tool.clone()).collect();
        Listing {
            url: self.url.clone(),
            tools,
            findings: rules::registration_findings(&self.report),
            diagnosis,
        }
    }
}

fn is_named(live: &LiveTool, step: &Step) -> bool {
    let is_in =
        |frame: &str| if frame == "main" { live.in_main_frame } else { live.tool.frame.contains(frame) };
    live.tool.name == step.tool && step.frame.as_deref().is_none_or(is_in)
}
