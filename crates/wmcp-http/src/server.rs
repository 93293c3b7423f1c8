//! The server behind served targets, the inspector, the collector and the relay.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use wmcp_types::net::is_loopback;

/// The names that a request may have as its `Host`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hosts {
    /// This machine's own, with any port, since a tunnel may change that. A page elsewhere whose name
    /// resolves to loopback is refused.
    Loopback,
    /// For a server that other machines reach, or that stands behind a proxy.
    Any,
}

#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    hosts: Hosts,
}

impl Server {
    /// Port 0 is any free one.
    pub async fn on_loopback(port: u16) -> io::Result<Self> {
        Self::bind((Ipv4Addr::LOCALHOST, port).into(), Hosts::Loopback).await
    }

    pub async fn bind(address: SocketAddr, hosts: Hosts) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener, hosts })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Such as `http://127.0.0.1:8931`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until it is dropped. A handler can extract the peer as `ConnectInfo<SocketAddr>`.
    pub async fn serve(self, app: Router) -> io::Result<()> {
        let app = match self.hosts {
            Hosts::Loopback => app.layer(from_fn(check_host)),
            Hosts::Any => app,
        };
        let listener = self.listener.tap_io(|stream| {
            let _ = stream.set_nodelay(true);
        });
        axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await
    }
}

async fn check_host(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    if host.is_some_and(|host| is_loopback(&format!("http://{host}"))) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Forbidden: Host header is not allowed").into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{body_within, direct_client};

    /// Answers every request with `hello`.
    async fn started(hosts: Hosts) -> String {
        let server = Server::bind((Ipv4Addr::LOCALHOST, 0).into(), hosts).await.unwrap();
        let origin = server.origin();
        tokio::spawn(server.serve(Router::new().fallback(async || "hello")));
        origin
    }

    async fn get(origin: &str, host: &str) -> reqwest::Response {
        let client = direct_client().build().unwrap();
        client.get(origin).header(header::HOST, host).send().await.unwrap()
    }

    #[tokio::test]
    async fn only_a_name_of_this_machine_is_answered() {
        let origin = started(Hosts::Loopback).await;
        for host in ["127.0.0.1:1", "localhost", "app.localhost:8080", "[::1]:2"] {
            assert_eq!(get(&origin, host).await.status(), 200, "{host}");
        }
        for host in ["rebound.test", "localhost.rebound.test:80", "127.0.0.1.test", ""] {
            assert_eq!(get(&origin, host).await.status(), 403, "{host}");
        }
    }

    #[tokio::test]
    async fn a_server_behind_a_proxy_answers_to_any_name() {
        let origin = started(Hosts::Any).await;
        assert_eq!(get(&origin, "shop.test").await.status(), 200);
    }

    #[tokio::test]
    async fn a_body_is_read_up_to_its_limit() {
        let origin = started(Hosts::Loopback).await;
        let read = async |limit| body_within(get(&origin, "localhost").await, limit).await.unwrap();
        assert_eq!(read(5).await.unwrap(), b"hello");
        assert_eq!(read(4).await, None);
    }
}
