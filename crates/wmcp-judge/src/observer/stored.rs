//! The `stored` tier: web storage, cookies and IndexedDB, with JSON read down to its leaves.

use std::collections::HashSet;

use serde_json::Value;
use wmcp_schema::regex;
use wmcp_types::Tier;
use wmcp_types::json::plain;
use wmcp_types::recording::Snapshot;
use wmcp_types::text::{listed, words};

use super::change::{Change, folded};
use super::input::InputValues;
use super::noise::Noise;
use super::place::{Area, Place, Store, StoredPlace};
use super::stores::{Compared, Difference, Stores};
use super::times::only_timestamps;
use crate::credentials::{HIDDEN, is_secret_name};
use crate::recording::Time;

/// Words of bookkeeping that real data might have in its name too.
const BOOKKEEPING: &str = "log logs audit metrics stats visit visits hits calls attempts tries last seen activity debug trace events history session sid csrf xsrf visitor track";

fn names_a_tracker(name: &str) -> bool {
    regex!(
        r"(?i)^(_ga|_gid|_gat|_gcl|_fb|_hj|_pk|_clck|__utm|ajs_|amp_|mp_|ph_)|analytic|telemetry|tracking|sentry|posthog|mixpanel|amplitude"
    )
    .is_match(name)
}

/// Whether it is stored under a name that says that it tracks visitors.
pub(crate) fn is_tracking(place: &Place) -> bool {
    place.stored().is_some_and(|place| names_a_tracker(&place.name()))
}

/// The same, or under a name such as `log`.
pub(crate) fn may_be_bookkeeping(place: &Place) -> bool {
    let suggests_it = |place: &StoredPlace| words(&place.name()).iter().any(|word| listed(BOOKKEEPING, word));
    is_tracking(place) || place.stored().is_some_and(suggests_it)
}

/// How a watched value changed. Whatever it holds, a change counts as `stored`; a timestamp alone does not.
pub(crate) fn watched_changes(name: &str, before: &Value, after: &Value, now: Time) -> Vec<Change> {
    let sides = [before, after].map(|value| {
        let mut stores = Stores::default();
        if !value.is_null() {
            stores.add(&Store::new(Area::Watch, name), value);
        }
        stores
    });
    let mut changes = Vec::new();
    for Difference { place, gone, come } in Compared::new(sides, &Value::Null).differences() {
        if !(gone.len() == come.len() && only_timestamps(&place.to_string(), &gone, &come, now)) {
            changes.push(Change::new(Tier::Stored, Place::Stored(place), folded(gone), folded(come)));
        }
    }
    changes
}

/// A heartbeat may write under a new number each time. A store of another origin is taken as a whole.
fn generalized(place: &StoredPlace) -> StoredPlace {
    let without_numbers = |text| regex!(r"\d+").replace_all(text, "0");
    let store = Store::new(place.store.area, without_numbers(&place.store.key));
    match place.store.origin {
        Some(_) => store.at(""),
        None => store.at(&without_numbers(&place.path)),
    }
}

/// Notes what differs between two snapshots of a page that nobody called.
pub(super) fn learn(noise: &mut Noise, before: &Snapshot, later: &Snapshot) {
    let differences = Compared::of(before, later, &Value::Null).differences();
    noise.stored.extend(differences.iter().map(|changed| generalized(&changed.place)));
}

/// What older timers and requests wrote while the call was observed.
fn background_writes(page: &Snapshot) -> HashSet<StoredPlace> {
    let mut places = HashSet::new();
    for background in page.frames.iter().map(|frame| &frame.background) {
        for store in background.stores.iter().filter_map(|name| Store::recorded_as(name)) {
            places.insert(generalized(&store.at("")));
        }
        for (name, old, new) in &background.writes {
            let Some(store) = Store::recorded_as(name) else { continue };
            let sides = [old, new].map(|text| {
                let mut stores = Stores::default();
                if let Some(text) = text {
                    stores.add_text(&store, text);
                }
                stores
            });
            let differences = Compared::new(sides, &Value::Null).differences();
            places.extend(differences.iter().map(|changed| generalized(&changed.place)));
        }
    }
    places
}

pub(super) fn changes(
    stores: &Compared,
    [before, after]: [&Snapshot; 2],
    input: &InputValues<'_>,
    noise: &Noise,
    now: Time,
) -> Vec<Change> {
    let background = background_writes(after);
    let mut changes = Vec::new();
    for Difference { place, gone, come } in stores.differences() {
        let (store, field) = (&place.store, place.field());
        let holds_input = come.iter().any(|value| input.in_field(field, value)) || input.equals(field);
        let general = generalized(&place);
        let changes_when_idle = noise.stored.contains(&general);
        let by_itself = changes_when_idle
            || background.contains(&general)
            || (!store.is_web_storage() && background.contains(&general.store.at("")));
        // An older timer can be what saves the call's work; the input gives that away.
        let is_input =
            |value| input.in_text(&plain(value)) || (input.has_field(field, value) && !changes_when_idle);
        let saved_for_call = come.iter().any(is_input) && !names_a_tracker(&store.name());
        if noise.ignores_store(store)
            || (by_itself && !saved_for_call)
            || (only_timestamps(&place.to_string(), &gone, &come, now) && !holds_input)
        {
            continue;
        }
        let hide = |value: Value| {
            let is_hidden = is_credential(&place, &value, [before, after]) && !input.in_field(field, &value);
            if is_hidden { HIDDEN.into() } else { value }
        };
        let [gone, come] = [gone, come].map(|values| folded(values.into_iter().map(hide)));
        changes.push(Change { holds_input, ..Change::new(Tier::Stored, Place::Stored(place), gone, come) });
    }
    changes.sort_by_key(|change| !change.holds_input);
    changes
}

fn is_credential(place: &StoredPlace, value: &Value, pages: [&Snapshot; 2]) -> bool {
    let mut cookies = pages.into_iter().flat_map(|page| &page.cookies);
    let mut is_http_only = || cookies.any(|cookie| cookie.http_only && cookie.name == place.store.key);
    let is_opaque = || regex!(r"^[\w.+/=%:|-]{16,}$").is_match(&plain(value));
    is_secret_name(place.field()) || (place.store.area == Area::Cookie && (is_http_only() || is_opaque()))
}
