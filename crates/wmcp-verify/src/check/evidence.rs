//! Tells a call's deeds from the page talking about them.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::{contains_word, listed, words};
use wmcp_types::{Claim, Effect, Tier};

use super::again::PER_CALL;
use crate::claim::{own_words, read_prose, same_wording};
use crate::observer::overlap;
use crate::outcome::Outcome;

/// The values on one side of an effect, as text.
pub(super) fn texts(side: &Value) -> Vec<String> {
    if side.is_null() {
        Vec::new()
    } else {
        leaves(side).into_iter().map(|(_, value)| plain(value)).collect()
    }
}

/// Whether an effect is about an element's text or a control's value, not its attributes.
pub(crate) fn is_content(effect: &Effect) -> bool {
    effect.tier == Tier::Stored || !effect.place.contains('@')
}

/// Whether an effect is about text that an element shows, and not a control's value.
pub(super) fn is_text(effect: &Effect) -> bool {
    effect.tier == Tier::Shown && path_of(&effect.place) == effect.place && effect.place != "url"
}

/// Whether all that changed is one element, whose text became a sentence that shares no word with what it said before.
pub(super) fn only_rewrites_a_line(acts: &[&Effect], outcome: &Outcome) -> bool {
    let own = |side: &Value| own_words(side.as_str().unwrap_or_default(), &outcome.trial.input);
    let is_line = |effect: &Effect| {
        let (before, after) = (own(&effect.before), own(&effect.after));
        let is_sentence = after.len() >= 3 || after.iter().any(|word| !word.is_ascii() && word.len() >= 15);
        is_text(effect)
            && effect.before.is_string()
            && is_sentence
            && before.is_disjoint(&after)
            && !shows_new_identity(effect, outcome)
    };
    acts.iter().any(|line| is_line(line) && acts.iter().all(|other| path_of(&other.place) == line.place))
}

/// Words beside a number that counts what the user has yet to look at or save.
const TALLY: &str = "unsaved unread change edit notification";
const ACCUMULATING: &str = "add append increment increase insert push create";

/// Whether the tool says that it adds something, by its name or its description's first word.
pub(super) fn adds(outcome: &Outcome) -> bool {
    let tool = &outcome.trial.tool;
    let first_word = words(&tool.description).into_iter().next().unwrap_or_default();
    super::automatic::named(outcome, ACCUMULATING) || listed(ACCUMULATING, first_word.trim_end_matches('s'))
}

fn names_tool(text: &str, outcome: &Outcome) -> bool {
    let name = &outcome.trial.tool.name;
    contains_word(text, name)
        && (name.contains(['_', '-', '.']) || *name != name.to_lowercase() || text.contains('('))
}

/// Whether a text reads like a line of a log: it names the tool, repeats the reply, or reports how something went.
fn narrates(text: &str, outcome: &Outcome) -> bool {
    let input = &outcome.trial.input;
    let own = own_words(text, input);
    let repeats =
        |said: String| (said.len() > 8 && text.contains(&said)) || same_wording(text, input, &said, input);
    let counts_calls = text.contains(|character: char| character.is_ascii_digit())
        && text.len() < 40
        && own.iter().any(|word| listed(PER_CALL, word) || listed(TALLY, word));
    let is_stamped = regex!(r"^\W*\d\d?:\d\d:\d\d").is_match(text);
    let repeats_reply =
        || outcome.reply_parts().iter().map(plain).chain([outcome.trial.reply.text()]).any(repeats);
    names_tool(text, outcome)
        || (!own.is_empty()
            && (is_stamped || counts_calls || repeats_reply() || read_prose(text, input) != Claim::Unclear))
}

/// Whether a value of the input stands alone in what appeared. A record has it so, and a log has it in a sentence.
pub(super) fn has_bare_input(effect: &Effect, outcome: &Outcome) -> bool {
    let given = leaves(&outcome.trial.input);
    effect.holds_input
        && texts(&effect.after).iter().any(|text| given.iter().any(|(_, value)| plain(value) == *text))
}

