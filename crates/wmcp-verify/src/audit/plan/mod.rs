//! Chooses the audit's next trial from the outcomes so far. Nothing here has a page, so it is tested against a fake one.

pub(super) mod addresses;
pub(super) mod effects;
#[cfg(test)]
mod fake_page;
pub(super) mod probes;
pub(super) mod search;

use wmcp_judge::outcome::Outcome;

/// An outcome, or why there is none.
pub(super) type Sent = Result<Outcome, String>;
