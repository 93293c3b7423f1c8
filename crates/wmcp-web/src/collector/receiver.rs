//! Takes the records in. Whatever reaches it is untrusted, its `Origin` included.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Bytes, to_bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use wmcp_store::{StoreError, Telemetry};
use wmcp_types::net::{is_allowed, is_loopback, origin_of};

use super::beacon::Beacon;
use super::limit::RateLimit;
use super::otlp::Queue;
use super::{CollectorOptions, Event};

const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub struct Receiver {
    options: CollectorOptions,
    limit: Mutex<RateLimit>,
    telemetry: Mutex<Telemetry>,
    spans: Option<Queue>,
    listener: fn(Event),
}

type Refusal = (StatusCode, String);

impl Receiver {
    pub fn new(
        options: CollectorOptions,
        telemetry: Telemetry,
        spans: Option<Queue>,
        listener: fn(Event),
    ) -> Self {
        let limit = Mutex::new(RateLimit::new(options.rate));
        Self { options, limit, telemetry: Mutex::new(telemetry), spans, listener }
    }

    pub fn router(self) -> Router {
        Router::new().fallback(answer).with_state(Arc::new(self))
    }

    fn allowed_origin(&self, headers: &HeaderMap) -> Option<String> {
        let origin = origin_of(headers.get(header::ORIGIN)?.to_str().ok()?)?;
        let patterns = &self.options.origins;
        let may_report =
            if patterns.is_empty() { is_loopback(&origin) } else { is_allowed(patterns, &origin) };
        may_report.then_some(origin)
    }

    async fn receive(
        self: Arc<Self>,
        origin: String,
        peer: SocketAddr,
        request: Request,
    ) -> Result<(), Refusal> {
        let forwarded = forwarded_for(request.headers()).filter(|_| self.options.behind_proxy);
        let sender = forwarded.unwrap_or(peer.ip());
        self.admit(sender, 1)?;
        let body = self.body_of(request).await?;
        let beacons =
            Beacon::read_all(&origin, &body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        self.admit(sender, beacons.len().saturating_sub(1))?;
        if let Some(spans) = &self.spans {
            for beacon in &beacons {
                spans.push(beacon);
            }
        }
        let listener = self.listener;
        let cause = match tokio::task::spawn_blocking(move || self.store(&beacons)).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => panic.to_string(),
        };
        listener(Event::NotStored { cause });
        Err((StatusCode::SERVICE_UNAVAILABLE, "the record could not be stored".into()))
    }

    fn admit(&self, sender: IpAddr, records: usize) -> Result<(), Refusal> {
        let mut limit = self.limit.lock().unwrap_or_else(PoisonError::into_inner);
        if limit.admits(sender, records, Instant::now()) {
            return Ok(());
        }
        Err((StatusCode::TOO_MANY_REQUESTS, "too many records from this address; --rate allows more".into()))
    }

    async fn body_of(&self, request: Request) -> Result<Bytes, Refusal> {
        let limit = self.options.max_body;
        match tokio::time::timeout(BODY_DEADLINE, to_bytes(request.into_body(), limit)).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(_)) => {
                Err((StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {limit} bytes")))
            }
            Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the body did not arrive".into())),
        }
    }

    fn store(&self, beacons: &[Beacon]) -> Result<(), StoreError> {
        let telemetry = self.telemetry.lock().unwrap_or_else(PoisonError::into_inner);
        for beacon in beacons {
            telemetry.record(&beacon.event())?;
        }
        Ok(())
    }
}

/// The last address is the one that the proxy added. A sender can write any before it.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let last_line = headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    last_line.rsplit(',').next()?.trim().parse().ok()
}

async fn answer(
    State(receiver): State<Arc<Receiver>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    if request.method() == Method::GET && request.uri().path() == "/healthz" {
        return StatusCode::NO_CONTENT.into_response();
    }
    if !matches!(*request.method(), Method::POST | Method::OPTIONS) {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST, OPTIONS")]).into_response();
    }
    let Some(origin) = receiver.allowed_origin(request.headers()) else {
        return (StatusCode::FORBIDDEN, "the request has no Origin that --allow-origin names")
            .into_response();
    };
    let allowed = HeaderValue::from_str(&origin).unwrap_or(HeaderValue::from_static("null"));
    let received =
        if request.method() == Method::POST { receiver.receive(origin, peer, request).await } else { Ok(()) };
    let cors = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, allowed),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("content-type")),
        // A beacon always has credentials. None is read here.
        (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true")),
        (header::VARY, HeaderValue::from_static("origin")),
    ];
    (cors, received.map(|()| StatusCode::NO_CONTENT)).into_response()
}
