//! Standard input and output, and streamable HTTP on loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use wmcp_http::{Hosts, Server, is_token, random_token};

use super::Handler;
use crate::Relay;

/// How long requests under way get to end once the client has closed its side.
const LAST_REPLIES: Duration = Duration::from_millis(1500);
/// An agent may rest for a long time between calls.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("the client did not begin as MCP has it: {0}")]
    Handshake(#[from] Box<ServerInitializeError>),
    #[error(
        "{0} is not on loopback, and the relay listens nowhere else. Use a tunnel to reach it from another machine"
    )]
    NotLoopback(SocketAddr),
    #[error("cannot listen on {address}: {source}. Choose another port")]
    Listen { address: SocketAddr, source: std::io::Error },
}

/// Returns when standard input ends.
pub async fn serve_stdio(relay: Arc<Relay>) -> Result<(), ServeError> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let ended = CancellationToken::new();
    let signal = ended.clone();
    let input = InspectReader::new(input, move |read: &[u8]| {
        if read.is_empty() {
            signal.cancel();
        }
    });
    let service = match Handler::new(relay).serve((input, output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        service => service.map_err(Box::new)?,
    };
    tokio::select! {
        _ = service.waiting() => {}
        () = async { ended.cancelled().await; tokio::time::sleep(LAST_REPLIES).await } => {}
    }
    Ok(())
}

pub struct HttpServer {
    server: Server,
    pub address: SocketAddr,
    pub token: String,
}

impl HttpServer {
    /// Without a token, a random one is made.
    pub async fn bind(address: SocketAddr, token: Option<String>) -> Result<Self, ServeError> {
        if !address.ip().is_loopback() {
            return Err(ServeError::NotLoopback(address));
        }
        let server = Server::bind(address, Hosts::Loopback).await;
        let server = server.map_err(|source| ServeError::Listen { address, source })?;
        let token = token.filter(|token| !token.is_empty()).unwrap_or_else(random_token);
        Ok(Self { address: server.address(), server, token })
    }

    pub async fn serve(self, relay: Arc<Relay>) -> Result<(), ServeError> {
        let Self { server, address, token } = self;
        let handler = Handler::new(relay);
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        // The server has checked the Host. A page in any browser on this machine has some other origin.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_allowed_origins([server.origin(), format!("http://localhost:{}", address.port())]);
        let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(sessions), config);
        let app = Router::new()
            .route_service("/mcp", service)
            .layer(from_fn_with_state(Arc::new(token), authorize));
        server.serve(app).await.map_err(|source| ServeError::Listen { address, source })
    }
}

async fn authorize(State(token): State<Arc<String>>, request: Request, next: Next) -> Response {
    if bearer(&request).is_some_and(|given| is_token(given, &token)) {
        return next.run(request).await;
    }
    let remedy = "Send the relay's token as Authorization: Bearer TOKEN";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], remedy).into_response()
}

fn bearer(request: &Request) -> Option<&str> {
    let authorization = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
