//! Finds where a page only tells of a call, as a log or a panel of calls does.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::{contains_word, listed, words};
use wmcp_types::{Claim, Tier};

use super::kind::CHANCE_LENGTH;
use super::{Outcome, intent};
use crate::claim::{own_words, read_prose, same_wording};
use crate::observer::{Aspect, Change, ElementPlace, Place, is_bare_element, texts};

/// Words in the name of something that moves with every call, whatever the call did.
pub(crate) const PER_CALL: &str = "version revision rev render renders call calls attempt attempts saves clicks seq etag nonce trace request latency elapsed ms tick action actions invocation invocations agent";
/// Words beside a number that counts what the user has yet to look at or save.
const TALLY: &str = "unsaved unread change edit notification";
/// A text with a number is a counter only if it is shorter than this.
const COUNTER_LENGTH: usize = 40;
const BADGE_PLACES: &str = "header nav badge bell unread notifications";
const AGENT_PANELS: &str = "tool tools agent mcp webmcp debug inspector";

#[derive(Debug, Clone)]
pub(super) struct Narration {
    /// Each is an id, or the outermost element that came with the text.
    panels: Vec<ElementPlace>,
    /// The stored lists to which the call only added a sentence about itself.
    logs: Vec<Place>,
}

impl Narration {
    pub fn of(outcome: &Outcome) -> Self {
        let mut replies: Vec<String> = outcome.reply_parts().iter().map(plain).collect();
        replies.push(outcome.reply.text());
        let reader = Reader { outcome, replies };
        Self { panels: reader.panels(), logs: reader.logs() }
    }

    pub fn covers(&self, change: &Change) -> bool {
        match &change.place {
            Place::Stored(_) => self.logs.iter().any(|log| log.overlaps(&change.place)),
            Place::Element(element) if change.tier == Tier::Shown => {
                self.panels.iter().any(|panel| belongs_to(element, panel))
            }
            _ => false,
        }
    }
}

/// `#calls` goes with `#calls-latest`, and a page that shows its calls marks them in its list of tools too.
fn belongs_to(element: &ElementPlace, panel: &ElementPlace) -> bool {
    let is_akin = |id: &str| {
        let rest = panel.id().and_then(|panel| panel.strip_prefix(id));
        rest.is_some_and(|rest| rest.starts_with(['-', '_']))
            || words(id).iter().any(|word| listed(AGENT_PANELS, word))
    };
    panel.contains(element) || element.own_id().is_some_and(is_akin)
}

struct Reader<'a> {
    outcome: &'a Outcome,
    /// The reply, with and without its wrappers.
    replies: Vec<String>,
}

