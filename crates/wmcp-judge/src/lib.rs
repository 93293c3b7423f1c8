//! From recordings of calls to changes, claims and verdicts.
//!
//! Nothing here has a browser, a runtime, a file or a clock, so a recording gets the same verdict on any day.

pub mod accident;
pub mod check;
pub mod claim;
pub mod credentials;
pub mod custom;
pub mod observer;
pub mod outcome;
pub mod probe;
pub mod recording;
pub mod rules;
pub mod sequence;
pub mod state;
