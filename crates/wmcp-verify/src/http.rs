//! The requests that wmcp makes itself, outside the browser.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response};

/// A client for `url`. The user's proxy cannot reach this machine's loopback.
pub fn client_for(url: &str, deadline: Duration) -> ClientBuilder {
    let client = Client::builder().timeout(deadline);
    if wmcp_types::net::is_loopback(url) { client.no_proxy() } else { client }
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
