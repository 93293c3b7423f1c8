//! Runs an agent's script in QuickJS, in a process of its own.
//!
//! The engine has the language and nothing else: no network, no files and no modules. A script acts only by
//! asking the process that started it, in JSON lines over standard input and output.

mod engine;
mod message;
mod process;

pub use engine::serve;
pub use message::{Ask, Message};
pub use process::{COMMAND, Sandbox};
