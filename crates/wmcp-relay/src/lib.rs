//! The relay: an MCP server that gives an agent the tools of the pages that it opens, and the custom tools that any command puts on them.

mod answer;
mod authoring;
mod call;
mod call_log;
mod chrome;
mod consent;
mod context;
mod error;
mod listing;
mod log;
pub mod mcp;
mod news;
mod options;
pub mod pages;
mod policy;
mod records;
mod registry;
mod relay;
mod request;
mod results;
mod selection;
mod session;
mod sync;
mod tabs;
mod text;
mod workshop;

pub use answer::Answer;
pub use call_log::{CallLog, LoggedCall};
pub use consent::{Caller, Decision, Person};
pub use error::RelayError;
pub use log::{Level, Log};
pub use options::{RelayOptions, StartPage, Validate};
pub use records::Records;
pub use relay::Relay;
pub use workshop::{Draft, Workshop};
