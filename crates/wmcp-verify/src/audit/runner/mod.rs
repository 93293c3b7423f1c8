//! Runs the trials that the audit's planners ask for, on one page that is loaded anew only when a trial needs that.

mod calls;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wmcp_browser::{BrowserError, Moment, Page};
use wmcp_judge::observer::Noise;
use wmcp_judge::outcome::{Outcome, Trail};
use wmcp_types::json::plain;
use wmcp_types::net::from_path_on;
use wmcp_types::{Status, Step};

pub(super) use self::calls::{Calling, Look, Reference, templated};
use crate::error::VerifyError;
use crate::trial::{Captures, Lease, Pool, Site};

/// Each costs the whole timeout, so a site is given up after this many in a row.
const STALLED_LOADS: usize = 3;
/// A page whose first load took longer is not loaded again just to time it.
const SLOW_LOAD: Duration = Duration::from_secs(4);
/// What an audit that spares no page loads for each tool.
const LOADS_PER_TOOL: u32 = 10;
/// For all the loads of a target that a verdict could do without.
const LOADING_ALLOWANCE: Duration = Duration::from_secs(12);
/// For the trials on twins of a whole target. A light page gets the second for each tool, if that is more.
const TWIN_ALLOWANCE: [Duration; 2] = [Duration::from_secs(8), Duration::from_secs(2)];
/// A replay grows with the calls on its page, and so do the page's own logs, which slow every trial.
const CALLS_PER_PAGE: usize = 30;
/// A page that is spared is used for at least this many times as long as it takes to load.
const USE_PER_LOAD: u32 = 5;
/// How long a tool gets to come back on a page that has been used.
const RETURNING_TOOL: Duration = Duration::from_millis(400);

/// What a trial needs of its page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// No call but its set-up steps.
    Clean,
    /// Reads and refusals may have come before. Where pages are spared, it is `Renewed`.
    Tidy,
    /// Anything may have come before its set-up steps.
    Renewed,
    /// Anything may have come before them, and after them.
    Any,
}

/// What the page has been through since its set-up steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wear {
    Untouched,
    /// Reads, and refusals that kept nothing.
    Read,
    Used,
    /// A call may still be under way, or the page may be stuck.
    Spoilt,
}

pub(super) struct Runner<'b> {
    pool: Pool<'b>,
    lease: Lease,
    wear: Wear,
    /// The steps that have changed the page since the site's own.
    history: Vec<Arc<Step>>,
    has_refused: bool,
    /// How many calls of any kind it has had, and since when.
    calls: usize,
    loaded: Instant,
    /// The latest set-up steps, while the page is where they led.
    prepared: Option<Vec<Step>>,
    /// The page may have left the site's address.
    has_moved: bool,
    known: Rc<RefCell<Known>>,
    /// It goes by the page's size and not by the clock, so that a busy machine changes nothing for a light page.
    is_heavy: bool,
    /// Each runner has its own, so that the probes leave some to the sequences.
    time_on_clean_pages: Duration,
    /// No further call of a row begins after this.
    pub pause_at: Option<Instant>,
    /// Why the latest load did not reach the site.
    outage: Option<String>,
    stalled_loads: usize,
    /// Up to here, the page's requests show no end of its session. `None` on a page that has just loaded.
    session_checked: Option<Moment>,
}

/// What the runners of one target know together.
#[derive(Default)]
struct Known {
    /// Every value that has been captured on any page, as text with its name.
    captured: HashSet<(String, String)>,
    /// How long each load took, the quickest first.
    load_times: Vec<Duration>,
    tool_count: u32,
    time_on_twins: Duration,
    /// No load or twin is left out for want of time.
    has_no_allowance: bool,
}

impl Known {
    fn add_load(&mut self, time: Duration) {
        self.load_times.insert(self.load_times.partition_point(|other| *other < time), time);
    }
}

