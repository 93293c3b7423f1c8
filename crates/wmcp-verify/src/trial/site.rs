//! One target in one browser: what it offers, what it does by itself, and trials on its pages.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use wmcp_browser::{
    Browser, BrowserError, Context, LiveTool, Moment, Page, PageOptions, PageReport, StorageState,
};
use wmcp_judge::observer::Noise;
use wmcp_judge::outcome::{self, Outcome};
use wmcp_judge::recording::{NewTool, Recording, TapeEntry};
use wmcp_judge::rules::registration_findings;
use wmcp_types::{Listing, Step, Tool};

use super::captures::Captures;
use super::known_state::KnownState;
use super::login::Entry;
use super::operation::{Trial, TrialOptions};
use super::options::SiteOptions;
use super::resolve::resolve;
use super::server_reset::ServerReset;
use super::tape::Tape;
use crate::diagnosis::{diagnose, registration};
use crate::error::VerifyError;

/// How long a page with no tools at all gets to register one.
const FIRST_TOOL: Duration = Duration::from_secs(2);
/// How long one that has looked for the old API does, since it means to.
const ANNOUNCED_TOOL: Duration = Duration::from_secs(10);
/// How long a tool that is expected gets to appear.
const EXPECTED_TOOL: Duration = Duration::from_secs(6);
/// How long one that was never seen does.
const UNSEEN_TOOL: Duration = Duration::from_secs(2);
/// How many times as long as the first a later load may take to bring its tools.
const SLOWER_LOAD: u32 = 2;
/// How long a tool gets to come back by itself after a call, and after going back in the history.
const RETURNING_TOOL: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

#[derive(Clone)]
pub(crate) struct Site<'b> {
    pub browser: &'b Browser,
    pub options: SiteOptions,
    /// The state that every clean page starts from.
    pub start: KnownState,
    /// As of the first visit, after its set-up calls.
    pub report: PageReport,
    pub url: String,
    pub noise: Noise,
    /// What the steps of the first page have captured.
    pub captures: Captures,
    /// How long the first page took to load, without the waits for late tools.
    pub load_time: Duration,
    /// The same with those waits.
    start_up_time: Duration,
    context: Context,
    needs_legacy_adapter: bool,
    /// The names of the tools in the first `report`.
    first_tools: HashSet<String>,
    /// The names of the tools that every load of the site's address has brought so far.
    loaded_tools: Arc<Mutex<Vec<String>>>,
    server_reset: Option<ServerReset>,
    tape: Option<Tape>,
}

impl<'b> Site<'b> {
    /// Nothing is known of it yet.
    pub fn unvisited(browser: &'b Browser, options: SiteOptions, context: Context) -> Self {
        Self {
            browser,
            start: options.starting_state(),
            report: PageReport::default(),
            url: String::new(),
            noise: Noise::new(options.ignored.clone()),
            captures: Captures::default(),
            load_time: Duration::ZERO,
            start_up_time: Duration::ZERO,
            context,
            needs_legacy_adapter: false,
            first_tools: HashSet::new(),
            loaded_tools: Arc::default(),
            server_reset: ServerReset::of(&options),
            tape: Tape::from_environment(),
            options: options.with_login(),
        }
    }

    /// Brings a first page into the starting state, in real time.
    pub async fn visit(
        browser: &'b Browser,
        options: SiteOptions,
        context: Context,
    ) -> Result<(Self, Page), VerifyError> {
        let mut site = Self::unvisited(browser, options, context);
        site.reset_server().await?;
        let mut page = site.first_load().await?;
        if site.report.needs_legacy_adapter() {
            page.close().await;
            site.needs_legacy_adapter = true;
            page = site.first_load().await?;
        }
        let names = site.report.tools.iter().map(|live| live.tool.name.clone());
        site.loaded_tools = Arc::new(Mutex::new(names.collect()));
        if site.start.steps.first().is_some_and(|step| step.moves() || !site.report.tools.is_empty()) {
            let mut captures = Captures::default();
            site.perform(&page, &site.start.steps, &mut captures).await?;
            site.captures = captures;
            page.await_quiet_tools(Instant::now()).await?;
            site.report = page.report().await?;
        }
        site.url = page.url();
        site.first_tools = site.report.tools.iter().map(|live| live.tool.name.clone()).collect();
        Ok((site, page))
    }

