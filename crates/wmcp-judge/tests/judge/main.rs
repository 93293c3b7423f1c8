//! The judge on tapes that were recorded from the fixtures in Chromium.

mod check;
mod claims;
mod custom;
mod observer;
mod probes;
mod rules;
mod snapshots;
mod state;
mod tape;
