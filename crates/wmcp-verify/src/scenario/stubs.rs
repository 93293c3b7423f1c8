//! `stub` and `fail` steps, which answer a page's requests in place of its server.

use std::sync::Arc;

use regex::Regex;
use serde_json::Value;
use wmcp_browser::{Stub, StubAnswer};
use wmcp_types::json::plain;
use wmcp_types::net::{from_path_on, without_query};

use super::action::StubbedRequest;
use super::{Player, Stop, TestStep};

/// A method, if one is named, and an address in which `*` stands for any text.
struct RequestPattern {
    method: Option<String>,
    address: Regex,
    has_origin: bool,
    has_query: bool,
}

impl RequestPattern {
    fn read(text: &str) -> Result<Self, String> {
        let (method, address) = match text.trim().split_once(' ') {
            Some((method, address)) => (Some(method.to_uppercase()), address.trim()),
            None => (None, text.trim()),
        };
        if !address.starts_with(['/', '*']) && !address.starts_with("http") {
            return Err(format!("`{text}` is no request. Write it like /api/issues/* or POST /api/issues"));
        }
        let parts: Vec<String> = address.split('*').map(regex::escape).collect();
        Ok(Self {
            method,
            address: Regex::new(&format!("^{}$", parts.join(".*"))).map_err(|error| error.to_string())?,
            has_origin: !address.starts_with('/'),
            has_query: address.contains('?'),
        })
    }

    fn matches(&self, method: &str, url: &str) -> bool {
        let url = if self.has_query { url } else { without_query(url) };
        let address = if self.has_origin { url.to_owned() } else { from_path_on(url) };
        self.method.as_ref().is_none_or(|own| own == method) && self.address.is_match(&address)
    }
}

impl Player<'_> {
    pub(super) async fn stub(&mut self, request: &StubbedRequest, step: &TestStep) -> Result<(), Stop> {
        let pattern = RequestPattern::read(&self.text(&request.pattern)?).map_err(Stop::error)?;
        let (headers, body) = (self.filled(&request.headers.0)?, self.filled(&request.body.0)?);
        let stub = Stub {
            matches: Arc::new(move |method, url| pattern.matches(method, url)),
            answer: request.status.map(|status| answer(status, &headers, &body)),
            times: request.times,
        };
        self.page.faults().stub(stub).await?;
        self.stubs.push((step.label.clone(), step.line));
        Ok(())
    }

    /// A stub that no request met has tested nothing.
    pub(super) fn hold_stubs(&self) -> Result<(), Stop> {
        let mut used = self.stubs.iter().zip(self.page.faults().stub_uses());
        match used.find(|(_, uses)| *uses == 0) {
            Some(((label, line), _)) => {
                let answers = self.page.timeline().answers_since(self.began);
                let made: Vec<String> = answers
                    .iter()
                    .map(|answer| format!("{} {}", answer.method, from_path_on(&answer.url)))
                    .collect();
                Err(Stop::failed("no request matched it").comparing("a request", made).at(label, *line))
            }
            None => Ok(()),
        }
    }
}

/// A body that is no text is sent as JSON.
fn answer(status: u16, headers: &Value, body: &Value) -> StubAnswer {
    let given = headers.as_object().into_iter().flatten();
    let mut headers: Vec<(String, String)> =
        given.map(|(name, value)| (name.clone(), plain(value))).collect();
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        let kind = if body.is_string() { "text/plain; charset=utf-8" } else { "application/json" };
        headers.push(("Content-Type".into(), kind.into()));
    }
    StubAnswer { status, headers, body: if body.is_null() { String::new() } else { plain(body) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_a_method_and_a_whole_path() {
        for (pattern, method, url, is_matched) in [
            ("/api/issues", "GET", "http://a.test/api/issues?page=2", true),
            ("/api/issues", "GET", "http://a.test/api/issues/7", false),
            ("post /api/issues/*/close", "POST", "http://a.test/api/issues/7/close", true),
            ("POST /api/issues", "GET", "http://a.test/api/issues", false),
            ("/search?q=a*", "GET", "http://a.test/search?q=b", false),
            ("https://pay.test/*", "POST", "https://pay.test/charge", true),
            ("https://pay.test/*", "POST", "https://pay-test/charge", false),
        ] {
            assert_eq!(
                RequestPattern::read(pattern).unwrap().matches(method, url),
                is_matched,
                "{pattern} {url}"
            );
        }
        assert!(RequestPattern::read("api/issues").is_err());
    }
}
