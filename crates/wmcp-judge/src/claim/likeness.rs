//! Compares a reply with one that the tool gave when it accepted an input.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use wmcp_types::json::leaves;
use wmcp_types::text::{clip, listed};

use super::Question;
use super::prose::without_input;
use super::wrappers::Body;
use crate::state::is_id_name;

/// How JavaScript prints a value that is missing or of the wrong type.
const STRINGIFIED: &str = "null undefined nan object true false infinity s";
const COMPARED_LENGTH: usize = 4000;
/// A text repeats another if it has this many percent of its words.
const SHARED_PERCENT: usize = 60;
/// An object of up to this many fields is an envelope, and no record.
const ENVELOPE_SIZE: usize = 2;
/// A reply is like another with one new field among this many.
const FIELDS_PER_NEW_FIELD: usize = 3;

/// The words of a text that are the tool's own: not the input's, not numbers, not ids.
pub(crate) fn own_words(text: &str, input: &Value) -> BTreeSet<String> {
    let text = without_input(&clip(text, COMPARED_LENGTH), input).to_lowercase();
    let tokens = text.split(|character: char| {
        character.is_whitespace() || (character.is_ascii_punctuation() && character != '-')
    });
    // Scripts without spaces keep their letters and lose only the digits.
    let words = tokens
        .filter(|token| !(token.is_ascii() && token.contains(|character: char| character.is_ascii_digit())));
    let words = words.flat_map(|token| token.split(|character: char| !character.is_alphabetic()));
    words
        .filter(|word| !word.is_empty() && !listed(STRINGIFIED, word))
        .map(|word| word.strip_suffix('s').unwrap_or(word).to_owned())
        .collect()
}

/// Whether `text` says nothing that `model` does not, and most of what it does.
pub(crate) fn same_wording(text: &str, input: &Value, model: &str, model_input: &Value) -> bool {
    let both = Value::Array(vec![input.clone(), model_input.clone()]);
    let (words, model) = (own_words(text, &both), own_words(model, &both));
    !words.is_empty() && words.is_subset(&model) && words.len() * 100 >= model.len() * SHARED_PERCENT
}

/// The first value of a reply, through the first field of each object, with the names on the way.
pub(super) fn leading(value: &Value) -> (Vec<&str>, &Value) {
    let (mut names, mut value) = (Vec::new(), value);
    while let Some((name, first)) = value.as_object().and_then(|fields| fields.iter().next()) {
        names.push(name.as_str());
        value = first;
    }
    (names, value)
}

/// Whether it opens with `false` where the accepted reply has `true`, and has a text in a field that the other lacks.
/// That is a flag and its reason, whatever their names.
pub(super) fn turns_flag(body: &Body, accepted: &Body) -> bool {
    let ([reply], [model]) = (body.parts.as_slice(), accepted.parts.as_slice()) else { return false };
    let ((names, flag), (model_names, model_flag)) = (leading(reply), leading(model));
    let known = leaves(model);
    let is_new =
        |(name, value): &(&str, &Value)| value.is_string() && known.iter().all(|(other, _)| other != name);
    *flag == false && *model_flag == true && names == model_names && leaves(reply).iter().any(is_new)
}

/// `None` when there is nothing to compare.
pub(super) fn compare(
    body: &Body,
    question: Question<'_>,
    accepted: &Body,
    accepted_input: &Value,
) -> Option<bool> {
    let same_text = |text: &str, model: &str| same_wording(text, question.input, model, accepted_input);
    Some(match (body.parts.first()?, accepted.parts.first()?) {
        (Value::String(text), Value::String(model)) => same_text(text, model),
        (Value::Object(fields), Value::Object(model)) => {
            let messages =
                (body.message(question), accepted.message(Question { input: accepted_input, ..question }));
            let same_message = match messages {
                (Some(message), Some(model)) => same_text(&message, &model),
                (message, _) => message.is_none(),
            };
            same_message && same_fields(fields, model, question, same_text)
        }
        (Value::Array(items), Value::Array(model)) => match (items.first(), model.first()) {
            (Some(Value::Object(fields)), Some(Value::Object(model))) => {
                fields.keys().any(|key| model.contains_key(key))
            }
            (Some(Value::String(_)), None | Some(Value::Object(_))) => false,
            _ => true,
        },
        (Value::Number(_), Value::Number(_)) | (Value::Bool(_), Value::Bool(_)) => return None,
        _ => false,
    })
}

fn same_fields(
    fields: &Map<String, Value>,
    model: &Map<String, Value>,
    question: Question<'_>,
    same_text: impl Fn(&str, &str) -> bool,
) -> bool {
    // Keys with digits are data themselves: dates, ids.
    let is_new = |key: &&String| {
        !model.contains_key(*key)
            && question.input.get(key.as_str()).is_none()
            && !key.contains(|character: char| character.is_ascii_digit())
    };
    let contradicts = |(key, value): (&String, &Value)| match (value, model.get(key)) {
        _ if question.only_reads() || question.input.get(key).is_some() => false,
        (Value::String(text), Some(_)) if is_id_name(key) && !text.contains(' ') => false,
        (Value::Bool(flag), Some(Value::Bool(was))) => flag != was,
        // In a small envelope, a changed word is a status in a language that we do not know.
        (Value::String(text), Some(Value::String(was))) => {
            fields.len() <= ENVELOPE_SIZE
                && !own_words(text, question.input).is_empty()
                && !same_text(text, was)
        }
        (Value::Number(code), Some(Value::Number(was))) => listed("code status ret rc", key) && code != was,
        _ => false,
    };
    fields.keys().filter(is_new).count() * FIELDS_PER_NEW_FIELD <= fields.len().saturating_sub(1)
        && !fields.iter().any(contradicts)
}
