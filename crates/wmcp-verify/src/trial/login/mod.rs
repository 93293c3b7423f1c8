//! Who a site's pages are opened as, and how that session is kept alive.
//!
//! A page starts with the site's `state` and, on top of it, the session: what a sign-in gave, and what has rotated since.

mod entry;
mod signs;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use wmcp_browser::{Browser, BrowserError, Moment, Page, StorageState};

pub use self::entry::Entry;
pub use self::signs::Denial;
pub(crate) use self::signs::sign_of_no_session;
use self::signs::{Cause, Look, Weight};
pub(crate) use self::signs::{describe, is_outage, place_of};
use super::options::SiteOptions;
use crate::error::{LoginError, VerifyError};
use crate::secrets::{Secrets, holds_secret};

/// A login that has failed is not tried again for this long, since repeated tries lock accounts.
const BACK_OFF: Duration = Duration::from_secs(20);

/// A way to get a new session.
pub trait SignIn: Send + Sync {
    fn perform<'a>(
        &'a self,
        browser: &'a Browser,
        site: &'a SiteOptions,
    ) -> BoxFuture<'a, Result<SignedIn, VerifyError>>;
}

pub struct SignedIn {
    pub state: StorageState,
    /// The address of the sign-in form.
    pub form: String,
}

/// Where a session comes from.
pub enum LoginSource {
    /// The site's own headers and state, as flags gave them.
    Given,
    /// The site's own, as the configuration gave them. `on_rotation` gets the values that change.
    Saved {
        on_rotation: Box<dyn Fn(&StorageState) + Send + Sync>,
    },
    Steps(Box<dyn SignIn>),
}

/// One user on one origin. All pages of a run share it, so the user signs in once.
pub struct Login {
    source: LoginSource,
    memory: Mutex<Memory>,
    secrets: Arc<Mutex<Secrets>>,
    signing_in: tokio::sync::Mutex<()>,
    /// Held during a load, once loads are known to use a token up.
    loading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Memory {
    session: StorageState,
    /// Rises whenever `session` changes.
    version: u64,
    /// How often steps have signed in.
    sign_ins: u64,
    has_ended: bool,
    /// What had rotated on the page that was last given up. It may hold more than tokens, so it is a last resort.
    spare: StorageState,
    /// A spare has been needed: calls rotate the session, and not only loads.
    rotates_in_use: bool,
    rotates: bool,
    form: Option<String>,
    /// How each address looks when signed in.
    looks: HashMap<String, Look>,
    /// The kind of request whose denial ended the last session, until one like it succeeds.
    suspect: Option<String>,
    /// The kinds of request that are denied to a session that is alive.
    harmless: HashSet<(String, Cause)>,
    /// The server has been reset since the last load.
    was_reset: bool,
    /// How many resets of the server in a row have ended the session.
    ended_by_reset: usize,
    failure: Option<(Instant, LoginError)>,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Login")
    }
}

impl Login {
    pub fn new(source: LoginSource) -> Self {
        Self {
            source,
            memory: Mutex::default(),
            secrets: Arc::default(),
            signing_in: Default::default(),
            loading: Default::default(),
        }
    }

    /// Makes `secrets` hide the cookies and tokens of every session, those to come too.
    pub fn share_secrets(&self, secrets: &mut Secrets) {
        secrets.include(Arc::clone(&self.secrets));
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn can_sign_in(&self) -> bool {
        matches!(self.source, LoginSource::Steps(_))
    }

    /// Whether a load has traded a token for a new one, so that two pages cannot share the session.
    pub(crate) fn rotates(&self) -> bool {
        self.memory().rotates
    }

    /// Whether a request that ended at `url` was sent on to the sign-in form.
    pub(super) fn is_form(&self, url: &str) -> bool {
        self.memory().form.as_deref().is_some_and(|form| place_of(form) == place_of(url))
    }

    /// What a new page starts with, as far as that is known without signing in.
    pub(super) fn state_on(&self, base: &StorageState) -> StorageState {
        let mut state = base.clone();
        state.extend(self.memory().session.clone());
        state
    }

    /// Signs in, unless there is a session or no way to get one. True if it did.
    pub(super) async fn ensure(&self, browser: &Browser, site: &SiteOptions) -> Result<bool, VerifyError> {
        let _signing_in = self.signing_in.lock().await;
        let (is_needed, is_renewal) = {
            let memory = self.memory();
            if let Some((_, error)) = memory.failure.as_ref().filter(|(when, _)| when.elapsed() < BACK_OFF) {
                return Err(error.clone().into());
            }
            (memory.sign_ins == 0 || memory.has_ended, memory.sign_ins > 0)
        };
        let (LoginSource::Steps(steps), true) = (&self.source, is_needed) else { return Ok(false) };
        let SignedIn { state, form } = match steps.perform(browser, site).await {
            Err(VerifyError::Login(LoginError::Refused(cause) | LoginError::Outage(cause))) if is_renewal => {
                return Err(self.fail(LoginError::NotRenewed(cause)));
            }
            Err(VerifyError::Login(error)) => return Err(self.fail(error)),
            other => other?,
        };
        self.hide(&state);
        let mut memory = self.memory();
        memory.session = state;
        memory.spare = StorageState::default();
        memory.form = Some(form);
        memory.has_ended = false;
        memory.version += 1;
        memory.sign_ins += 1;
        Ok(true)
    }

    /// The next page signs in again, if steps can.
    pub(super) fn end(&self) {
        self.memory().has_ended = true;
    }

    pub(super) fn note_reset(&self) {
        self.memory().was_reset = true;
    }

    fn fail(&self, error: LoginError) -> VerifyError {
        self.memory().failure = Some((Instant::now(), error.clone()));
        error.into()
    }

    fn hide(&self, state: &StorageState) {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).add_state(state);
    }

