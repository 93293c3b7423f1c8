//! Standard input and output, and streamable HTTP on loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;
use wmcp_http::{Hosts, Server, is_token, random_token};

use super::stdio::Stdio;
use super::{Handler, message};
use crate::Relay;
use crate::selection::Users;

/// How long requests under way get to end once the client has closed its side.
const LAST_REPLIES: Duration = Duration::from_millis(1500);
const LAST_WRITES: Duration = Duration::from_millis(200);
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
    let ended = CancellationToken::new();
    let handler = Handler::new(relay.own_client());
    let ending = handler.ending.clone();
    let service = match handler.serve(Stdio::open(ended.clone())).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        service => service.map_err(Box::new)?,
    };
    let give_up = async {
        ended.cancelled().await;
        tokio::time::sleep(LAST_REPLIES).await;
        ending.cancel();
        tokio::time::sleep(LAST_WRITES).await;
    };
    tokio::select! {
        _ = service.waiting() => {}
        () = give_up => {}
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
        let sessionless = relay.new_client(Users::Many);
        let shared = Handler { sessionless: Some(Arc::clone(&sessionless)), ..Handler::new(sessionless) };
        let connect = move || Ok(Handler { own: relay.new_client(Users::One), ..shared.clone() });
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        // The server has checked the Host. A page in any browser on this machine has some other origin.
        let config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(message::MAX_BYTES)
            .disable_allowed_hosts()
            .with_allowed_origins([server.origin(), format!("http://localhost:{}", address.port())]);
        let service = StreamableHttpService::new(connect, Arc::new(sessions), config);
        let app = Router::new()
            .route_service("/mcp", service)
            .layer(from_fn(mend_body))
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

/// Reads a message as standard input does. A client shows the body of a refusal.
async fn mend_body(request: Request, next: Next) -> Response {
    if request.method() != Method::POST {
        return next.run(request).await;
    }
    let (mut head, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, message::MAX_BYTES).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, Json(message::refuse_overlong(&[]).pop())).into_response();
    };
    match message::read(&bytes) {
        Ok(message) => {
            head.headers.remove(header::CONTENT_LENGTH);
            next.run(Request::from_parts(head, serde_json::json!(message).to_string().into())).await
        }
        Err(mut refusals) => (StatusCode::BAD_REQUEST, Json(refusals.pop())).into_response(),
    }
}

fn bearer(request: &Request) -> Option<&str> {
    let authorization = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
