//! The inspector's server: its files, and who may use its API.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::error::InspectorError;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/ui");
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";
/// The actions that change nothing, which alone a GET may ask for.
const READS: [&str; 5] = ["state", "screen", "findings", "report", "scenario"];

/// A request of the API, as `{"action": …, …}`, and the way back.
pub struct Asked(pub Value, pub oneshot::Sender<Result<Value, InspectorError>>);

pub struct Door {
    pub token: String,
    pub requests: mpsc::Sender<Asked>,
}

pub fn router(door: Door) -> Router {
    let door = Arc::new(door);
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/files/{name}", get(async |Path(name): Path<String>| file(&name)))
        .route("/api/{action}", get(read).post(change))
        .route("/report.html", get(report))
        .layer(from_fn_with_state(Arc::clone(&door), admit))
        .with_state(door)
}

/// The server has checked the Host. Origin keeps out any other page, and the token other users of this machine.
async fn admit(
    State(door): State<Arc<Door>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let header = move |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let own_origin = format!("http://{}", header(header::HOST).unwrap_or_default());
    if header(header::ORIGIN).is_some_and(|origin| origin != own_origin) {
        return (StatusCode::FORBIDDEN, "The inspector answers only its own page.").into_response();
    }
    let given = header(header::AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .or(query.get("token").map(String::as_str));
    if !request.uri().path().starts_with("/files/")
        && given.is_none_or(|given| !wmcp_http::is_token(given, &door.token))
    {
        return (StatusCode::UNAUTHORIZED, "Open the whole address that `wmcp ui` printed, with its token.")
            .into_response();
    }
    let mut response = next.run(request).await;
    let always = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(always.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn file(name: &str) -> Response {
    let Some(bytes) = (name == "theme.css")
        .then_some(wmcp_report::THEME.as_bytes())
        .or(FILES.get_file(name).map(|file| file.contents()))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = format!("{}; charset=utf-8", mime_guess::from_path(name).first_or_text_plain());
    ([(header::CONTENT_TYPE, kind.as_str()), (header::CONTENT_SECURITY_POLICY, POLICY)], bytes)
        .into_response()
}

async fn ask(door: &Door, action: &str, fields: serde_json::Map<String, Value>) -> Result<Value, String> {
    let (reply, answer) = oneshot::channel();
    let mut request = Value::Object(fields);
    request["action"] = action.into();
    let _ = door.requests.send(Asked(request, reply)).await;
    answer.await.map_err(|_| "the page was closed".to_owned())?.map_err(|error| error.to_string())
}

fn answered(answer: Result<Value, String>) -> Response {
    answer.map_or_else(
        |error| (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response(),
        |value| Json(value).into_response(),
    )
}

async fn read(
    State(door): State<Arc<Door>>,
    Path(action): Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    if !READS.contains(&action.as_str()) {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    let fields =
        query.into_iter().map(|(name, text)| (name, text.parse::<u64>().map_or(text.into(), Value::from)));
    answered(ask(&door, &action, fields.collect()).await)
}

async fn change(
    State(door): State<Arc<Door>>,
    Path(action): Path<String>,
    Json(fields): Json<serde_json::Map<String, Value>>,
) -> Response {
    answered(ask(&door, &action, fields).await)
}

/// The HTML report has a policy of its own.
async fn report(State(door): State<Arc<Door>>) -> Response {
    match ask(&door, "report", [("format".to_owned(), json!("html"))].into_iter().collect()).await {
        Ok(report) => axum::response::Html(wmcp_types::json::plain(&report["text"])).into_response(),
        Err(error) => (StatusCode::NOT_FOUND, error).into_response(),
    }
}
