//! The verdict on the same call made twice.

use serde_json::Value;
use wmcp_types::text::contains_word;
use wmcp_types::{Claim, Code, Delivery, Tier};

use super::doubt::{Doubt, described, unfinished};
use super::repeat::{Again, Repeat, repeat_of};
use super::suspicion::{excuse, trusted_changes};
use super::verdict::Verdict;
use crate::claim::own_words;
use crate::observer::{Change, Noise, is_tracking, shown_between, texts};
use crate::outcome::{Outcome, intent};

pub fn retry(first: &Outcome, second: &Outcome, noise: &Noise) -> Verdict {
    if let Some(doubt) = unfinished(first).or_else(|| unfinished(second)) {
        return doubt.into();
    }
    let changes = second_changes(first, second, noise);
    let on_page = changes.iter().filter(|change| change.tier != Tier::Sent);
    let mut repeats: Vec<_> = on_page.map(|change| (repeat_of(change, first, second), change)).collect();
    repeats.retain(|(repeat, _)| *repeat != Repeat::Same);
    let pair = Pair { first, second, changes: &changes, repeats };
    pair.duplicate().unwrap_or_else(|| pair.without_duplicate())
}

/// After a navigation, the second call's page is compared with the one that the first ended on.
fn second_changes(first: &Outcome, second: &Outcome, noise: &Noise) -> Vec<Change> {
    let mut changes = second.changes().to_vec();
    if let (Some(first_page), Some(second_page)) = (&first.landing, &second.landing) {
        changes.retain(|change| change.tier < Tier::Shown);
        changes.extend(shown_between(first_page, second_page, &second.input, noise));
    }
    changes.retain(|change| !change.filled && !is_tracking(&change.place));
    changes
}

struct Pair<'a> {
    first: &'a Outcome,
    second: &'a Outcome,
    /// The second call's.
    changes: &'a [Change],
    /// Those of them that are on the page and more than a refreshed timestamp.
    repeats: Vec<(Repeat, &'a Change)>,
}

impl Pair<'_> {
    fn doubtful(&self, doubt: Doubt) -> Verdict {
        Verdict::doubtful(doubt, &[self.second, self.first])
    }

    /// The verdict, if some change shows the second call acting again.
    fn duplicate(&self) -> Option<Verdict> {
        // A line that tells of the call counts only for the new identity in it, not for being one more line.
        let (how, change) = self.repeats.iter().find_map(|&(repeat, change)| match repeat {
            Repeat::Again(how) if how == Again::NewIdentity || !self.second.is_narration(change) => {
                Some((how, change))
            }
            _ => None,
        })?;
        if change.tier == Tier::Shown && how != Again::NewIdentity && self.may_be_a_log(change) {
            return Some(self.doubtful(Doubt::MayBeLog(change.place.clone())));
        }
        let reason = format!("the second call acted again: {} ({})", how.as_str(), described(change));
        Some(Verdict::decided(Code::DuplicateEffect, reason))
    }

    fn without_duplicate(&self) -> Verdict {
        let is_sent_again = |change: &&Change| change.write && change.delivery != Some(Delivery::Rejected);
        if let Some(write) = self.changes.iter().find(is_sent_again) {
            return self.doubtful(Doubt::WriteRepeated(write.place.clone()));
        }
        let acts = trusted_changes(self.first);
        if let Some(change) = self.unexplained(acts.as_ref().is_ok_and(|acts| !acts.is_empty())) {
            return self.doubtful(Doubt::SecondChange(described(change)));
        }
        match acts {
            Err(doubt) => self.doubtful(doubt),
            Ok(acts) if acts.is_empty() => self.without_first_act(),
            Ok(acts) if self.may_add_in_memory(&acts) => self.doubtful(Doubt::MayAddInMemory),
            Ok(_) if self.may_hide_second_act() => self.doubtful(Doubt::SecondActHidden),
            Ok(acts) => Verdict::decided(
                Code::Idempotent,
                format!("the first call acted ({}), and the second changed nothing more", described(acts[0])),
            ),
        }
    }

    /// A lasting change by the second call that is not safely narration.
    fn unexplained(&self, first_has_acted: bool) -> Option<&Change> {
        let found = self.repeats.iter().find(|(repeat, change)| {
            // A number that moved again in a sentence may be the state itself.
            let moved = matches!(repeat, Repeat::Again(_)) && !change.before.is_null();
            change.tier != Tier::Announced && (moved || !first_has_acted || !self.second.is_narration(change))
        });
        found.map(|(_, change)| *change)
    }

    fn without_first_act(&self) -> Verdict {
        let is_idle =
            |outcome: &Outcome| outcome.reading.claim == Claim::Success && excuse(outcome).is_none();
        if is_idle(self.first) && is_idle(self.second) {
            let reason = "both calls claim success, and neither stored, sent, showed or announced anything";
            Verdict::decided(Code::NoEffect, reason)
        } else if self.first.is_refusal() {
            Doubt::FirstRefused(self.first.quoted_reply()).into()
        } else {
            self.doubtful(excuse(self.first).unwrap_or(Doubt::FirstIdle))
        }
    }

    fn may_hide_second_act(&self) -> bool {
        let shows_input_anew =
            |change: &Change| change.tier == Tier::Shown && change.before.is_null() && change.holds_input;
        !self.second.observation.gaps.is_empty()
            || (intent::adds(&self.first.tool)
                && self.repeats.iter().any(|(_, change)| shows_input_anew(change)))
    }

    /// Rows of words or a count that grow, while what the first call stored or set to the input stays as it is.
    fn may_be_a_log(&self, grown: &Change) -> bool {
        if self.changes.iter().any(|change| change.tier == Tier::Stored) {
            return false;
        }
        let is_setter = intent::sets(&self.first.tool);
        if !grown.before.is_null() {
            return is_setter && self.set_something_once();
        }
        let is_wordy = grown.come().iter().any(|text| !own_words(text, &self.first.input).is_empty());
        is_setter || (is_wordy && self.set_something_once())
    }

    fn set_something_once(&self) -> bool {
        let given = texts(&self.first.input);
        let holds_given = |side: &Value| {
            texts(side).iter().any(|text| given.iter().any(|value| contains_word(text, value)))
        };
        let took_input = |change: &Change| {
            change.place.is_content()
                && (change.holds_input || (change.before.is_string() && holds_given(&change.after)))
        };
        let is_unrepeated = |earlier: &&Change| self.changes.iter().all(|later| later.place != earlier.place);
        let mut unrepeated = self.first.state_changes().filter(is_unrepeated);
        unrepeated.any(|change| change.tier == Tier::Stored || took_input(change))
    }

    /// A badge that counts lines stays at 1 while the quantity behind it doubles.
    fn may_add_in_memory(&self, first_acts: &[&Change]) -> bool {
        let is_row = |change: &Change| {
            let has_words = change.words_come().any(|text| text.contains(char::is_alphabetic));
            change.place.is_content() && has_words && change.come().len() > change.gone().len()
        };
        intent::adds(&self.first.tool)
            && !self.second.is_refusal()
            && first_acts.iter().all(|change| change.tier == Tier::Shown && !is_row(change))
    }
}
