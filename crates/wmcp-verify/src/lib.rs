//! Trials, effects, claims and verdicts. This crate emits typed events and never prints.

pub mod audit;
pub mod check;
pub mod claim;
pub mod custom;
mod diagnosis;
mod error;
pub mod http;
pub mod inspect;
mod observer;
mod outcome;
mod replay;
pub mod rules;
pub mod scenario;
mod secrets;
mod session;
mod site;
mod trial;

pub use diagnosis::diagnose;
pub use error::VerifyError;
pub use observer::{IgnoredNoise, PageObserver};
pub use replay::Replay;
pub use secrets::Secrets;
pub use session::{Session, SessionOptions};
pub use site::{Reset, SiteOptions};
