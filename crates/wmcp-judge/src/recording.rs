//! All that a trial hands to the judge. It serialises, so that it can be judged again without a browser.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wmcp_types::recording::Observed;
use wmcp_types::{Reply, Tool};

use crate::check::Question;
use crate::state::Readings;

/// One call, and the page around it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Recording {
    pub tool: Tool,
    pub input: Value,
    #[serde(with = "whole_reply")]
    pub reply: Reply,
    pub observed: Observed,
    /// Before the call and after it, if the costly sources were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readings: Option<Box<[Readings; 2]>>,
    /// The page had a tool of this name once the call had settled.
    pub is_still_offered: bool,
    /// The tools that it had by then, and lacked at the first visit.
    pub new_tools: Vec<NewTool>,
    /// The call was cancelled before it had sent anything. What was observed came afterwards.
    pub cancelled_in_time: bool,
    /// From the call to its reply.
    pub took: Duration,
    pub ended_at: Time,
    /// How many characters the output had, if it has been cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncut_length: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewTool {
    pub name: String,
    /// The security origin of its frame.
    pub origin: String,
}

/// Seconds since 1970, by the clock of the machine that made the recording.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Time(pub i64);

/// One line of a tape, which is all that was recorded on one site, in order.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TapeEntry {
    /// The page with no call.
    Idle(Box<Observed>),
    Trial(Box<Recording>),
    /// What watches or an observer module gave at one moment.
    Reading(Value),
    /// The trials that were made to answer a question of the judge.
    Answer(Question, Vec<Recording>),
}

/// The public JSON of a reply leaves out two flags that the judge needs.
mod whole_reply {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use wmcp_types::Reply;

    #[derive(Default, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Whole {
        #[serde(flatten)]
        reply: Reply,
        browser_refused: bool,
        unanswered: bool,
    }

    pub fn serialize<S: Serializer>(reply: &Reply, serializer: S) -> Result<S::Ok, S::Error> {
        let Reply { browser_refused, unanswered, .. } = *reply;
        Whole { reply: reply.clone(), browser_refused, unanswered }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Reply, D::Error> {
        let Whole { reply, browser_refused, unanswered } = Whole::deserialize(deserializer)?;
        Ok(Reply { browser_refused, unanswered, ..reply })
    }
}

#[cfg(test)]
mod tests {
    use wmcp_types::Status;

    use super::*;

    #[test]
    fn a_recording_keeps_the_flags_that_a_public_reply_leaves_out() {
        let reply = Reply { browser_refused: true, unanswered: true, ..Reply::ended(Status::Threw, "no") };
        let saved = serde_json::to_string(&Recording { reply: reply.clone(), ..Recording::default() });
        assert_eq!(serde_json::from_str::<Recording>(&saved.unwrap()).unwrap().reply, reply);
    }
}
