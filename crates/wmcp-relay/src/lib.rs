//! The relay: an MCP server that gives an agent the tools of the pages that it opens, and the custom tools that any command puts on them.

mod answer;
mod authoring;
mod call_log;
mod catalog;
mod chrome;
mod consent;
mod definitions;
mod error;
mod invoke;
mod log;
pub mod mcp;
mod open;
mod options;
mod outcome;
pub mod pages;
mod policy;
mod recall;
mod records;
mod relay;
mod tab;
mod tabs;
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
