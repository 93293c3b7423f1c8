//! The server behind `wmcp collect`. Whatever reaches it is untrusted, its `Origin` included.

mod beacon;
mod limit;
mod otlp;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use wmcp_http::Server;
use wmcp_store::Telemetry;
use wmcp_types::net::{OriginPattern, is_allowed, is_loopback, origin_of};

use self::beacon::Beacon;
pub use self::limit::RateLimit;
pub use self::otlp::Forwarder;

const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub struct Collector {
    /// With none, only pages on loopback may report.
    pub origins: Vec<OriginPattern>,
    pub max_body: usize,
    /// A proxy stands in front, so the sender is the last address in `X-Forwarded-For`.
    pub behind_proxy: bool,
    pub limit: Mutex<RateLimit>,
    pub telemetry: Mutex<Telemetry>,
    pub forwarder: Option<otlp::Queue>,
}

type Refusal = (StatusCode, String);

impl Collector {
    pub async fn serve(self, server: Server) -> std::io::Result<()> {
        let app = Router::new().fallback(answer).with_state(Arc::new(self));
        server.serve(app).await
    }

    fn allowed_origin(&self, headers: &HeaderMap) -> Option<String> {
        let origin = origin_of(headers.get(header::ORIGIN)?.to_str().ok()?)?;
        (if self.origins.is_empty() { is_loopback(&origin) } else { is_allowed(&self.origins, &origin) })
            .then_some(origin)
    }

    async fn receive(
        self: Arc<Self>,
        origin: String,
        peer: SocketAddr,
        request: Request,
    ) -> Result<(), Refusal> {
        let sender =
            self.behind_proxy.then(|| forwarded_for(request.headers())).flatten().unwrap_or(peer.ip());
        let admit = |count| match self.limit.lock().unwrap_or_else(PoisonError::into_inner).admits(
            sender,
            count,
            Instant::now(),
        ) {
            true => Ok(()),
            false => Err((
                StatusCode::TOO_MANY_REQUESTS,
                "too many records from this address; --rate allows more".to_owned(),
            )),
        };
        admit(1)?;
        let body =
            tokio::time::timeout(BODY_DEADLINE, axum::body::to_bytes(request.into_body(), self.max_body))
                .await
                .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body did not arrive".to_owned()))?
                .map_err(|_| {
                    (
                        StatusCode::PAYLOAD_TOO_LARGE,
                        format!("the body is larger than {} bytes", self.max_body),
                    )
                })?;
        let beacons =
            Beacon::read_all(&origin, &body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        admit(beacons.len().saturating_sub(1))?;
        self.forwarder.iter().for_each(|queue| beacons.iter().for_each(|beacon| queue.push(beacon)));
        let store = move || {
            let telemetry = self.telemetry.lock().unwrap_or_else(PoisonError::into_inner);
            beacons
                .iter()
                .try_for_each(|beacon| telemetry.record(&beacon.event()))
                .map_err(|error| error.to_string())
        };
        tokio::task::spawn_blocking(store).await.unwrap_or_else(|error| Err(error.to_string())).map_err(
            |cause| {
                crate::output::note(&wmcp_report::terminal::error(&cause));
                (StatusCode::SERVICE_UNAVAILABLE, "the record could not be stored".into())
            },
        )
    }
}

/// The last address is the one that the proxy added. A sender can write any before it.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let last_line = headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    last_line.rsplit(',').next()?.trim().parse().ok()
}

async fn answer(
    State(collector): State<Arc<Collector>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    if request.method() == Method::GET && request.uri().path() == "/healthz" {
        return StatusCode::NO_CONTENT.into_response();
    }
    if !matches!(*request.method(), Method::POST | Method::OPTIONS) {
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST, OPTIONS")]).into_response();
    }
    let Some(origin) = collector.allowed_origin(request.headers()) else {
        return (StatusCode::FORBIDDEN, "the request has no Origin that --allow-origin names")
            .into_response();
    };
    let allowed = HeaderValue::from_str(&origin).unwrap_or(HeaderValue::from_static("null"));
    let received = if request.method() == Method::POST {
        collector.receive(origin, peer, request).await
    } else {
        Ok(())
    };
    let cors = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, allowed),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("content-type")),
        // A beacon always has credentials. None is read here.
        (header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true")),
        (header::VARY, HeaderValue::from_static("origin")),
    ];
    (cors, received.map(|()| StatusCode::NO_CONTENT)).into_response()
}