impl<'b> Runner<'b> {
    pub async fn new(pool: Pool<'b>, first: Lease, has_no_allowance: bool) -> Result<Self, VerifyError> {
        let known = Known {
            has_no_allowance,
            load_times: Vec::from_iter(Some(pool.site.load_time).filter(|time| *time > SLOW_LOAD)),
            tool_count: pool.site.report.tools.len() as u32,
            ..Known::default()
        };
        let is_heavy = first.page()?.is_heavy().await;
        let runner = Self::without_page(pool, Rc::new(known.into()), is_heavy);
        Ok(Self { lease: first, wear: Wear::Untouched, prepared: Some(Vec::new()), ..runner })
    }

    fn without_page(pool: Pool<'b>, known: Rc<RefCell<Known>>, is_heavy: bool) -> Self {
        Self {
            pool,
            lease: Lease::default(),
            wear: Wear::Spoilt,
            history: Vec::new(),
            has_refused: false,
            calls: 0,
            loaded: Instant::now(),
            prepared: None,
            has_moved: false,
            known,
            is_heavy,
            time_on_clean_pages: Duration::ZERO,
            pause_at: None,
            outage: None,
            stalled_loads: 0,
            session_checked: None,
        }
    }

    /// One with pages of its own, if it is worth a second renderer. A reset of the server would reach both.
    pub fn partner(&self) -> Option<Self> {
        let is_apart = self.reuses_pages() && !self.site().resets_server() && self.site().shares_session();
        (self.is_heavy && is_apart).then(|| Self::without_page(self.pool.another(), self.known.clone(), true))
    }

    pub fn expect_tools(&self, count: usize) {
        self.known.borrow_mut().tool_count = count as u32;
    }