    async fn first_load(&mut self) -> Result<Page, VerifyError> {
        let options = self.options.clone();
        let mut entry = Entry::begin(self.browser, &options, &options.url).await?;
        loop {
            let page = self.new_page(entry.state()).await?;
            let loaded = self.load_in_real_time(&page).await;
            if entry.accepts(&page, loaded).await? {
                return Ok(page);
            }
            page.close().await;
        }
    }

    async fn load_in_real_time(&mut self, page: &Page) -> Result<(), BrowserError> {
        let started = Instant::now();
        page.load(&self.start.address).await?;
        self.load_time = page.timeline().load_time();
        tokio::time::sleep_until(started + self.options.wait_for_tools).await;
        self.report = page.report().await?;
        let lacks_adapter = self.report.legacy_sought && !self.needs_legacy_adapter;
        let is_left = self.start.steps.first().is_some_and(Step::moves);
        let may_get_tools = self.report.feature_on && self.report.secure && !lacks_adapter && !is_left;
        if self.report.tools.is_empty() && may_get_tools {
            let patience = if self.needs_legacy_adapter { ANNOUNCED_TOOL } else { FIRST_TOOL };
            if page.wait_for_tool(patience, |_| true).await.is_some() {
                page.await_quiet_tools(Instant::now()).await?;
            }
            self.report = page.report().await?;
        }
        self.start_up_time = started.elapsed();
        Ok(())
    }

    /// A signed-in page that has just loaded the address of `state`: `used` once it is wiped, or else a new one.
    pub(super) async fn clean_page(
        &self,
        mut used: Option<Page>,
        state: &KnownState,
    ) -> Result<Page, VerifyError> {
        // A page that is still running could write to the server after its reset.
        if let Some(page) = used.take_if(|_| self.resets_server()) {
            used = page.storage().wipe_to(&StorageState::default()).await.then_some(page);
        }
        self.reset_server().await?;
        let mut entry = Entry::begin(self.browser, &self.options, &state.address).await?;
        loop {
            let page = match used.take() {
                Some(page) if page.storage().wipe_to(entry.state()).await => page,
                _ => self.new_page(entry.state()).await?,
            };
            let loaded = self.load_again(&page, state).await;
            if entry.accepts(&page, loaded).await? {
                self.expect_no_more_than(&page, state);
                return Ok(page);
            }
            used = Some(page);
        }
    }

    /// An app that has yet to register its tools is still starting, and what it does then would be put down to a call.
    async fn load_again(&self, page: &Page, state: &KnownState) -> Result<(), BrowserError> {
        if !state.loads_like(&self.start) {
            return page.load_again(&state.address).await;
        }
        let expected = self.loaded_tools().clone();
        page.load_expecting(&state.address, &expected, UNSEEN_TOOL + self.start_up_time * SLOWER_LOAD).await
    }

    /// Later loads do not wait for a tool that this one lacks.
    fn expect_no_more_than(&self, page: &Page, state: &KnownState) {
        if state.loads_like(&self.start) {
            self.loaded_tools().retain(|name| !page.tools_where(|live| live.tool.name == *name).is_empty());
        }
    }

    fn loaded_tools(&self) -> MutexGuard<'_, Vec<String>> {
        self.loaded_tools.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A blank page with these cookies and storage.
    async fn new_page(&self, state: &Arc<StorageState>) -> Result<Page, VerifyError> {
        Ok(self.browser.new_page(self.page_options(state)).await?)
    }

