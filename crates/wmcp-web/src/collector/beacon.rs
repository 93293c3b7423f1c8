//! What a page reports of one call. Only these fields are kept, and each only in its own form.

use serde_json::{Value, json};
use wmcp_schema::regex;
use wmcp_store::{Event, PAGE_CALL};
use wmcp_types::json::plain;
use wmcp_types::net::without_query;
use wmcp_types::text::{clip, is_hidden};

const OUTCOMES: [&str; 7] =
    ["ok", "error", "refused", "needs_input", "cancelled_by_user", "aborted", "threw"];
const LONGEST_PATH: usize = 200;
const LONGEST_CALL_MS: f64 = 86_400_000.0;

#[derive(Debug, thiserror::Error)]
pub enum BadBeacon {
    #[error("the body is not JSON")]
    NotJson,
    #[error("`{0}` must be {1}")]
    Field(&'static str, &'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Beacon {
    pub origin: String,
    pub tool: String,
    pub path: String,
    pub duration_ms: f64,
    pub outcome: &'static str,
    pub code: Option<String>,
}

impl Beacon {
    /// One record, or a list of them.
    pub fn read_all(origin: &str, body: &[u8]) -> Result<Vec<Self>, BadBeacon> {
        let sent: Value = serde_json::from_slice(body).map_err(|_| BadBeacon::NotJson)?;
        sent.as_array()
            .map_or(std::slice::from_ref(&sent), Vec::as_slice)
            .iter()
            .map(|record| Self::read(origin, record))
            .collect()
    }

    fn read(origin: &str, record: &Value) -> Result<Self, BadBeacon> {
        let tool = record["tool"].as_str().filter(|name| regex!(r"^[A-Za-z0-9_.-]{1,128}$").is_match(name));
        let outcome = OUTCOMES.into_iter().find(|outcome| record["outcome"] == *outcome);
        let duration =
            record["durationMs"].as_f64().filter(|duration| (0.0..=LONGEST_CALL_MS).contains(duration));
        let path = record["path"]
            .as_str()
            .map(without_query)
            .filter(|path| path.starts_with('/') && !path.contains(is_hidden));
        let code = Some(&record["code"]).filter(|code| code.is_string() || code.is_number()).map(plain);
        Ok(Self {
            origin: origin.into(),
            tool: tool.ok_or(BadBeacon::Field("tool", "a tool's name"))?.into(),
            path: clip(path.unwrap_or("/"), LONGEST_PATH),
            duration_ms: duration
                .ok_or(BadBeacon::Field("durationMs", "a number of milliseconds, up to a day"))?,
            outcome: outcome.ok_or(BadBeacon::Field(
                "outcome",
                "ok, error, refused, needs_input, cancelled_by_user, aborted or threw",
            ))?,
            code: code.filter(|code| regex!(r"^[A-Za-z0-9_.-]{1,64}$").is_match(code)),
        })
    }

    pub fn event(&self) -> Event {
        Event {
            kind: PAGE_CALL,
            url: Some(format!("{}{}", self.origin, self.path)),
            tool_name: Some(self.tool.clone()),
            latency_ms: self.duration_ms,
            error: (self.outcome != "ok").then_some(self.outcome),
            metadata: self.code.as_ref().map(|code| json!({"code": code})),
            ..Event::default()
        }
    }
}
