//! The `stored` tier: web storage, cookies and IndexedDB, with JSON read down to its leaves.

use std::collections::HashSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use wmcp_browser::Snapshot;
use wmcp_schema::regex;
use wmcp_types::json::{child_pointer, plain};
use wmcp_types::text::{listed, words};
use wmcp_types::{Effect, Tier};

use super::times::only_timestamps;
use super::{InputValues, Noise, difference, folded};
use crate::secrets::{HIDDEN, is_secret_name};

/// Separates a store from the path of a leaf inside it.
const INSIDE: &str = " /";

/// Leaves by place. Array positions are written `*`.
type Leaves = IndexMap<String, Vec<Value>>;

/// The key, cookie or object store that an effect's place lies in.
pub(crate) fn store_of(place: &str) -> &str {
    place.split_once(INSIDE).map_or(place, |(store, _)| store)
}

/// Whether two places are one value, or lie in the same list.
pub(crate) fn overlap(place: &str, other: &str) -> bool {
    let [place, other] = [place, other].map(|place| {
        let list = place.split("/*").next().unwrap_or(place);
        format!("{}/", list.replacen(INSIDE, "/", 1).trim_end())
    });
    place.starts_with(&other) || other.starts_with(&place)
}

/// Whether a store's name says that it tracks visitors. `loosely` adds names that real data might have too.
pub(crate) fn is_bookkeeping(place: &str, loosely: bool) -> bool {
    let name = place.split_once(':').map_or(place, |(_, name)| name);
    let vendor = regex!(
        r"(?i)^(_ga|_gid|_gat|_gcl|_fb|_hj|_pk|_clck|__utm|ajs_|amp_|mp_|ph_)|analytic|telemetry|tracking|sentry|posthog|mixpanel|amplitude"
    );
    let loose = "log logs audit metrics stats visit visits hits calls attempts tries last seen activity debug trace events history session sid csrf xsrf visitor track";
    vendor.is_match(name) || (loosely && words(name).iter().any(|word| listed(loose, word)))
}

fn flatten(store: &str, path: &str, value: Value, leaves: &mut Leaves) {
    match value {
        // A store that is set up empty holds nothing yet.
        Value::Array(items) if !items.is_empty() || path.is_empty() => {
            items.into_iter().for_each(|item| flatten(store, &format!("{path}/*"), item, leaves));
        }
        Value::Object(fields) if !fields.is_empty() || path.is_empty() => {
            fields
                .into_iter()
                .for_each(|(key, field)| flatten(store, &child_pointer(path, &key), field, leaves));
        }
        leaf => leaves
            .entry(if path.is_empty() { store.to_owned() } else { format!("{store} {path}") })
            .or_default()
            .push(leaf),
    }
}

fn flatten_text(store: &str, text: &str, leaves: &mut Leaves) {
    let parsed =
        serde_json::from_str(text).ok().filter(|value: &Value| value.is_array() || value.is_object());
    flatten(store, "", parsed.unwrap_or_else(|| text.into()), leaves);
}

/// The leaves of the origins that `other` shows too; what cannot be compared is not a change.
fn leaves_of(snapshot: &Snapshot, other: &Snapshot, main_origin: &str) -> Leaves {
    let mut leaves = Leaves::new();
    let mut origins = HashSet::new();
    for frame in snapshot.frames.iter().filter(|frame| origins.insert(&frame.origin)) {
        let Some(counterpart) = other.frames.iter().find(|other| other.origin == frame.origin) else {
            continue;
        };
        let named = |store: &str| {
            if frame.origin == main_origin { store.to_owned() } else { format!("{store} ({})", frame.origin) }
        };
        frame.storage.iter().for_each(|(key, text)| flatten_text(&named(key), text, &mut leaves));
        for database in frame.databases.iter().flatten().filter(|_| counterpart.databases.is_some()) {
            for store in database["stores"].as_array().into_iter().flatten() {
                let name =
                    named(&format!("indexedDB:{}/{}", plain(&database["name"]), plain(&store["name"])));
                for record in store["records"].as_array().into_iter().flatten() {
                    let key =
                        record["key"].as_str().filter(|_| store.get("keyPath").is_none()).unwrap_or("*");
                    flatten(&name, &child_pointer("", key), record["value"].clone(), &mut leaves);
                }
            }
        }
    }
    for cookie in &snapshot.cookies {
        flatten_text(
            &format!("cookie:{}", cookie.name),
            &percent_decode_str(&cookie.value).decode_utf8_lossy(),
            &mut leaves,
        );
    }
    leaves
}

