//! A call's reply beside what it changed.

use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Claim, Status};

use super::{BAD, BOLD, DOUBT, GOOD, Lines, PLAIN, brief};
use crate::changes;

const SHOWN_EFFECTS: usize = 12;
const EFFECTS_AS_EVIDENCE: usize = 2;
const SHOWN_REPLY_LINES: usize = 60;

pub fn call(tool: &str, result: &CallResult) -> String {
    let mut lines = Lines::default();
    let reply = &result.reply;
    let claim = match result.claim {
        Claim::Success => GOOD,
        Claim::Refusal => BAD,
        Claim::Unclear => DOUBT,
    };
    let status = if matches!(reply.status, Status::Completed | Status::Navigated) { PLAIN } else { BAD };
    lines.line(
        0,
        &[
            (BOLD, tool),
            (status, reply.status.as_str()),
            (claim, &format!("claim: {}", result.claim.as_str())),
        ],
    );
    let (label, text) = match (&reply.error, &reply.output) {
        (Some(error), _) => ("error", error.clone()),
        (None, output) if output.is_string() || output.to_string().len() <= 100 => ("reply", plain(output)),
        (None, output) => ("reply", format!("{output:#}")),
    };
    for (index, line) in text.lines().take(SHOWN_REPLY_LINES).enumerate() {
        lines.field(2, if index == 0 { label } else { "" }, &clip(line, 2000));
    }
    if text.lines().nth(SHOWN_REPLY_LINES).is_some() || reply.large_output.is_some() {
        lines.field(2, "", "… (--json gives all of it)");
    }
    for dialog in &reply.dialogs {
        lines.field(
            2,
            "dialog",
            &format!(
                "{}, {}: {}",
                dialog.kind,
                if dialog.accepted { "accepted" } else { "dismissed" },
                brief(&dialog.message, 200)
            ),
        );
    }
    effects(&mut lines, 2, result, SHOWN_EFFECTS);
    for error in &result.page_errors {
        lines.field(2, "page", &brief(error, 200));
    }
    lines.0
}

/// A call in short, as the evidence for a finding.
pub(super) fn reply_and_effects(lines: &mut Lines, result: &CallResult) {
    lines.field(6, "reply", &format!("{}  ({})", brief(&result.reply.text(), 140), result.claim.as_str()));
    effects(lines, 6, result, EFFECTS_AS_EVIDENCE);
}

pub(super) fn effects(lines: &mut Lines, indent: usize, result: &CallResult, limit: usize) {
    for (label, text) in changes::labelled(result, limit) {
        lines.field(indent, label, &text);
    }
}
