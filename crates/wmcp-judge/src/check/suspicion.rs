//! Why what a call changed may not be its work, and why one that changed nothing may be honest.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::leaves;
use wmcp_types::{Claim, ClaimBasis, Tier};

use super::doubt::Doubt;
use crate::claim::{own_words, read_prose};
use crate::observer::{Aspect, Change, may_be_bookkeeping};
use crate::outcome::{Outcome, intent, shows_new_identity};

/// A text of this many words of its own is a sentence.
const SENTENCE_WORDS: usize = 3;
/// So is one word of this many bytes in a script without spaces.
const SENTENCE_BYTES: usize = 15;
/// How many new lines of a page are read in search of an error.
const LINES_READ: usize = 20;

/// What the call changed of the page's state, or the doubt about whether it did. Empty if it has not acted.
pub(super) fn trusted_changes(outcome: &Outcome) -> Result<Vec<&Change>, Doubt> {
    if !outcome.acted() {
        return Ok(Vec::new());
    }
    let changes: Vec<&Change> = outcome.state_changes().collect();
    let only_shown = changes.iter().all(|change| change.tier == Tier::Shown) && outcome.landing.is_none();
    if changes.is_empty() {
        Err(Doubt::OnlyNarration)
    } else if changes.iter().all(|change| may_be_bookkeeping(&change.place) && !change.holds_input) {
        Err(Doubt::OnlyBookkeeping)
    } else if outcome.reading.claim == Claim::Unclear && page_objects(outcome) {
        Err(Doubt::PageObjects)
    } else if only_shown && only_rewrite_a_line(&changes, outcome) {
        Err(Doubt::OnlyStatusLine)
    } else if only_shown && outcome.observation.hidden_write && changes.iter().copied().all(is_highlight) {
        Err(Doubt::OnlyHighlight)
    } else if only_shown && only_remove(&changes) && should_show_input(&changes, outcome) {
        Err(Doubt::OnlyVanished)
    } else {
        Ok(changes)
    }
}

/// Why a success with no act may be honest all the same.
pub(super) fn excuse(outcome: &Outcome) -> Option<Doubt> {
    let Outcome { tool, input, observation, .. } = outcome;
    let has_input = input.as_object().is_some_and(|fields| !fields.is_empty());
    if tool.annotations.read_only_hint || wmcp_schema::verbs::only_reads(&tool.name) {
        Some(Doubt::OnlyReads)
    } else if outcome.reading.basis == ClaimBasis::BareData {
        Some(Doubt::BareData)
    } else if !has_input && intent::removes(tool) {
        Some(Doubt::NothingToUndo)
    } else if outcome.writes().next().is_some() {
        Some(Doubt::WriteNotAccepted)
    } else if observation.hidden_write {
        Some(Doubt::OnlyHidden)
    } else if !observation.gaps.is_empty() {
        Some(Doubt::PartlyUnread)
    } else if outcome.changes().iter().any(|change| !change.filled) {
        Some(Doubt::OnlyWeakEffects)
    } else if let Some(act) = &observation.unseen_act {
        Some(Doubt::UnreadableAct(act.clone()))
    } else {
        observation.already_held.then_some(Doubt::AlreadyHeld)
    }
}

fn is_highlight(change: &Change) -> bool {
    change.place.attribute().is_some_and(|name| name == "class" || name.starts_with("aria-"))
}

fn only_remove(changes: &[&Change]) -> bool {
    let mut contents = changes.iter().filter(|change| change.place.is_content()).peekable();
    contents.peek().is_some() && contents.all(|change| change.after.is_null())
}

/// Whether the input has text, and neither the tool's name nor what vanished says that it was to be removed.
fn should_show_input(changes: &[&Change], outcome: &Outcome) -> bool {
    let has_text = leaves(&outcome.input).iter().any(|(_, value)| value.is_string());
    let holds_input = |text: String| own_words(&text, &outcome.input) != own_words(&text, &Value::Null);
    has_text
        && !intent::removes(&outcome.tool)
        && !changes.iter().flat_map(|change| change.gone()).any(holds_input)
}

/// Whether all that changed is one element, whose text became a sentence that shares no word with what it said before.
fn only_rewrite_a_line(changes: &[&Change], outcome: &Outcome) -> bool {
    let own = |side: &Value| own_words(side.as_str().unwrap_or_default(), &outcome.input);
    let is_line = |change: &Change| {
        let (before, after) = (own(&change.before), own(&change.after));
        let is_sentence = after.len() >= SENTENCE_WORDS
            || after.iter().any(|word| !word.is_ascii() && word.len() >= SENTENCE_BYTES);
        change.is_text()
            && change.before.is_string()
            && is_sentence
            && before.is_disjoint(&after)
            && !shows_new_identity(change, outcome)
    };
    let element = |change: &Change| change.place.element().map(|element| element.text());
    changes.iter().any(|line| is_line(line) && changes.iter().all(|other| element(other) == element(line)))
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