/// The stored lists to which the call only added a sentence about itself.
fn stored_logs(outcome: &Outcome) -> Vec<&str> {
    let effects = outcome.trial.effects();
    let stored = || effects.iter().filter(|effect| effect.tier == Tier::Stored);
    let is_announced = |text: &str| {
        effects.iter().any(|effect| {
            effect.tier == Tier::Announced && texts(&effect.after).iter().any(|told| told.contains(text))
        })
    };
    let is_sentence = |text: &String| {
        (text.contains(' ') || !text.is_ascii())
            && !own_words(text, &outcome.trial.input).is_empty()
            && (narrates(text, outcome)
                || (is_announced(text)
                    && texts(&outcome.trial.input).iter().any(|given| contains_word(text, given))))
    };
    stored()
        .filter(|effect| {
            effect.before.is_null()
                && effect.place.contains("/*")
                && texts(&effect.after).iter().any(is_sentence)
        })
        .filter(|line| {
            !stored().any(|other| overlap(&other.place, &line.place) && has_bare_input(other, outcome))
        })
        .map(|line| line.place.as_str())
        .collect()
}

/// A badge in the page's frame that rose by one, as a count of notifications does.
fn is_badge(effect: &Effect) -> bool {
    let count = |side: &Value| {
        let is_empty = side.is_null() || side.as_str()?.starts_with('<');
        if is_empty { Some(0) } else { side.as_str()?.parse::<u32>().ok() }
    };
    effect.tier == Tier::Shown
        && count(&effect.before)
            .zip(count(&effect.after))
            .is_some_and(|(before, after)| before.checked_add(1) == Some(after))
        && words(&effect.place).iter().any(|word| listed("header nav badge bell unread notifications", word))
}

/// A banner, not one more line, that has the id which the call minted and gave in its reply.
fn shows_new_identity(effect: &Effect, outcome: &Outcome) -> bool {
    let (Some(before), Some(after)) = (effect.before.as_str(), effect.after.as_str()) else { return false };
    let (said, given) = (outcome.trial.reply.text(), outcome.trial.input.to_string());
    let mut ids = regex!(r"\b[A-Za-z]+[-_]?[A-Za-z]*\d[A-Za-z\d]{2,}\b|\b[A-Z]+[-_][A-Z\d]{4,}\b")
        .find_iter(after)
        .map(|id| id.as_str());
    !contains_word(after, &outcome.trial.tool.name)
        && ids.any(|id| said.contains(id) && !given.contains(id) && !before.contains(id))
}

/// The element that a place is about.
fn path_of(place: &str) -> &str {
    let path = place.split('@').next().unwrap_or(place);
    path.strip_suffix(".value").unwrap_or(path)
}

/// The id that a place starts from, unless that holds the whole application.
fn own_id(place: &str) -> Option<&str> {
    path_of(place).split(" > ").next().filter(|id| {
        id.starts_with('#')
            && !regex!(r"(?i)^#_*(root|app|next|nuxt|main|content|page|container|wrapper)$").is_match(id)
    })
}

/// The parts of the page in which a call was only told of. Each is an id, or the outermost element that came with the text.
fn panels(outcome: &Outcome) -> Vec<&str> {
    let effects = outcome.trial.effects();
    let is_narration = |effect: &&Effect| {
        let is_record = has_bare_input(effect, outcome);
        let tells =
            |text: &String| if is_record { names_tool(text, outcome) } else { narrates(text, outcome) };
        is_text(effect)
            && texts(&effect.after).iter().any(|text| !text.starts_with('<') && tells(text))
            && !shows_new_identity(effect, outcome)
    };
    let is_new = |path: &&str| effects.iter().any(|effect| effect.place == *path && effect.before.is_null());
    let outermost = |path| {
        std::iter::successors(Some(path), |path: &&str| {
            path.rsplit_once(" > ").map(|(parent, _)| parent).filter(is_new)
        })
        .last()
    };
    let lines = effects.iter().filter(is_narration);
    let mut panels: Vec<&str> = lines
        .filter_map(|effect| own_id(&effect.place).or_else(|| outermost(effect.place.as_str())))
        .collect();
    let is_told_of = !panels.is_empty() || effects.iter().any(|effect| effect.tier == Tier::Announced);
    panels.extend(
        effects
            .iter()
            .filter(|effect| is_told_of && is_badge(effect) && !adds(outcome))
            .map(|effect| effect.place.as_str()),
    );
    panels
}

