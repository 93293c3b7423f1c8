//! Whether a reply owns up to something that a plain success does not.

use std::collections::BTreeSet;

use serde_json::Value;
use wmcp_types::json::plain;

use super::Record;
use crate::claim::own_words;
use crate::outcome::Outcome;

/// Whether `call` says what `plain_success`, a call of the same tool that did its work, does not.
/// To give back the values of `records` is to say nothing.
pub fn says_more<'r>(
    call: &Outcome,
    plain_success: &Outcome,
    records: impl IntoIterator<Item = &'r Record>,
) -> bool {
    let inputs = Value::Array(vec![call.input.clone(), plain_success.input.clone()]);
    let mut known = wording(plain_success, &inputs);
    let mut stored = BTreeSet::new();
    for (place, values) in records.into_iter().filter(|record| !record.is_text()).flat_map(Record::places) {
        stored.extend(place.rsplit('/').next());
        known.extend(own_words(place, &Value::Null));
        known.extend(values.iter().flat_map(|value| own_words(&plain(value), &Value::Null)));
    }
    for input in [&call.input, &plain_success.input] {
        known.extend(own_words(&input.to_string(), &Value::Null));
    }
    let is_own = |key: &str| !stored.contains(key) && call.input.get(key).is_none();
    let (own, usual) =
        (Record::whole(&call.reply_parts().into()), Record::whole(&plain_success.reply_parts().into()));
    // Such as `changed: false`, or `removed: 0`.
    let denies = own.places().any(|(place, values)| {
        let is_none = |value: &Value| *value == false || *value == 0 || value.is_null();
        let has_turned = values.iter().any(Value::is_boolean) || values.iter().all(is_none);
        has_turned && values != usual.at(place) && is_own(place.rsplit('/').next().unwrap_or_default())
    });
    denies || !wording(call, &inputs).is_subset(&known)
}

fn wording(call: &Outcome, inputs: &Value) -> BTreeSet<String> {
    call.reply_parts().iter().flat_map(|part| own_words(&plain(part), inputs)).collect()
}

/// Whether a reply names the field among its texts, as a list of what was ignored does, with no call to compare it to.
pub fn admits(call: &Outcome, field: &str) -> bool {
    let denial = wmcp_schema::regex!(r"(?i)warn|ignor|skip|unchanged|\bnot\b|n't|cannot|unsupported");
    let parts = call.reply_parts();
    let texts = parts
        .iter()
        .flat_map(wmcp_types::json::leaves)
        .filter_map(|(key, value)| Some((key, value.as_str()?)));
    texts.into_iter().any(|(key, text)| {
        text.to_lowercase().contains(&field.to_lowercase()) && (denial.is_match(key) || denial.is_match(text))
    })
}