    /// Lets the login keep what has rotated on a page that is about to be given up.
    pub(super) async fn leave(&self, page: &Page) {
        if let Some(login) = &self.options.login {
            login.leave(page, &self.options.state).await;
        }
    }

    /// Whether two pages may be signed in at once.
    pub fn shares_session(&self) -> bool {
        self.options.login.as_ref().is_none_or(|login| !login.rotates())
    }

    /// Fails if the page's session has ended since `since`. See [`Login::ended_on`](super::Login::ended_on).
    pub async fn check_session(
        &self,
        page: &Page,
        since: Moment,
        excuses_writes: bool,
    ) -> Result<(), VerifyError> {
        let Some(login) = &self.options.login else { return Ok(()) };
        let denial = login.ended_on(self.browser, &self.options, page, since, excuses_writes).await?;
        denial.map_or(Ok(()), |denial| Err(VerifyError::SignedOut(denial.words)))
    }

    /// Signs a page in again where it is. What it held in memory is lost.
    pub async fn renew_on(&self, page: &Page, address: &str) -> Result<(), VerifyError> {
        let mut entry = Entry::begin(self.browser, &self.options, address).await?;
        loop {
            page.storage().put(&entry.session()).await?;
            let loaded = page.history().open_anew(address).await;
            if entry.accepts(page, loaded).await? {
                return Ok(());
            }
        }
    }

    /// A new page in `state` that writes to no server, and shares no storage with any other.
    pub async fn twin(&self, state: &KnownState) -> Result<(Page, Captures), VerifyError> {
        let entry = Entry::begin(self.browser, &self.options, &state.address).await?;
        let options =
            PageOptions { context: Context::Fresh, sealed: true, ..self.page_options(entry.state()) };
        let page = self.browser.new_page(options).await?;
        let mut captures = Captures::default();
        let prepared = async {
            self.load_again(&page, state).await?;
            self.expect_no_more_than(&page, state);
            entry.pass_over(&page).await;
            for step in &state.steps {
                page.faults().cut_off(step.calls());
                let outcome = self.set_up(&page, step, &mut captures).await?;
                if outcome.is_some_and(|outcome| !outcome.observation.served.is_empty()) {
                    let cause = "it needs the server, which a twin is kept from".into();
                    return Err(VerifyError::Setup { tool: step.tool.clone(), cause });
                }
            }
            page.faults().cut_off(false);
            Ok(())
        };
        match prepared.await {
            Ok(()) => Ok((page, captures)),
            Err(error) => {
                page.close().await;
                Err(error)
            }
        }
    }

    fn page_options(&self, state: &Arc<StorageState>) -> PageOptions {
        let own = self.options.page_options(Arc::clone(state));
        PageOptions { context: self.context, legacy_adapter: self.needs_legacy_adapter, ..own }
    }

    /// Whether a clean page also undoes what earlier trials did on the server.
    pub fn resets_server(&self) -> bool {
        self.server_reset.is_some()
    }

    async fn reset_server(&self) -> Result<(), VerifyError> {
        match &self.server_reset {
            Some(reset) => reset.send(self.browser, &self.options).await,
            None => Ok(()),
        }
    }

    /// Learns the page's noise, which holds for every later load of it too.
    pub async fn learn_noise(&mut self, page: &Page) -> Result<(), VerifyError> {
        let idle = page.idle().await?;
        self.noise.learn(&idle);
        self.save(|| TapeEntry::Idle(Box::new(idle)));
        Ok(())
    }

    pub fn listing(&self) -> Listing {
        self.listing_of(&self.report, &self.options.url, &self.url)
    }

    /// For a page that was sent to `asked_for`, and is at `url`.
    pub fn listing_of(&self, report: &PageReport, asked_for: &str, url: &str) -> Listing {
        let diagnosis = || diagnose(report, asked_for, url, self.browser.version());
        Listing {
            url: url.into(),
            tools: report.tools.iter().map(|live| live.tool.clone()).collect(),
            findings: registration_findings(&registration(report)),
            diagnosis: if report.tools.is_empty() { diagnosis() } else { Vec::new() },
        }
    }

