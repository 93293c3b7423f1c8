//! Released names of what now lives elsewhere.

use serde_json::Value;
pub use wmcp_judge::observer::IgnoredNoise;
use wmcp_judge::observer::{Call, Change, Noise, observe};
use wmcp_types::Effect;
use wmcp_types::recording::Observed;

pub mod claim {
    pub use wmcp_judge::claim::{Convention, Marker, Question, Reading, read_claim, structural_refusal};
}

pub mod http {
    pub use wmcp_http::{body_within, client_for};
}

pub mod rules {
    pub use wmcp_judge::rules::all;
}

/// The observer for a page that someone else drives.
#[derive(Debug, Clone, Default)]
pub struct PageObserver(Noise);

impl PageObserver {
    /// `idle` is a recording of the page with no call.
    pub fn new(ignored: IgnoredNoise, idle: &Observed) -> Self {
        let mut noise = Noise::new(ignored);
        noise.learn(idle);
        Self(noise)
    }

    /// The effects, with long values cut, and what could not be seen.
    pub fn effects(&self, observed: &Observed, input: &Value, is_form: bool) -> (Vec<Effect>, Vec<String>) {
        let observation = observe(observed, Call { input, is_form, ended_at: crate::trial::now() }, &self.0);
        (observation.changes.iter().map(Change::abridged).collect(), observation.gaps)
    }
}

// A session was released as one that threads can share.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<crate::Session<'_>>();
};
