//! An outcome as the public JSON has it.

use wmcp_types::{CallResult, Effect, Refuser, Tier};

use super::Outcome;
use crate::observer::Change;

const LISTED_PER_TIER: usize = 40;

impl Outcome {
    pub fn result(&self) -> CallResult {
        self.result_with(self.changes())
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
            effects_omitted: changes.len() - effects.len(),
            effects,
            unobserved: self.observation.gaps.clone(),
            page_errors: self.page_errors.clone(),
        }
    }

    /// Those effects of its result that last.
    pub fn lasting_effects(&self) -> Vec<Effect> {
        let lasting = listed(self.changes()).filter(|index| self.kinds[*index].lasts());
        lasting.map(|index| self.changes()[index].abridged()).collect()
    }
}

/// The positions of the changes that a result lists.
fn listed(changes: &[Change]) -> impl Iterator<Item = usize> {
    let of_tier = move |tier| (0..changes.len()).filter(move |index| changes[*index].tier == tier);
    let tiers = [Tier::Stored, Tier::Sent, Tier::Shown, Tier::Announced];
    tiers.into_iter().flat_map(move |tier| of_tier(tier).take(LISTED_PER_TIER))
}
