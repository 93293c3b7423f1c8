//! How what a call did compares with what its control did.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use wmcp_types::json::{leaves, plain};
use wmcp_types::net::without_query;
use wmcp_types::{ClaimBasis, Tier};

use crate::claim::own_words;
use crate::observer::{Aspect, Change, Endpoint, Place, Served, Store, is_bare_element, may_be_bookkeeping};
use crate::outcome::Outcome;

/// The scheme, the gap after it, the host and the first step of the path. An id may follow.
const ADDRESS_PARTS: usize = 4;

/// After a refusal, a stored change counts only if it holds the input or touches what the control writes.
pub(crate) fn silent_effect<'o>(refused: &'o Outcome, control: &Outcome) -> Option<&'o Change> {
    let control_holds_input = control.acts().any(|change| change.tier != Tier::Shown && change.holds_input);
    let touches_control = |change: &Change| {
        control.is_accepted() && control.acts().any(|own| own.place.overlaps(&change.place))
    };
    // A counter of calls rises with accepted ones too.
    let counts_calls = |change: &Change| control_holds_input && rose_by_one(change);
    let mut stored = refused.acts().filter(|change| change.tier == Tier::Stored);
    stored.find(|change| {
        change.holds_input
            || (touches_control(change) && !may_be_bookkeeping(&change.place) && !counts_calls(change))
    })
}

/// A database of files that changed after a refusal, and that the control writes to.
pub(crate) fn unread_write<'o>(refused: &'o Outcome, control: &Outcome) -> Option<&'o Store> {
    let mut stores = refused.unread_writes().filter_map(|change| Some(&change.place.stored()?.store));
    stores.find(|store| control.acts().filter_map(|own| own.place.stored()).any(|own| own.store == **store))
}

fn rose_by_one(change: &Change) -> bool {
    let number = |value: &Value| if value.is_null() { Some(0.0) } else { plain(value).parse::<f64>().ok() };
    number(&change.before).zip(number(&change.after)).is_some_and(|(before, after)| after == before + 1.0)
}

/// A request that failed where the control's were answered.
pub fn server_failure<'o>(probe: &'o Outcome, control: &Outcome) -> Option<&'o Served> {
    probe.observation.served.iter().find(|request| request.failed_unlike(&control.observation.served))
}

/// A write like the control's that the server said it had carried out.
pub(super) fn confirmed_write<'o>(probe: &'o Outcome, control: &Outcome) -> Option<&'o Endpoint> {
    probe.observation.confirmed.iter().find(|write| control.observation.confirmed.contains(write))
}

/// It wrote where the control wrote, and neither the page nor the reply says anything that the control's did not.
pub(super) fn acted_alike(probe: &Outcome, control: &Outcome) -> bool {
    if !(probe.acted() && control.acted() && written(control).is_subset(&written(probe))) {
        return false;
    }
    if control.acts().any(|change| change.tier == Tier::Stored && !may_be_bookkeeping(&change.place)) {
        return true;
    }
    // A server answers 200 to a form that it shows again with an error, so a request alone is not enough.
    let inputs = Value::Array(vec![probe.input.clone(), control.input.clone()]);
    let says_nothing_new = probe.reading.basis == ClaimBasis::Nothing
        && shown_words(probe, &inputs).is_subset(&shown_words(control, &inputs));
    let expected = shown(control);
    let shares_half = shown(probe).intersection(&expected).count() * 2 >= expected.len();
    says_nothing_new && shares_half
}

/// The stores and the collections on a server that it wrote to.
fn written(outcome: &Outcome) -> HashSet<Place> {
    let whole = |change: &Change| match &change.place {
        Place::Stored(place) => Some(Place::Stored(place.store.at(""))),
        Place::Request(Endpoint { method, address }) => {
            let start: Vec<&str> = address.split('/').take(ADDRESS_PARTS).collect();
            Some(Place::Request(Endpoint { method: method.clone(), address: start.join("/") }))
        }
        _ => None,
    };
    outcome.acts().filter_map(whole).collect()
}

fn shown(outcome: &Outcome) -> HashSet<&Place> {
    outcome.acts().filter(|change| change.tier == Tier::Shown).map(|change| &change.place).collect()
}

/// The words that the call put on the page. Attributes other than the class are not words.
fn shown_words(outcome: &Outcome, inputs: &Value) -> BTreeSet<String> {
    let is_worded = |change: &&Change| match change.place.aspect() {
        _ if change.tier < Tier::Shown || change.filled => false,
        Some(Aspect::Attribute(name)) => name == "class",
        Some(Aspect::Pixels) => false,
        Some(Aspect::Text | Aspect::Value | Aspect::Options) | None => true,
    };
    let mut words = BTreeSet::new();
    for change in outcome.changes().iter().filter(is_worded) {
        for (_, value) in leaves(&change.after) {
            let text = plain(value);
            let text = if matches!(change.place, Place::Url { .. }) { without_query(&text) } else { &text };
            if !is_bare_element(text) {
                words.extend(own_words(text, inputs));
            }
        }
    }
    words
}
