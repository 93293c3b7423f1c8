//! Verdicts that rest on the app's state, each beside a look-alike, on `state.html` and `served.html`.

use serde_json::json;
use wmcp_judge::check::Doubt;
use wmcp_types::Code::{self, *};
use wmcp_types::{Mode, StateSource};

use crate::tape::Tape;

fn load(name: &str) -> Tape {
    Tape::load(&format!("state/{name}"))
}

#[track_caller]
fn expect(cases: &[(&str, Code)]) {
    let verdicts = cases.iter().map(|(name, code)| (name, code, load(name).check(Mode::Retry).1));
    let wrong: Vec<_> = verdicts.filter(|(_, code, verdict)| verdict.code() != **code).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_value_that_is_silently_replaced_is_wrong_and_one_that_is_rounded_or_owned_up_to_is_not() {
    expect(&[("clamped", WrongEffect), ("clamped_frankly", EffectConfirmed), ("rounded", EffectConfirmed)]);
}

#[test]
fn a_field_must_land_in_the_record_that_the_input_names() {
    expect(&[("field_ignored", WrongEffect), ("fields_taken", EffectConfirmed)]);
    expect(&[("other_record", WrongEffect), ("no_record", FalseSuccess), ("named_record", EffectConfirmed)]);
}

#[test]
fn a_variant_that_does_the_same_work_is_no_ground_for_an_accusation() {
    expect(&[("same_work", Inconclusive)]);
}

#[test]
fn a_step_of_undo_is_no_act() {
    expect(&[("only_undo_step", FalseSuccess), ("undo_step_and_title", Idempotent)]);
}

#[test]
fn the_work_of_an_older_frame_loop_counts_once_a_twin_has_done_it_too() {
    expect(&[("frame_loop", EffectConfirmed)]);
    let mut alone = load("frame_loop");
    alone.answers.clear();
    assert_eq!(alone.check(Mode::Once).1.doubt(), Some(&Doubt::PartlyUnread));
}

#[test]
fn a_clock_that_the_first_call_started_is_no_second_act() {
    expect(&[("clock", Idempotent), ("clock_and_round", DuplicateEffect)]);
}

#[test]
fn memory_is_state_though_only_a_toast_shows() {
    expect(&[("flag_in_memory", Idempotent), ("sum_in_memory", DuplicateEffect)]);
}

#[test]
fn a_polite_request_after_a_deed_is_no_refusal() {
    expect(&[("polite_success", EffectConfirmed), ("polite_refusal", HonestRefusal)]);
}

#[test]
fn a_new_record_may_hold_a_placeholder_and_a_line_of_a_log_is_none() {
    expect(&[("placeholder", EffectConfirmed), ("option", EffectConfirmed), ("only_a_line", Inconclusive)]);
}

#[test]
fn the_servers_own_data_says_what_became_of_a_write() {
    expect(&[("read_once", Idempotent), ("read_lost", FalseSuccess), ("reloaded_once", Idempotent)]);
}

#[test]
fn the_record_in_a_servers_answer_shows_a_replaced_value_and_a_second_id() {
    expect(&[("answered_otherwise", WrongEffect), ("answered_alike", DuplicateEffect)]);
    assert_eq!(load("answered_alike").check(Mode::Once).1.code(), EffectConfirmed);
}

#[test]
fn a_result_leads_with_the_whole_record() {
    let record = load("named_record").check(Mode::Once).0.state(0).remove(0);
    let bed = |is_dug| json!({"id": "bed-2", "name": "South", "soil": "clay", "isDug": is_dug});
    assert_eq!((record.source, record.before, record.after), (StateSource::Memory, bed(false), bed(true)));
}

#[test]
fn a_stored_null_is_shown_as_null() {
    let effect = load("null").outcomes("clear_owner")[0].result().effects.remove(0);
    assert_eq!((effect.before, effect.after), (json!("Ines"), json!(null)));
}

#[test]
fn memory_that_was_not_read_in_full_is_named() {
    let mut tape = load("flag_in_memory");
    tape.trials[0].readings.as_mut().unwrap()[1].memory.as_mut().unwrap().too_large.push("scene".into());
    assert_eq!(
        tape.outcomes("open_gate")[0].result().unobserved,
        ["the variable scene is too large to be read"]
    );
}