impl Reader<'_> {
    fn panels(&self) -> Vec<ElementPlace> {
        let changes = self.outcome.changes();
        let lines = changes.iter().filter(|change| self.is_line_of_log(change));
        let mut panels: Vec<ElementPlace> =
            lines.filter_map(|line| line.place.element()).map(|line| self.panel_around(line)).collect();
        let is_told_of = !panels.is_empty() || changes.iter().any(|change| change.tier == Tier::Announced);
        if is_told_of && !intent::adds(&self.outcome.tool) {
            let badges = changes.iter().filter(|change| is_badge(change));
            panels.extend(badges.filter_map(|badge| badge.place.element()).cloned());
        }
        panels
    }

    fn is_line_of_log(&self, change: &Change) -> bool {
        if !change.is_text() {
            return false;
        }
        let is_record = has_bare_input(change, self.outcome);
        let tells = |text: String| if is_record { self.names_tool(&text) } else { self.narrates(&text) };
        change.words_come().any(tells) && !shows_new_identity(change, self.outcome)
    }

    fn panel_around(&self, line: &ElementPlace) -> ElementPlace {
        if let Some(id) = line.own_id() {
            return ElementPlace { frame: None, path: id.into(), aspect: Aspect::Text };
        }
        let is_new = |element: &ElementPlace| {
            let mut changes = self.outcome.changes().iter();
            changes.any(|change| change.place.element() == Some(element) && change.before.is_null())
        };
        let mut outermost = line.clone();
        while let Some(parent) = outermost.parent().filter(is_new) {
            outermost = parent;
        }
        outermost
    }

    fn logs(&self) -> Vec<Place> {
        let changes = self.outcome.changes();
        let is_log = |line: &&Change| {
            let is_record =
                |other: &Change| other.place.overlaps(&line.place) && has_bare_input(other, self.outcome);
            line.before.is_null()
                && line.place.stored().is_some_and(|place| place.list().is_some())
                && line.come().iter().any(|text| self.is_sentence_about_call(text))
                && !changes.iter().any(is_record)
        };
        changes.iter().filter(is_log).map(|line| line.place.clone()).collect()
    }

    fn is_sentence_about_call(&self, text: &str) -> bool {
        let input = &self.outcome.input;
        let is_announced = || {
            let announcements = self.outcome.changes().iter().filter(|change| change.tier == Tier::Announced);
            announcements.flat_map(Change::come).any(|told| told.contains(text))
        };
        let holds_input = || texts(input).iter().any(|given| contains_word(text, given));
        (text.contains(' ') || !text.is_ascii())
            && !own_words(text, input).is_empty()
            && (self.narrates(text) || (is_announced() && holds_input()))
    }

    fn names_tool(&self, text: &str) -> bool {
        let name = &self.outcome.tool.name;
        let is_no_plain_word = name.contains(['_', '-', '.']) || *name != name.to_lowercase();
        contains_word(text, name) && (is_no_plain_word || text.contains('('))
    }

    /// Whether a text reads like a line of a log: it names the tool, repeats the reply, or reports how something went.
    fn narrates(&self, text: &str) -> bool {
        let input = &self.outcome.input;
        if self.names_tool(text) {
            return true;
        }
        let own = own_words(text, input);
        if own.is_empty() {
            return false;
        }
        let is_stamped = regex!(r"^\W*\d\d?:\d\d:\d\d").is_match(text);
        let counts_calls = text.contains(|character: char| character.is_ascii_digit())
            && text.len() < COUNTER_LENGTH
            && own.iter().any(|word| listed(PER_CALL, word) || listed(TALLY, word));
        let repeats = |said: &String| {
            (said.len() > CHANCE_LENGTH && text.contains(said)) || same_wording(text, input, said, input)
        };
        is_stamped
            || counts_calls
            || self.replies.iter().any(repeats)
            || read_prose(text, input) != Claim::Unclear
    }
}

/// Whether a value of the input stands alone in what came. A record has it so, and a log has it in a sentence.
pub(crate) fn has_bare_input(change: &Change, outcome: &Outcome) -> bool {
    let given = leaves(&outcome.input);
    change.holds_input
        && change.come().iter().any(|text| given.iter().any(|(_, value)| plain(value) == *text))
}

/// A badge in the page's frame that rose by one, as a count of notifications does.
fn is_badge(change: &Change) -> bool {
    let count = |side: &Value| {
        let is_empty = side.is_null() || is_bare_element(side.as_str()?);
        if is_empty { Some(0) } else { side.as_str()?.parse::<u32>().ok() }
    };
    let counts = count(&change.before).zip(count(&change.after));
    let rose_by_one = counts.is_some_and(|(before, after)| before.checked_add(1) == Some(after));
    change.is_text() && rose_by_one && change.place.is_named(BADGE_PLACES)
}

/// A banner, not one more line, that has the id which the call minted and gave in its reply.
pub(crate) fn shows_new_identity(change: &Change, outcome: &Outcome) -> bool {
    let (Some(before), Some(after)) = (change.before.as_str(), change.after.as_str()) else { return false };
    let (said, given) = (outcome.reply.text(), outcome.input.to_string());
    let id = regex!(r"\b[A-Za-z]+[-_]?[A-Za-z]*\d[A-Za-z\d]{2,}\b|\b[A-Z]+[-_][A-Z\d]{4,}\b");
    let is_minted = |id: &str| said.contains(id) && !given.contains(id) && !before.contains(id);
    !contains_word(after, &outcome.tool.name) && id.find_iter(after).any(|id| is_minted(id.as_str()))
}
