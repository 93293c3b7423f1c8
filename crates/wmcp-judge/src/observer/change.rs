//! One difference between the page before a call and after it.

use serde_json::Value;
use wmcp_types::json::{edit_strings, leaves, plain};
use wmcp_types::text::clip;
use wmcp_types::{Delivery, Effect, Tier};

use super::place::{Aspect, Place};

const LISTED_VALUES: usize = 10;
const LISTED_TEXT: usize = 500;

/// What a report shows as an [`Effect`], whose fields it shares.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub tier: Tier,
    pub place: Place,
    pub before: Value,
    pub after: Value,
    pub holds_input: bool,
    pub write: bool,
    pub filled: bool,
    pub delivery: Option<Delivery>,
}

impl Change {
    pub fn new(tier: Tier, place: Place, before: Value, after: Value) -> Self {
        Self { tier, place, before, after, holds_input: false, write: false, filled: false, delivery: None }
    }

    /// The values that went, as text.
    pub fn gone(&self) -> Vec<String> {
        texts(&self.before)
    }

    /// The values that came, as text.
    pub fn come(&self) -> Vec<String> {
        texts(&self.after)
    }

    /// Whether it is about text that an element shows, and not a control's value.
    pub(crate) fn is_text(&self) -> bool {
        self.tier == Tier::Shown && self.place.aspect() == Some(&Aspect::Text)
    }

    /// With every value in full.
    pub fn effect(&self) -> Effect {
        let side =
            |value: &Value| if *value == serde_json::json!([null]) { Value::Null } else { value.clone() };
        Effect {
            tier: self.tier,
            place: self.place.to_string(),
            before: side(&self.before),
            after: side(&self.after),
            holds_input: self.holds_input,
            write: self.write,
            filled: self.filled,
            delivery: self.delivery,
        }
    }

    /// With long lists and texts cut, for a report.
    pub fn abridged(&self) -> Effect {
        let mut effect = self.effect();
        for side in [&mut effect.before, &mut effect.after] {
            if let Value::Array(values) = side
                && values.len() > LISTED_VALUES
            {
                let more = values.split_off(LISTED_VALUES).len();
                values.push(format!("… and {more} more").into());
            }
            edit_strings(side, &|text| *text = clip(text, LISTED_TEXT));
        }
        effect
    }
}

/// Each value in `value`, as text.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    if value.is_null() {
        return Vec::new();
    }
    leaves(value).into_iter().map(|(_, leaf)| plain(leaf)).collect()
}

/// The page script gives an element without text as its tag, such as `<li>`.
pub(crate) fn is_bare_element(text: &str) -> bool {
    text.starts_with('<')
}

/// Null for no value, the value itself for one, and an array for several or for a lone null.
pub(super) fn folded(values: impl IntoIterator<Item = Value>) -> Value {
    let mut values: Vec<Value> = values.into_iter().collect();
    if values.len() > 1 || values == [Value::Null] {
        Value::Array(values)
    } else {
        values.pop().unwrap_or_default()
    }
}

/// What only `before` has, and what only `after` has, counting repeats.
pub(crate) fn difference<T, K: std::hash::Hash + Eq>(
    before: Vec<T>,
    after: Vec<T>,
    key: impl Fn(&T) -> K,
) -> (Vec<T>, Vec<T>) {
    let mut surplus = std::collections::HashMap::<K, isize>::new();
    for item in &before {
        *surplus.entry(key(item)).or_default() += 1;
    }
    for item in &after {
        *surplus.entry(key(item)).or_default() -= 1;
    }
    let mut only = |items: Vec<T>, sign: isize| {
        let mut kept = Vec::new();
        // From the end, since rows are mostly appended.
        for item in items.into_iter().rev() {
            if let Some(count) = surplus.get_mut(&key(&item))
                && *count * sign > 0
            {
                *count -= sign;
                kept.push(item);
            }
        }
        kept.reverse();
        kept
    };
    (only(before, 1), only(after, -1))
}
