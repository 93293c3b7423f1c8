//! The relay's registry, telemetry and log. A failure to write is logged, and never fails a call that was made.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;
use wmcp_store::{Event, Registry, StoreError, Telemetry};

use crate::sync::lock;
use crate::{CallLog, Level, Log, LoggedCall, RelayError};

/// Clones write to the same files.
#[derive(Clone, Default)]
pub struct Records {
    registry: Option<Arc<Mutex<Registry>>>,
    telemetry: Option<Arc<Mutex<Telemetry>>>,
    pub log: Log,
    calls: Option<Arc<CallLog>>,
}

impl Records {
    pub fn new(registry: Option<Registry>, telemetry: Option<Telemetry>, log: Log) -> Self {
        Self {
            registry: registry.map(|registry| Arc::new(Mutex::new(registry))),
            telemetry: telemetry.map(|telemetry| Arc::new(Mutex::new(telemetry))),
            log,
            calls: None,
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
            self.note(&Event { error: failure, latency_ms, ..event });
        }
    }

    pub fn note(&self, event: &Event) {
        let Event { kind, url, tool_name, latency_ms, error, .. } = event;
        let fields = || json!({"url": url, "toolName": tool_name, "latencyMs": latency_ms, "error": error});
        self.log.write(Level::Info, kind, fields);
        if let Some(telemetry) = &self.telemetry
            && let Err(error) = lock(telemetry).record(event)
        {
            self.log_error("telemetry_failed", &error);
        }
    }
}
