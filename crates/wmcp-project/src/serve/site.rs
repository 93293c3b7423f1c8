//! Which file answers a request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use include_dir::Dir;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tower_http::services::ServeDir;

const INDEX: &str = "index.html";

pub enum Files {
    /// `entry` answers client-side routes. It is relative to `root`.
    Folder {
        root: PathBuf,
        entry: String,
    },
    Embedded(&'static Dir<'static>),
}

impl Files {
    /// The media type and the contents. They have no validators, so a browser never keeps an old file.
    async fn open(&self, path: &str) -> Option<(String, Body)> {
        match self {
            Self::Folder { root, .. } => {
                let address = format!("/{}", utf8_percent_encode(path, NON_ALPHANUMERIC));
                let request = Request::get(address).body(Body::empty()).ok()?;
                let mut folder = ServeDir::new(root).append_index_html_on_directories(false);
                let file = folder.try_call(request).await.ok().filter(|file| file.status().is_success())?;
                let kind = file.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.to_owned();
                Some((kind, Body::new(file.into_body())))
            }
            Self::Embedded(folder) => {
                let file = folder.get_file(folder.path().join(path))?;
                Some((
                    mime_guess::from_path(path).first_or_octet_stream().to_string(),
                    file.contents().into(),
                ))
            }
        }
    }

    async fn get(&self, path: &str) -> Option<Response> {
        let (kind, body) = self.open(path).await?;
        let bytes = to_bytes(body, usize::MAX).await.ok()?;
        // Without this, a page that declares no charset is read as Windows-1252.
        let is_utf8 = kind.starts_with("text/") && std::str::from_utf8(&bytes).is_ok();
        let charset = if is_utf8 { "; charset=utf-8" } else { "" };
        Some(([(header::CONTENT_TYPE, format!("{kind}{charset}"))], bytes).into_response())
    }

    fn entry(&self) -> &str {
        match self {
            Self::Folder { entry, .. } => entry,
            Self::Embedded(_) => INDEX,
        }
    }
}

/// A file answers every method, so that a form can be posted to a page.
pub async fn answer(State(files): State<Arc<Files>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let decoded = percent_decode_str(request.uri.path()).decode_utf8_lossy();
    let path = decoded.trim_start_matches('/');
    // Nothing outside the folder, and no dotfile such as `.env`.
    if path.split('/').any(|part| part.starts_with('.') || part.contains(['\\', ':'])) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let index = if path.is_empty() || path.ends_with('/') { INDEX } else { "" };
    if let Some(file) = files.get(&format!("{path}{index}")).await {
        return file;
    }
    if index.is_empty() && files.open(&format!("{path}/{INDEX}")).await.is_some() {
        let folder = request.uri.path().trim_start_matches('/');
        let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Redirect::temporary(&format!("/{folder}/{query}")).into_response();
    }
    let accepted = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let is_route = request.method == Method::GET
        && accepted.is_some_and(|accepted| accepted.contains("text/html"))
        && Path::new(path).extension().is_none();
    if is_route {
        for page in [&format!("{path}.html"), files.entry()] {
            if let Some(file) = files.get(page).await {
                return file;
            }
        }
    }
    (StatusCode::NOT_FOUND, "Not found").into_response()
}
