//! Plain data shared by every wmcp crate. What serializes here is the public JSON.

mod audit;
mod call;
mod check;
mod compat;
mod contract;
mod coverage;
mod custom;
mod effect;
mod eval;
mod finding;
mod gate;
pub mod json;
mod listing;
pub mod net;
pub mod recording;
mod registry;
mod step;
mod suite;
pub mod text;
mod tool;

pub use audit::*;
pub use call::*;
pub use check::*;
pub use contract::*;
pub use coverage::*;
pub use custom::*;
pub use effect::*;
pub use eval::*;
pub use finding::*;
pub use gate::*;
pub use listing::*;
pub use registry::*;
pub use step::*;
pub use suite::*;
pub use tool::*;
