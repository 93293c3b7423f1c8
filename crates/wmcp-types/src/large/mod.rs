//! JSON that is too large to be parsed whole. A tree of values takes 15 to 40 times the room of its text.
//!
//! Such JSON stays text. It is walked piece by piece, and what is judged is an excerpt.

mod align;
mod excerpt;
mod passage;
mod pieces;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

pub use self::excerpt::{Excerpts, Positions, outline};
pub use self::pieces::{Piece, at, is_container, pieces};
use crate::json::{self, JsonError};

/// Longer JSON is large.
pub const LARGE_BYTES: usize = 256 << 10;

pub fn is_large(text: &str) -> bool {
    text.len() > LARGE_BYTES
}

/// The value of JSON text that is known to be valid. A number beyond a double, or a nesting past the limit, stays text.
pub fn value_of(text: &str) -> Value {
    json::parse(text).unwrap_or_else(|_| text.into())
}

/// Parses a message, but for what is at `pointer` if that is large. It is `null` in the value.
pub fn parse_around<'t>(message: &'t str, pointer: &str) -> Result<(Value, Option<&'t str>), JsonError> {
    let large = is_large(message).then(|| at(message, pointer)).flatten().filter(|part| is_large(part));
    let Some(part) = large else { return Ok((json::parse(message)?, None)) };
    let start = part.as_ptr().addr() - message.as_ptr().addr();
    let rest = format!("{}null{}", &message[..start], &message[start + part.len()..]);
    Ok((json::parse(&rest)?, Some(part)))
}

/// Valid JSON that is cheap to copy, and is written like the value that it stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JsonText(Arc<str>);

impl JsonText {
    pub fn new(valid: &str) -> Self {
        Self(valid.trim().into())
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("the keys of a result are strings").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Streamed { text: &self.0, depth: 0 }.serialize(serializer)
    }
}

struct Streamed<'t> {
    text: &'t str,
    depth: usize,
}

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inner = |text| Streamed { text, depth: self.depth + 1 };
        match self.text.as_bytes().first().filter(|_| is_large(self.text) && self.depth < pieces::MAX_DEPTH) {
            Some(b'[') => serializer.collect_seq(pieces(self.text).map(|item| inner(item.value))),
            Some(b'{') => {
                serializer.collect_map(pieces(self.text).map(|member| (member.name(), inner(member.value))))
            }
            _ => value_of(self.text).serialize(serializer),
        }
    }
}
