//! Chooses the login for a target, from the flags and `wmcp.toml`.

use std::sync::Arc;

use wmcp_browser::StorageState;
use wmcp_verify::SiteOptions;
use wmcp_verify::trial::{Login, LoginSource};

use crate::error::ProjectError;
use crate::login::{Credentials, DEFAULT_USER, NOBODY, StateFile};
use crate::setup::{DEFAULT_TIMEOUT, Setup};
use crate::target::Target;

fn shares_origin(name: &str, target: &Target) -> bool {
    Target::remote(name).is_ok_and(|named| named.url.origin() == target.url.origin())
}

impl Setup {
    pub(crate) fn headers_for(&self, target: &Target) -> impl Iterator<Item = (String, String)> {
        let is_meant = self
            .headers_are_for
            .as_ref()
            .is_none_or(|name| *name == target.name || shares_origin(name, target));
        self.headers
            .iter()
            .filter(move |_| is_meant)
            .cloned()
            .chain(target.basic_auth.clone().map(|value| ("Authorization".into(), value)))
    }

    /// Whether `target` is on this machine, or has the origin of one of the project's `targets`.
    fn is_own(&self, target: &Target) -> bool {
        wmcp_types::net::is_loopback(target.url.as_str())
            || self.config.targets.iter().any(|name| shares_origin(name, target))
    }

    /// Whom `[login]` signs in at `target`, unless a flag gives a login or the target is not the project's.
    fn default_user(&self, target: &Target) -> Option<&'static str> {
        let user = self.config.users.get(DEFAULT_USER)?;
        let is_replaced = self.options().storage_state.is_some() || self.options().browser.profile.is_some();
        if is_replaced || target.is_demo() {
            return None;
        }
        if user.trusts_target() && !self.config.targets.is_empty() && !self.is_own(target) {
            let origin = target.url.origin().ascii_serialization();
            (self.warn)(&format!(
                "[login] is not used at {origin}, which is not among `targets`; --user {DEFAULT_USER} signs in there"
            ));
            return None;
        }
        Some(DEFAULT_USER)
    }

    /// Whether one of the project's users signs in at `target`.
    pub fn has_user(&self, target: &Target) -> bool {
        self.options().user.is_some() || self.default_user(target).is_some()
    }

    /// The cookies and storage to start with where no target is known. They name their own sites.
    pub fn state_for_any_site(&self) -> StorageState {
        let is_wanted = self.config.targets.is_empty() && self.options().browser.profile.is_none();
        let user = self.config.users.get(self.options().user.as_deref().unwrap_or(DEFAULT_USER));
        let path = user
            .and_then(|user| user.storage_state.as_deref())
            .filter(|_| is_wanted && self.state.is_empty());
        path.and_then(|path| StateFile::read(path).ok()).map_or(self.state.clone(), |file| file.state)
    }

    /// For each of the project's `targets` that is a URL and has a login. One that cannot be used is only warned of.
    pub fn logins_of_targets(&self) -> Vec<SiteOptions> {
        let targets = self.config.targets.iter().filter_map(|name| Target::remote(name).ok());
        let sites = targets
            .filter(|target| self.has_user(target))
            .map(|target| self.site_options_for_looking(&target));
        sites.filter_map(|site| site.inspect_err(|error| (self.warn)(&error.to_string())).ok()).collect()
    }

    pub(crate) fn credentials(
        &self,
        target: &Target,
        user: Option<&str>,
    ) -> Result<Credentials, ProjectError> {
        let name = user.or(self.options().user.as_deref()).or_else(|| self.default_user(target));
        let (url, headers) = (target.url.as_str(), self.headers_for(target).collect());
        let make = || match name.map(|name| self.config.user(name)).transpose()? {
            Some(Some(user)) => user.credentials(url, headers),
            Some(None) => Ok(Credentials::new(url, headers, StorageState::default())),
            None => {
                let given = Credentials::new(url, headers, self.state.clone());
                let has_login = !given.headers.is_empty() || !given.state.is_empty();
                Ok(Credentials {
                    login: has_login.then(|| Arc::new(Login::new(LoginSource::Given))),
                    ..given
                })
            }
        };
        // A password in the address is that target's alone.
        let origin =
            target.url.origin().ascii_serialization() + target.basic_auth.as_deref().unwrap_or_default();
        self.logins.get_or_make(name, origin, make)
    }

    /// For a page that the user has not named. It gets the project's login only if it is the project's.
    pub(crate) fn site_options_unasked(&self, target: &Target) -> Result<SiteOptions, ProjectError> {
        let has_login = self.options().user.is_none() && self.default_user(target).is_some();
        let user = (has_login && !self.is_own(target)).then_some(NOBODY);
        Ok(SiteOptions { reset: None, ..self.site_options_as(target, user, DEFAULT_TIMEOUT)? })
    }
}
