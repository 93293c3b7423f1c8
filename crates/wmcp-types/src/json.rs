//! JSON as browsers and people produce it: deeply nested, or with unpaired surrogates.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

/// The deepest nesting that is parsed. Chromium itself sends about 300 levels at most.
pub const MAX_DEPTH: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it is nested more than {MAX_DEPTH} levels deep; flatten it")]
    TooDeep,
}

/// Parses JSON up to [`MAX_DEPTH`] levels deep. An unpaired surrogate escape becomes U+FFFD.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let text = repair(text)?;
    let mut parser = serde_json::Deserializer::from_str(&text);
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

/// Checks the depth and replaces unpaired surrogate escapes. Positions in the text do not move.
fn repair(text: &str) -> Result<Cow<'_, str>, JsonError> {
    let escape_at = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(text);
    let (mut at, mut depth, mut in_string) = (0, 0usize, false);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => match escape_at(at) {
                Some(0xD800..=0xDBFF) if matches!(escape_at(at + 6), Some(0xDC00..=0xDFFF)) => at += 11,
                Some(0xD800..=0xDFFF) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
                _ => at += 1,
            },
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        at += 1;
    }
    Ok(repaired)
}

/// Whether JSON text has a number that JavaScript would round.
pub fn has_long_number(text: &str) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let ends_number = move |character: char| {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = in_string && character == '\\' && !is_escaped;
        in_string || !matches!(character, '0'..='9' | '.' | 'e' | 'E' | '+' | '-')
    };
    text.split(ends_number).any(|number| {
        number.parse::<f64>().is_ok_and(|rounded| digits(&format!("{rounded:e}")) != digits(number))
    })
}

/// The first number of an input that has more digits than a page's JavaScript is sure to hold.
pub fn first_long_number(input: &Value) -> Option<&Value> {
    const MAX_SAFE: f64 = 9_007_199_254_740_991.0;
    const SAFE_DIGITS: usize = 15;
    match input {
        Value::Number(number) if number.as_f64()?.abs() > MAX_SAFE => {
            (digits(&number.to_string()).len() > SAFE_DIGITS).then_some(input)
        }
        Value::Array(items) => items.iter().find_map(first_long_number),
        Value::Object(fields) => fields.values().find_map(first_long_number),
        _ => None,
    }
}

/// The significant digits of a number.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}

pub fn empty_object() -> Value {
    Value::Object(Map::new())
}

/// A string as it is, anything else as compact JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// How many containers enclose the most deeply nested value.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The JSON Pointer of `key` inside `parent`.
pub fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The parent's pointer and the last key of a JSON Pointer.
pub fn split_pointer(pointer: &str) -> Option<(&str, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((parent, key.replace("~1", "/").replace("~0", "~")))
}

/// Every scalar and empty container in a value, with the name of the nearest enclosing field.
pub fn leaves(value: &Value) -> Vec<(&str, &Value)> {
    fn collect<'a>(name: &'a str, value: &'a Value, found: &mut Vec<(&'a str, &'a Value)>) {
        match value {
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|item| collect(name, item, found))
            }
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, item)| collect(key, item, found))
            }
            leaf => found.push((name, leaf)),
        }
    }
    let mut found = Vec::new();
    collect("", value, &mut found);
    found
}

/// Whether `text` is a part of any of its leaves.
pub fn has_text(value: &Value, text: &str) -> bool {
    leaves(value).iter().any(|(_, leaf)| plain(leaf).contains(text))
}

/// Applies `edit` to every string value.
pub fn edit_strings(value: &mut Value, edit: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|item| edit_strings(item, edit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpaired_surrogates_are_replaced_and_pairs_kept() {
        let value = parse(r#"["cut \ud83d", "\ude00\ud83d\ude00", "\\ud800"]"#).unwrap();
        assert_eq!(value, serde_json::json!(["cut \u{fffd}", "\u{fffd}😀", "\\ud800"]));
    }

    #[test]
    fn a_number_is_long_if_a_double_changes_it() {
        for text in [
            "9007199254740993",
            r#"{"a":"\\","b":[-123456789012345678901234]}"#,
            "0.12345678901234567891",
            "1e999",
        ] {
            assert!(has_long_number(text), "{text}");
        }
        for text in
            ["[19.90, 0.30000000000000004, 1e21, true, 0]", r#"["\"9007199254740993"]"#, "9007199254740991"]
        {
            assert!(!has_long_number(text), "{text}");
        }
        let input = parse(r#"{"safe": [9007199254740991, 1e21], "id": 9007199254740993}"#).unwrap();
        assert_eq!(first_long_number(&input).unwrap().to_string(), "9007199254740993");
    }

    #[test]
    fn depth_is_bounded() {
        let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
        assert_eq!(depth(&parse(&nested(300)).unwrap()), 300);
        assert!(matches!(parse(&nested(100_000)), Err(JsonError::TooDeep)));
    }

    #[test]
    fn a_syntax_error_names_its_place() {
        assert!(parse("{\n\"a\": é}").unwrap_err().to_string().contains("line 2"));
    }
}
