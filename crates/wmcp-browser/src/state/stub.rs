//! Requests that are answered in place of their server.

use std::sync::Arc;

/// Whether a request is meant, by its method and URL.
pub type RequestMatch = Arc<dyn Fn(&str, &str) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Stub {
    pub matches: RequestMatch,
    /// `None` fails the request.
    pub answer: Option<StubAnswer>,
    /// It takes only this many requests.
    pub times: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct StubAnswer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}
