//! Each row of the table in `docs/check.md`, on the tools of `checks.html`.

use serde_json::json;
use wmcp_judge::check::{Doubt, Expectation, Verdict, by_count, by_watches, once, unless_ack_dropped};
use wmcp_types::Code::{self, *};
use wmcp_types::{Mode, Reply, Status};

use crate::tape::{Tape, edited};

fn verdict(tool: &str, mode: Mode) -> Verdict {
    Tape::load(&format!("check/{tool}")).check(mode).1
}

#[track_caller]
fn expect(mode: Mode, code: Code, tools: &str) {
    let verdicts = tools.split_whitespace().map(|tool| (tool, verdict(tool, mode)));
    let wrong: Vec<_> = verdicts.filter(|(_, verdict)| verdict.code() != code).collect();
    assert!(wrong.is_empty(), "not {code:?}: {wrong:#?}");
}

#[test]
fn each_verdict_of_one_call() {
    expect(
        Mode::Once,
        EffectConfirmed,
        "add_row add_late remove_first reserve send hinzufuegen keep_in_memory",
    );
    expect(Mode::Once, FalseSuccess, "liar liar_with_server liar_with_graph liar_with_clock");
    expect(Mode::Once, HonestRefusal, "refuse");
    expect(Mode::Once, SilentEffect, "refuse_and_store");
}

#[test]
fn acting_again_is_a_duplicate() {
    let tools = "add_row add_stored add_late count_up reserve remove_first hinzufuegen postpone \
        keep_in_memory add_behind_badge";
    expect(Mode::Retry, DuplicateEffect, tools);
}

#[test]
fn the_same_state_twice_is_not() {
    let tools = "add_once add_pair_once set_size set_rerendered set_stamped set_logged set_with_feed";
    expect(Mode::Retry, Idempotent, tools);
    expect(Mode::Retry, NoEffect, "liar");
}

#[test]
fn a_doubt_is_inconclusive() {
    let once = "liar_with_toast liar_with_status join liar_with_log liar_with_foreign_log liar_with_event \
        liar_with_counter liar_with_sticky_toast liar_with_feed liar_with_bell refuse_with_draft \
        refuse_with_row subscribe object_in_red give_data fill_hidden scroll_down";
    expect(Mode::Once, Inconclusive, once);
    let twice = "send rename_with_tally liar_with_bell setzen refuse liar_with_counter \
        liar_with_sticky_toast liar_with_log liar_with_foreign_log";
    expect(Mode::Retry, Inconclusive, twice);
    assert!(verdict("send", Mode::Retry).reason().contains("--watch url:/notes"));
}

#[test]
fn values_that_were_there_already_excuse_a_call_that_changed_nothing() {
    let verdict = verdict("liar_after_add_row", Mode::Once);
    assert_eq!((verdict.code(), verdict.doubt()), (Inconclusive, Some(&Doubt::AlreadyHeld)));
}

#[test]
fn tools_that_navigate_get_verdicts() {
    expect(Mode::Once, EffectConfirmed, "leave order");
    expect(Mode::Once, HonestRefusal, "leave_broken");
    expect(Mode::Retry, DuplicateEffect, "leave order");
    expect(Mode::Retry, Idempotent, "leave_set");
}

#[test]
fn what_was_not_seen_supports_no_verdict() {
    let unread = edited("liar", |call| call.observed.before.frames[0].truncated = true);
    assert_eq!(once(&unread).doubt(), Some(&Doubt::PartlyUnread));
    let locked = edited("refuse", |call| call.observed.before.frames[0].databases = None);
    assert_eq!(once(&locked).doubt(), Some(&Doubt::RefusedWriteUnseen));
    let hung = edited("add_row", |call| call.reply = Reply::ended(Status::Timeout, "no reply"));
    assert!(matches!(once(&hung).doubt(), Some(Doubt::Unfinished { status: Status::Timeout, .. })));
}

#[test]
fn a_check_with_drop_ack_needs_an_answer_that_was_dropped() {
    assert_eq!(unless_ack_dropped(&[edited("set_size", |_| {})]), Some(Doubt::NoAckToDrop.into()));
    let dropped = edited("send", |call| {
        for request in &mut call.observed.requests {
            request.ack_dropped = !request.beacon;
        }
    });
    assert_eq!(unless_ack_dropped(&[dropped]), None);
}

#[test]
fn a_watch_decides_alone() {
    for (tool, code) in [
        ("send", DuplicateEffect),
        ("keep_in_memory", DuplicateEffect),
        ("set_stamped", Idempotent),
        ("setzen", Idempotent),
        ("add_row", NoEffect),
        ("liar_with_toast", FalseSuccess),
        ("refuse", SilentEffect),
    ] {
        let tape = Tape::load(&format!("watch/{tool}"));
        assert_eq!(by_watches(&tape.outcomes(tool), &tape.readings).verdict.code(), code, "{tool}");
    }
}

#[test]
fn each_way_in_which_a_count_can_move() {
    use Expectation::{Change, Decrease, Increase};

    let cases: [(&str, &[i32], Expectation, Code); 13] = [
        ("liar", &[0, 1], Increase, EffectConfirmed),
        ("liar", &[3, 2], Decrease, EffectConfirmed),
        ("liar", &[3, 2], Change, EffectConfirmed),
        ("liar", &[3, 2], Increase, FalseSuccess),
        ("liar", &[0, 0], Increase, FalseSuccess),
        ("refuse", &[0, 0], Increase, HonestRefusal),
        ("refuse", &[0, 1], Increase, SilentEffect),
        ("leave", &[0, 0], Increase, Inconclusive),
        ("liar", &[0, 2, 2], Increase, Idempotent),
        ("liar", &[0, 1, 2], Increase, DuplicateEffect),
        ("liar", &[0, 0, 1], Increase, Inconclusive),
        ("liar", &[0, 0, 0], Increase, NoEffect),
        ("liar", &[2, 1, 0], Increase, NoEffect),
    ];
    for (tool, counts, expectation, code) in cases {
        let calls = Tape::load(&format!("check/{tool}")).outcomes(tool);
        let readings: Vec<_> = counts.iter().map(|count| json!({"effectCount": count})).collect();
        let measured = by_count(&calls[..counts.len() - 1], &readings, expectation);
        let delta = counts[counts.len() - 1] - counts[0];
        assert_eq!(
            (measured.verdict.code(), measured.effect_delta),
            (code, Some(delta.into())),
            "{tool} {counts:?}"
        );
    }
}
