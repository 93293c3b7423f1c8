//! The way to one call, as a replay must take it.

use std::sync::Arc;

use serde_json::Value;
use wmcp_types::Step;

#[derive(Debug, Clone, Default)]
pub struct Trail {
    /// The steps that its page has taken since the site's own. Reads and refusals are left out.
    pub before: Vec<Arc<Step>>,
    /// How many of them are no part of its set-up.
    pub extra: usize,
    /// The page had refused calls too.
    pub follows_refusals: bool,
    /// Its input with `{{name}}` for each captured value, if it has any.
    pub template: Option<Value>,
}

impl Trail {
    /// The page had taken the call's set-up steps and nothing else.
    pub fn is_clean(&self) -> bool {
        self.extra == 0 && !self.follows_refusals
    }
}
