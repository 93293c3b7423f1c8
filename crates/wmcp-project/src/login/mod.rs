//! Who pages are opened as: the users of `wmcp.toml`, and the logins that flags give.

mod given;
mod user;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use wmcp_browser::StorageState;
use wmcp_verify::Secrets;
use wmcp_verify::trial::Login;

pub use self::given::{StateFile, parse_header};
pub(crate) use self::user::UserTable;
pub use self::user::{DEFAULT_USER, NOBODY, User};
use crate::error::ProjectError;

/// What one user's pages on one origin start with.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub headers: Vec<(String, String)>,
    pub state: StorageState,
    pub login: Option<Arc<Login>>,
}

impl Credentials {
    /// The browser builds the Cookie header itself, from its jar.
    pub fn new(
        url: &str,
        headers: impl IntoIterator<Item = (String, String)>,
        mut state: StorageState,
    ) -> Self {
        let (cookies, headers): (Vec<_>, Vec<_>) =
            headers.into_iter().partition(|(name, _)| name.eq_ignore_ascii_case("cookie"));
        let pairs = cookies.iter().flat_map(|(_, line)| line.split(';'));
        for (name, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            state.add_cookie(url, name.trim(), value.trim());
        }
        Self { headers, state, login: None }
    }
}

/// The credentials that a run has made, by user and origin, so that each user signs in once.
#[derive(Default)]
pub(crate) struct Logins(Mutex<HashMap<(Option<String>, String), Credentials>>);

impl Logins {
    pub fn get_or_make(
        &self,
        user: Option<&str>,
        origin: String,
        make: impl FnOnce() -> Result<Credentials, ProjectError>,
    ) -> Result<Credentials, ProjectError> {
        let mut made = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (user.map(str::to_owned), origin);
        let credentials = made.remove(&key).map_or_else(make, Ok)?;
        made.insert(key, credentials.clone());
        Ok(credentials)
    }

    pub fn add_secrets(&self, secrets: &mut Secrets) {
        for ((user, _), credentials) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if user.is_some() {
                secrets.add_state(&credentials.state);
                for (name, value) in &credentials.headers {
                    secrets.add_header(name, value);
                }
            }
            if let Some(login) = &credentials.login {
                login.share_secrets(secrets);
            }
        }
    }
}
