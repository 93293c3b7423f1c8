//! What a page's stores hold, as whole values, and how two such readings differ.

use std::collections::HashSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use wmcp_types::json::{child_pointer, plain, split_pointer};
use wmcp_types::recording::{FrameSnapshot, Snapshot};

use super::change::difference;
use super::place::{Area, Store, StoredPlace};
use crate::state::{Root, Source};

/// Each value with its place. An object store has one for each of its records.
#[derive(Default)]
pub(super) struct Stores(Vec<(StoredPlace, Value)>);

/// The leaves that went from one place, and those that came.
pub(super) struct Difference {
    pub place: StoredPlace,
    pub gone: Vec<Value>,
    pub come: Vec<Value>,
}

type Leaves = IndexMap<StoredPlace, Vec<Value>>;

impl Stores {
    /// The stores of the origins that `other` shows too; what cannot be compared is not a change.
    fn of(page: &Snapshot, other: &Snapshot, main_origin: &str) -> Self {
        let mut stores = Self::default();
        let mut origins = HashSet::new();
        for frame in page.frames.iter().filter(|frame| origins.insert(&frame.origin)) {
            let Some(counterpart) = other.frames.iter().find(|other| other.origin == frame.origin) else {
                continue;
            };
            let origin = (frame.origin != main_origin).then(|| frame.origin.clone());
            for (name, text) in &frame.storage {
                if let Some(store) = Store::recorded_as(name) {
                    stores.add_text(&Store { origin: origin.clone(), ..store }, text);
                }
            }
            let unread: Vec<String> = [frame, counterpart].into_iter().flat_map(unread_stores).collect();
            for database in frame.databases.iter().flatten().filter(|_| counterpart.databases.is_some()) {
                stores.add_database(database, origin.as_ref(), &unread);
            }
        }
        for cookie in &page.cookies {
            let text = percent_decode_str(&cookie.value).decode_utf8_lossy();
            stores.add_text(&Store::new(Area::Cookie, &cookie.name), &text);
        }
        stores
    }

    pub fn add(&mut self, store: &Store, value: Value) {
        self.0.push((store.at(""), value));
    }

    pub fn add_text(&mut self, store: &Store, text: &str) {
        let parsed = serde_json::from_str(text).ok().filter(is_container);
        self.add(store, parsed.unwrap_or_else(|| text.into()));
    }

    /// `database` is in Playwright's format.
    fn add_database(&mut self, database: &Value, origin: Option<&String>, unread: &[String]) {
        for objects in database["stores"].as_array().into_iter().flatten() {
            let key = store_key(database, objects);
            if unread.contains(&key) {
                continue;
            }
            let store = Store { area: Area::IndexedDb, key, origin: origin.cloned() };
            for record in objects["records"].as_array().into_iter().flatten() {
                let own_key = record["key"].as_str().filter(|_| objects.get("keyPath").is_none());
                self.0.push((store.at(&child_pointer("", own_key.unwrap_or("*"))), record["value"].clone()));
            }
        }
    }

    fn leaves(&self) -> Leaves {
        let mut leaves = Leaves::new();
        for (place, value) in &self.0 {
            flatten(&place.store, &place.path, value, &mut leaves);
        }
        leaves
    }

    /// Each store as one value. An object store is a list of its records, or a map if they have names.
    fn wholes(self) -> IndexMap<Store, Value> {
        let mut wholes = IndexMap::<Store, Value>::new();
        for (place, value) in self.0 {
            let whole = wholes.entry(place.store).or_default();
            match (split_pointer(&place.path), &mut *whole) {
                (None, _) => *whole = value,
                (_, Value::Array(records)) => records.push(value),
                (Some((_, key)), Value::Null) if key == "*" => *whole = vec![value].into(),
                (Some((_, key)), _) => whole[key] = value,
            }
        }
        wholes
    }

    /// Equal values in another order are a difference too.
    pub fn until(&self, after: &Self) -> Vec<Difference> {
        let mut earlier = self.leaves();
        let mut found = Vec::new();
        for (place, later) in after.leaves() {
            let before = earlier.swap_remove(&place).unwrap_or_default();
            if before == later {
                continue;
            }
            let (gone, come) = match difference(before.clone(), later.clone(), Value::to_string) {
                (gone, come) if gone.is_empty() && come.is_empty() => (before, later),
                differing => differing,
            };
            found.push(Difference { place, gone, come });
        }
        for (place, gone) in earlier {
            found.push(Difference { place, gone, come: Vec::new() });
        }
        drop_empty_containers(&mut found);
        found
    }
}

pub(super) fn between(before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
    let main_origin = before.frames.first().map_or("", |frame| &frame.origin);
    Stores::of(before, after, main_origin).until(&Stores::of(after, before, main_origin))
}

/// Every store that either snapshot has.
pub(crate) fn roots(before: &Snapshot, after: &Snapshot) -> Vec<Root> {
    let main_origin = before.frames.first().map_or("", |frame| &frame.origin);
    let mut earlier = Stores::of(before, after, main_origin).wholes();
    let root = |store: Store, before, after| Root {
        source: Source::Storage,
        name: store.to_string(),
        before,
        after,
    };
    let mut roots = Vec::new();
    for (store, value) in Stores::of(after, before, main_origin).wholes() {
        let before = earlier.swap_remove(&store);
        roots.push(root(store, before, Some(value)));
    }
    for (store, value) in earlier {
        let emptied = (store.area == Area::IndexedDb && value.is_array()).then(|| Value::Array(Vec::new()));
        roots.push(root(store, Some(value), emptied));
    }
    roots
}

fn store_key(database: &Value, objects: &Value) -> String {
    format!("{}/{}", plain(&database["name"]), plain(&objects["name"]))
}

/// The object stores that have more records than are read.
pub(super) fn unread_stores(frame: &FrameSnapshot) -> impl Iterator<Item = String> {
    frame.databases.iter().flatten().flat_map(|database| {
        let stores = database["stores"].as_array().into_iter().flatten();
        stores.filter(|objects| objects["tooLarge"] == true).map(|objects| store_key(database, objects))
    })
}

fn is_container(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

fn flatten(store: &Store, path: &str, value: &Value, leaves: &mut Leaves) {
    match value {
        // A store that is set up empty holds nothing yet.
        Value::Array(items) if !items.is_empty() || path.is_empty() => {
            let path = format!("{path}/*");
            for item in items {
                flatten(store, &path, item, leaves);
            }
        }
        Value::Object(fields) if !fields.is_empty() || path.is_empty() => {
            for (key, field) in fields {
                flatten(store, &child_pointer(path, key), field, leaves);
            }
        }
        leaf => leaves.entry(store.at(path)).or_default().push(leaf.clone()),
    }
}

/// A list that gets its first item, or loses its last, has changed once.
fn drop_empty_containers(found: &mut Vec<Difference>) {
    let places: Vec<StoredPlace> = found.iter().map(|difference| difference.place.clone()).collect();
    found.retain(|Difference { place, gone, come, .. }| {
        let inside = format!("{}/", place.path);
        let is_inside = |other: &StoredPlace| other.store == place.store && other.path.starts_with(&inside);
        !(gone.iter().chain(come).all(is_container) && places.iter().any(is_inside))
    });
}
