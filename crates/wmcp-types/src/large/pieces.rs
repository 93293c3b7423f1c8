//! The items of a list and the members of an object, as parts of its text.

use serde::de::IgnoredAny;

use crate::json::plain;

/// Each level reads all that is under it once more, so deeper ones are not taken apart.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Piece<'t> {
    /// As it is written, with its quotes. Empty for an item of a list.
    pub key: &'t str,
    pub value: &'t str,
}

impl Piece<'_> {
    pub fn name(&self) -> String {
        plain(&super::value_of(self.key))
    }
}

/// Whether it is a valid list or object.
pub fn is_container(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Anything but a list or an object has none.
pub fn pieces(container: &str) -> impl Iterator<Item = Piece<'_>> + Clone {
    let container = container.trim_start();
    let has_keys = container.starts_with('{');
    let mut rest = container.strip_prefix(['[', '{']).unwrap_or_default();
    std::iter::from_fn(move || {
        let key = if has_keys { next_value(&mut rest)? } else { "" };
        Some(Piece { key, value: next_value(&mut rest)? })
    })
}

fn next_value<'t>(rest: &mut &'t str) -> Option<&'t str> {
    let text = rest.trim_start_matches([',', ':', ' ', '\t', '\n', '\r']);
    if text.starts_with([']', '}']) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, after) = text.split_at(values.byte_offset());
    *rest = after;
    Some(value)
}

/// What a JSON Pointer leads to.
pub fn at<'t>(text: &'t str, pointer: &str) -> Option<&'t str> {
    let mut keys = pointer.split('/').map(|key| key.replace("~1", "/").replace("~0", "~"));
    keys.next().filter(String::is_empty)?;
    keys.try_fold(text.trim(), |container, key| {
        let mut parts = pieces(container);
        let part = if container.starts_with('[') {
            parts.nth(key.parse().ok()?)
        } else {
            parts.find(|member| member.name() == key)
        };
        Some(part?.value)
    })
}
