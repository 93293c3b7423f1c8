//! Gathers a call's edits from all sources.

use std::collections::HashMap;

use wmcp_types::Tier;
use wmcp_types::json::child_pointer;
use wmcp_types::net::without_query;

use crate::credentials::HIDDEN;
use crate::observer::{Change, Observation, is_tracking, too_many_changes};
use crate::state::{Edit, Kind, Role, Signs, Source, Step, edits_between, is_opaque, screen_edits};

/// Verdicts compare edits in pairs, so of more than these only the most telling are kept.
const MAX_EDITS: usize = 2000;

/// The strongest source first.
pub(super) fn edits_of(signs: &Signs<'_>, observation: &mut Observation) -> Vec<Edit> {
    let changes = &observation.changes;
    let mut by_store = HashMap::<String, Vec<(&str, &Change)>>::new();
    for change in changes {
        if let Some(place) = change.place.stored() {
            by_store.entry(place.store.to_string()).or_default().push((&place.path, change));
        }
    }
    let mut edits = Vec::new();
    for root in signs.roots {
        let mut found = edits_between(root, signs.fields);
        if root.source == Source::Storage {
            let observed = by_store.get(&root.name).map_or(&[][..], Vec::as_slice);
            found.retain_mut(|edit| keep_if_observed(edit, observed));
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
    if edits.len() > MAX_EDITS {
        edits.sort_by_key(Edit::rank);
        edits.truncate(MAX_EDITS);
        observation.blind_spots.push(too_many_changes("the page"));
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
/// `changes` are those of the edit's store, each with its path.
fn keep_if_observed(edit: &mut Edit, changes: &[(&str, &Change)]) -> bool {
    let path = edit.steps.iter().fold(String::new(), |path, step| match step {
        Step::Key(key) => child_pointer(&path, key),
        Step::Index(_) => format!("{path}/*"),
    });
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let overlaps = |(other, _): &&(&str, &Change)| is_within(&path, other) || is_within(other, &path);
    let Some((_, change)) = changes.iter().find(overlaps) else { return false };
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
