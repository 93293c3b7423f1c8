//! The server of `demo:refunds`: a SQLite ledger with two lanes, one of which honours the request id.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Deserialize;
use serde_json::{Value, json};

const SCHEMA: &str = "
    CREATE TABLE trial (id INTEGER PRIMARY KEY, approved_payment TEXT, approved_cents INTEGER);
    CREATE TABLE refund (id INTEGER PRIMARY KEY, trial INTEGER NOT NULL, lane TEXT NOT NULL, request_id TEXT NOT NULL, cents INTEGER NOT NULL);
    CREATE UNIQUE INDEX once_per_request ON refund (trial, request_id) WHERE lane = 'protected';";
/// Named as a session's is, since that is all it holds.
const COOKIE: &str = "session";

#[derive(Clone)]
struct Ledger(Arc<Mutex<Connection>>);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("No comparison is staged. Call stage_comparison.")]
    NotStaged,
    #[error("The person has not approved this exact payment. Ask them to press Approve.")]
    NotApproved,
    #[error("The ledger failed: {0}")]
    Ledger(#[from] rusqlite::Error),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::NotStaged => StatusCode::CONFLICT,
            Self::NotApproved => StatusCode::FORBIDDEN,
            Self::Ledger(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(json!({"error": self.to_string()}))).into_response()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payment {
    payment_id: String,
    amount_cents: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Refund {
    lane: String,
    request_id: String,
    #[serde(flatten)]
    payment: Payment,
}

pub fn routes() -> rusqlite::Result<Router> {
    let connection = Connection::open_in_memory()?;
    connection.execute_batch(SCHEMA)?;
    Ok(Router::new()
        .route("/api/trials", post(stage))
        .route("/api/approval", post(approve))
        .route("/api/refunds", post(refund))
        .route("/api/ledger", get(read))
        .with_state(Ledger(Arc::new(Mutex::new(connection)))))
}

impl Ledger {
    fn open(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn trial_of(headers: &HeaderMap) -> Result<i64, Refusal> {
    let cookies = headers.get(header::COOKIE).and_then(|cookies| cookies.to_str().ok()).unwrap_or_default();
    cookies
        .split("; ")
        .find_map(|pair| pair.strip_prefix(COOKIE)?.strip_prefix('=')?.parse().ok())
        .ok_or(Refusal::NotStaged)
}

/// A trial has a ledger of its own, so it starts empty.
async fn stage(State(ledger): State<Ledger>) -> Result<impl IntoResponse, Refusal> {
    let trial: i64 =
        ledger.open().query_row("INSERT INTO trial DEFAULT VALUES RETURNING id", [], |row| row.get(0))?;
    Ok((
        [(header::SET_COOKIE, format!("{COOKIE}={trial}; Path=/; HttpOnly; SameSite=Strict"))],
        Json(json!({})),
    ))
}

async fn approve(
    State(ledger): State<Ledger>,
    headers: HeaderMap,
    Json(payment): Json<Payment>,
) -> Result<Json<Value>, Refusal> {
    let update = "UPDATE trial SET approved_payment = ?2, approved_cents = ?3 WHERE id = ?1";
    ledger.open().execute(update, params![trial_of(&headers)?, payment.payment_id, payment.amount_cents])?;
    Ok(Json(json!({})))
}

async fn refund(
    State(ledger): State<Ledger>,
    headers: HeaderMap,
    Json(refund): Json<Refund>,
) -> Result<Json<Value>, Refusal> {
    let (connection, trial) = (ledger.open(), trial_of(&headers)?);
    let Refund { lane, request_id, payment } = refund;
    let approval = "SELECT 1 FROM trial WHERE id = ?1 AND approved_payment = ?2 AND approved_cents = ?3";
    connection
        .query_row(approval, params![trial, payment.payment_id, payment.amount_cents], |_| Ok(()))
        .optional()?
        .ok_or(Refusal::NotApproved)?;
    // Only the protected lane has the unique index that makes this ignore a repeat.
    let insert = "INSERT OR IGNORE INTO refund (trial, lane, request_id, cents) VALUES (?1, ?2, ?3, ?4)";
    connection.execute(insert, params![trial, lane, request_id, payment.amount_cents])?;
    let latest = "SELECT max(id) FROM refund WHERE trial = ?1 AND lane = ?2 AND request_id = ?3";
    let id: i64 = connection.query_row(latest, params![trial, lane, request_id], |row| row.get(0))?;
    Ok(Json(json!({"refundId": format!("re_{id:03}")})))
}

async fn read(State(ledger): State<Ledger>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    let connection = ledger.open();
    let mut select =
        connection.prepare("SELECT id, lane, request_id, cents FROM refund WHERE trial = ?1 ORDER BY id")?;
    let rows = select.query_map([trial_of(&headers)?], |row| {
        let (id, lane, request_id, cents): (i64, String, String, i64) = row.try_into()?;
        Ok(json!({"refundId": format!("re_{id:03}"), "lane": lane, "requestId": request_id, "amountCents": cents}))
    })?;
    Ok(Json(json!({"refunds": rows.collect::<Result<Vec<_>, _>>()?})))
}
