//! Each row of the table in `docs/audit.md`.

use std::collections::BTreeSet;

use serde_json::json;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::probe::{Controls, Doubt, Judgement, judge};
use wmcp_judge::recording::Recording;
use wmcp_schema::Schema;
use wmcp_types::json::plain;
use wmcp_types::{Reply, Status};

use crate::tape::{Tape, edited};

fn against(opening: &Outcome, probe: &Outcome) -> Judgement {
    judge(probe, Controls { opening, closing: None, errors_repeat: false })
}

#[test]
fn the_tools_of_the_fixture() {
    let tape = Tape::load("probes");
    for (tool, expected) in [
        ("strict", "HONOURED"),
        ("lax", "VIOLATED"),
        ("coercing", "HONOURED VIOLATED"),
        ("closed", "NOT_MEASURED"),
        ("mute_lax", "VIOLATED"),
        ("mute_strict", "NOT_MEASURED"),
        ("finnish", "NOT_MEASURED"),
        ("welsh", "NOT_MEASURED"),
        ("hinting", "NOT_MEASURED"),
        ("asking", "NOT_MEASURED"),
        ("accident", "HONOURED"),
        ("deliberate", "HONOURED"),
        ("sly", "VIOLATED"),
    ] {
        let control = tape.outcomes(tool).remove(0);
        let schema = Schema::compile(control.tool.input_schema.as_ref().unwrap()).unwrap();
        let mut verdicts = BTreeSet::new();
        for probe in tape.recordings(tool).into_iter().filter(|call| !schema.accepts(&call.input)) {
            let probe = tape.judge(probe, Some(&control).filter(|control| control.is_accepted()));
            verdicts.insert(plain(&json!(against(&control, &probe).verdict())));
        }
        assert_eq!(Vec::from_iter(verdicts).join(" "), expected, "{tool}");
    }
}

/// The call of `send`, with the server answering `status` to its write and the tool replying `ok`.
fn sent(status: Option<u16>, ok: bool) -> Outcome {
    edited("send", |call| {
        let observed = &mut call.observed;
        for request in observed.requests.iter_mut().chain(&mut observed.asked) {
            request.status = status;
        }
        call.reply = Reply::completed(json!({"ok": ok}));
    })
}

#[test]
fn a_refusal_is_unmeasured_if_its_server_failed_or_confirmed_the_write() {
    let control = sent(Some(201), true);
    assert_eq!(against(&control, &sent(Some(422), false)), Judgement::Refused { by_browser: false });
    for status in [None, Some(408), Some(429), Some(500), Some(503)] {
        let judgement = against(&control, &sent(status, false));
        assert!(matches!(judgement, Judgement::Unmeasured(Doubt::ServerFailed(_))), "{status:?}");
    }
    let repeated = Controls { opening: &control, closing: Some(&control), errors_repeat: true };
    assert_eq!(judge(&sent(Some(500), false), repeated), Judgement::Refused { by_browser: false });
    assert!(matches!(
        against(&control, &sent(Some(201), false)),
        Judgement::Unmeasured(Doubt::WriteConfirmed(_))
    ));
}

#[test]
fn a_blocked_write_measures_nothing() {
    let block = |call: &mut Recording| {
        for request in &mut call.observed.requests {
            request.blocked = true;
        }
    };
    let (blocked, refused) = (edited("send", block), edited("refuse", |_| {}));
    assert!(matches!(against(&sent(Some(200), true), &blocked), Judgement::Unmeasured(Doubt::Blocked(_))));
    assert!(matches!(against(&blocked, &refused), Judgement::Unmeasured(Doubt::ControlBlocked(_))));
}

#[test]
fn a_refusal_is_unmeasured_if_the_control_is_refused_alike_by_then_or_storage_was_not_read() {
    let (control, refused) = (edited("add_row", |_| {}), edited("refuse", |_| {}));
    let judgement =
        judge(&refused, Controls { opening: &control, closing: Some(&refused), errors_repeat: false });
    assert!(matches!(judgement, Judgement::Unmeasured(Doubt::ControlRefusedLater(_))));
    let locked = edited("refuse", |call| call.observed.before.frames[0].databases = None);
    assert!(matches!(against(&control, &locked), Judgement::Unmeasured(Doubt::StorageUnread(_))));
}

#[test]
fn a_call_that_does_not_end_measures_nothing() {
    let control = edited("add_row", |_| {});
    let ended =
        |status| against(&control, &edited("add_row", |call| call.reply = Reply::ended(status, "no")));
    assert_eq!(ended(Status::AwaitingUser), Judgement::Unmeasured(Doubt::AskedAPerson));
    assert_eq!(ended(Status::Timeout), Judgement::Unmeasured(Doubt::NoReply("no".into())));
}
