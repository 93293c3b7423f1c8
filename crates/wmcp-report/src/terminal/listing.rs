//! The tools of a page, the reasons why it has none, and the doctor's checks.

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::{clip, counted};
use wmcp_types::{Checkup, Diagnosis, Listing, Tool, ToolKind};

use super::{BAD, BOLD, DIM, GOOD, Lines, NOTE, PLAIN, brief};

const SHOWN_PARAMETERS: usize = 30;

pub fn listing(listing: &Listing) -> String {
    let mut lines = Lines::default();
    lines.line(0, &[(BOLD, &counted(listing.tools.len(), "tool")), (DIM, &listing.url)]);
    for tool in &listing.tools {
        lines.blank();
        heading(&mut lines, tool, &listing.url);
        if let Some(authorship) = &tool.authorship {
            super::custom::authorship(&mut lines, authorship);
        }
        lines.line(2, &[(PLAIN, &brief(&tool.description, 300))]);
        let schema = tool.input_schema.as_ref().unwrap_or(&Value::Null);
        let fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        for (name, field) in fields.iter().take(SHOWN_PARAMETERS) {
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|required| required == *name));
            let name = format!("{}{}", clip(name, 60), if required { "" } else { "?" });
            lines.line(
                4,
                &[
                    (NOTE, &name),
                    (PLAIN, &kind_of(field)),
                    (DIM, &brief(field["description"].as_str().unwrap_or_default(), 100)),
                ],
            );
        }
        if fields.len() > SHOWN_PARAMETERS {
            lines.line(4, &[(DIM, &format!("and {} more", fields.len() - SHOWN_PARAMETERS))]);
        }
        if let Some(output) = &tool.output_schema {
            lines.line(4, &[(DIM, "returns"), (PLAIN, &shape_of(output))]);
        }
        if let Some(cause) = &tool.schema_dropped {
            lines.line(4, &[(BAD, &format!("its schema never reaches an agent: {cause}"))]);
        }
    }
    lines.0
}

/// A tool's name, its marks and where it is registered.
pub(super) fn heading(lines: &mut Lines, tool: &Tool, page_url: &str) {
    let hints = tool.annotations;
    let marks = [
        (tool.kind == ToolKind::Declarative, "form"),
        (hints.read_only_hint, "read-only"),
        (hints.consequential_hint, "consequential"),
        (hints.untrusted_content_hint, "untrusted content"),
        (hints.debugging, "debugging"),
    ];
    let mut marks: Vec<String> =
        marks.into_iter().filter(|(set, _)| *set).map(|(_, mark)| mark.to_owned()).collect();
    if !tool.frame.is_empty()
        && wmcp_types::net::without_query(&tool.frame) != wmcp_types::net::without_query(page_url)
    {
        marks.push(format!("in {}", clip(&tool.frame, 100)));
    }
    let source = tool
        .original_source
        .as_ref()
        .or(tool.source.as_ref())
        .map(|source| clip(&source.to_string(), 200))
        .unwrap_or_default();
    lines.line(0, &[(BOLD, &clip(&tool.name, 200)), (NOTE, &marks.join(", ")), (DIM, &source)]);
}

/// Its fields with their types, or else its type.
fn shape_of(schema: &Value) -> String {
    match (schema["properties"].as_object(), kind_of(schema)) {
        (Some(fields), _) => {
            let typed = fields
                .iter()
                .take(SHOWN_PARAMETERS)
                .map(|(name, field)| format!("{name} {}", kind_of(field)).trim_end().to_owned());
            clip(&Vec::from_iter(typed).join(", "), 200)
        }
        (None, kind) if kind.is_empty() => "what its outputSchema says".into(),
        (None, kind) => kind,
    }
}

fn kind_of(field: &Value) -> String {
    match (field["enum"].as_array(), field.get("type")) {
        (Some(options), _) => {
            clip(&options.iter().take(50).map(Value::to_string).collect::<Vec<_>>().join(" | "), 80)
        }
        (None, kind) => clip(&kind.map(plain).unwrap_or_default(), 40),
    }
}

pub fn diagnosis(url: &str, causes: &[Diagnosis]) -> String {
    let mut lines = Lines::default();
    lines.line(0, &[(BAD, "No tools"), (DIM, url)]);
    list_causes(&mut lines, causes);
    lines.0
}

pub(super) fn list_causes(lines: &mut Lines, causes: &[Diagnosis]) {
    for cause in causes {
        lines.line(2, &[(BAD, &cause.code), (PLAIN, &cause.message)]);
        if !cause.remedy.is_empty() {
            lines.line(4, &[(PLAIN, &cause.remedy)]);
        }
    }
}

pub fn checkups(checkups: &[Checkup]) -> String {
    let mut lines = Lines::default();
    for checkup in checkups {
        let mark = if checkup.ok { (GOOD, "ok  ") } else { (BAD, "FAIL") };
        lines.line(0, &[mark, (BOLD, &format!("{:8}", checkup.name)), (PLAIN, &checkup.detail)]);
    }
    lines.0
}
