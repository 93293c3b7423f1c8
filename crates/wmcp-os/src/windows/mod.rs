//! Windows.

mod api;
pub mod files;
pub mod process;
pub mod socket;