    pub fn site(&self) -> &Site<'b> {
        &self.pool.site
    }

    pub fn page(&self) -> Result<&Page, VerifyError> {
        self.lease.page()
    }

    pub fn captures(&self) -> &Captures {
        &self.lease.captures
    }

    pub fn reuses_pages(&self) -> bool {
        self.pool.reuses_pages()
    }

    pub fn has_lost_page(&self) -> bool {
        self.lease.has_lost_page()
    }

    fn load_time(&self) -> Duration {
        let times = &self.known.borrow().load_times;
        times.get(times.len() / 2).copied().unwrap_or_default()
    }

    /// Whether loads cost so much that only a finding gets a clean page.
    pub fn spares_pages(&self) -> bool {
        let all_loads = self.load_time() * LOADS_PER_TOOL * self.known.borrow().tool_count;
        self.reuses_pages() && self.is_heavy && all_loads > LOADING_ALLOWANCE
    }

    /// Whether there is time for a load that no verdict depends on.
    pub fn can_afford_load(&self) -> bool {
        self.known.borrow().has_no_allowance
            || !self.spares_pages()
            || self.time_on_clean_pages + self.load_time() < LOADING_ALLOWANCE
    }

    fn has_grown(&self) -> bool {
        self.calls >= CALLS_PER_PAGE
            && (!self.spares_pages() || self.loaded.elapsed() > self.load_time() * USE_PER_LOAD)
    }

    pub fn can_afford_twins(&self) -> bool {
        let [least, per_tool] = TWIN_ALLOWANCE;
        let allowance = least.max(per_tool * if self.is_heavy { 0 } else { self.known.borrow().tool_count });
        let known = self.known.borrow();
        known.has_no_allowance || !self.reuses_pages() || known.time_on_twins + self.load_time() < allowance
    }

    pub fn is_late(&self) -> bool {
        self.pause_at.is_some_and(|time| Instant::now() >= time)
    }

    /// The site's address, as a step goes to it.
    pub fn home(&self) -> String {
        from_path_on(&self.site().url)
    }

    /// Brings the page through `setup`, as `need` allows. Afterwards it offers `tool`, if that is named.
    pub async fn ready(&mut self, setup: &[Step], tool: Option<&str>, need: Need) -> Result<(), VerifyError> {
        match self.prepare(setup, tool, need).await {
            Err(VerifyError::SignedOut(_)) => self.prepare(setup, tool, need).await,
            prepared => prepared,
        }
    }

    async fn prepare(&mut self, setup: &[Step], tool: Option<&str>, need: Need) -> Result<(), VerifyError> {
        let need = if self.reuses_pages() { need } else { Need::Clean };
        let is_on_the_way = self.history.len() <= setup.len()
            && self.history.iter().zip(setup).all(|(own, step)| **own == *step);
        let tolerated = if need == Need::Clean { Wear::Untouched } else { Wear::Read };
        if is_on_the_way
            && self.wear <= tolerated
            && !self.has_lost_page()
            && !(self.spares_pages() && self.has_grown())
        {
            return self.set_up(setup, self.history.len()).await;
        }
        let is_usable = self.wear < Wear::Spoilt && !self.has_lost_page();
        let may_go_on = match need {
            Need::Clean => false,
            Need::Tidy => self.spares_pages() && !self.has_grown(),
            Need::Renewed | Need::Any => !self.has_grown(),
        };
        if is_usable && may_go_on {
            if need == Need::Any
                && self.prepared.as_deref() == Some(setup)
                && self.offers(tool, Duration::ZERO).await
            {
                return Ok(());
            }
            if VerifyError::unless_fatal(self.renew(setup, tool).await)? == Ok(true) {
                return Ok(());
            }
        }
        if need == Need::Clean {
            return self.load_anew(setup).await;
        }
        self.load().await?;
        self.set_up(setup, 0).await
    }

    /// Takes `setup` on a newly loaded page, however little the present one has been used.
    pub async fn load_anew(&mut self, setup: &[Step]) -> Result<(), VerifyError> {
        self.load().await?;
        self.time_on_clean_pages += self.load_time();
        self.set_up(setup, 0).await
    }

    /// Takes `setup` on a page that has been used. False if a tool is missing there.
    async fn renew(&mut self, setup: &[Step], tool: Option<&str>) -> Result<bool, VerifyError> {
        self.prepared = None;
        let first_tool =
            setup.first().map(|step| step.tool.as_str()).or(tool).filter(|name| !name.is_empty());
        let is_away = self.has_moved || !self.offers(first_tool, Duration::ZERO).await;
        let starts_at_home = setup.first().is_none_or(|step| step.goto.is_none());
        let way_home = (is_away && starts_at_home && self.page()?.url() != self.site().url)
            .then(|| Step::going_to(self.home()));
        for step in way_home.iter().chain(setup) {
            if step.calls() && !step.moves() && !self.offers(Some(&step.tool), RETURNING_TOOL).await {
                return Ok(false);
            }
            self.take_set_up_step(step).await?;
        }
        self.has_moved = setup.iter().any(Step::moves);
        self.wear = self.wear.max(Wear::Used);
        self.prepared = Some(setup.into());
        Ok(self.offers(tool, RETURNING_TOOL).await)
    }

    async fn set_up(&mut self, setup: &[Step], done: usize) -> Result<(), VerifyError> {
        self.prepared = None;
        for step in &setup[done..] {
            self.take_set_up_step(step).await?;
        }
        self.prepared = Some(setup.into());
        Ok(())
    }

    async fn take_set_up_step(&mut self, step: &Step) -> Result<(), VerifyError> {
        // It stays so if the step fails, or is dropped half done.
        let wear = std::mem::replace(&mut self.wear, Wear::Spoilt);
        let (page, captures) = self.lease.parts()?;
        let from = page.url();
        let taken = self.pool.site.set_up(page, step, captures).await;
        self.has_moved |= step.moves() || page.url() != from;
        self.check_session().await?;
        taken?;
        self.wear = wear;
        self.history.push(Arc::new(step.clone()));
        self.note_captures();
        Ok(())
    }

    /// A page whose session has ended is given up, as a crashed one is, since what it said was not the tool's word.
    async fn check_session(&mut self) -> Result<(), VerifyError> {
        let Ok(page) = self.lease.page() else { return Ok(()) };
        let since = self.session_checked.replace(page.timeline().now());
        let checked =
            self.pool.site.check_session(page, since.unwrap_or(page.timeline().loaded()), false).await;
        if checked.is_err() {
            self.pool.discard(&mut self.lease).await;
            (self.wear, self.prepared) = (Wear::Spoilt, None);
        }
        checked
    }

    fn note_captures(&mut self) {
        let captures = self.lease.captures.iter().map(|(name, value)| (name.clone(), plain(value)));
        self.known.borrow_mut().captured.extend(captures);
    }

    pub async fn offers(&self, tool: Option<&str>, patience: Duration) -> bool {
        match (self.page(), tool) {
            (Ok(page), Some(name)) => {
                page.wait_for_tool(patience, |live| live.tool.name == name).await.is_some()
            }
            (page, _) => page.is_ok(),
        }
    }

    async fn load(&mut self) -> Result<(), VerifyError> {
        if self.stalled_loads >= STALLED_LOADS {
            self.check_site()?;
        }
        (self.wear, self.prepared) = (Wear::Spoilt, None);
        let started = Instant::now();
        self.lease.touch();
        let entered = self.pool.enter(&mut self.lease, &self.pool.site.start).await.map(drop);
        let failure = match &entered {
            Err(VerifyError::Browser(error)) => Some(error),
            _ => None,
        };
        let has_stalled = matches!(failure, Some(BrowserError::LoadTimeout { .. }));
        let is_down =
            matches!(failure, Some(BrowserError::Unreachable { .. } | BrowserError::HttpStatus { .. }));
        self.stalled_loads = if has_stalled { self.stalled_loads + 1 } else { 0 };
        self.outage = failure.filter(|_| has_stalled || is_down).map(ToString::to_string);
        entered?;
        let time = started.elapsed();
        self.known.borrow_mut().add_load(time);
        self.history.clear();
        self.session_checked = None;
        (self.calls, self.loaded) = (0, Instant::now());
        (self.wear, self.has_refused, self.has_moved) = (Wear::Untouched, false, false);
        self.note_captures();
        Ok(())
    }

    /// The way to the next call, whose set-up steps are `setup`.
    fn trail(&self, setup: &[Step]) -> Trail {
        Trail {
            before: self.history.clone(),
            extra: self.history.len().saturating_sub(setup.len()),
            follows_refusals: self.has_refused,
            template: None,
        }
    }

    /// Notes what a call has done to a page that was in the condition `wear` before it.
    fn note(&mut self, wear: Wear, step: Step, outcome: &Outcome) {
        let has_ended = matches!(outcome.reply.status, Status::Completed | Status::Threw | Status::Navigated);
        let is_read = wmcp_schema::verbs::may_only_read(&outcome.tool)
            && !outcome.wrote()
            && outcome.landing.is_none()
            && step.capture.is_empty()
            && (outcome.tool.annotations.read_only_hint || outcome.state_changes().next().is_none());
        self.calls += 1;
        self.has_refused |= outcome.is_refusal();
        self.wear = wear.max(if !has_ended || outcome.asked_a_person() || outcome.was_held_back() {
            Wear::Spoilt
        } else if is_read || outcome.is_harmless_refusal() {
            Wear::Read
        } else {
            Wear::Used
        });
        if outcome.landing.is_some() && (outcome.reply.navigation.is_some() || !outcome.is_still_offered) {
            self.prepared = None;
        }
        if outcome.passed() && !is_read {
            self.history.push(Arc::new(step));
        }
    }

    /// Says that something other than a trial has been done to the page.
    pub fn spoil(&mut self) {
        self.wear = Wear::Spoilt;
    }

    /// Fails if the latest load did not reach the site.
    pub fn check_site(&self) -> Result<(), VerifyError> {
        match &self.outage {
            Some(cause) => Err(VerifyError::SiteDown(cause.clone())),
            None => Ok(()),
        }
    }

    /// What the page changes by itself where it is now, on top of `known`.
    pub async fn learn_noise(&mut self, known: &Noise) -> Result<Noise, VerifyError> {
        self.heed(known);
        self.pool.site.learn_noise(self.lease.page()?).await?;
        Ok(self.pool.site.noise.clone())
    }

    pub fn heed(&mut self, noise: &Noise) {
        self.pool.site.noise = noise.clone();
    }

    /// From the next page on, everything is drawn.
    pub fn draw_everything(&mut self) {
        self.pool.site.options.frugal = false;
        self.lease = Lease::default();
    }
}