/// The effects among `effects` that are not in a panel or a stored list that only narrates.
pub(crate) fn deeds<'e>(effects: impl Iterator<Item = &'e Effect>, outcome: &Outcome) -> Vec<&'e Effect> {
    let (panels, logs) = (panels(outcome), stored_logs(outcome));
    let in_log =
        |effect: &Effect| effect.tier == Tier::Stored && logs.iter().any(|log| overlap(log, &effect.place));
    let in_panel = |effect: &Effect| {
        let (path, id) = (path_of(&effect.place), own_id(&effect.place));
        // `#calls` holds `#calls-latest`, and a page that shows its calls marks them in its list of tools too.
        let holds = |panel: &&str| {
            id.and_then(|id| panel.strip_prefix(id)).is_some_and(|rest| rest.starts_with(['-', '_']))
        };
        let is_for_agents = id.is_some_and(|id| {
            words(id).iter().any(|word| listed("tool tools agent mcp webmcp debug inspector", word))
        });
        effect.tier == Tier::Shown
            && panels.iter().any(|panel| {
                format!("{path} > ").starts_with(&format!("{panel} > ")) || holds(panel) || is_for_agents
            })
    };
    effects.filter(|effect| !in_panel(effect) && !in_log(effect)).collect()
}

/// Whether the page itself says that the call failed. After a navigation, only a form that came back can.
pub(super) fn page_objects(outcome: &Outcome) -> bool {
    let trial = &outcome.trial;
    let shown =
        || trial.effects().iter().filter(|effect| effect.tier >= Tier::Shown && effect.place != "url");
    // A server that turns a form down shows it again, filled in and with its errors marked.
    let is_sent_back = |effect: &Effect| {
        (effect.place.ends_with("@value") && effect.holds_input && !effect.place.contains("hidden"))
            || (effect.place.ends_with("@class")
                && regex!(r"(?i)\b(error|is-invalid|alert-danger)").is_match(&effect.after.to_string()))
    };
    if trial.landing.is_some() && outcome.reached_server() && shown().any(is_sent_back) {
        return true;
    }
    let is_same_page = trial.landing.is_none() || trial.is_still_offered;
    let lines = shown()
        .filter(|effect| path_of(&effect.place) == effect.place)
        .flat_map(|effect| texts(&effect.after));
    is_same_page && lines.take(20).any(|text| read_prose(&text, &trial.input) == Claim::Refusal)
}

/// The `--watch` most likely to settle a doubt about these calls.
pub(super) fn watch_advice(outcomes: &[&Outcome]) -> String {
    let effects = || outcomes.iter().flat_map(|outcome| outcome.trial.effects());
    let written = effects()
        .find(|effect| effect.write)
        .and_then(|effect| url::Url::parse(effect.place.split_once(' ')?.1).ok());
    let done = || outcomes.iter().flat_map(|outcome| deeds(outcome.acts(), outcome));
    let stored = done().find(|effect| effect.tier == Tier::Stored && effect.place.contains("Storage:"));
    let shown = done()
        .filter(|effect| effect.tier == Tier::Shown && effect.holds_input)
        .find_map(|effect| own_id(&effect.place));
    match (written, stored, shown) {
        (Some(url), ..) => format!(
            "--watch url:{}, or whichever endpoint lists what was written in answer to a GET, would decide it",
            url.path()
        ),
        (_, Some(effect), _) => format!(
            "--watch storage:{} would decide it",
            crate::observer::store_of(&effect.place).split_once(':').map_or("KEY", |(_, key)| key)
        ),
        (_, _, Some(id)) => format!("--watch 'css:{id}', or a selector for the real state, would decide it"),
        _ => "--watch tool:NAME, css:SELECTOR, storage:KEY or url:PATH on the real state would decide it"
            .into(),
    }
}
