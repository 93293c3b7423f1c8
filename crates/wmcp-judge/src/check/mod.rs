//! Whether a tool did what it said, once and on retry. A doubt is always `INCONCLUSIVE`.

mod advice;
mod doubt;
mod named;
mod once;
mod repeat;
mod retry;
mod suspicion;
mod verdict;

use wmcp_types::{Code, Delivery};

pub use self::advice::Advice;
pub use self::doubt::Doubt;
pub use self::named::{Expectation, Measured, by_count, by_watches, doubt_from_readers};
pub use self::once::once;
pub use self::retry::retry;
pub use self::verdict::Verdict;
use crate::outcome::Outcome;

/// Whether the verdict rests on having seen nothing, so that the page's readers should be asked before it stands.
pub fn rests_on_absence(verdict: &Verdict, first: &Outcome) -> bool {
    matches!(verdict.code(), Code::FalseSuccess | Code::NoEffect) && first.writes().next().is_none()
}

/// The doubt about a check with `--drop-ack` whose first call lost no answer.
pub fn unless_ack_dropped(first: &Outcome) -> Option<Verdict> {
    let was_dropped = first.changes().iter().any(|change| change.delivery == Some(Delivery::AckDropped));
    (!was_dropped).then(|| Doubt::NoAckToDrop.into())
}
