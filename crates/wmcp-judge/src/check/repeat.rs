//! Tells "again" from "same" in what a second call changed.

use wmcp_schema::regex;
use wmcp_types::Tier;
use wmcp_types::text::listed;

use crate::claim::own_words;
use crate::observer::times::{moves_a_time, timeless, without_times};
use crate::observer::{Change, Place, may_be_bookkeeping};
use crate::outcome::{Outcome, PER_CALL};

/// A shorter token with a letter is no id.
const SHORTEST_ID: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    /// A refreshed timestamp.
    Same,
    Doubtful,
    Again(Again),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Again {
    Added,
    Removed,
    Undid,
    NumberMoved,
    TimeMoved,
    NewIdentity,
}

impl Again {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "it added another entry",
            Self::Removed => "it removed another entry",
            Self::Undid => "it undid the first",
            Self::NumberMoved => "a number moved again",
            Self::TimeMoved => "a time moved again",
            Self::NewIdentity => "it made a new identity",
        }
    }
}

/// What one change by the second call says.
pub(super) fn repeat_of(change: &Change, first: &Outcome, second: &Outcome) -> Repeat {
    let [gone, come] = timeless(change);
    if gone == come {
        return same_but_for_times(change, first, second);
    }
    let is_content = change.place.is_content();
    let earlier = first.changes().iter().find(|earlier| is_counterpart(&earlier.place, &change.place));
    let Some(earlier) = earlier.filter(|_| is_content || change.tier == Tier::Shown) else {
        return Repeat::Doubtful;
    };
    let is_undone = earlier.before == change.after && earlier.after == change.before;
    let growth = |change: &Change| change.come().len().cmp(&change.gone().len());
    match (gone.as_slice(), come.as_slice()) {
        _ if moves_with_every_call(change, first) => Repeat::Doubtful,
        ([before], [after]) if !is_undone && is_content => replaced(change, before, after, second),
        _ if change.tier == Tier::Announced => Repeat::Doubtful,
        _ if second.is_refusal() && change.tier != Tier::Stored => Repeat::Doubtful,
        _ if is_undone => Repeat::Again(Again::Undid),
        _ if !is_content || growth(change) != growth(earlier) => Repeat::Doubtful,
        _ if come.len() > gone.len() => Repeat::Again(Again::Added),
        _ if come.len() < gone.len() => Repeat::Again(Again::Removed),
        _ => Repeat::Doubtful,
    }
}

fn same_but_for_times(change: &Change, first: &Outcome, second: &Outcome) -> Repeat {
    let moved = moves_a_time(change, second.ended_at);
    let was_stored_before =
        change.tier == Tier::Stored && first.changes().iter().any(|earlier| earlier.place == change.place);
    let is_reordered = change.come().iter().all(|text| without_times(text) == *text);
    if moved && was_stored_before {
        Repeat::Again(Again::TimeMoved)
    } else if moved || is_reordered {
        Repeat::Doubtful
    } else {
        Repeat::Same
    }
}

/// One place, or two entries of one stored map, such as `orders /o-1/qty` and `orders /o-2/qty`.
fn is_counterpart(earlier: &Place, later: &Place) -> bool {
    let general = |place: &Place| regex!(r"[\w-]*\d[\w-]*").replace_all(&place.to_string(), "#").into_owned();
    earlier == later || (later.stored().is_some() && general(earlier) == general(later))
}

/// By its name, unless it is all that the first call stored.
fn moves_with_every_call(change: &Change, first: &Outcome) -> bool {
    let mut stored = first.changes().iter().filter(|earlier| earlier.tier == Tier::Stored);
    let is_only_store = stored.all(|earlier| earlier.place.overlaps(&change.place));
    let is_named_so =
        change.place.is_named(PER_CALL) || (may_be_bookkeeping(&change.place) && !is_only_store);
    is_named_so && !(change.holds_input && is_only_store)
}

/// One value took the place of another.
fn replaced(change: &Change, before: &str, after: &str, second: &Outcome) -> Repeat {
    let tokens = new_codes(before, after);
    let is_random = tokens.iter().any(|token| regex!(r"^0\.\d{6,}$").is_match(token));
    let counts_calls =
        own_words(after, &second.input).iter().any(|word| listed(PER_CALL, word) || word == "time");
    if tokens.is_empty() || is_random || counts_calls {
        return Repeat::Doubtful;
    }
    let is_number = |token: &str| regex!(r"^\d[\d.,]*$").is_match(token);
    let is_identity = tokens.iter().any(|token| !is_number(token) && token.len() >= SHORTEST_ID)
        || regex!(r"(?i)(#|\b(id|no|nr|ref)\b\W*)\d").is_match(after);
    let said = second.reply.text();
    match change.tier {
        // A banner is evidence only for an id that the reply gives too.
        Tier::Announced if !(is_identity && tokens.iter().any(|token| said.contains(token))) => {
            Repeat::Doubtful
        }
        _ if is_identity => Repeat::Again(Again::NewIdentity),
        _ => Repeat::Again(Again::NumberMoved),
    }
}

/// The new tokens of `after`, if the texts differ only in tokens that have digits or look like codes.
fn new_codes<'a>(before: &str, after: &'a str) -> Vec<&'a str> {
    fn tokens(text: &str) -> Vec<&str> {
        let token = regex!(r"[A-Za-z0-9]+(?:[-_.,][A-Za-z0-9]+)*|[^\s\p{P}]");
        token.find_iter(text).map(|token| token.as_str()).collect()
    }
    let (before, after) = (tokens(before), tokens(after));
    if before.len() != after.len() {
        return Vec::new();
    }
    let is_code = |token: &str| regex!(r"\d|^[A-Z]+[-_][A-Z]{4,}$").is_match(token);
    let mut codes = Vec::new();
    for (old, new) in before.into_iter().zip(after) {
        let is_plural = old.strip_suffix('s') == Some(new) || new.strip_suffix('s') == Some(old);
        if old == new || is_plural {
            continue;
        }
        if !is_code(old) && !is_code(new) {
            return Vec::new();
        }
        codes.push(new);
    }
    codes
}
