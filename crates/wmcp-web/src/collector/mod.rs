//! The collector of the records that pages send through wmcp-kit.

mod beacon;
mod limit;
mod otlp;
mod receiver;

use std::io;
use std::net::SocketAddr;

use url::Url;
use wmcp_http::{Hosts, Server};
use wmcp_store::Telemetry;
use wmcp_types::net::OriginPattern;

use self::otlp::Forwarder;
use self::receiver::Receiver;

#[derive(Debug, Clone)]
pub struct CollectorOptions {
    pub address: SocketAddr,
    /// With none, only pages on loopback may report.
    pub origins: Vec<OriginPattern>,
    /// In bytes.
    pub max_body: usize,
    /// How many records one address may send in a minute.
    pub rate: usize,
    /// A proxy stands in front, so the sender is the last address in `X-Forwarded-For`.
    pub behind_proxy: bool,
    /// The OpenTelemetry collector that gets each call as a span.
    pub otlp: Option<Url>,
}

/// Trouble after which the collector goes on.
#[derive(Debug)]
pub enum Event {
    NotStored {
        cause: String,
    },
    /// `cause` says what the OTLP collector did. The database has the calls.
    SpansLost {
        count: usize,
        cause: String,
    },
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CollectorError {
    #[error("--listen {address}: {source}. Choose another address")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("--otlp: it is no http or https URL. Write it like http://localhost:4318")]
    OtlpUrl,
    /// It does not repeat a header, which may hold a key.
    #[error("{}: it is not a list of headers. Write it like name=value,other=value", otlp::HEADERS)]
    OtlpHeaders,
    #[error("cannot start: {0}")]
    Client(reqwest::Error),
    #[error("cannot serve on loopback: {0}")]
    Serve(io::Error),
}

impl CollectorError {
    /// A short, stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Listen { .. } | Self::OtlpUrl | Self::OtlpHeaders => "bad-input",
            Self::Client(_) | Self::Serve(_) => "system",
        }
    }
}

pub struct Collector {
    server: Server,
    receiver: Receiver,
    forwarder: Option<Forwarder>,
}

impl Collector {
    pub async fn bind(
        options: CollectorOptions,
        telemetry: Telemetry,
        listener: fn(Event),
    ) -> Result<Self, CollectorError> {
        let forwarding = options.otlp.clone().map(|url| Forwarder::new(url, listener));
        let (forwarder, spans) = forwarding.transpose()?.unzip();
        let address = options.address;
        // Pages reach it by a public name, through a proxy or at an address off loopback.
        let server = Server::bind(address, Hosts::Any).await;
        let server = server.map_err(|source| CollectorError::Listen { address, source })?;
        Ok(Self { server, receiver: Receiver::new(options, telemetry, spans, listener), forwarder })
    }

    pub fn url(&self) -> String {
        format!("{}/", self.server.origin())
    }

    /// Serves until `stop` returns, and then forwards what is waiting.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), CollectorError> {
        let Self { server, receiver, mut forwarder } = self;
        let forward = async {
            match &mut forwarder {
                Some(forwarder) => forwarder.run().await,
                None => std::future::pending().await,
            }
        };
        let served = tokio::select! {
            biased;
            () = stop => Ok(()),
            served = server.serve(receiver.router()) => served,
            () = forward => Ok(()),
        };
        if let Some(forwarder) = &mut forwarder {
            forwarder.flush().await;
        }
        served.map_err(CollectorError::Serve)
    }
}