    fn rotate(&self, changed: &StorageState) {
        if changed.is_empty() {
            return;
        }
        self.hide(changed);
        if let LoginSource::Saved { on_rotation } = &self.source {
            on_rotation(changed);
        }
        let mut memory = self.memory();
        memory.session.update(changed);
        memory.spare = StorageState::default();
        memory.rotates = true;
        memory.version += 1;
    }

    /// Follows the values that a load of `page` has replaced in `state`, and gives them.
    pub(super) async fn follow_load(&self, page: &Page, state: &StorageState) -> StorageState {
        let Ok(now) = page.storage().without_databases().await else { return StorageState::default() };
        // A value that no server had a hand in is no token.
        let has_asked_server = page.timeline().has_fetched_data();
        let changed = state.changed_in(&now, |_, _| has_asked_server);
        self.rotate(&changed);
        changed
    }

    /// Keeps what has rotated on a page that is about to be wiped or closed.
    pub(super) async fn leave(&self, page: &Page, base: &StorageState) {
        if page.dialogs().current().is_some() || !page.timeline().has_used_server() {
            return;
        }
        let Ok(now) = page.storage().without_databases().await else { return };
        let changed = self.state_on(base).changed_in(&now, holds_secret);
        self.hide(&changed);
        if self.memory().rotates_in_use {
            self.rotate(&changed);
        } else {
            self.memory().spare = changed;
        }
    }

    /// The request since `since` that shows that the page's session has ended, if one does. The next load renews it.
    /// With `excuses_writes`, a denial that follows a write of the page's own is passed over.
    pub async fn ended_on(
        &self,
        browser: &Browser,
        site: &SiteOptions,
        page: &Page,
        since: Moment,
        excuses_writes: bool,
    ) -> Result<Option<Denial>, VerifyError> {
        let Some(denial) =
            self.first_denial(page, since).filter(|denial| !(excuses_writes && denial.follows_write))
        else {
            return Ok(None);
        };
        let has_ended = if denial.cause == Cause::Unauthorized && self.can_sign_in() {
            // A request that a new session is denied too is denied for some other reason.
            self.memory().suspect.replace(denial.kind.clone()).as_ref() != Some(&denial.kind)
        } else {
            self.is_signed_out_on_copy(browser, site, page).await?
        };
        if has_ended {
            self.end();
        } else if self.can_sign_in() || denial.cause != Cause::Unauthorized {
            self.memory().harmless.insert((denial.kind.clone(), denial.cause));
        }
        Ok(has_ended.then_some(denial))
    }

    fn first_denial(&self, page: &Page, since: Moment) -> Option<Denial> {
        let answers = page.timeline().answers_since(since);
        let mut memory = self.memory();
        memory.suspect.take_if(|suspect| {
            let is_let_in = |answer: &&_| signs::is_success(answer);
            answers.iter().filter(is_let_in).any(|answer| signs::kind_of(answer) == *suspect)
        });
        let is_usual = |denial: &Denial| {
            let mut on_loads = memory.looks.values().flat_map(|look| &look.unauthorized);
            (denial.cause == Cause::Outage && !self.can_sign_in())
                || memory.harmless.contains(&(denial.kind.clone(), denial.cause))
                || on_loads.any(|usual| usual.kind == denial.kind)
        };
        signs::denials(&answers).into_iter().find(|denial| !is_usual(denial))
    }

    /// Loads the site on a new page that has the cookies and storage of `page`.
    async fn is_signed_out_on_copy(
        &self,
        browser: &Browser,
        site: &SiteOptions,
        page: &Page,
    ) -> Result<bool, VerifyError> {
        let mut state = self.state_on(&site.state);
        state.update(&page.storage().without_databases().await.unwrap_or_default());
        let state = Arc::new(state);
        let copy = browser.new_page(site.page_options(Arc::clone(&state))).await?;
        let is_signed_out = match copy.load(&site.url).await {
            Ok(()) => {
                let look = Look::of(&copy).await;
                // The copy has not waited for late tools, and needs an adapter that the page may have.
                let look = Look { has_tools: true, ..look };
                let sign = look.sign_of_sign_out(&site.url, self.memory().looks.get(&site.url));
                sign.is_some_and(|sign| sign.weight >= Weight::Likely)
            }
            Err(error) => error.is_barred() || (self.can_sign_in() && is_down(&error)),
        };
        if !is_signed_out {
            let _ = page.storage().put(&self.follow_load(&copy, &state).await).await;
        }
        copy.close().await;
        Ok(is_signed_out)
    }
}

pub(crate) fn is_down(error: &BrowserError) -> bool {
    matches!(error, BrowserError::Unreachable { .. } | BrowserError::HttpStatus { status: 500.., .. })
}
