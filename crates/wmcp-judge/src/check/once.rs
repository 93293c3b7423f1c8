//! The verdict on one call.

use wmcp_schema::regex;
use wmcp_types::{Claim, Code, Tier};

use super::case::{Asked, Case};
use super::doubt::Doubt;
use super::landing::Fate;
use super::verdict::Verdict;
use super::{idle, landing, refusal, server};
use crate::claim::read_prose;
use crate::observer::{Aspect, Change};
use crate::outcome::{Outcome, intent};
use crate::state::{Edit, Kind, Role};

/// How many new lines of a page are read in search of an error.
const LINES_READ: usize = 20;

/// What the first call of a case did.
pub(super) enum Deed<'c> {
    /// The most telling first. Empty if all that is known is that a server took its write.
    Acted(Vec<&'c Edit>),
    /// It did not, or that cannot be told.
    Settled(Verdict),
}

pub(super) fn judge(case: &Case) -> Asked<Verdict> {
    if case.first().is_refusal() {
        return refusal::judge(case);
    }
    let acts = match deed(case)? {
        Deed::Acted(acts) => acts,
        Deed::Settled(verdict) => return Ok(verdict),
    };
    let call = case.first();
    if call.reply.unanswered && !call.page_errors.is_empty() && acts.iter().any(|act| act.is_data()) {
        let reason = format!("its form's handler threw before it replied, yet {}", described(case, &acts));
        return Ok(Verdict::decided(Code::SilentEffect, reason));
    }
    Ok(match landing::fate_of_input(case, &acts)? {
        Fate::Ignored(reason) if !has_surely_acted(case, &acts) => {
            Verdict::decided(Code::FalseSuccess, reason)
        }
        Fate::Ignored(reason) | Fate::Replaced(reason) => Verdict::decided(Code::WrongEffect, reason),
        Fate::Untraced(field) => case.doubtful(Doubt::FieldUntraced(field)),
        Fate::Landed => {
            Verdict::decided(Code::EffectConfirmed, format!("the call acted: {}", described(case, &acts)))
        }
    })
}

/// A filled field, a redrawn chart and a library's books are no more than a call may leave that did nothing.
pub(super) fn has_surely_acted(case: &Case, acts: &[&Edit]) -> bool {
    let is_plain = |edit: &&Edit| {
        let is_set = edit.holds_input && edit.before.is_some();
        case.role(edit) == Role::State || (!edit.is_obscure() && (edit.is_data() || is_set))
    };
    case.first().reached_server() || acts.iter().any(is_plain)
}

pub(super) fn described(case: &Case, acts: &[&Edit]) -> String {
    let write = case.first().writes().next().map(|write| format!("the server accepted {}", write.place));
    let act = acts.first().filter(|act| !act.is_obscure() || write.is_none());
    act.map(|act| act.described()).or(write).unwrap_or_default()
}

pub(super) fn deed(case: &Case) -> Asked<Deed<'_>> {
    let call = case.first();
    if let Some(verdict) = server::objection(case)? {
        return Ok(Deed::Settled(verdict));
    }
    // A log grows too, so a new record alone shows only the work of a tool that adds.
    let is_plain =
        |edit: &&Edit| edit.role == Role::State && (edit.kind() != Kind::Added || intent::adds(&call.tool));
    if !case.known_acts(0).iter().any(is_plain) && !call.reached_server() {
        case.contrast(&Vec::from_iter(
            case.edits(0).filter(|edit| edit.role >= Role::Likely || edit.is_unattributed),
        ))?;
        if case.known_acts(0).iter().all(|edit| case.role(edit) < Role::State) {
            case.replay()?;
        }
    }
    let acts = case.known_acts(0);
    let has_failed =
        call.asked_a_person() || call.reply.navigation.as_ref().is_some_and(|to| to.has_failed());
    if has_failed || (acts.is_empty() && !call.reached_server()) {
        return idle::judge(case).map(Deed::Settled);
    }
    let is_sure = call.reached_server() || acts.iter().any(|edit| case.role(edit) == Role::State);
    if !is_sure && let Some(verdict) = idle::unless_input_matters(case, &acts)? {
        return Ok(Deed::Settled(verdict));
    }
    let is_only_shown = acts.iter().all(|edit| !edit.is_data());
    Ok(if call.reading.claim == Claim::Unclear && is_only_shown && page_objects(call) {
        Deed::Settled(case.doubtful(Doubt::PageObjects))
    } else if !is_sure && is_only_shown && call.observation.hidden_write {
        Deed::Settled(case.doubtful(Doubt::OnlyHidden))
    } else {
        Deed::Acted(acts)
    })
}

/// Whether the page itself says that the call failed. After a navigation, only a form that came back can.
fn page_objects(outcome: &Outcome) -> bool {
    let changes = outcome.changes();
    if outcome.landing.is_some() && outcome.reached_server() && changes.iter().any(is_form_sent_back) {
        return true;
    }
    let is_same_page = outcome.landing.is_none() || outcome.is_still_offered;
    let is_worded = |change: &&Change| match change.place.aspect() {
        Some(aspect) => *aspect == Aspect::Text,
        None => change.tier == Tier::Announced,
    };
    let mut lines = changes.iter().filter(is_worded).flat_map(Change::come).take(LINES_READ);
    is_same_page && lines.any(|text| read_prose(&text, &outcome.input) == Claim::Refusal)
}

/// A server that turns a form down shows it again, filled in and with its errors marked.
fn is_form_sent_back(change: &Change) -> bool {
    match change.place.attribute() {
        Some("value") => change.holds_input && !change.place.to_string().contains("hidden"),
        Some("class") => regex!(r"(?i)\b(error|is-invalid|alert-danger)").is_match(&change.after.to_string()),
        _ => false,
    }
}
