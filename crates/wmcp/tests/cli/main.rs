//! The real binary against real Chromium, on the pages in `tests/fixtures`.
//!
//! The modules for Unix alone send signals, read `ps` or run shell scripts.

mod audit;
mod browser;
mod calls;
mod check;
mod collect;
mod consent;
mod contract;
mod custom;
mod effect_rules;
mod effects;
mod evals;
mod evals_with_model;
#[cfg(unix)]
mod faults;
mod gate;
mod improve;
mod init;
mod inspector;
mod large;
#[cfg(unix)]
mod lifetime;
mod listening;
mod listing;
mod logins;
mod model;
mod offline;
mod os;
mod outages;
mod parsers;
mod providers;
mod record;
mod released;
mod reports;
mod requests_and_templates;
mod scenarios;
mod sequences;
mod server;
mod shards;
mod shells;
mod sign_in;
mod simulate;
mod smoke;
mod sources;
mod standards;
mod state;
#[cfg(unix)]
mod strain;
mod support;
#[cfg(unix)]
mod tutorial;
