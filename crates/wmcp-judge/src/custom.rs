//! Judges custom tools: whether a fixture proves one, and whether a failed call is a sign of rot.

use serde_json::Value;
use wmcp_schema::{Schema, regex};
use wmcp_types::text::clip;
use wmcp_types::{Delivery, Reply, Spec, Status, Tier, Tool};

use crate::accident::engine_error;
use crate::claim::{Convention, Question, structural_refusal};
use crate::observer::Change;
use crate::outcome::{Kind, Outcome};
use crate::state::Edit;

const QUOTED_REPLY: usize = 300;

/// Why a fixture does not prove its tool. Worded to follow "fixture 1".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Disproof {
    #[error("threw: {0}")]
    Threw(String),
    #[error("did not end: {0}")]
    Unfinished(String),
    #[error("{0}")]
    ErrorPage(String),
    #[error("was refused: {0}")]
    Refused(String),
    #[error("was rejected by the server")]
    Rejected,
    #[error("returned nothing")]
    NoOutput,
    #[error(transparent)]
    Idle(Idleness),
}

/// How a tool that should act has not.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Idleness {
    #[error("changed nothing. It opened a dialog, which a proof dismisses")]
    Dialog,
    /// The text may be the state itself, so this does not show that the tool is broken.
    #[error(
        "changed only a text that its reply repeats, which cannot be told from a status line. Return something else, such as {{ ok: true }}"
    )]
    OnlyEcho,
    #[error("only filled in a field. Submit it, or press what makes the page take it")]
    OnlyFilled,
    #[error("sent a write that the server did not accept")]
    WriteNotAccepted,
    #[error(
        "changed nothing but a toast, a status line or a log. If the tool only reads, set annotations.readOnlyHint"
    )]
    OnlyWeakEffects,
    #[error(
        "changed nothing. Give a fixture that differs from the page as it is, or if the tool only reads, set annotations.readOnlyHint"
    )]
    NoChange,
}

pub fn disproof(outcome: &Outcome) -> Option<Disproof> {
    failure(outcome).or_else(|| idleness(outcome).map(Disproof::Idle))
}

/// Why the call failed, whatever it changed.
fn failure(outcome: &Outcome) -> Option<Disproof> {
    let reply = &outcome.reply;
    let said = clip(reply.text().lines().next().unwrap_or_default(), QUOTED_REPLY);
    let only_reads = outcome.tool.annotations.read_only_hint;
    let error_page = reply.navigation.as_ref().and_then(|landing| landing.failure());
    Some(match (reply.status, error_page) {
        (Status::Threw, _) => Disproof::Threw(said),
        (Status::AwaitingUser | Status::Cancelled | Status::Timeout | Status::Crashed, _) => {
            Disproof::Unfinished(said)
        }
        (_, Some(failure)) => Disproof::ErrorPage(failure),
        _ if outcome.is_refusal() => Disproof::Refused(said),
        _ if was_rejected(outcome) => Disproof::Rejected,
        // Chromium gives `undefined` as text.
        (Status::Completed, _) if only_reads && reply.output == "undefined" => Disproof::NoOutput,
        _ => return None,
    })
}

/// Whether the server turned down each write, or for a tool that only reads, any request.
fn was_rejected(outcome: &Outcome) -> bool {
    let has_failed = |change: &Change| {
        change.tier == Tier::Sent && change.after["status"].as_u64().is_some_and(|status| status >= 400)
    };
    let counts =
        |change: &&Change| change.write || (outcome.tool.annotations.read_only_hint && has_failed(change));
    let mut requests = outcome.changes().iter().filter(counts).peekable();
    requests.peek().is_some() && requests.all(|request| request.delivery == Some(Delivery::Rejected))
}

