//! The observer, on a page with a clock, a carousel, a feed, heartbeats and beacons.

use serde_json::json;
use wmcp_judge::observer::Change;
use wmcp_judge::outcome::{Kind, Outcome};

use crate::tape::{Tape, edited};

#[test]
fn noise_is_no_change() {
    let tape = Tape::load("noisy");
    for outcome in ["idle", "stamp", "hidden", "rerender"].iter().flat_map(|tool| tape.outcomes(tool)) {
        assert_eq!(outcome.changes(), [], "{}", outcome.tool.name);
    }
}

#[test]
fn each_change_has_one_kind() {
    let kinds = |outcome: Outcome| outcome.classified().map(|(_, kind)| kind).collect::<Vec<_>>();
    let of = |tool| kinds(edited(tool, |_| {}));
    assert_eq!(of("add_stored"), [Kind::Act]);
    assert_eq!(of("liar_with_clock"), [Kind::Clock]);
    assert_eq!(of("liar_with_toast"), [Kind::Announcement]);
    assert_eq!(of("liar_with_event"), [Kind::Request]);
    assert_eq!(of("liar_with_graph"), [Kind::Request]);
    assert!(of("object_in_red").contains(&Kind::Echo));
}

#[test]
fn a_line_of_a_log_is_an_act_and_no_change_of_state() {
    let outcome = edited("set_logged", |_| {});
    let place = |change: &Change| change.place.to_string();
    assert_eq!(outcome.acts().map(place).collect::<Vec<_>>(), ["#size", "#panel > div"]);
    assert_eq!(outcome.state_changes().map(|edit| &edit.place).collect::<Vec<_>>(), ["#size"]);
}

#[test]
fn a_stored_change_comes_with_its_whole_record() {
    let outcome = Tape::load("check/add_stored").outcomes("add_stored").remove(1);
    let record = outcome.state().remove(0);
    assert_eq!((record.before, record.after), (json!(null), json!({"text": "oolong"})));
}
