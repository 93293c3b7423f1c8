//! Decides on paused requests: blocks writes, adds login headers, and serves a blank page on any origin.

use serde_json::{Value, json};
use wmcp_types::net::{OriginPattern, is_allowed, is_loopback, origin_of};

use crate::BrowserOptions;
use crate::cdp::{Session, text};

/// A path that gives an empty document, for reaching an origin's storage without running its scripts.
pub(crate) const BLANK_PATH: &str = "/.well-known/wmcp-blank";

#[derive(Debug, Clone, Default)]
pub(crate) struct Interception {
    pub block_writes: bool,
    /// Fail documents from any other origin. Empty for none.
    pub allowed_origins: Vec<OriginPattern>,
    /// Fail every request that leaves loopback.
    pub offline: bool,
    pub serve_blank: bool,
    /// Pause every request, for the page to decide on.
    pub sealed: bool,
    pub headers: Vec<(String, String)>,
    /// The only origin that receives `headers`.
    pub header_origin: String,
}

/// Whether the consent rules stop this request.
pub(crate) fn is_remote_write(method: &str, url: &str) -> bool {
    !matches!(method, "GET" | "HEAD") && url.starts_with("http") && !is_loopback(url)
}

impl Interception {
    /// What the browser's options forbid.
    pub fn guard(options: &BrowserOptions) -> Self {
        Self {
            block_writes: options.block_remote_writes,
            allowed_origins: options.allowed_origins.clone(),
            ..Self::default()
        }
    }

    /// The parameters of `Fetch.enable`, if anything is to be intercepted.
    pub fn patterns(&self) -> Option<Value> {
        let patterns = [
            (
                self.block_writes || self.offline || self.sealed || !self.headers.is_empty(),
                json!({"urlPattern": "*"}),
            ),
            (self.serve_blank, json!({"urlPattern": format!("*{BLANK_PATH}")})),
            (!self.allowed_origins.is_empty(), json!({"resourceType": "Document"})),
        ];
        let wanted: Vec<Value> =
            patterns.into_iter().filter(|(wanted, _)| *wanted).map(|(_, pattern)| pattern).collect();
        (!wanted.is_empty()).then(|| json!({"patterns": wanted}))
    }

    pub fn decide(&self, session: &Session, paused: &Value) {
        let (id, request) = (&paused["requestId"], &paused["request"]);
        let url = text(request, "url");
        let is_barred = paused["resourceType"] == "Document"
            && url.starts_with("http")
            && !is_allowed(&self.allowed_origins, url);
        if is_barred || (self.block_writes && is_remote_write(text(request, "method"), url)) {
            session.post("Fetch.failRequest", json!({"requestId": id, "errorReason": "BlockedByClient"}));
        } else if self.serve_blank && url.ends_with(BLANK_PATH) {
            let headers = [json!({"name": "Content-Type", "value": "text/html"})];
            session.post(
                "Fetch.fulfillRequest",
                json!({"requestId": id, "responseCode": 200, "responseHeaders": headers, "body": ""}),
            );
        } else if self.offline && url.starts_with("http") && !is_loopback(url) {
            session.post("Fetch.failRequest", json!({"requestId": id, "errorReason": "NameNotResolved"}));
        } else if !self.headers.is_empty() && self.receives_headers(url) {
            let own = request["headers"].as_object().into_iter().flatten();
            let kept =
                own.filter(|(name, _)| !self.headers.iter().any(|(ours, _)| ours.eq_ignore_ascii_case(name)));
            let headers: Vec<Value> = kept
                .map(|(name, value)| json!({"name": name, "value": value}))
                .chain(self.headers.iter().map(|(name, value)| json!({"name": name, "value": value})))
                .collect();
            session.post("Fetch.continueRequest", json!({"requestId": id, "headers": headers}));
        } else {
            session.post("Fetch.continueRequest", json!({"requestId": id}));
        }
    }

    /// The target's origin does, and so does its upgrade to https.
    fn receives_headers(&self, url: &str) -> bool {
        origin_of(url).is_some_and(|origin| {
            origin == self.header_origin || origin == self.header_origin.replacen("http:", "https:", 1)
        })
    }
}
