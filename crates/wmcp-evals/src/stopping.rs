//! Ends a run early, with a result for each case all the same.

use serde_json::Value;
use wmcp_types::NOT_FINISHED;

/// `None` if `stop` returns first.
pub async fn unless_stopped<T>(stop: &impl AsyncFn(), work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = stop() => None,
        done = work => Some(done),
    }
}

pub(crate) async fn never() {
    std::future::pending().await
}

/// Marks the report as partial if one of `results` did not finish.
pub(crate) fn note_unfinished(report: &mut Value, results: &[Value]) {
    if results.iter().any(|result| result["error"] == NOT_FINISHED) {
        report["partial"] = true.into();
    }
}
