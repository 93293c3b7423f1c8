//! Whether a tool did what it said, once and on retry.
//!
//! A [`Case`] holds the calls. Where they leave a doubt, or before an accusation, the judge stops with a
//! [`Question`], and is asked again once trials have answered it. A doubt that remains is `INCONCLUSIVE`.

mod advice;
mod case;
mod comparison;
mod contrast;
mod doubt;
mod held;
mod idle;
mod landing;
mod named;
mod once;
mod refusal;
mod retry;
mod server;
mod trace;
mod untried;
mod variants;
mod verdict;

use wmcp_types::Delivery;

pub use self::advice::Advice;
pub use self::case::{Case, Question};
pub use self::contrast::proved_readers;
pub use self::doubt::Doubt;
pub use self::named::{Expectation, Measured, by_count, by_watches};
pub use self::verdict::Verdict;
use crate::observer::Noise;
use crate::outcome::Outcome;

/// The verdict on one call, with no further trial.
pub fn once(outcome: &Outcome) -> Verdict {
    Case::of_one(outcome.clone()).verdict()
}

/// The verdict on the same call made twice, with no further trial.
pub fn retry(first: &Outcome, second: &Outcome, noise: &Noise) -> Verdict {
    Case::of(vec![first.clone(), second.clone()], noise).verdict()
}

/// The doubt about a check with `--drop-ack` whose write did not lose its answer.
pub fn unless_ack_dropped(calls: &[Outcome]) -> Option<Verdict> {
    let dropped = calls[0].changes().iter().find(|change| change.delivery == Some(Delivery::AckDropped));
    let Some(dropped) = dropped else { return Some(Doubt::NoAckToDrop.into()) };
    let mut carrying = calls.iter().flat_map(Outcome::writes).filter(|write| write.holds_input).peekable();
    let was_another = carrying.peek().is_some() && carrying.all(|write| write.place != dropped.place);
    was_another.then(|| Doubt::OtherAckDropped(dropped.place.clone()).into())
}
