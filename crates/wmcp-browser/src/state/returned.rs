//! The texts that tools returned. Chromium parses one that is JSON, and rounds its numbers.

use std::collections::VecDeque;

use serde_json::Value;

use crate::route::Answer;

/// A text waits only until its answer comes, so more than these are those of calls that got none.
const KEPT_TEXTS: usize = 1000;
/// What Chromium answers for an empty text.
const FOR_EMPTY_TEXT: &str = "Operation succeeded";

/// The page tells of each text just before Chromium answers with it.
#[derive(Default)]
pub(crate) struct ReturnedTexts(VecDeque<(String, Value)>);

impl ReturnedTexts {
    pub fn note(&mut self, text: String) {
        let parsed = if text.is_empty() { Ok(FOR_EMPTY_TEXT.into()) } else { wmcp_types::json::parse(&text) };
        if self.0.len() == KEPT_TEXTS {
            self.0.pop_front();
        }
        self.0.extend(parsed.ok().map(|parsed| (text, parsed)));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The answer with the text that it was made from, if there is one.
    pub fn restore(&mut self, answer: Answer) -> Answer {
        let Answer::Returned(output) = &answer else { return answer };
        let place = self.0.iter().position(|(_, parsed)| is_alike(parsed, output));
        match place.and_then(|place| self.0.remove(place)) {
            Some((text, parsed)) => Answer::ReturnedText { text, parsed },
            None => answer,
        }
    }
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
        let mut restored = |output| match texts.restore(Answer::Returned(output)) {
            Answer::ReturnedText { text, .. } => Some(text),
            _ => None,
        };
        let rounded = json!([9_007_199_254_740_992.0]);

        assert_eq!(restored(json!(7)), None);
        assert_eq!(restored(rounded.clone()).unwrap(), "[9007199254740993]");
        assert_eq!(restored(rounded.clone()).unwrap(), "[9007199254740992]");
        assert_eq!(restored(rounded), None);
        assert_eq!(restored(json!(1.1)).unwrap(), "1.10");
    }
}
