//! The one way to call a tool and see what it did:
//!
//! ```text
//! known state -> read state -> call -> settle -> read state -> recording
//! ```

pub(crate) mod captures;
mod known_state;
pub(crate) mod login;
mod operation;
mod options;
mod pool;
mod resolve;
mod server_reset;
mod site;
mod steps;
mod tape;

pub(crate) use self::captures::Captures;
pub(crate) use self::known_state::KnownState;
pub use self::login::{Denial, Entry, Login, LoginSource, SignIn, SignedIn};
pub(crate) use self::operation::now;
pub use self::operation::{Observing, Ready, Trial, TrialOptions, Wait};
pub use self::options::{Reset, SiteOptions};
pub(crate) use self::pool::{Lease, Pool};
pub(crate) use self::site::Site;
pub use self::steps::check_steps;
pub(crate) use self::steps::web_address;
