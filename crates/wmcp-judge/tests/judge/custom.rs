//! A custom tool is proved by the same "acted" as any other.

use wmcp_judge::custom::{Disproof, Idleness, disproof};
use wmcp_types::Reply;
use wmcp_types::recording::Cookie;

use crate::tape::edited;

#[test]
fn a_fixture_proves_a_tool_that_acts() {
    let of = |tool| disproof(&edited(tool, |_| {}));
    assert_eq!([of("add_row"), of("add_stored"), of("send")], [None, None, None]);
    assert_eq!(of("liar"), Some(Disproof::Idle(Idleness::NoChange)));
    assert_eq!(of("liar_with_toast"), Some(Disproof::Idle(Idleness::OnlyWeakEffects)));
    assert_eq!(of("liar_with_server"), Some(Disproof::Rejected));
    assert!(matches!(of("refuse"), Some(Disproof::Refused(_))));
    assert!(matches!(of("leave_broken"), Some(Disproof::ErrorPage(_))));
}

#[test]
fn analytics_a_clock_and_a_write_that_got_no_answer_prove_nothing() {
    let tracked = edited("liar", |call| {
        let cookie = Cookie { name: "_ga".into(), value: "GA1.2.3".into(), ..Cookie::default() };
        call.observed.after.as_mut().unwrap().cookies.push(cookie);
    });
    assert!(tracked.has_lasting_change());
    for outcome in [tracked, edited("liar_with_clock", |_| {})] {
        assert_eq!(disproof(&outcome), Some(Disproof::Idle(Idleness::OnlyWeakEffects)));
    }
    let unanswered = edited("liar_with_server", |call| call.observed.requests[0].status = None);
    assert_eq!(disproof(&unanswered), Some(Disproof::Idle(Idleness::WriteNotAccepted)));
}

#[test]
fn a_filled_field_proves_nothing() {
    assert_eq!(disproof(&edited("fill_field", |_| {})), Some(Disproof::Idle(Idleness::OnlyFilled)));
}

#[test]
fn a_text_that_the_reply_repeats_is_told_from_no_change() {
    let echoing =
        edited("liar_with_status", |call| call.reply = Reply::completed("A pot of oolong on its way".into()));
    assert_eq!(disproof(&echoing), Some(Disproof::Idle(Idleness::OnlyEcho)));
}
