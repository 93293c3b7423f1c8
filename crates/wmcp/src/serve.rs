//! Serves a folder or an embedded demo on loopback.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use include_dir::{Dir, include_dir};
use percent_encoding::percent_decode_str;
use tokio::task::JoinHandle;

pub static DEMOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../demo");
const INDEX: &str = "index.html";

pub enum Files {
    /// `entry` answers client-side routes. It is relative to `root`.
    Folder {
        root: PathBuf,
        entry: String,
    },
    Embedded(&'static Dir<'static>),
}

/// Stops when it is dropped.
pub struct Server {
    pub origin: String,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(files: Files) -> io::Result<Self> {
        let server = wmcp_http::Server::on_loopback(0).await?;
        let origin = server.origin();
        let has_ledger = matches!(&files, Files::Embedded(demo) if demo.path() == Path::new("refunds"));
        let mut app = Router::new().fallback(answer).with_state(Arc::new(files));
        if has_ledger {
            app = app.merge(crate::refunds::routes().map_err(io::Error::other)?);
        }
        let task = tokio::spawn(async move {
            let _ = server.serve(app).await;
        });
        Ok(Self { origin, task })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Files {
    async fn read(&self, path: &str) -> Option<Vec<u8>> {
        match self {
            Self::Folder { root, .. } => tokio::fs::read(root.join(path)).await.ok(),
            Self::Embedded(folder) => {
                folder.get_file(folder.path().join(path)).map(|file| file.contents().to_vec())
            }
        }
    }

    fn entry(&self) -> &str {
        match self {
            Self::Folder { entry, .. } => entry,
            Self::Embedded(_) => INDEX,
        }
    }
}

async fn answer(State(files): State<Arc<Files>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let decoded = percent_decode_str(request.uri.path()).decode_utf8_lossy();
    let path = decoded.trim_start_matches('/');
    // Nothing outside the folder, and no dotfile such as `.env`.
    if path.split('/').any(|part| part.starts_with('.') || part.contains(['\\', ':'])) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let file =
        if path.is_empty() || path.ends_with('/') { format!("{path}{INDEX}") } else { path.to_owned() };
    if let Some(body) = files.read(&file).await {
        return file_response(&file, body);
    }
    if files.read(&format!("{path}/{INDEX}")).await.is_some() {
        let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Redirect::temporary(&format!("/{}/{query}", request.uri.path().trim_start_matches('/')))
            .into_response();
    }
    let is_route = request.method == Method::GET
        && header(header::ACCEPT).contains("text/html")
        && Path::new(path).extension().is_none();
    for page in [format!("{path}.html"), files.entry().to_owned()].iter().filter(|_| is_route) {
        if let Some(body) = files.read(page).await {
            return file_response(page, body);
        }
    }
    (StatusCode::NOT_FOUND, "Not found").into_response()
}

fn file_response(path: &str, body: Vec<u8>) -> Response {
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    // Without this, a page that declares no charset is read as Windows-1252.
    let charset =
        if kind.type_() == "text" && std::str::from_utf8(&body).is_ok() { "; charset=utf-8" } else { "" };
    ([(header::CONTENT_TYPE, format!("{kind}{charset}"))], body).into_response()
}
