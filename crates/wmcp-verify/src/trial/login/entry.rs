//! One load of an address, tried until the page is signed in.
//!
//! ```text
//! let mut entry = Entry::begin(…);
//! loop { give a page entry.state(), load it, and stop once entry.accepts(it) }
//! ```

use std::sync::Arc;

use tokio::sync::MutexGuard;
use wmcp_browser::{Browser, BrowserError, Page, StorageState};

use super::signs::{Look, Sign, Weight};
use super::{Login, LoginSource, is_down};
use crate::error::{LoginError, VerifyError};
use crate::trial::options::SiteOptions;

/// After this many resets in a row have ended the session, the next load does not wait to be told.
const TELLING_RESETS: usize = 2;
/// Other pages may renew the session meanwhile, each of which costs a try.
const MAX_TRIES: usize = 6;
/// Repeated sign-ins lock accounts.
const MAX_SIGN_INS: usize = 3;

pub struct Entry<'a> {
    browser: &'a Browser,
    site: &'a SiteOptions,
    address: &'a str,
    state: Arc<StorageState>,
    /// Of the session in `state`.
    version: u64,
    /// Steps have signed in for this very load.
    is_fresh: bool,
    /// How often they have.
    own_sign_ins: usize,
    follows_reset: bool,
    tries: usize,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl<'a> Entry<'a> {
    /// Signs in if there is no session yet.
    pub async fn begin(
        browser: &'a Browser,
        site: &'a SiteOptions,
        address: &'a str,
    ) -> Result<Self, VerifyError> {
        let mut entry = Self {
            browser,
            site,
            address,
            state: Arc::default(),
            version: 0,
            is_fresh: false,
            own_sign_ins: 0,
            follows_reset: false,
            tries: 0,
            _turn: None,
        };
        let Some(login) = site.login.as_deref() else {
            return Ok(Self { state: Arc::new(site.state.clone()), ..entry });
        };
        if login.rotates() {
            entry._turn = Some(login.loading.lock().await);
        }
        entry.follows_reset = std::mem::take(&mut login.memory().was_reset);
        if entry.follows_reset && login.memory().ended_by_reset >= TELLING_RESETS {
            login.end();
        }
        entry.take_session(login).await?;
        Ok(entry)
    }

    async fn take_session(&mut self, login: &Login) -> Result<(), VerifyError> {
        self.is_fresh = login.ensure(self.browser, self.site).await?;
        self.own_sign_ins += usize::from(self.is_fresh);
        self.version = login.memory().version;
        self.state = Arc::new(login.state_on(&self.site.state));
        Ok(())
    }

    /// The cookies and storage to load the page with.
    pub fn state(&self) -> &Arc<StorageState> {
        &self.state
    }

    /// The part of `state` that a page lacks which has had an earlier session.
    pub fn session(&self) -> StorageState {
        self.site.login.as_deref().map(|login| login.memory().session.clone()).unwrap_or_default()
    }

    /// For a page that may not write, and so may fail to sign in with a sound session. It may still use a token up.
    pub(crate) async fn pass_over(self, page: &Page) {
        if let Some(login) = self.site.login.as_deref() {
            login.follow_load(page, &self.state).await;
        }
    }

    /// Differs from that of an earlier entry if steps have signed in since.
    pub fn sign_ins(&self) -> u64 {
        self.site.login.as_deref().map_or(0, |login| login.memory().sign_ins)
    }

    /// `loaded` is how the load ended. False if the page must be given `state` and loaded again.
    pub async fn accepts(
        &mut self,
        page: &Page,
        loaded: Result<(), BrowserError>,
    ) -> Result<bool, VerifyError> {
        let Some(login) = self.site.login.as_deref() else { return Ok(loaded.map(|()| true)?) };
        self.tries += 1;
        let signed_in = login.memory().looks.get(self.address).cloned();
        let (look, sign) = match &loaded {
            Ok(()) => {
                let look = Look::of(page).await;
                let sign = look.sign_of_sign_out(self.address, signed_in.as_ref());
                (Some(look), sign)
            }
            Err(error @ BrowserError::HttpStatus { status, .. }) if error.is_barred() => {
                let words = format!("the page was answered with HTTP {status}");
                (None, Some(Sign { weight: Weight::Sure, words }))
            }
            // Signing in again waits for a server that is restarting.
            Err(error) if is_down(error) && login.can_sign_in() && signed_in.is_some() => {
                (None, Some(Sign { weight: Weight::Slight, words: error.to_string() }))
            }
            Err(_) => (None, None),
        };
        if let Some(sign) = &sign {
            let met_outage = look.as_ref().is_some_and(|look| look.met_outage);
            let is_repeated = if self.is_fresh {
                self.signs_in_again(login, sign, met_outage)?
            } else {
                self.tries_again(login, sign, signed_in.is_some())?
            };
            if is_repeated {
                self.take_session(login).await?;
                return Ok(false);
            }
        }
        loaded?;
        let mut look = look.unwrap_or_default();
        if sign.as_ref().is_some_and(|sign| sign.weight == Weight::Slight) {
            look.url = None;
        }
        self.remember(login, look, sign.is_some());
        login.follow_load(page, &self.state).await;
        Ok(true)
    }

    /// A page that differs though its session is sound `has_changed` for good.
    fn remember(&self, login: &Login, look: Look, has_changed: bool) {
        let mut memory = login.memory();
        if has_changed || !memory.looks.contains_key(self.address) {
            memory.looks.insert(self.address.into(), look);
        }
        match (self.follows_reset, self.tries, self.is_fresh) {
            (true, 1, false) => memory.ended_by_reset = 0,
            (true, 2.., true) => memory.ended_by_reset += 1,
            _ => {}
        }
    }

    /// For a page that looks signed out right after a sign-in. False if it is to be taken as it is.
    fn signs_in_again(&self, login: &Login, sign: &Sign, met_outage: bool) -> Result<bool, VerifyError> {
        if sign.weight < Weight::Sure {
            return Ok(false);
        }
        // The server may have restarted in between, unless nothing says that these steps ever work.
        let have_worked = !login.memory().looks.is_empty();
        if !(have_worked || met_outage) || self.own_sign_ins >= MAX_SIGN_INS {
            return Err(login.fail(LoginError::NoSession(sign.words.clone())));
        }
        login.end();
        Ok(true)
    }

    /// False if the page is to be taken as it is.
    fn tries_again(&self, login: &Login, sign: &Sign, was_signed_in: bool) -> Result<bool, VerifyError> {
        let cause = sign.words.clone();
        let is_outdated = login.memory().version != self.version;
        let spare = std::mem::take(&mut login.memory().spare);
        if self.tries >= MAX_TRIES {
            return Err(login.fail(LoginError::Lost(cause)));
        } else if is_outdated {
            // Another page has renewed it.
        } else if !spare.is_empty() && sign.weight > Weight::Slight {
            login.memory().rotates_in_use = true;
            login.rotate(&spare);
        } else if login.can_sign_in() {
            login.end();
        } else {
            let is_given = matches!(login.source, LoginSource::Given);
            match (sign.weight, was_signed_in) {
                (Weight::Sure, false) if !is_given => return Err(login.fail(LoginError::Lost(cause))),
                // A page that never was signed in has a diagnosis, or set-up calls that sign in.
                (Weight::Slight, _) | (_, false) => return Ok(false),
                (Weight::Likely, true) if self.tries == 1 => {}
                (_, true) => return Err(login.fail(LoginError::Lost(cause))),
            }
        }
        Ok(true)
    }
}
