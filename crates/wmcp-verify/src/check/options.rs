//! What a check is asked to do.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wmcp_judge::check::Expectation;
use wmcp_types::{Mode, Step};

use super::watch::Watch;

/// What decides whether a call had an effect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Observer {
    #[default]
    Automatic,
    Watches(Vec<Watch>),
    /// The source of an ES module whose default export counts effects.
    Module {
        source: String,
        expectation: Expectation,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckOptions {
    pub step: Step,
    pub mode: Mode,
    pub observer: Observer,
    /// Selectors of elements that a person clicks first, after the set-up calls.
    pub clicks: Vec<String>,
    /// Lose the answer to the first call's write.
    pub drop_ack: bool,
    pub accept_dialogs: bool,
    /// A fixed wait after each reply, for a slow back end.
    pub extra_wait: Duration,
    /// Take pictures of the page before the calls and after them.
    #[serde(default)]
    pub screenshots: bool,
}
