//! Open pages, custom tools, and what `discover` found.

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::{clip, counted};
use wmcp_types::{Authorship, OpenPage, Registration, Reproof, Standing};

use super::{BAD, BOLD, DIM, DOUBT, GOOD, Lines, NOTE, PLAIN, brief, call};

pub fn open_pages(pages: &[OpenPage]) -> String {
    let mut lines = Lines::default();
    for page in pages {
        lines.line(
            0,
            &[(BOLD, &page.handle), (PLAIN, &clip(&page.url, 200)), (DIM, &counted(page.tool_count, "tool"))],
        );
        for name in &page.reapplied {
            lines.field(2, "custom", name);
        }
        for tool in &page.skipped {
            lines.field(2, "skipped", &format!("{}: {}", tool.name, tool.reason));
        }
    }
    if pages.is_empty() {
        lines.line(
            0,
            &[(
                PLAIN,
                "No page is open. `wmcp open URL` opens one, and `wmcp list TARGET` lists a page's tools.",
            )],
        );
    }
    lines.0
}

pub fn registration(name: &str, registration: &Registration) -> String {
    let mut lines = Lines::default();
    let mark = match registration {
        Registration { proven: true, .. } => (GOOD, "proved and saved"),
        Registration { persisted: true, .. } => (DOUBT, "saved, unproven"),
        _ => (BAD, "not saved"),
    };
    lines.line(0, &[(BOLD, name), mark, (DIM, registration.path.as_deref().unwrap_or_default())]);
    for result in &registration.calls {
        call::reply_and_effects(&mut lines, result);
    }
    lines.0
}

pub fn reproofs(results: &[Reproof]) -> String {
    let mut lines = Lines::default();
    for result in results {
        let mark = match result.status {
            Standing::Proved => (GOOD, "PROVED"),
            Standing::Rotten => (BAD, "ROTTEN"),
            Standing::Skipped => (DIM, "SKIPPED"),
            Standing::NotMeasured => (DOUBT, "NOT MEASURED"),
        };
        lines.line(0, &[mark, (BOLD, &result.name), (DIM, &result.origin), (PLAIN, &result.reason)]);
    }
    if results.iter().all(|result| result.status == Standing::Skipped) {
        lines.line(0, &[(DOUBT, "No saved tool has a fixture to run, so this is not a pass.")]);
    }
    lines.0
}

fn span(milliseconds: i64) -> String {
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1000, "second")];
    let (size, unit) = units.into_iter().find(|(size, _)| milliseconds >= *size).unwrap_or(units[3]);
    counted((milliseconds / size).max(0) as usize, unit)
}

/// A custom tool's age and last proof.
pub(super) fn authorship(lines: &mut Lines, authorship: &Authorship) {
    let now = authorship.created_at.zip(authorship.age_ms).map(|(created, age)| created.saturating_add(age));
    let proof = match (authorship.last_verified, now) {
        (Some(proved), Some(now)) => (GOOD, format!("proved {} ago", span(now.saturating_sub(proved)))),
        (Some(_), None) => (GOOD, "proved".into()),
        (None, _) => (DOUBT, "unproven".into()),
    };
    let age = authorship.age_ms.map(|age| format!("{} old", span(age))).unwrap_or_default();
    let stale =
        if authorship.stale_suspect { "staleSuspect: a call failed as if the page had moved" } else { "" };
    lines.line(2, &[(NOTE, "authored"), (DIM, &age), (proof.0, &proof.1), (BAD, stale)]);
}

pub fn discovery(page: &Value) -> String {
    let mut lines = Lines::default();
    let text = |value: &Value| if value.is_null() { String::new() } else { brief(&plain(value), 160) };
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let hidden = |value: &Value| if value["visible"] == false { "not visible" } else { "" };
    lines.line(
        0,
        &[
            (BOLD, &text(&page["title"])),
            (PLAIN, &text(&page["url"])),
            (DIM, &format!("{}×{}", page["viewport"]["width"], page["viewport"]["height"])),
        ],
    );
    let sections = [
        ("tools", "Tools"),
        ("snapshot", "Elements"),
        ("forms", "Forms"),
        ("globals", "Global functions"),
        ("endpoints", "Endpoints"),
        ("consoleErrors", "Console errors"),
    ];
    for (field, heading) in sections.into_iter().filter(|(field, _)| !list(&page[field]).is_empty()) {
        lines.blank();
        lines.line(
            0,
            &[
                (BOLD, heading),
                (
                    DOUBT,
                    if field == "snapshot" && page["snapshotTruncated"] == true {
                        "cut short; --scope narrows it"
                    } else {
                        ""
                    },
                ),
            ],
        );
        for item in list(&page[field]) {
            let part = |name: &str| text(&item[name]);
            match field {
                "snapshot" => lines.line(
                    2 * item["depth"].as_u64().unwrap_or(1).clamp(1, 20) as usize,
                    &[
                        (NOTE, &part("role")),
                        (PLAIN, &part("name")),
                        (DIM, &part("selector")),
                        (DOUBT, hidden(&item)),
                    ],
                ),
                "forms" => lines.line(
                    2,
                    &[
                        (NOTE, &part("selector")),
                        (PLAIN, &format!("{} {}", part("method").to_uppercase(), part("action"))),
                    ],
                ),
                "globals" => lines.line(2, &[(PLAIN, &format!("{}({})", part("name"), part("parameters")))]),
                "endpoints" => lines.line(
                    2,
                    &[
                        (PLAIN, &format!("{} {}", part("method"), part("url"))),
                        (DIM, &part("status")),
                        (
                            DIM,
                            &[list(&item["query"]), list(&item["bodyFields"])]
                                .concat()
                                .iter()
                                .map(text)
                                .collect::<Vec<_>>()
                                .join(", "),
                        ),
                    ],
                ),
                _ => lines.line(2, &[(PLAIN, &text(&item))]),
            }
            for control in list(&item["fields"]) {
                lines.line(
                    4,
                    &[
                        (PLAIN, &text(&control["name"])),
                        (NOTE, &text(&control["type"])),
                        (PLAIN, &text(&control["options"])),
                        (DIM, &text(&control["selector"])),
                        (DOUBT, hidden(&control)),
                    ],
                );
            }
        }
    }
    lines.0
}
