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

/// What lies at the bottom of an error, such as a refused connection.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
