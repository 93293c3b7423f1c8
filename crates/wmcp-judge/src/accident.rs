//! Tells an error that JavaScript threw by accident from one that a tool meant.

use wmcp_schema::regex;
use wmcp_types::text::clip;
use wmcp_types::{CallResult, Claim};

const QUOTED_ERROR: usize = 160;

/// The engine's own wording, since a `TypeError` may be thrown on purpose. JavaScript reads this pattern too.
pub const ENGINE_WORDING: &str = concat!(
    r"Cannot (read|set) propert|Cannot destructure|Cannot convert|Cannot use 'in'|Cannot create property|Cannot mix BigInt|is not a function",
    r"|is not iterable|is not a constructor|ReferenceError|Invalid time value(\x22|\n|$)|Invalid count value|Invalid (array|string) length|Maximum call stack",
    r"|Failed to (execute|construct) '|in JSON at position|is not valid JSON|Reduce of empty array|digits argument must be|URI malformed",
);

pub fn engine_error(text: &str) -> Option<String> {
    let engine = regex!(&format!(r"[^\n\x22]*({ENGINE_WORDING})[^\n\x22]*"));
    engine
        .find(text)
        .map(|found| clip(found.as_str().lines().next().unwrap_or_default().trim(), QUOTED_ERROR))
}

pub(crate) fn accident(result: &CallResult) -> Option<String> {
    let status = result
        .reply
        .navigation
        .as_ref()
        .and_then(|navigation| navigation.http_status)
        .filter(|status| *status >= 500);
    let thrown = || engine_error(&result.reply.text());
    status
        .map(|status| format!("HTTP {status}"))
        .or_else(thrown)
        .filter(|_| result.claim == Claim::Refusal && !result.reply.browser_refused)
}
