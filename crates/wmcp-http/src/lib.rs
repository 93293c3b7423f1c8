//! HTTP outside the browser: the one server, its tokens, and the requests that wmcp makes itself.

mod client;
mod retry_after;
mod server;
mod token;

pub use self::client::{body_within, client_for, direct_client, root_cause};
pub use self::retry_after::asked_pause;
pub use self::server::{Hosts, Server};
pub use self::token::{is_token, random_token};
