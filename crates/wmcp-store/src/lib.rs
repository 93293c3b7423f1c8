//! What wmcp keeps between runs: the registry of tools, custom tools, and the relay's telemetry.

mod database;
mod error;
pub mod library;
mod pending;
pub mod places;
mod registry;
mod telemetry;

pub use database::now;
pub use error::StoreError;
pub use registry::{Found, Opener, Registry, Sighting};
pub use telemetry::{Event, PAGE_CALL, PastEvent, Telemetry};
