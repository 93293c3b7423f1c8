//! Puts a site's server back into its first state, before each load of a clean page.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::{Response, StatusCode};
use wmcp_browser::Browser;

use super::options::{Reset, SiteOptions};
use crate::error::VerifyError;

/// How long a server gets to come back.
const RESTART: Duration = Duration::from_secs(6);
const RESTART_POLL: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub(super) struct ServerReset {
    request: Reset,
    client: Option<reqwest::Client>,
    /// The server has been waited for in vain, and has not answered since.
    is_given_up: Arc<AtomicBool>,
}

impl ServerReset {
    pub fn of(site: &SiteOptions) -> Option<Self> {
        let request = site.reset.clone()?;
        let client = wmcp_http::client_for(&request.url, site.load_timeout).build().ok();
        Some(Self { request, client, is_given_up: Arc::default() })
    }

    /// A reset that the session is too old for is sent again with a new one.
    pub async fn send(&self, browser: &Browser, site: &SiteOptions) -> Result<(), VerifyError> {
        let login = site.login.as_deref();
        let is_sent_to_form = |response: &Response| {
            login.is_some_and(|login| {
                login.is_form(response.url().as_str()) && !login.is_form(&self.request.url)
            }) && response.url().path() != "/"
        };
        let is_turned_away = |response: &Response| {
            matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
                || is_sent_to_form(response)
        };
        let mut response = self.send_patiently(browser, site).await?;
        if let Some(login) = login.filter(|login| login.can_sign_in() && is_turned_away(&response)) {
            login.end();
            response = self.send_patiently(browser, site).await?;
        }
        if let Some(login) = login {
            login.note_reset();
        }
        let (method, status) = (&self.request.method, response.status());
        match status.is_success() {
            _ if is_sent_to_form(&response) => Err(self.failed("it leads to the sign-in page")),
            true => Ok(()),
            false if login.is_some() && status == StatusCode::UNAUTHORIZED => Err(self.failed(&format!(
                "{method} was answered with HTTP {status}, so the login was lost or is not enough"
            ))),
            false if status.is_server_error() => {
                Err(self
                    .failed(&format!("{method} was answered with HTTP {status}, so the server may be down")))
            }
            false => Err(self.failed(&format!("{method} was answered with HTTP {status}"))),
        }
    }

    async fn send_patiently(&self, browser: &Browser, site: &SiteOptions) -> Result<Response, VerifyError> {
        let deadline = Instant::now() + RESTART;
        loop {
            let sent = self.send_once(browser, site).await;
            let is_down = match &sent {
                Ok(response) => response.status().is_server_error(),
                Err(error) => matches!(error, VerifyError::Reset { .. }),
            };
            if !is_down || self.is_given_up.load(Ordering::Relaxed) || Instant::now() >= deadline {
                self.is_given_up.store(is_down, Ordering::Relaxed);
                return sent;
            }
            tokio::time::sleep(RESTART_POLL).await;
        }
    }

    async fn send_once(&self, browser: &Browser, site: &SiteOptions) -> Result<Response, VerifyError> {
        let Reset { url, method } = &self.request;
        let client = self.client.as_ref().ok_or_else(|| self.failed("no HTTP client could be made"))?;
        let parsed = method.parse().map_err(|_| self.failed(&format!("`{method}` is no HTTP method")))?;
        let mut request = client.request(parsed, url);
        if let Some(login) = &site.login {
            login.ensure(browser, site).await?;
        }
        for (name, value) in site.request_headers(url) {
            request = request.header(name, value);
        }
        let cause = |error: reqwest::Error| {
            if error.is_timeout() { "it did not answer" } else { "it cannot be reached" }
        };
        request.send().await.map_err(|error| self.failed(cause(error)))
    }

    fn failed(&self, cause: &str) -> VerifyError {
        VerifyError::Reset { url: self.request.url.clone(), cause: cause.into() }
    }
}
