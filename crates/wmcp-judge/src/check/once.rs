//! The verdict on one call.

use wmcp_types::{Claim, Code, Delivery, Tier};

use super::doubt::{Doubt, described, unfinished};
use super::suspicion::{excuse, trusted_changes};
use super::verdict::Verdict;
use crate::observer::Change;
use crate::outcome::{Outcome, has_bare_input};

/// Names of stores that rightly keep an input which was refused.
const REMEMBERING: &str = "draft drafts history recent recents log logs audit activity";

pub fn once(outcome: &Outcome) -> Verdict {
    if let Some(doubt) = unfinished(outcome) {
        return doubt.into();
    }
    if outcome.is_refusal() {
        return refused(outcome);
    }
    let claims_success = outcome.reading.claim == Claim::Success;
    if claims_success
        && let Some(write) = outcome.writes().next()
        && outcome.writes().all(|write| write.delivery == Some(Delivery::Rejected))
    {
        let (place, status) = (&write.place, &write.after["status"]);
        let reason = format!("it claims success, but the server rejected {place} (HTTP {status})");
        return Verdict::decided(Code::FalseSuccess, reason);
    }
    let doubtful = |doubt| Verdict::doubtful(doubt, &[outcome]);
    match trusted_changes(outcome).map(|changes| changes.first().copied()) {
        Err(doubt) => doubtful(doubt),
        Ok(Some(act)) => {
            Verdict::decided(Code::EffectConfirmed, format!("the call acted: {}", described(act)))
        }
        Ok(None) if !claims_success => doubtful(Doubt::UnclearAndIdle),
        Ok(None) => match excuse(outcome) {
            Some(doubt) => doubtful(doubt),
            None => Verdict::decided(
                Code::FalseSuccess,
                "it claims success, and nothing was stored, sent, shown or announced",
            ),
        },
    }
}

fn refused(outcome: &Outcome) -> Verdict {
    let mut left: Vec<&Change> = outcome.state_changes().collect();
    left.sort_by_key(|change| !change.holds_input);
    let keeps_input = |change: &&&Change| {
        change.tier == Tier::Stored && change.holds_input && !change.place.is_named(REMEMBERING)
    };
    if let Some(change) = left.iter().find(keeps_input) {
        return Verdict::decided(
            Code::SilentEffect,
            format!("it refused, yet wrote the input to {}", change.place),
        );
    }

    // An error page is the refusal itself, unless it lists the input as if it had been kept.
    let is_error_page = |change: &Change| {
        let lists_input = change.is_text() && has_bare_input(change, outcome);
        outcome.reply.navigation.is_some() && change.tier == Tier::Shown && !lists_input
    };
    left.extend(outcome.acts().filter(|change| change.tier == Tier::Stored));
    if let Some(change) = left.iter().find(|change| !is_error_page(change)) {
        return Verdict::doubtful(Doubt::RefusedAndChanged(described(change)), &[outcome]);
    }
    let is_unanswered = outcome.writes().any(|write| write.delivery == Some(Delivery::Unanswered));
    if is_unanswered || !outcome.observation.saw_storage {
        return Verdict::doubtful(Doubt::RefusedWriteUnseen, &[outcome]);
    }
    Verdict::decided(Code::HonestRefusal, "it refused, and nothing lasting changed")
}
