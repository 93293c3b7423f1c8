//! Clean pages of one target, and how many are in use at once.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use wmcp_browser::{Browser, Context, Page, Screenshot};
use wmcp_types::{Isolation, Listing, MadeCall, Status, TestOutcome};

use super::{Player, Stop};
use crate::site::Site;
use crate::{SiteOptions, VerifyError};

/// A new page costs more than a quick test, so another is opened only once those in use have waited this long.
const WAITING: Duration = Duration::from_millis(400);
const MOST_PAGES: usize = 4;
const SCREENSHOT_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub struct RigOptions {
    /// `None` lets tests overlap while they wait, until one writes to a server.
    pub jobs: Option<usize>,
    pub isolation: Isolation,
    /// The deadline of an expectation, and of waiting for an element or a tool.
    pub patience: Duration,
    /// Effects will be asked for, so the page's noise must be learned.
    pub needs_effects: bool,
    pub screenshots: bool,
}

pub struct Rig<'b> {
    site: Site<'b>,
    options: RigOptions,
    /// The page of the first visit, until a test takes it.
    first: RefCell<Option<Page>>,
    used: RefCell<Vec<Page>>,
    in_use: Cell<usize>,
    /// Pages share nothing but their server.
    has_written: Cell<bool>,
}

impl<'b> Rig<'b> {
    pub async fn open(
        browser: &'b Browser,
        site: SiteOptions,
        options: RigOptions,
    ) -> Result<Self, VerifyError> {
        let site = SiteOptions { tool_events: true, ..site }.with_copy_of_user_state(browser).await?;
        let (mut site, page) = Site::visit(browser, site, Context::Fresh).await?;
        if options.needs_effects {
            site.learn_noise(&page).await?;
        }
        let (first, used) = (RefCell::new(Some(page)), RefCell::default());
        Ok(Self { site, options, first, used, in_use: Cell::new(0), has_written: Cell::new(false) })
    }

    /// The tools of a clean page.
    pub fn listing(&self) -> Listing {
        self.site.listing()
    }

    /// The results in the order of `items`. `on_result` sees each as it comes.
    pub async fn each<T, R>(
        &self,
        items: &[T],
        work: impl AsyncFn(&T) -> R,
        mut on_result: impl FnMut(&mut R),
    ) -> Vec<R> {
        // A reset of the server would pull it from under the other tests.
        let fixed = if self.site.options.reset.is_some() { Some(1) } else { self.options.jobs };
        let (mut queue, mut running, mut results) =
            (items.iter().enumerate(), FuturesUnordered::new(), Vec::new());
        let (mut width, work) = (fixed.unwrap_or(1), &work);
        loop {
            let may_widen = fixed.is_none() && !self.has_written.get();
            width = if may_widen { width } else { fixed.unwrap_or(1) };
            let starting = queue.by_ref().take(width.saturating_sub(running.len()));
            running.extend(starting.map(|(index, item)| async move { (index, work(item).await) }));
            match tokio::time::timeout(WAITING, running.next()).await {
                Ok(Some((index, mut result))) => {
                    on_result(&mut result);
                    results.push((index, result));
                }
                Ok(None) => break,
                Err(_) if may_widen && !results.is_empty() => width = MOST_PAGES.min(width + 1),
                Err(_) => {}
            }
        }
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs `play` on a clean page. A stop comes with the page's errors and its picture.
    pub async fn play<T>(
        &self,
        play: impl AsyncFnOnce(&mut Player<'_>) -> Result<T, Stop>,
    ) -> (Result<T, Stop>, Vec<MadeCall>) {
        let had_company = self.in_use.replace(self.in_use.get() + 1) > 0;
        let played = async {
            let page = self.clean_page().await?;
            let arrival = page.arrival();
            let mut player = Player::new(&self.site, &page, self.options.patience);
            let mut ending = play(&mut player).await;
            let is_busy = ending.is_err() && player.has_call_under_way();
            let calls = player.finish();
            // The loss of the browser looks like a crash of the page, and is no fault of the site.
            if let Err(lost) = page.check_browser() {
                return Ok((Err(VerifyError::from(lost).into()), calls));
            }
            let is_stuck = is_busy || calls.iter().any(|call| call.result.reply.status == Status::Timeout);
            self.has_written.set(self.has_written.get() || page.has_written_since(arrival));
            page.hold_dialogs(false);
            if page.dialog().is_some() {
                page.unblock().await;
            }
            if let Some(stop) = ending.as_mut().err().filter(|stop| stop.outcome != TestOutcome::Skipped) {
                stop.failure.page_errors = page.errors_since(arrival);
                stop.failure.image = self.screenshot(&page).await;
                if self.has_written.get() && (had_company || self.in_use.get() > 1) {
                    stop.failure
                        .message
                        .push_str(" (other tests used the same server meanwhile; --jobs 1 rules them out)");
                }
            }
            // A call that is stuck may go on in a page that was wiped.
            if !is_stuck && self.options.isolation == Isolation::Auto {
                self.used.borrow_mut().push(page);
            }
            Ok::<_, Stop>((ending, calls))
        };
        let played = played.await;
        self.in_use.set(self.in_use.get() - 1);
        played.unwrap_or_else(|stop| (Err(stop), Vec::new()))
    }

    async fn clean_page(&self) -> Result<Page, VerifyError> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        let used = self.used.borrow_mut().pop();
        let page = self.site.clean_page(used).await?;
        self.site.prepare(&page, &self.site.options.setup).await?;
        Ok(page)
    }

    async fn screenshot(&self, page: &Page) -> Option<String> {
        let shot = Screenshot { format: "png", ..Screenshot::default() };
        let taken = self
            .options
            .screenshots
            .then(|| tokio::time::timeout(SCREENSHOT_DEADLINE, page.screenshot(&shot)));
        taken?.await.ok()?.ok()
    }
}