/// Place, what went and what came. Equal values in another order are a change too.
fn changes(mut before: Leaves, after: Leaves) -> Vec<(String, Vec<Value>, Vec<Value>)> {
    let mut found = Vec::new();
    for (place, after) in after {
        let before = before.swap_remove(&place).unwrap_or_default();
        if before != after {
            let (gone, come) = difference(before.clone(), after.clone(), Value::to_string);
            found.push(if gone.is_empty() && come.is_empty() {
                (place, before, after)
            } else {
                (place, gone, come)
            });
        }
    }
    found.extend(before.into_iter().map(|(place, gone)| (place, gone, Vec::new())));
    // A list that gets its first item, or loses its last, has changed once.
    let places: Vec<String> = found.iter().map(|(place, ..)| place.clone()).collect();
    found.retain(|(place, gone, come)| {
        let only_containers = gone.iter().chain(come).all(|value| value.is_array() || value.is_object());
        !(only_containers && places.iter().any(|other| other.starts_with(&format!("{place}/"))))
    });
    found
}

fn changes_between(before: &Snapshot, after: &Snapshot) -> Vec<(String, Vec<Value>, Vec<Value>)> {
    let main_origin = before.frames.first().map_or("", |frame| &frame.origin);
    changes(leaves_of(before, after, main_origin), leaves_of(after, before, main_origin))
}

/// How a watched value changed. Whatever it holds, a change counts as `stored`; a timestamp alone does not.
pub(crate) fn watched_changes(name: &str, before: &Value, after: &Value) -> Vec<Effect> {
    let [before, after] = [before, after].map(|value| {
        let mut leaves = Leaves::new();
        if !value.is_null() {
            flatten(name, "", value.clone(), &mut leaves);
        }
        leaves
    });

    let changed = changes(before, after)
        .into_iter()
        .filter(|(place, gone, come)| !(gone.len() == come.len() && only_timestamps(place, gone, come)));
    changed.map(|(place, gone, come)| Effect::new(Tier::Stored, place, folded(gone), folded(come))).collect()
}

/// A heartbeat may write under a new number each time.
fn generalized(place: &str) -> String {
    regex!(r"\d+").replace_all(place.split(" (http").next().unwrap_or(place), "0").into_owned()
}

pub(super) fn changed_places(before: &Snapshot, after: &Snapshot) -> impl Iterator<Item = String> {
    changes_between(before, after).into_iter().map(|(place, ..)| generalized(&place))
}

pub(super) fn effects(
    before: &Snapshot,
    after: &Snapshot,
    input: &InputValues<'_>,
    noise: &Noise,
) -> Vec<Effect> {
    let mut background: HashSet<String> = HashSet::new();
    for frame in &after.frames {
        background.extend(frame.background.stores.iter().map(|store| generalized(store)));
        for (key, old, new) in &frame.background.writes {
            let (mut was, mut is) = (Leaves::new(), Leaves::new());
            old.iter().for_each(|text| flatten_text(key, text, &mut was));
            new.iter().for_each(|text| flatten_text(key, text, &mut is));
            background.extend(changes(was, is).into_iter().map(|(place, ..)| generalized(&place)));
        }
    }
    let http_only = |store: &str| {
        before
            .cookies
            .iter()
            .chain(&after.cookies)
            .any(|cookie| cookie.http_only && store.strip_prefix("cookie:") == Some(&cookie.name))
    };

    let mut effects = Vec::new();
    for (place, gone, come) in changes_between(before, after) {
        let store = store_of(&place);
        let name = place.rsplit(['/', ':']).find(|part| *part != "*").unwrap_or_default().trim_end();
        let holds_input = come.iter().any(|value| input.in_field(name, value)) || input.equals(name);
        let general = generalized(&place);
        let by_itself = noise.stored.contains(&general)
            || background.contains(&general)
            || (!store.contains("Storage:") && background.contains(&generalized(store)));
        // An older timer can be what saves the call's work; the input gives that away.
        let is_own_field = |value| input.has_field(name, value) && !noise.stored.contains(&general);
        let saved_for_call = come.iter().any(|value| input.in_text(&plain(value)) || is_own_field(value))
            && !is_bookkeeping(store, false);
        if is_ignored(store, noise)
            || (by_itself && !saved_for_call)
            || (only_timestamps(&place, &gone, &come) && !holds_input)
        {
            continue;
        }
        let shown = |values: Vec<Value>| {
            let is_secret = |value: &Value| {
                let is_opaque =
                    store.starts_with("cookie:") && regex!(r"^[\w.+/=%:|-]{16,}$").is_match(&plain(value));
                (is_secret_name(name) || http_only(store) || is_opaque) && !input.in_field(name, value)
            };
            folded(values.into_iter().map(|value| if is_secret(&value) { HIDDEN.into() } else { value }))
        };
        effects.push(Effect {
            holds_input,
            ..Effect::new(Tier::Stored, place.clone(), shown(gone), shown(come))
        });
    }
    effects.sort_by_key(|effect| !effect.holds_input);
    effects
}

fn is_ignored(store: &str, noise: &Noise) -> bool {
    let name = store.split_once(':').map_or(store, |(_, name)| name);
    let names = [store, name, name.split('/').next().unwrap_or(name)];
    noise.ignored.storage.iter().any(|entry| {
        names
            .iter()
            .any(|name| entry.strip_suffix('*').map_or(entry == name, |prefix| name.starts_with(prefix)))
    })
}
