//! The requests that wmcp makes itself.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response};
use wmcp_types::net::is_loopback;

/// A client for `url`. The user's proxy cannot reach this machine's loopback.
pub fn client_for(url: &str, deadline: Duration) -> ClientBuilder {
    let client = if is_loopback(url) { direct_client() } else { Client::builder() };
    client.timeout(deadline)
}

/// A client that passes by the user's proxy.
pub fn direct_client() -> ClientBuilder {
    Client::builder().no_proxy()
}

/// `None` as soon as the body has more than `limit` bytes.
pub async fn body_within(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// What lies at the bottom of an error, such as a refused connection. It has no address, which may hold a key.
pub fn cause_of(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