    /// The tool that a step names, as it is registered now.
    pub async fn resolve(&self, page: &Page, step: &Step) -> Result<LiveTool, VerifyError> {
        let is_expected = self.report.tools.iter().any(|live| super::resolve::is_named(live, step));
        self.resolve_within(page, step, if is_expected { EXPECTED_TOOL } else { UNSEEN_TOOL }).await
    }

    pub async fn resolve_within(
        &self,
        page: &Page,
        step: &Step,
        patience: Duration,
    ) -> Result<LiveTool, VerifyError> {
        resolve(page, step, &self.report.tools, patience.max(self.options.wait_for_tools)).await
    }

    /// The same as `resolve`, if the tool may be called.
    pub async fn callable(&self, page: &Page, step: &Step) -> Result<LiveTool, VerifyError> {
        let live = self.resolve(page, step).await?;
        self.check_consent(&live.tool)?;
        Ok(live)
    }

    pub fn check_consent(&self, tool: &Tool) -> Result<(), VerifyError> {
        let needs_yes = tool.authorship.is_some() && tool.annotations.consequential_hint;
        if needs_yes && !self.options.confirmed {
            return Err(VerifyError::Unconfirmed(tool.name.clone()));
        }
        Ok(())
    }

    /// Brings back the tool that a call navigated away from. Nothing is cleared, and a route change keeps the document.
    pub async fn return_to(&self, page: &Page, home: &str, tool: &str) -> Result<(), VerifyError> {
        let is_here = |patience| async move {
            page.wait_for_tool(patience, |live| live.tool.name == tool).await.is_some()
        };
        let [by_itself, after_going_back] = RETURNING_TOOL;
        if !is_here(by_itself).await && page.url() != home {
            page.history().go_back().await?;
            if !is_here(after_going_back).await {
                page.load_again(home).await?;
            }
        }
        Ok(())
    }

    pub fn trial_options(&self) -> TrialOptions {
        TrialOptions::new(self.options.call_timeout)
    }

    /// A trial on the page as it is. `accepted` is one of the same tool that it accepted.
    pub async fn trial(
        &self,
        page: &Page,
        step: &Step,
        options: TrialOptions,
        accepted: Option<&Outcome>,
    ) -> Result<Outcome, VerifyError> {
        let live = self.callable(page, step).await?;
        let recording =
            Trial::run(page, &live, &step.input, TrialOptions { submit: step.submit, ..options }).await?;
        let outcome = self.judge(page, recording, accepted);
        crate::custom::report_call(page, &live, &step.input, &outcome.reply).await;
        Ok(outcome)
    }

    /// Reads the recording of a trial that has just ended on `page`.
    pub fn judge(&self, page: &Page, mut recording: Recording, accepted: Option<&Outcome>) -> Outcome {
        let new_tools = page.tools_where(|live| !self.first_tools.contains(&live.tool.name)).into_iter();
        recording.new_tools =
            new_tools.map(|live| NewTool { name: live.tool.name, origin: live.origin }).collect();
        self.save(|| TapeEntry::Trial(Box::new(recording.clone())));
        Outcome::of(recording, self.context(accepted))
    }

    pub fn context<'a>(&'a self, accepted: Option<&'a Outcome>) -> outcome::Context<'a> {
        outcome::Context { noise: &self.noise, convention: &self.options.convention, accepted }
    }

    pub fn has_tape(&self) -> bool {
        self.tape.is_some()
    }

    /// Puts what the judge is given on the tape, if there is one.
    pub fn save(&self, entry: impl FnOnce() -> TapeEntry) {
        if let Some(tape) = &self.tape {
            tape.append(&entry());
        }
    }
}
