//! Forwards each call as a span, in the JSON encoding of OTLP over HTTP.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use url::Url;

use super::beacon::Beacon;
use super::{CollectorError, Event};

const QUEUE: usize = 10_000;
const BATCH: usize = 512;
const GATHER: Duration = Duration::from_millis(200);
const ATTEMPTS: u32 = 5;
/// A `Retry-After` is heeded up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const DEADLINE: Duration = Duration::from_secs(10);
pub const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

pub struct Queue(mpsc::Sender<Value>);

pub struct Forwarder {
    url: Url,
    client: reqwest::Client,
    spans: mpsc::Receiver<Value>,
    /// Taken from the queue, and not yet delivered.
    batch: Vec<Value>,
    listener: fn(Event),
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

impl Queue {
    /// When the queue is full the span is dropped. The database has the call all the same.
    pub fn push(&self, beacon: &Beacon) {
        let end = jiff::Timestamp::now().as_nanosecond();
        let id = || uuid::Uuid::new_v4().simple().to_string();
        let is_fault = matches!(beacon.outcome, "error" | "threw");
        let mut attributes = vec![
            attribute("gen_ai.operation.name", "execute_tool"),
            attribute("gen_ai.tool.name", &beacon.tool),
            attribute("webmcp.origin", &beacon.origin),
            attribute("url.path", &beacon.path),
            attribute("webmcp.outcome", beacon.outcome),
        ];
        attributes.extend(beacon.code.iter().map(|code| attribute("webmcp.code", code)));
        let _ = self.0.try_send(json!({
            "traceId": id(),
            "spanId": id()[16..],
            "name": format!("execute_tool {}", beacon.tool),
            "kind": KIND_INTERNAL,
            "startTimeUnixNano": (end - (beacon.duration_ms * 1e6) as i128).to_string(),
            "endTimeUnixNano": end.to_string(),
            "attributes": attributes,
            "status": if is_fault { json!({"code": STATUS_ERROR}) } else { json!({}) },
        }));
    }
}

impl Forwarder {
    /// `/v1/traces` is added to a URL that does not end in it.
    pub fn new(mut url: Url, listener: fn(Event)) -> Result<(Self, Queue), CollectorError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(CollectorError::OtlpUrl);
        }
        let base = url.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
        url.set_path(&format!("{base}/v1/traces"));
        let client = wmcp_http::client_for(url.as_str(), DEADLINE).default_headers(headers()?);
        let client = client.build().map_err(CollectorError::Client)?;
        let (sender, spans) = mpsc::channel(QUEUE);
        Ok((Self { url, client, spans, batch: Vec::new(), listener }, Queue(sender)))
    }

    pub async fn run(&mut self) {
        while self.spans.recv_many(&mut self.batch, 1).await > 0 {
            tokio::time::sleep(GATHER).await;
            self.deliver(ATTEMPTS).await;
        }
    }

    /// One last try for what is waiting.
    pub async fn flush(&mut self) {
        while !(self.batch.is_empty() && self.spans.is_empty()) && self.deliver(1).await {}
    }

    async fn deliver(&mut self, attempts: u32) -> bool {
        self.batch.extend(std::iter::from_fn(|| self.spans.try_recv().ok()).take(BATCH));
        let scope = json!({"name": "wmcp", "version": env!("CARGO_PKG_VERSION")});
        let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or("wmcp".into());
        let resource = json!({"attributes": [attribute("service.name", &service)]});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": self.batch}]}]});
        let mut attempt = 1;
        let failure = loop {
            let answer = self.client.post(self.url.clone()).json(&body).send().await;
            let asked = answer.as_ref().ok().and_then(|answer| wmcp_http::asked_pause(answer.headers()));
            let (cause, may_pass) = match answer.map(|answer| answer.status()) {
                Ok(status) if status.is_success() => break None,
                Ok(status) => {
                    (format!("answered with HTTP {status}"), matches!(status.as_u16(), 429 | 502..=504))
                }
                Err(_) => ("cannot be reached".into(), true),
            };
            if !may_pass || attempt == attempts {
                break Some(cause);
            }
            tokio::time::sleep(asked.unwrap_or(Duration::from_millis(250 << attempt)).min(LONGEST_PAUSE))
                .await;
            attempt += 1;
        };
        let count = std::mem::take(&mut self.batch).len();
        let Some(cause) = failure else { return true };
        (self.listener)(Event::SpansLost { count, cause });
        false
    }
}

fn headers() -> Result<HeaderMap, CollectorError> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = HeaderValue::from_bytes(&percent_decode_str(value.trim()).collect::<Vec<u8>>()).ok()?;
        Some((HeaderName::from_bytes(name.trim().as_bytes()).ok()?, value))
    };
    let given = std::env::var(HEADERS).unwrap_or_default();
    let pairs = given.split(',').filter(|pair| !pair.trim().is_empty()).map(header);
    pairs.collect::<Option<_>>().ok_or(CollectorError::OtlpHeaders)
}
