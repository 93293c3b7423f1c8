//! A loopback server for the fixtures, which remembers its requests.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use tokio::net::TcpSocket;

#[derive(Clone)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Server {
    pub port: u16,
    received: Arc<Mutex<Vec<Received>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    /// What `answer` leaves is served from the fixtures, or answered with an empty 200.
    pub fn start(answer: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, received) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::new())));
        let (log, answer) = (Arc::clone(&received), Arc::new(answer));
        let handler = move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body =
                String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap_or_default()).into_owned();
            let request = Received {
                method: parts.method.to_string(),
                path: parts.uri.path().into(),
                query: parts.uri.query().unwrap_or_default().into(),
                headers: parts.headers,
                body,
            };
            log.lock().unwrap().push(request.clone());
            answer(&request).unwrap_or_else(|| {
                let kind = mime_guess::from_path(&request.path).first_or_text_plain().to_string();
                (
                    [("content-type", kind)],
                    std::fs::read(crate::support::fixtures().join(&request.path[1..])).unwrap_or_default(),
                )
                    .into_response()
            })
        };
        runtime.spawn(async { axum::serve(listener, Router::new().fallback(handler)).await });
        Self { port, received, _runtime: runtime }
    }

    pub fn plain() -> Self {
        Self::start(|_| None)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn received(&self, path: &str) -> Vec<Received> {
        self.received.lock().unwrap().iter().filter(|request| request.path == path).cloned().collect()
    }
}

/// A port that refuses connections. It is held, so no other test's server can get it.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn hold() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }
}
