//! The `sent` tier: non-GET requests and WebSocket frames.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;
use wmcp_schema::regex;
use wmcp_types::json::{leaves, plain};
use wmcp_types::net::without_query;
use wmcp_types::recording::Request;
use wmcp_types::{Delivery, Tier};

use super::change::Change;
use super::input::InputValues;
use super::noise::Noise;
use super::place::{Endpoint, Place};
use crate::credentials::hide_secret_fields;

#[derive(Default)]
pub(super) struct Sent {
    pub changes: Vec<Change>,
    /// The first blocked request that the call's outcome may depend on.
    pub held_back: Option<Endpoint>,
    /// The writes that a server said it had carried out.
    pub confirmed: Vec<Endpoint>,
}

pub(super) fn changes(requests: &[Request], input: &InputValues<'_>, noise: &Noise) -> Sent {
    let mut sent = Sent::default();
    for request in requests.iter().filter(|request| !noise.ignores_request(request)) {
        let body = parsed_body(&request.body);
        let is_analytics = is_analytics(request);
        let is_noise = request.background || noise.repeats(request);
        // A queue that an older timer flushes can still be carrying the call's work.
        if is_noise && (is_analytics || !input.in_text(&plain(&body))) {
            continue;
        }
        let holds_input = carries(request, &body, input);
        // A call with no input has no values to carry, so what it sends is its write.
        let is_own = input.is_empty() || request.too_large || request.ack_dropped;
        let write = !is_analytics && (holds_input || (is_own && !request.beacon));
        let endpoint =
            Endpoint { method: request.method.clone(), address: without_query(&request.url).into() };
        // Nothing can wait for a beacon's answer, so only a beacon that is the write matters.
        if request.blocked && (write || (!request.beacon && (holds_input || !is_analytics))) {
            sent.held_back.get_or_insert(endpoint.clone());
        }
        let delivery = delivery_of(request);
        if write && delivery == Delivery::Accepted && is_confirmed(request) {
            sent.confirmed.push(endpoint.clone());
        }
        let after = json!({"status": request.status, "body": hide_secret_fields(body)});
        let change = Change::new(Tier::Sent, Place::Request(endpoint), Value::Null, after);
        sent.changes.push(Change { holds_input, write, delivery: Some(delivery), ..change });
    }
    sent
}

/// Whether it is neither analytics, nor a query, nor a step of signing in.
pub(super) fn may_write(request: &Request) -> bool {
    let is_query = regex!(r#""query"\s*:\s*"\s*(query\b|\{)"#).is_match(&request.body);
    let renews_login =
        regex!(r"(?i)/(token|[cx]srf[\w-]*|refresh|nonce)/?$").is_match(without_query(&request.url));
    !(request.beacon || is_analytics(request) || is_query || renews_login)
}

fn delivery_of(request: &Request) -> Delivery {
    match request.status {
        _ if request.blocked => Delivery::Blocked,
        _ if request.ack_dropped => Delivery::AckDropped,
        Some(400..) => Delivery::Rejected,
        _ if is_turned_down(&request.answer) => Delivery::Rejected,
        None if request.method != "WS" => Delivery::Unanswered,
        _ if request.too_large && request.answer.is_empty() && !is_confirmed(request) => Delivery::Unanswered,
        _ => Delivery::Accepted,
    }
}

/// HTTP 200 alone says little, since forms and validators answer with it whatever they found.
fn is_confirmed(request: &Request) -> bool {
    matches!(request.status, Some(201 | 202 | 204))
        || success_flag(&serde_json::from_str(&request.answer).unwrap_or_default()) == Some(true)
}

fn success_flag(answer: &Value) -> Option<bool> {
    ["ok", "success"].iter().find_map(|field| answer[field].as_bool())
}

/// GraphQL, JSON-RPC and many others say no with HTTP 200.
fn is_turned_down(answer: &str) -> bool {
    let answer: Value = serde_json::from_str(answer).unwrap_or_default();
    let is_set = |value: &Value| !matches!(plain(value).as_str(), "null" | "false" | "0" | "" | "[]" | "{}");
    let has_result = ["data", "result"]
        .iter()
        .any(|field| leaves(&answer[field]).iter().any(|(_, value)| !value.is_null()));
    success_flag(&answer)
        .map_or((is_set(&answer["error"]) || is_set(&answer["errors"])) && !has_result, |flag| !flag)
}

pub(super) fn is_analytics(request: &Request) -> bool {
    let address = without_query(&request.url).to_lowercase();
    let anywhere = regex!(
        r"analytics|telemetry|beacon|sentry|posthog|mixpanel|amplitude|doubleclick|plausible|matomo|datadog|[/.](collect|metrics|vitals|rum|pixel|heartbeat)\b"
    );
    let names_event = regex!(r#""event(_?[nN]ame)?"\s*:\s*""#).is_match(&request.body);
    // These could be an application's own endpoints, unless they get beacons or named events.
    anywhere.is_match(&address)
        || ((request.beacon || names_event)
            && regex!(r"/(track(ing)?|events?|logs?|stats|ping|[a-z])/?$").is_match(&address))
}

/// JSON as a value, a form's fields as an object, anything else as text.
fn parsed_body(body: &str) -> Value {
    let parts = regex!(r#"name="([^"]*)"\r\n\r\n([^\r]*)"#);
    match serde_json::from_str(body) {
        Ok(value) => value,
        Err(_) if body.is_empty() => Value::Null,
        Err(_) if regex!(r"^[\w.%\[\]-]+=\S*$").is_match(body) => {
            url::form_urlencoded::parse(body.as_bytes()).collect()
        }
        Err(_) if body.starts_with("--") => {
            parts.captures_iter(body).map(|part| (part[1].to_owned(), part[2].to_owned())).collect()
        }
        Err(_) => body.into(),
    }
}

fn carries(request: &Request, body: &Value, input: &InputValues<'_>) -> bool {
    let in_body = leaves(body)
        .into_iter()
        .any(|(name, value)| input.in_field(name, value) || input.equals(&plain(value)));
    in_body || url_carries(&request.url, input)
}

pub(super) fn url_carries(url: &str, input: &InputValues<'_>) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let mut segments = url.path_segments().into_iter().flatten();
        url.query_pairs().any(|(_, value)| input.equals(&value))
            || segments.any(|segment| input.equals(&percent_decode_str(segment).decode_utf8_lossy()))
    })
}
