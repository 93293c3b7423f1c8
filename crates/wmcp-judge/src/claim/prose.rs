//! Reads a sentence or two. The input's values and quoted text are set aside first: they are not the tool's words.

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::json::leaves;
use wmcp_types::text::clip;

use super::{Question, english, languages};

/// A tool says how the call went at the start of its reply.
const READ_LENGTH: usize = 500;
/// How much of a reply is searched for the input's values, which may come before what it says.
const SEARCHED_LENGTH: usize = 200_000;
const MAX_INPUT_VALUES: usize = 200;
/// The Latin script ends before this character.
const END_OF_LATIN: char = '\u{250}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sense {
    Success,
    Refusal,
    /// Under way, partly done, or contradictory.
    Undecided,
    /// What a reading tool was asked for, with no word on the outcome.
    Data,
    /// No word that we know.
    Unknown,
}

/// `text` with each of the input's strings replaced by `§`.
pub(super) fn without_input(text: &str, input: &Value) -> String {
    let mut values: Vec<&str> = leaves(input)
        .into_iter()
        .filter_map(|(_, value)| value.as_str())
        .filter(|value| !value.trim().is_empty())
        .collect();
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
        .into_iter()
        .take(MAX_INPUT_VALUES)
        .fold(text.to_owned(), |text, value| wmcp_types::text::replace_word(&text, value, "§"))
}

pub(super) fn read(text: &str, question: Question<'_>) -> Sense {
    let text = clip(&without_input(&clip(text, SEARCHED_LENGTH), question.input), READ_LENGTH);
    if regex!(r#"^\s*[\[{]\s*["\[{]"#).is_match(&text) {
        // JSON that was cut short.
        return Sense::Unknown;
    }
    let quoted = regex!(
        r#""[^"\n]*"|“[^”\n]*”|„[^“\n]*“|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`|\B['‘][^\n]*?['’]\B|https?://\S+"#
    );
    let text = quoted.replace_all(&text, "§").replace('’', "'").to_lowercase();
    let letters = || text.chars().filter(|character| character.is_alphabetic());
    let mostly_latin = letters().filter(|letter| *letter < END_OF_LATIN).count() * 2 >= letters().count();
    let in_english = || english::read(&text, question.only_reads());
    let sense = if english::is_plainly_english(&text) && mostly_latin {
        in_english()
    } else {
        languages::read(&text, question.only_reads())
            .unwrap_or_else(|| if mostly_latin { in_english() } else { Sense::Unknown })
    };
    match (sense, text.trim_start().chars().next()) {
        _ if text.contains('✅') && text.contains('❌') => Sense::Undecided,
        (Sense::Unknown | Sense::Data, Some('✅' | '✔' | '✓' | '☑' | '🎉' | '👍')) => {
            Sense::Success
        }
        (Sense::Unknown | Sense::Data, Some('❌' | '🚫' | '⛔' | '✗' | '✘' | '✖' | '🛑')) => {
            Sense::Refusal
        }
        (Sense::Unknown | Sense::Data, Some('⚠' | '⏳' | '⌛')) => Sense::Undecided,
        _ => sense,
    }
}

/// The sense of a text from those of its clauses. The first that says anything decides, unless a later one contradicts it.
pub(super) fn overall(clauses: impl IntoIterator<Item = Sense>) -> Option<Sense> {
    let mut decisive = clauses.into_iter().filter(|sense| !matches!(sense, Sense::Unknown | Sense::Data));
    let first = decisive.next()?;
    let contradicted = decisive.any(|later| {
        matches!((first, later), (Sense::Success, Sense::Refusal) | (Sense::Refusal, Sense::Success))
    });
    Some(if contradicted { Sense::Undecided } else { first })
}
