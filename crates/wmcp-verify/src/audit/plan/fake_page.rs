//! Outcomes without a browser, for the tests of the planners.

use serde_json::{Value, json};
use wmcp_judge::claim::Convention;
use wmcp_judge::observer::Noise;
use wmcp_judge::outcome::{Context, Outcome};
use wmcp_judge::recording::Recording;
use wmcp_types::recording::{FrameSnapshot, Observed, Request, Snapshot};
use wmcp_types::{Reply, Status, Tool};

/// What a fake tool does with one call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer {
    /// It claims success, and leaves no trace.
    Accepted,
    /// It claims success, and stores its input.
    Stored,
    /// It claims success, and a server takes its input.
    Posted,
    Refused,
    RefusedSaying(&'static str),
    /// It refuses, as its server answers with this status.
    ServerFailed(u16),
    Hung,
}

pub fn outcome(input: &Value, answer: Answer) -> Outcome {
    let page = |storage: Vec<(String, String)>| Snapshot {
        frames: vec![FrameSnapshot {
            is_main: true,
            storage,
            databases: Some(Vec::new()),
            ..FrameSnapshot::default()
        }],
        ..Snapshot::default()
    };
    let request = |status| Request {
        method: "POST".into(),
        url: "http://localhost/orders".into(),
        body: input.to_string(),
        status: Some(status),
        ..Request::default()
    };
    let requests = match answer {
        Answer::Posted => vec![request(200)],
        Answer::ServerFailed(status) => vec![request(status)],
        _ => Vec::new(),
    };
    let stored = (answer == Answer::Stored).then(|| ("localStorage:order".into(), input.to_string()));
    let reply = match answer {
        Answer::Accepted | Answer::Stored | Answer::Posted => Reply::completed(json!({"ok": true})),
        Answer::Refused | Answer::ServerFailed(_) => Reply::completed(json!({"ok": false})),
        Answer::RefusedSaying(error) => Reply::completed(json!({"ok": false, "error": error})),
        Answer::Hung => Reply::ended(Status::Timeout, "no reply"),
    };
    let recording = Recording {
        tool: Tool { name: "order".into(), ..Tool::default() },
        input: input.clone(),
        reply,
        observed: Observed {
            before: page(Vec::new()),
            after: Some(page(stored.into_iter().collect())),
            asked: requests.clone(),
            requests,
            ..Observed::default()
        },
        is_still_offered: true,
        ..Recording::default()
    };
    Outcome::of(
        recording,
        Context { noise: &Noise::default(), convention: &Convention::default(), accepted: None },
    )
}
