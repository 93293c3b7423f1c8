//! A site's own way of saying success or refusal.

use regex::Regex;
use serde_json::Value;
use wmcp_types::Claim;
use wmcp_types::json::plain;

use super::wrappers::Body;

#[derive(Debug, Clone, Default)]
pub struct Convention {
    pub success: Vec<Marker>,
    pub refusal: Vec<Marker>,
}

/// A test of a reply. With neither `equals` nor `matches`, the value must be present and not empty.
#[derive(Debug, Clone, Default)]
pub struct Marker {
    /// JSON Pointer into the reply. Empty for the whole of it.
    pub pointer: String,
    pub equals: Option<Value>,
    pub matches: Option<Regex>,
}

impl Marker {
    fn fits(&self, reply: &Value) -> bool {
        let Some(value) = reply.pointer(&self.pointer) else { return false };
        match (&self.equals, &self.matches) {
            (None, None) => super::structure::is_truthy(value),
            (equals, matches) => {
                equals.as_ref().is_none_or(|wanted| wanted == value)
                    && matches.as_ref().is_none_or(|pattern| pattern.is_match(&plain(value)))
            }
        }
    }
}

impl Convention {
    /// Markers apply to the reply as given and to what its wrappers hold. A refusal's win.
    pub(super) fn read(&self, output: &Value, body: &Body) -> Option<Claim> {
        let fits = |markers: &[Marker]| {
            markers.iter().any(|marker| body.parts.iter().chain([output]).any(|part| marker.fits(part)))
        };
        if fits(&self.refusal) { Some(Claim::Refusal) } else { fits(&self.success).then_some(Claim::Success) }
    }
}
