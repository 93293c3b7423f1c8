//! Puts a site's server back into its first state, before each load of a clean page.

use wmcp_types::net::origin_of;

use super::known_state::KnownState;
use super::options::{Reset, SiteOptions};
use crate::error::VerifyError;

#[derive(Clone)]
pub(super) struct ServerReset {
    request: Reset,
    client: Option<reqwest::Client>,
}

impl ServerReset {
    pub fn of(site: &SiteOptions) -> Option<Self> {
        let request = site.reset.clone()?;
        let client = wmcp_http::client_for(&request.url, site.load_timeout).build().ok();
        Some(Self { request, client })
    }

    /// The login's headers go only to the origin of the state's page.
    pub async fn send(&self, state: &KnownState) -> Result<(), VerifyError> {
        let Reset { url, method } = &self.request;
        let failed = |cause: &str| VerifyError::Reset { url: url.clone(), cause: cause.into() };
        let client = self.client.as_ref().ok_or_else(|| failed("no HTTP client could be made"))?;
        let parsed = method.parse().map_err(|_| failed(&format!("`{method}` is no HTTP method")))?;
        let mut request = client.request(parsed, url);
        if origin_of(url) == origin_of(&state.address) {
            for (name, value) in &state.login.headers {
                request = request.header(name, value);
            }
        }
        match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(failed(&format!("{method} was answered with HTTP {status}"))),
            Err(error) if error.is_timeout() => Err(failed("it did not answer")),
            Err(_) => Err(failed("it cannot be reached")),
        }
    }
}
