//! The texts that tools returned. Chromium parses one that is JSON, and rounds its numbers.

use std::collections::VecDeque;

use serde_json::Value;
use wmcp_types::large::{self, Piece, pieces};
use wmcp_types::{Reply, json};

use crate::route::Answer;

/// A text waits only until its answer comes, so more than these are those of calls that got none.
const KEPT_TEXTS: usize = 1000;
/// What Chromium answers for an empty text.
const FOR_EMPTY_TEXT: &str = "Operation succeeded";

/// The page tells of each text just before Chromium answers with it.
#[derive(Default)]
pub(crate) struct ReturnedTexts(VecDeque<String>);

impl ReturnedTexts {
    pub fn note(&mut self, text: String) {
        if self.0.len() == KEPT_TEXTS {
            self.0.pop_front();
        }
        self.0.push_back(text);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The answer with the text that it was made from, if there is one.
    pub fn restore(&mut self, answer: Answer) -> Answer {
        let Answer::Returned(reply) = answer else { return answer };
        let place = self.0.iter().position(|text| match &reply.large_output {
            Some(whole) => is_alike_text(text.trim(), whole.as_str()),
            None => read(text).is_some_and(|parsed| is_alike(&parsed, &reply.output)),
        });
        let Some(text) = place.and_then(|place| self.0.remove(place)) else { return Answer::Returned(reply) };
        Answer::Returned(Box::new(if reply.large_output.is_some() {
            Reply { output_text: json::has_long_number(&text).then_some(text), ..*reply }
        } else {
            let parsed = read(&text).unwrap_or_default();
            Reply::of_text(text, parsed)
        }))
    }
}

/// What Chromium makes of a text, but for its rounding.
fn read(text: &str) -> Option<Value> {
    if text.is_empty() { Some(FOR_EMPTY_TEXT.into()) } else { json::parse(text).ok() }
}

/// Like [`is_alike`], with a long list or object taken piece by piece.
fn is_alike_text(one: &str, other: &str) -> bool {
    if !large::is_large(other) || !other.starts_with(['[', '{']) {
        return is_alike(&large::value_of(one), &large::value_of(other));
    }
    let mut others = pieces(other);
    let is_next = |own: Piece<'_>| {
        others.next().is_some_and(|other| own.name() == other.name() && is_alike_text(own.value, other.value))
    };
    pieces(one).all(is_next) && others.next().is_none()
}

/// Equal but for the rounding of numbers.
fn is_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_alike(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            let is_shared =
                |(name, field)| other.get::<String>(name).is_some_and(|same| is_alike(field, same));
            one.len() == other.len() && one.iter().all(is_shared)
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn texts_that_round_alike_go_to_their_answers_in_order() {
        let mut texts = ReturnedTexts::default();
        for text in ["[9007199254740993]", "1.10", "[9007199254740992]"] {
            texts.note(text.into());
        }
        let mut restored = |output| {
            let waiting = texts.0.len();
            match texts.restore(Answer::returned(output)) {
                Answer::Returned(reply) if texts.0.len() < waiting => Some(reply.verbatim().text()),
                _ => None,
            }
        };
        let rounded = json!([9_007_199_254_740_992.0]);

        assert_eq!(restored(json!(7)), None);
        assert_eq!(restored(rounded.clone()).unwrap(), "[9007199254740993]");
        assert_eq!(restored(rounded.clone()).unwrap(), "[9007199254740992]");
        assert_eq!(restored(rounded), None);
        assert_eq!(restored(json!(1.1)).unwrap(), "1.10");
    }
}
