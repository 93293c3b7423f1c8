//! What a relay did and what pages told `wmcp collect`, kept on this machine. No event has a place for a tool's arguments or output.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use wmcp_types::{CallSource, OutcomeCount, ToolFigures};

use crate::StoreError;
use crate::database::{Copy, Database, Format, now};
use crate::error::InFile;

/// The table is webmcp-relay's.
const FORMAT: Format = Format {
    kind: "telemetry file",
    application_id: i32::from_be_bytes(*b"wmcT"),
    migrations: &["
        CREATE TABLE telemetry_events (
            id INTEGER PRIMARY KEY, event_type TEXT NOT NULL, timestamp TEXT NOT NULL, url TEXT, tool_name TEXT, registry_id TEXT,
            query TEXT, latency_ms REAL, is_error INTEGER NOT NULL DEFAULT 0, error_text TEXT, metadata_json TEXT)"],
    peer: ("telemetry_events", 1),
};

/// The type of an event that a page reported. Its `error` is the outcome, and its `metadata` has the `code`.
pub const PAGE_CALL: &str = "page_call";

#[derive(Debug, Clone, Default)]
pub struct Event {
    /// One of webmcp-relay's types, such as `open_site`.
    pub kind: &'static str,
    pub url: Option<String>,
    pub tool_name: Option<String>,
    pub registry_id: Option<String>,
    pub query: Option<String>,
    pub latency_ms: f64,
    /// The kind of failure, and never a page's own words.
    pub error: Option<&'static str>,
    pub metadata: Option<Value>,
}

#[derive(Debug, Clone)]
pub struct PastEvent {
    pub kind: String,
    pub time: String,
    pub tool_name: Option<String>,
    pub is_error: bool,
    pub metadata: Value,
}

pub struct Telemetry {
    own: Database,
    /// webmcp-relay's events, if its file was named.
    peer: Option<Copy>,
}

type Row = (String, Option<String>, Option<f64>, bool, String, bool, String, Option<String>);

type Text = Option<String>;
/// Those of the table after its id, in order.
type Columns = (String, String, Text, Text, Text, Text, f64, bool, Text, Text);

fn columns(event: &Event) -> Columns {
    let Event { kind, url, tool_name, registry_id, query, latency_ms, error, metadata } = event.clone();
    let metadata = metadata.as_ref().map(Value::to_string);
    (
        kind.into(),
        now(),
        url,
        tool_name,
        registry_id,
        query,
        latency_ms,
        error.is_some(),
        error.map(Into::into),
        metadata,
    )
}

/// The calls of one tool.
#[derive(Default)]
struct Calls {
    count: usize,
    errors: usize,
    latencies: Vec<f64>,
    last: String,
    outcomes: BTreeMap<(String, Option<String>), usize>,
}

impl Telemetry {
    /// A file of webmcp-relay's is only read. New events go to a file beside it, which `path()` names.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        FORMAT.open(path).map(|(own, peer)| Self { own, peer })
    }

    pub fn path(&self) -> &Path {
        &self.own.path
    }

    pub fn record(&self, event: &Event) -> Result<(), StoreError> {
        self.commit_pending()?;
        self.insert(columns(event)).in_file(self.path())
    }

    /// The same, but it is committed when any wmcp next uses the file.
    pub fn record_pending(&self, event: &Event) -> Result<(), StoreError> {
        self.own.pending.add(&columns(event))
    }

    pub fn commit_pending(&self) -> Result<(), StoreError> {
        self.own.commit_pending(|row| self.insert(row))
    }

    fn insert(&self, row: Columns) -> rusqlite::Result<()> {
        let insert = "INSERT INTO telemetry_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.own.connection.prepare_cached(insert)?.execute(row).map(drop)
    }

    /// The events from a time on, oldest first.
    pub fn since(&self, time: &str) -> Result<Vec<PastEvent>, StoreError> {
        self.commit_pending()?;
        let select = "SELECT event_type, timestamp, tool_name, is_error, metadata_json FROM telemetry_events WHERE timestamp >= ? ORDER BY id";
        let event = |row: &rusqlite::Row<'_>| {
            let (kind, time, tool_name, is_error, metadata): (_, _, _, _, Option<String>) = row.try_into()?;
            let metadata = metadata.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
            Ok(PastEvent { kind, time, tool_name, is_error, metadata })
        };
        let mut events = Vec::new();
        for connection in self.peer.iter().map(|peer| &peer.connection).chain([&self.own.connection]) {
            let mut select = connection.prepare(select).in_file(self.path())?;
            events.extend(
                select
                    .query_map([time], event)
                    .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                    .in_file(self.path())?,
            );
        }
        Ok(events)
    }

    /// The most called first.
    pub fn figures(&self) -> Result<Vec<ToolFigures>, StoreError> {
        self.commit_pending()?;
        // A relay's kind of failure is the code of an error. webmcp-relay keeps a whole message there.
        let select = "SELECT coalesce(tool_name, registry_id, ''), url, latency_ms, is_error, timestamp, event_type = 'page_call',
                CASE WHEN NOT is_error THEN 'ok' WHEN event_type = 'page_call' THEN error_text ELSE 'error' END,
                CASE WHEN event_type = 'page_call' THEN metadata_json ->> 'code' WHEN error_text NOT LIKE '% %' THEN error_text END
            FROM telemetry_events WHERE event_type LIKE 'call%' OR event_type IN ('execute_registry_tool', 'page_call')";
        let mut by_tool = BTreeMap::<(String, Option<String>, CallSource), Calls>::new();
        for connection in
            [&self.own.connection].into_iter().chain(self.peer.iter().map(|peer| &peer.connection))
        {
            let mut select = connection.prepare(select).in_file(self.path())?;
            for row in select.query_map([], |row| row.try_into()).in_file(self.path())? {
                let (name, url, latency, failed, time, from_page, outcome, code): Row =
                    row.in_file(self.path())?;
                let source = if from_page { CallSource::Page } else { CallSource::Relay };
                let calls = by_tool
                    .entry((name, url.as_deref().and_then(wmcp_types::net::origin_of), source))
                    .or_default();
                *calls.outcomes.entry((outcome, code)).or_default() += 1;
                (calls.count, calls.errors) = (calls.count + 1, calls.errors + usize::from(failed));
                calls.latencies.extend(latency);
                calls.last = time.max(std::mem::take(&mut calls.last));
            }
        }
        let mut figures: Vec<ToolFigures> = by_tool
            .into_iter()
            .map(|((tool_name, origin, source), calls)| calls.figures(tool_name, origin, source))
            .collect();
        figures.sort_by_key(|figures| std::cmp::Reverse(figures.calls));
        Ok(figures)
    }
}

impl Calls {
    fn figures(mut self, tool_name: String, origin: Option<String>, source: CallSource) -> ToolFigures {
        let mut outcomes: Vec<OutcomeCount> = self
            .outcomes
            .into_iter()
            .map(|((outcome, code), calls)| OutcomeCount { outcome, code, calls })
            .collect();
        outcomes.sort_by_key(|count| std::cmp::Reverse(count.calls));
        self.latencies.sort_by(f64::total_cmp);
        let percentile = |share: usize| {
            self.latencies.get((self.latencies.len() * share).div_ceil(100).saturating_sub(1)).copied()
        };
        ToolFigures {
            tool_name,
            origin,
            calls: self.count,
            errors: self.errors,
            error_rate: self.errors as f64 / self.count as f64,
            median_ms: percentile(50),
            p95_ms: percentile(95),
            last_called: self.last,
            source,
            p50_ms: percentile(50),
            outcomes,
        }
    }
}
