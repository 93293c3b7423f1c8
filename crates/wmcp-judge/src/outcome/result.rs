//! An outcome as the public JSON has it.

use wmcp_types::{CallResult, Effect, Refuser, StateChange, Tier};

use super::Outcome;
use crate::observer::Change;
use crate::state::Edit;

const LISTED_PER_TIER: usize = 40;
const LISTED_RECORDS: usize = 8;

impl Outcome {
    pub fn result(&self) -> CallResult {
        self.result_with(self.changes())
    }

    /// The records that it changed. What the screen shows is left to the effects, since no trial has sorted it.
    pub fn state(&self) -> Vec<StateChange> {
        state_of(self.state_changes().filter(|edit| edit.is_data()))
    }

    /// With `changes` in place of its own.
    pub fn result_with(&self, changes: &[Change]) -> CallResult {
        let effects: Vec<Effect> = listed(changes).map(|index| changes[index].abridged()).collect();
        let refuser = if self.reply.browser_refused { Refuser::Browser } else { Refuser::Page };
        CallResult {
            reply: self.reply.clone(),
            claim: self.reading.claim,
            claim_basis: self.reading.basis,
            refused_by: self.is_refusal().then_some(refuser),
            state: self.state(),
            effects_omitted: changes.len() - effects.len(),
            effects,
            unobserved: self.unobserved().cloned().collect(),
            page_errors: self.page_errors.clone(),
        }
    }

    /// Those effects of its result that last.
    pub fn lasting_effects(&self) -> Vec<Effect> {
        let lasting = listed(self.changes()).filter(|index| self.kinds[*index].lasts());
        lasting.map(|index| self.changes()[index].abridged()).collect()
    }
}

/// The records that these edits changed, the most telling first.
pub fn state_of<'e>(edits: impl Iterator<Item = &'e Edit>) -> Vec<StateChange> {
    let mut ranked: Vec<&Edit> = edits.collect();
    ranked.sort_by_key(|edit| edit.rank());
    let mut records: Vec<StateChange> = Vec::new();
    for change in ranked.into_iter().map(Edit::change) {
        // Several sources often hold one record.
        if !records.iter().any(|known| (&known.before, &known.after) == (&change.before, &change.after)) {
            records.push(change);
        }
        if records.len() == LISTED_RECORDS {
            break;
        }
    }
    records
}

/// The positions of the changes that a result lists.
fn listed(changes: &[Change]) -> impl Iterator<Item = usize> {
    let of_tier = move |tier| (0..changes.len()).filter(move |index| changes[*index].tier == tier);
    let tiers = [Tier::Stored, Tier::Sent, Tier::Shown, Tier::Announced];
    tiers.into_iter().flat_map(move |tier| of_tier(tier).take(LISTED_PER_TIER))
}
