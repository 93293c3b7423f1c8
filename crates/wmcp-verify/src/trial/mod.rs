//! The one way to call a tool and see what it did:
//!
//! ```text
//! known state -> read state -> call -> settle -> read state -> recording
//! ```

mod known_state;
mod loading;
mod operation;
mod options;
mod pool;
mod resolve;
mod server_reset;
mod site;
mod tape;

pub(crate) use self::known_state::{Action, KnownState};
pub(crate) use self::operation::now;
pub use self::operation::{Observing, Ready, Trial, TrialOptions, Wait};
pub use self::options::{Reset, SiteOptions};
pub(crate) use self::pool::{Lease, Pool};
pub(crate) use self::site::Site;
