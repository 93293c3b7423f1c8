//! The flags that several commands share. A command's own flags are in its file.

mod common;
mod relay;
mod runs;

use clap::ValueEnum;

pub use self::common::{Common, RuntimeArg, ViaArg};
pub use self::relay::{RegistryFile, RelayFlags, TelemetryFile, socket_address};
pub use self::runs::{Asking, Calling, IsolationArg, SuiteArgs, VerdictArgs};

/// As it is written on a command line.
pub fn word_of(value: &impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().into())
}
