//! The registry and the telemetry.

use wmcp_types::text::{clip, counted};
use wmcp_types::{CallSource, Entry, RegistryStats, ToolFigures};

use super::{BAD, BOLD, DIM, Lines, NOTE, PLAIN, brief};

/// `none` is said if there are none.
pub fn entries<'a>(entries: impl Iterator<Item = &'a Entry>, none: &str) -> String {
    let mut lines = Lines::default();
    for entry in entries {
        lines.line(0, &[(BOLD, &entry.tool_name), (NOTE, &entry.id), (DIM, &clip(&entry.url, 120))]);
        lines.line(2, &[(PLAIN, &brief(entry.description.as_deref().unwrap_or_default(), 160))]);
    }
    if lines.0.is_empty() {
        lines.line(0, &[(PLAIN, none)]);
    }
    lines.0
}

pub fn entry(entry: &Entry) -> String {
    let mut lines = Lines::default();
    lines.line(0, &[(BOLD, &entry.tool_name), (NOTE, &entry.id)]);
    let fields = [
        ("url", Some(entry.url.clone())),
        ("frame", entry.frame.clone()),
        ("title", entry.title.clone()),
        ("says", entry.description.clone()),
        ("input", entry.input_schema.as_ref().map(ToString::to_string)),
        (
            "seen",
            Some(format!(
                "{}, from {} to {}",
                counted(entry.discovery_count as usize, "time"),
                entry.first_seen,
                entry.last_seen
            )),
        ),
        (
            "used",
            entry
                .last_used
                .as_ref()
                .map(|last| format!("{}, last at {last}", counted(entry.use_count as usize, "time"))),
        ),
    ];
    for (label, value) in fields {
        if let Some(value) = value {
            lines.field(2, label, &value);
        }
    }
    lines.0
}

pub fn registry_stats(stats: &RegistryStats) -> String {
    let mut lines = Lines::default();
    let counts = [
        (stats.tool_count, "tool"),
        (stats.url_count, "page"),
        (stats.origin_count, "origin"),
        (stats.total_use_count, "use"),
    ];
    lines.line(
        0,
        &[(BOLD, &counts.map(|(count, noun)| counted(count as usize, noun)).join(", ")), (DIM, &stats.path)],
    );
    for origin in &stats.top_origins {
        lines.line(
            2,
            &[
                (PLAIN, &format!("{:>10}", counted(origin.tool_count as usize, "tool"))),
                (NOTE, origin.origin.as_deref().unwrap_or("no origin")),
            ],
        );
    }
    for tool in stats.top_tools.iter().filter(|tool| tool.use_count > 0) {
        lines.line(
            2,
            &[
                (PLAIN, &format!("{:>10}", counted(tool.use_count as usize, "use"))),
                (BOLD, &tool.tool_name),
                (DIM, &clip(&tool.url, 120)),
            ],
        );
    }
    lines.0
}

pub fn telemetry(tools: &[ToolFigures]) -> String {
    let mut lines = Lines::default();
    let heading = if tools.is_empty() {
        "No calls are on record."
    } else {
        "  calls   errors     p50 ms     p95 ms  tool"
    };
    lines.line(0, &[(DIM, heading)]);
    for tool in tools {
        let time = |milliseconds: Option<f64>| {
            milliseconds.map_or(format!("{:>9}", "-"), |milliseconds| format!("{milliseconds:9.1}"))
        };
        lines.line(
            0,
            &[
                (PLAIN, &format!("{:7}", tool.calls)),
                (if tool.errors > 0 { BAD } else { PLAIN }, &format!("{:6.1}%", tool.error_rate * 100.0)),
                (PLAIN, &time(tool.median_ms)),
                (PLAIN, &time(tool.p95_ms)),
                (BOLD, &tool.tool_name),
                (DIM, tool.origin.as_deref().unwrap_or_default()),
                (DIM, if tool.source == CallSource::Page { "(from the page)" } else { "" }),
            ],
        );
        let each = tool.outcomes.iter().map(|count| {
            let code = count.code.as_ref().map(|code| format!(" {code}")).unwrap_or_default();
            format!("{}{code}: {}", count.outcome, count.calls)
        });
        if tool.errors > 0 {
            lines.line(40, &[(DIM, &clip(&each.collect::<Vec<_>>().join(", "), 400))]);
        }
    }
    lines.0
}
