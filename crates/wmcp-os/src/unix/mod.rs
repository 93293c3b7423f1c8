//! Linux and macOS.

mod api;
pub mod files;
pub mod process;
pub mod signals;
pub mod socket;
