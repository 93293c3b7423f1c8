//! Shortens compact JSON text so that it stays JSON: the first items of a list, the beginning of a text.

use serde_json::{Map, Value};
use wmcp_types::json::child_pointer;
use wmcp_types::large::{pieces, value_of};
use wmcp_types::text::clip;

/// A field is shortened in its place only if it can keep this much. Otherwise the fields after it go.
const SMALLEST_PART: usize = 100;

/// A place of which only a part is shown.
#[derive(Debug, PartialEq)]
pub(super) struct Cut {
    pub pointer: String,
    /// How far it is shown, and so the offset at which to read on.
    pub end: usize,
    pub total: usize,
    pub unit: &'static str,
}

/// In characters, as compact JSON.
pub(super) fn size(value: &Value) -> usize {
    value.to_string().chars().count()
}

/// How many parts it has, and what they are. `None` for a value that is only read whole.
pub(super) fn length(value: &str) -> Option<(usize, &'static str)> {
    match value.chars().next()? {
        '"' => Some((value_of(value).as_str()?.chars().count(), "characters")),
        '[' => Some((pieces(value).count(), "items")),
        '{' => Some((pieces(value).count(), "fields")),
        _ => None,
    }
}

/// What fits into `room` of the value at `pointer`, from `offset` on. The cuts lie on one path, innermost first.
pub(super) fn prune(value: &str, pointer: &str, offset: usize, room: usize, cuts: &mut Vec<Cut>) -> Value {
    let (shown, count) = match value.chars().next() {
        Some('"') => beginning(value_of(value).as_str().unwrap_or_default(), offset, room),
        Some('[') => {
            let parts = pieces(value)
                .enumerate()
                .skip(offset)
                .map(|(index, item)| (index.to_string(), item.value, 1));
            let shown = leading(parts, pointer, room, cuts);
            let count = shown.len();
            (shown.into_iter().map(|(_, item)| item).collect(), count)
        }
        Some('{') => {
            // No more fields than characters can fit.
            let fields = pieces(value).skip(offset).take(room + 1);
            let parts: Vec<Part<'_>> =
                fields.map(|field| (field.name(), field.value, field.key.chars().count() + 2)).collect();
            let shown = match around_largest(&parts, pointer, room, cuts) {
                Some(shown) => shown,
                None => leading(parts.into_iter(), pointer, room, cuts),
            };
            let count = shown.len();
            (Map::from_iter(shown).into(), count)
        }
        _ => return value_of(value),
    };
    if let Some((total, unit)) = length(value).filter(|(total, _)| offset + count < *total) {
        cuts.push(Cut { pointer: pointer.into(), end: offset + count, total, unit });
    }
    shown
}

/// Its key, its value, and the characters that it takes besides.
type Part<'a> = (String, &'a str, usize);

fn beginning(text: &str, offset: usize, room: usize) -> (Value, usize) {
    let mut used = 0;
    let fits = |character: &char| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => 1,
        };
        used <= room
    };
    let shown: String = text.chars().skip(offset).take_while(fits).collect();
    let count = shown.chars().count();
    (shown.into(), count)
}

/// The parts that fit whole. If not even the first does, as much of it as does.
fn leading<'a>(
    parts: impl Iterator<Item = Part<'a>>,
    pointer: &str,
    room: usize,
    cuts: &mut Vec<Cut>,
) -> Vec<(String, Value)> {
    let mut left = room.saturating_sub(1);
    let mut shown = Vec::new();
    for (key, value, overhead) in parts {
        let Some(rest) = left.checked_sub(value.chars().count() + overhead) else {
            if shown.is_empty() {
                let part =
                    prune(value, &child_pointer(pointer, &key), 0, left.saturating_sub(overhead + 2), cuts);
                // Its name alone may be too long.
                shown.push((clip(&key, left.max(SMALLEST_PART)), part));
            }
            break;
        };
        left = rest;
        shown.push((key, value_of(value)));
    }
    shown
}

/// Every field, with only the largest shortened, so that a total or a cursor after a long list stays.
fn around_largest(
    parts: &[Part<'_>],
    pointer: &str,
    room: usize,
    cuts: &mut Vec<Cut>,
) -> Option<Vec<(String, Value)>> {
    let sizes: Vec<usize> = parts.iter().map(|(_, value, _)| value.chars().count()).collect();
    let largest = (0..parts.len()).max_by_key(|&index| sizes[index])?;
    let overhead: usize = parts.iter().map(|(.., overhead)| overhead).sum();
    let others = sizes.iter().sum::<usize>() - sizes[largest] + overhead + 3;
    let left = room.checked_sub(others).filter(|left| *left >= SMALLEST_PART)?;
    let shown = parts.iter().enumerate().map(|(index, (key, value, _))| {
        let part = if index == largest {
            prune(value, &child_pointer(pointer, key), 0, left, cuts)
        } else {
            value_of(value)
        };
        (key.clone(), part)
    });
    Some(shown.collect())
}
