//! Carries protocol messages over a pair of pipes or a WebSocket.

use std::error::Error;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use url::Url;

use crate::BrowserError;
use crate::cdp::{Connection, text};

/// NUL-terminated messages, as `--remote-debugging-pipe` has them. Closing the connection closes `commands`.
pub(crate) fn over_pipes(
    mut commands: impl AsyncWrite + Unpin + Send + 'static,
    replies: impl AsyncRead + Unpin + Send + 'static,
) -> Connection {
    let (connection, mut outgoing) = Connection::new();
    tokio::spawn(async move {
        while let Some(mut message) = outgoing.recv().await {
            message.push('\0');
            if commands.write_all(message.as_bytes()).await.is_err() {
                break;
            }
        }
    });
    let receiver = connection.clone();
    tokio::spawn(async move {
        let mut messages = BufReader::with_capacity(1 << 16, replies).split(0);
        while let Ok(Some(message)) = messages.next_segment().await {
            receiver.receive(&String::from_utf8_lossy(&message));
        }
        receiver.close("it exited");
    });
    connection
}

/// Attaches to `http://host:port`, `host:port` or a `ws://` endpoint.
pub(crate) async fn over_websocket(
    address: &str,
    headers: &[(String, String)],
    deadline: Duration,
) -> Result<Connection, BrowserError> {
    let full = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    // The rest of the URL may hold a key.
    let shown = wmcp_types::net::origin_of(&full).unwrap_or_else(|| "the given address".into());
    let failed = |cause: String| BrowserError::Attach { address: shown.clone(), cause };
    let open = async {
        let header = |(name, value): &(String, String)| Ok((name.parse()?, value.parse()?));
        let headers: HeaderMap =
            headers.iter().map(header).collect::<Result<_, Box<dyn Error + Send + Sync>>>()?;
        let mut request =
            find_endpoint(Url::parse(&full)?, headers.clone()).await?.as_str().into_client_request()?;
        request.headers_mut().extend(headers);
        let unlimited = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let (socket, _) =
            tokio_tungstenite::connect_async_with_config(request, Some(unlimited), true).await?;
        Ok::<_, Box<dyn Error + Send + Sync>>(socket)
    };
    let socket = tokio::time::timeout(deadline, open)
        .await
        .map_err(|_| failed("it did not answer".into()))?
        .map_err(|error| failed(wmcp_http::root_cause(error.as_ref())))?;

    let (mut sink, mut stream) = socket.split();
    let (connection, mut outgoing) = Connection::new();
    tokio::spawn(async move {
        while let Some(message) = outgoing.recv().await {
            if sink.send(Message::text(message)).await.is_err() {
                break;
            }
        }
        let _ = sink.close().await;
    });
    let receiver = connection.clone();
    tokio::spawn(async move {
        while let Some(Ok(message)) = stream.next().await {
            if let Message::Text(message) = message {
                receiver.receive(&message);
            }
        }
        receiver.close("it closed the socket");
    });
    Ok(connection)
}

async fn find_endpoint(address: Url, headers: HeaderMap) -> Result<Url, Box<dyn Error + Send + Sync>> {
    if address.scheme().starts_with("ws") {
        return Ok(address);
    }
    let mut version_url = address.clone();
    version_url.set_path(&format!("{}/json/version", address.path().trim_end_matches('/')));
    // The WebSocket goes through no proxy, so neither does this.
    let client = wmcp_http::direct_client()
        .default_headers(headers)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let version: Value = client
        .get(version_url)
        .send()
        .await
        .and_then(|reply| reply.error_for_status())
        .map_err(|error| error.without_url())?
        .json()
        .await
        .map_err(|_| "it is not a DevTools endpoint")?;
    let mut endpoint =
        Url::parse(text(&version, "webSocketDebuggerUrl")).map_err(|_| "it is not a DevTools endpoint")?;
    // Behind a tunnel or in a container, the browser does not know the address that reaches it.
    endpoint.set_host(address.host_str())?;
    let _ = endpoint.set_scheme(if address.scheme() == "https" { "wss" } else { "ws" });
    let _ = endpoint.set_port(address.port());
    if endpoint.query().is_none() {
        endpoint.set_query(address.query());
    }
    Ok(endpoint)
}