fn idleness(outcome: &Outcome) -> Option<Idleness> {
    let has_acted = outcome.acted()
        && (outcome.reached_server() || outcome.state_changes().any(|edit| !is_filling(edit)));
    if outcome.tool.annotations.read_only_hint || has_acted {
        None
    } else if !outcome.reply.dialogs.is_empty() {
        Some(Idleness::Dialog)
    } else if outcome.writes().next().is_some() {
        Some(Idleness::WriteNotAccepted)
    } else if outcome.classified().any(|(_, kind)| kind == Kind::Echo) {
        Some(Idleness::OnlyEcho)
    } else if outcome.state_changes().any(is_filling) {
        Some(Idleness::OnlyFilled)
    } else if outcome.changes().is_empty() {
        Some(Idleness::NoChange)
    } else {
        Some(Idleness::OnlyWeakEffects)
    }
}

/// A custom tool's script puts the input into controls by itself, whether or not the page takes it from there.
fn is_filling(edit: &Edit) -> bool {
    !edit.is_data() && (edit.root.ends_with(".value") || edit.root.ends_with("@value"))
}

/// What is amiss with a call, even if it passes. Worded to follow "fixture 1".
pub fn warnings(outcome: &Outcome, spec: &Spec) -> Vec<String> {
    let mut warnings = Vec::new();
    if outcome.tool.annotations.read_only_hint
        && let Some(written) = outcome.acts().find(|change| change.tier != Tier::Shown)
    {
        warnings.push(format!("may have written, though the tool is read-only: {}", written.place));
    }
    if let Ok(schema) = Schema::compile(&spec.input_schema)
        && let Some(objection) = schema.objection(&outcome.input)
    {
        warnings.push(format!("fails the tool's own schema: {objection}"));
    }
    warnings
}

/// What a call said, if it threw, timed out or refused.
pub fn failure_of(input: &Value, reply: &Reply) -> Option<String> {
    let question =
        Question { tool: &Tool::default(), input, convention: &Convention::default(), accepted: None };
    match reply.status {
        Status::Threw | Status::Timeout => Some(reply.text()),
        Status::Completed => structural_refusal(&reply.output, question),
        _ => None,
    }
}

/// Whether a call failed as it would if the page had changed under the tool. A bad input and a plain no are no such sign.
pub fn suggests_rot(spec: &Spec, input: &Value, reply: &Reply) -> bool {
    let Some(said) = failure_of(input, reply) else { return false };
    let said = said.lines().next().unwrap_or_default();
    let speaks_of_page = regex!(
        r"(?i)element|selector|markup|layout|page (has )?changed|(^|\s|')[#.][a-z][\w-]*|\b(button|form|field|list|table|link|box)\b.*(not found|missing|gone)|\b(no|missing|find)\b.*\b(button|form|box)\b"
    );
    let is_own_no = regex!(
        r"(?i)invalid|required|must |argument|unknown|out of|already|not allowed|too (many|long|large|few)|insufficient|sold out|no such|(log(ged)?|sign(ed)?) (in|out)"
    );
    let is_sign = engine_error(said).is_some()
        || speaks_of_page.is_match(said)
        || (reply.status != Status::Completed && !is_own_no.is_match(said));
    is_sign && Schema::compile(&spec.input_schema).is_ok_and(|schema| schema.accepts(input))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_failure_on_valid_input_that_is_not_the_tools_own_no_suggests_rot() {
        let spec = Spec { input_schema: json!({"required": ["a"]}), ..Spec::default() };
        let threw = |text: &str| Reply::ended(Status::Threw, text);
        let refused = |text: &str| Reply::completed(json!({"ok": false, "error": text}));
        let null = threw("TypeError: Cannot read properties of null (reading 'click')");
        for reply in [
            &null,
            &threw("Error: no such element #add"),
            &threw("Error: HTTP 404"),
            &refused("Add button not found"),
        ] {
            assert!(suggests_rot(&spec, &json!({"a": 1}), reply), "{reply:?}");
        }
        for reply in
            [threw("Error: out of stock"), refused("Order 7 not found"), Reply::completed(json!("no button"))]
        {
            assert!(!suggests_rot(&spec, &json!({"a": 1}), &reply), "{reply:?}");
        }
        assert!(!suggests_rot(&spec, &json!({}), &null));
    }
}
