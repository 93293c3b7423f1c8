//! How much of a run a report holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Outcome;

/// What a partial report says of the work that was not done.
pub const NOT_FINISHED: &str = "the run was interrupted before this had finished";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// The run was interrupted, or a shard is missing from a merge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// A digest of the whole run's work, which all of its shards share.
    pub plan: String,
    /// Where each of this report's targets, tests or cases stands in the whole run.
    pub positions: Vec<usize>,
}

impl Coverage {
    /// That of a report in JSON.
    pub fn of(report: &serde_json::Value) -> Self {
        Self { partial: report["partial"] == true, shard: Shard::deserialize(&report["shard"]).ok() }
    }

    /// Sets these fields in a report in JSON.
    pub fn write_to(&self, report: &mut serde_json::Value) {
        if let (Some(fields), serde_json::Value::Object(own)) =
            (report.as_object_mut(), serde_json::json!(self))
        {
            fields.retain(|name, _| name != "partial" && name != "shard");
            fields.extend(own);
        }
    }

    /// The outcome, where it does not depend on the results. A shard with no share leaves the verdict to the others.
    pub fn outcome(&self) -> Option<Outcome> {
        let is_idle = self.shard.as_ref().is_some_and(|shard| shard.positions.is_empty());
        if self.partial { Some(Outcome::CouldNotTell) } else { is_idle.then_some(Outcome::Passed) }
    }

    /// What a reader must know of it.
    pub fn remark(&self) -> Option<String> {
        let shard = self.shard.as_ref().map(|Shard { index, count, positions, .. }| {
            format!(
                "This is shard {index} of {count}{}. `wmcp report merge` joins them.",
                if positions.is_empty() { ", which had nothing to do" } else { "" }
            )
        });
        self.partial.then(|| "This report is partial, so it is not a pass.".into()).or(shard)
    }
}
