//! The relay's registry, telemetry and log. A failure to write is logged, and never fails a call that was made.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use wmcp_store::{Event, Registry, StoreError, Telemetry};

use crate::sync::lock;
use crate::{CallLog, Level, Log, LoggedCall, RelayError};

/// Pending records are committed once no more have come for this long, or there are this many.
const PAUSE: Duration = Duration::from_millis(2);
const MAX_PENDING: usize = 200;

/// Clones write to the same files.
#[derive(Clone, Default)]
pub struct Records {
    registry: Option<Arc<Mutex<Registry>>>,
    telemetry: Option<Arc<Mutex<Telemetry>>>,
    pub log: Log,
    calls: Option<Arc<CallLog>>,
    /// How many records were added since the last commit.
    pending: Arc<AtomicUsize>,
}

impl Records {
    pub fn new(registry: Option<Registry>, telemetry: Option<Telemetry>, log: Log) -> Self {
        Self {
            registry: registry.map(|registry| Arc::new(Mutex::new(registry))),
            telemetry: telemetry.map(|telemetry| Arc::new(Mutex::new(telemetry))),
            log,
            calls: None,
            pending: Arc::default(),
        }
    }

    pub fn with_call_log(self, calls: Option<CallLog>) -> Self {
        Self { calls: calls.map(Arc::new), ..self }
    }

    pub(crate) fn logs_calls(&self) -> bool {
        self.calls.is_some()
    }

    pub(crate) fn log_call(&self, call: &LoggedCall) {
        if let Some(calls) = &self.calls
            && let Err(error) = calls.add(call)
        {
            self.log_error("call_log_failed", &error);
        }
    }

    pub(crate) fn log_error(&self, event: &str, error: &dyn Display) {
        self.log.write(Level::Error, event, || json!({"message": error.to_string()}));
    }

    pub fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    pub fn registry<T>(
        &self,
        work: impl FnOnce(&mut Registry) -> Result<T, StoreError>,
    ) -> Result<T, RelayError> {
        let registry = self.registry.as_ref().ok_or(RelayError::NoRegistry)?;
        Ok(work(&mut lock(registry))?)
    }

    /// Writes to the registry, if there is one. Returns the cause if that failed.
    pub(crate) fn update_registry(
        &self,
        work: impl FnOnce(&mut Registry) -> Result<(), StoreError>,
    ) -> Option<StoreError> {
        let error = work(&mut lock(self.registry.as_ref()?)).err()?;
        self.log_error("registry_failed", &error);
        Some(error)
    }

    /// For a request that began at `started`. An event with no kind is not recorded.
    pub(crate) fn note_ending(&self, event: Event, started: Instant, failure: Option<&'static str>) {
        if !event.kind.is_empty() {
            let latency_ms = (started.elapsed().as_secs_f64() * 1e6).round() / 1e3;
            self.write(&Event { error: failure, latency_ms, ..event }, Telemetry::record_pending);
            self.commit_soon();
        }
    }

    /// Counts a call that did not fail.
    pub(crate) fn count_use(&self, entry_id: &str) {
        self.update_registry(|registry| registry.note_pending_use(entry_id));
        self.commit_soon();
    }

    fn commit_soon(&self) {
        if self.pending.fetch_add(1, Ordering::Relaxed) > 0 {
            return;
        }
        let records = self.clone();
        tokio::spawn(async move {
            let mut seen = 0;
            while let count @ ..MAX_PENDING = records.pending.load(Ordering::Relaxed)
                && count != seen
            {
                seen = count;
                tokio::time::sleep(PAUSE).await;
            }
            records.commit();
        });
    }

    pub(crate) fn commit(&self) {
        self.pending.store(0, Ordering::Relaxed);
        self.update_registry(|registry| registry.commit_pending());
        self.update_telemetry(Telemetry::commit_pending);
    }

    pub fn note(&self, event: &Event) {
        self.write(event, Telemetry::record);
    }

    fn write(&self, event: &Event, record: fn(&Telemetry, &Event) -> Result<(), StoreError>) {
        let Event { kind, url, tool_name, latency_ms, error, .. } = event;
        let fields = || json!({"url": url, "toolName": tool_name, "latencyMs": latency_ms, "error": error});
        self.log.write(Level::Info, kind, fields);
        self.update_telemetry(|telemetry| record(telemetry, event));
    }

    fn update_telemetry(&self, work: impl FnOnce(&Telemetry) -> Result<(), StoreError>) {
        if let Some(telemetry) = &self.telemetry
            && let Err(error) = work(&lock(telemetry))
        {
            self.log_error("telemetry_failed", &error);
        }
    }
}
