//! What a page's stores hold, as whole values, and how two such readings differ.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use wmcp_types::json::{child_pointer, plain};
use wmcp_types::recording::Snapshot;

use super::change::{Records, difference};
use super::place::{Area, Store, StoredPlace};

/// Each value with its place. An object store has one for each of its records.
#[derive(Default)]
pub(super) struct Stores(Vec<(StoredPlace, Value)>);

/// The leaves that went from one place, and those that came.
pub(super) struct Difference {
    pub place: StoredPlace,
    pub gone: Vec<Value>,
    pub come: Vec<Value>,
    pub records: Option<Arc<Records>>,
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
            for database in frame.databases.iter().flatten().filter(|_| counterpart.databases.is_some()) {
                stores.add_database(database, origin.as_ref());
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
    fn add_database(&mut self, database: &Value, origin: Option<&String>) {
        for objects in database["stores"].as_array().into_iter().flatten() {
            let key = format!("{}/{}", plain(&database["name"]), plain(&objects["name"]));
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

    fn items_of(&self, list: &StoredPlace) -> Vec<&Value> {
        let mut items = Vec::new();
        for (place, value) in self.0.iter().filter(|(place, _)| place.store == list.store) {
            if place.list() == Some(&list.path) {
                items.push(value);
            } else if let Some(inside) = list.path.strip_prefix(&place.path) {
                items.extend(value.pointer(inside).and_then(Value::as_array).into_iter().flatten());
            }
        }
        items
    }

    fn records_until(&self, after: &Self, list: &StoredPlace) -> Records {
        let (gone, come) = difference(self.items_of(list), after.items_of(list), |item| *item);
        Records { gone: gone.into_iter().cloned().collect(), come: come.into_iter().cloned().collect() }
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
            found.push(Difference { place, gone, come, records: None });
        }
        for (place, gone) in earlier {
            found.push(Difference { place, gone, come: Vec::new(), records: None });
        }
        drop_empty_containers(&mut found);

        let mut lists = HashMap::new();
        for Difference { place, records, .. } in &mut found {
            if let Some(list) = place.list() {
                let of_list = lists
                    .entry(place.store.at(list))
                    .or_insert_with_key(|list| Arc::new(self.records_until(after, list)));
                *records = Some(Arc::clone(of_list));
            }
        }
        found
    }
}

pub(super) fn between(before: &Snapshot, after: &Snapshot) -> Vec<Difference> {
    let main_origin = before.frames.first().map_or("", |frame| &frame.origin);
    Stores::of(before, after, main_origin).until(&Stores::of(after, before, main_origin))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_changed_value_stays_with_the_record_that_holds_it() {
        let todos = |done: [bool; 3]| {
            let items: Vec<Value> =
                (1..).zip(done).map(|(id, done)| json!({"id": id, "done": done})).collect();
            let mut stores = Stores::default();
            stores.add(&Store::new(Area::Local, "app"), json!({"todos": items}));
            stores
        };
        let found = todos([false; 3]).until(&todos([false, true, false]));
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].place.to_string(), "localStorage:app /todos/*/done");
        let edited = Records {
            gone: vec![json!({"id": 2, "done": false})],
            come: vec![json!({"id": 2, "done": true})],
        };
        assert_eq!(found[0].records.as_deref(), Some(&edited));
    }

    #[test]
    fn the_records_of_an_object_store_are_its_list() {
        let notes = |texts: &[&str]| {
            let records: Vec<Value> =
                texts.iter().map(|text| json!({"value": {"text": text, "tags": [1]}})).collect();
            let mut stores = Stores::default();
            let objects = json!({"name": "notes", "keyPath": "text", "records": records});
            stores.add_database(&json!({"name": "app", "stores": [objects]}), None);
            stores
        };
        let added = Records { gone: Vec::new(), come: vec![json!({"text": "b", "tags": [1]})] };
        let found = notes(&["a"]).until(&notes(&["a", "b"]));
        let records: Vec<_> = found.iter().map(|difference| difference.records.as_deref()).collect();
        assert_eq!(records, [Some(&added); 2]);
    }
}
