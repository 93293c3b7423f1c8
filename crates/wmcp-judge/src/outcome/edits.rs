//! Gathers a call's edits from all sources.

use wmcp_types::Tier;
use wmcp_types::json::child_pointer;
use wmcp_types::net::without_query;

use crate::credentials::HIDDEN;
use crate::observer::{Change, Observation, is_tracking};
use crate::state::{Edit, Kind, Role, Signs, Source, Step, edits_between, is_opaque, screen_edits};

/// The strongest source first.
pub(super) fn edits_of(signs: &Signs<'_>, observation: &Observation) -> Vec<Edit> {
    let changes = &observation.changes;
    let mut edits = Vec::new();
    for root in signs.roots {
        let mut found = edits_between(root, signs.fields);
        if root.source == Source::Storage {
            found.retain_mut(|edit| keep_if_observed(edit, changes));
        }
        for edit in &mut found {
            signs.read_data(edit);
        }
        follow_additions(&mut found);
        edits.append(&mut found);
    }
    edits.extend(edits_on_screen(signs, changes));
    for edit in edits_on_screen(signs, &observation.unattributed) {
        edits.push(Edit { role: edit.role.min(Role::Unlikely), is_unattributed: true, ..edit });
    }
    edits.sort_by_key(|edit| edit.source);
    edits
}

pub(super) fn edits_on_screen(signs: &Signs<'_>, changes: &[Change]) -> Vec<Edit> {
    let shown: Vec<&Change> = changes.iter().filter(|change| change.tier >= Tier::Shown).collect();
    let read = |(mut edit, changes): (Edit, Vec<&Change>)| {
        signs.read_screen(&mut edit, &changes);
        edit
    };
    screen_edits(&shown).into_iter().map(read).collect()
}

/// Where the call's work may lie, if the edits do not show it.
pub(super) fn blind_spots(
    edits: &[Edit],
    observation: &Observation,
    unread_address: Option<String>,
) -> Vec<String> {
    let binary = edits.iter().find(|edit| edit.source == Source::Storage && is_opaque(edit));
    let has_sent = observation.changes.iter().any(|change| change.tier == Tier::Sent);
    let is_served = edits.iter().any(|edit| edit.source == Source::Server && edit.role == Role::State);
    let spots = [
        binary.map(|edit| format!("{} changed in binary data, which is not read", edit.root)),
        unread_address
            .filter(|_| has_sent && !is_served)
            .map(|url| format!("{} was not read again", without_query(&url))),
    ];
    spots.into_iter().flatten().collect()
}

/// The observer knows which stored values change by themselves, and which are credentials.
fn keep_if_observed(edit: &mut Edit, changes: &[Change]) -> bool {
    let path = edit.steps.iter().fold(String::new(), |path, step| match step {
        Step::Key(key) => child_pointer(&path, key),
        Step::Index(_) => format!("{path}/*"),
    });
    let overlaps = |change: &&Change| {
        change.place.stored().is_some_and(|place| {
            let [own, other] = [&path, &place.path].map(|path| format!("{path}/"));
            place.store.to_string() == edit.root && (own.starts_with(&other) || other.starts_with(&own))
        })
    };
    let Some(change) = changes.iter().find(overlaps) else { return false };
    edit.is_secret = !edit.value().is_object() && (change.after == HIDDEN || change.before == HIDDEN);
    !is_tracking(&change.place)
}

/// A full log loses its oldest line when it gains one.
fn follow_additions(edits: &mut [Edit]) {
    let additions = edits.iter().filter(|edit| edit.kind() == Kind::Added);
    let lines: Vec<(String, Role)> = additions.map(|edit| (edit.place.clone(), edit.role)).collect();
    for edit in edits.iter_mut().filter(|edit| edit.kind() == Kind::Removed) {
        let beside = lines.iter().filter(|(place, _)| *place == edit.place).map(|(_, role)| *role).max();
        edit.role = edit.role.min(beside.unwrap_or(Role::State));
    }
}
