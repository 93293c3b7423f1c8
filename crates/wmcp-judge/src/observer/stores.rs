//! What a page's stores hold, as whole values, and how two such readings differ.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use wmcp_types::json::{child_pointer, plain, split_pointer};
use wmcp_types::large::{Excerpts, Positions, is_large};
use wmcp_types::recording::{FrameSnapshot, Snapshot};

use super::change::difference;
use super::place::{Area, Store, StoredPlace};
use crate::state::{Root, Source};

/// Each value with its place. An object store has one for each of its records.
#[derive(Default)]
pub(super) struct Stores<'t> {
    values: Vec<(StoredPlace, Value)>,
    /// Those that are not parsed.
    large: IndexMap<Store, &'t str>,
}

/// Two readings, in which each store that is large in either has been cut to an excerpt.
pub(crate) struct Compared {
    sides: [Stores<'static>; 2],
    positions: HashMap<Store, [Positions; 2]>,
    /// The stores that differ in more than their excerpts show.
    partial: Vec<Store>,
}

/// The leaves that went from one place, and those that came.
pub(super) struct Difference {
    pub place: StoredPlace,
    pub gone: Vec<Value>,
    pub come: Vec<Value>,
}

type Leaves = IndexMap<StoredPlace, Vec<Value>>;

impl<'t> Stores<'t> {
    /// The stores of the origins that `other` shows too; what cannot be compared is not a change.
    fn of(page: &'t Snapshot, other: &Snapshot, main_origin: &str) -> Self {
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
            stores.add_parsed(&Store::new(Area::Cookie, &cookie.name), &text);
        }
        stores
    }

    /// A large text stands for the JSON in it.
    pub fn add(&mut self, store: &Store, value: &'t Value) {
        match value.as_str() {
            Some(text) if is_large(text) => self.add_text(store, text),
            _ => self.values.push((store.at(""), value.clone())),
        }
    }

    pub fn add_text(&mut self, store: &Store, text: &'t str) {
        if is_large(text) {
            self.large.insert(store.clone(), text);
        } else {
            self.add_parsed(store, text);
        }
    }

    fn add_parsed(&mut self, store: &Store, text: &str) {
        let parsed = serde_json::from_str(text).ok().filter(is_container);
        self.values.push((store.at(""), parsed.unwrap_or_else(|| text.into())));
    }

    /// Removes a store, and gives it as text.
    fn take_text(&mut self, store: &Store) -> Option<Cow<'t, str>> {
        if let Some(text) = self.large.get(store) {
            return Some(Cow::Borrowed(text));
        }
        let values = self.values.extract_if(.., |(place, _)| place.store == *store).collect();
        Some(plain(Self { values, ..Self::default() }.wholes().get(store)?).into())
    }

    /// `database` is in Playwright's format.
    fn add_database(&mut self, database: &'t Value, origin: Option<&String>, unread: &[String]) {
        for objects in database["stores"].as_array().into_iter().flatten() {
            let key = store_key(database, objects);
            if unread.contains(&key) {
                continue;
            }
            let store = Store { area: Area::IndexedDb, key, origin: origin.cloned() };
            if let Some(text) = objects["text"].as_str() {
                self.large.insert(store.clone(), text);
            }
            for record in objects["records"].as_array().into_iter().flatten() {
                let own_key = record["key"].as_str().filter(|_| objects.get("keyPath").is_none());
                self.values
                    .push((store.at(&child_pointer("", own_key.unwrap_or("*"))), record["value"].clone()));
            }
        }
    }

    fn leaves(&self) -> Leaves {
        let mut leaves = Leaves::new();
        for (place, value) in &self.values {
            flatten(&place.store, &place.path, value, &mut leaves);
        }
        leaves
    }

    /// Each store as one value. An object store is a list of its records, or a map if they have names.
    fn wholes(self) -> IndexMap<Store, Value> {
        let mut wholes = IndexMap::<Store, Value>::new();
        for (place, value) in self.values {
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
}

impl Compared {
    pub(super) fn new(mut sides: [Stores<'_>; 2], input: &Value) -> Self {
        let large: IndexSet<Store> = sides.iter().flat_map(|side| side.large.keys().cloned()).collect();
        let (mut positions, mut partial) = (HashMap::new(), Vec::new());
        for store in large {
            let texts = sides.each_mut().map(|side| side.take_text(&store));
            let excerpts =
                Excerpts::of(texts.each_ref().map(|text| text.as_deref().unwrap_or_default()), input);
            for ((side, text), value) in sides.iter_mut().zip(texts).zip(excerpts.values) {
                side.values.extend(text.map(|_| (store.at(""), value)));
            }
            partial.extend(excerpts.is_partial.then(|| store.clone()));
            positions.insert(store, excerpts.positions);
        }
        Self {
            sides: sides.map(|side| Stores { values: side.values, ..Stores::default() }),
            positions,
            partial,
        }
    }

    pub fn of(before: &Snapshot, after: &Snapshot, input: &Value) -> Self {
        let main_origin = before.frames.first().map_or("", |frame| &frame.origin);
        Self::new([Stores::of(before, after, main_origin), Stores::of(after, before, main_origin)], input)
    }

    pub(super) fn partial(&self) -> &[Store] {
        &self.partial
    }

    /// Equal values in another order are a difference too.
    pub(super) fn differences(&self) -> Vec<Difference> {
        let mut earlier = self.sides[0].leaves();
        let mut found = Vec::new();
        for (place, later) in self.sides[1].leaves() {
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

    /// Every store that either reading has.
    pub fn roots(mut self) -> Vec<Root> {
        let [mut earlier, later] = self.sides.map(Stores::wholes);
        let mut root = |store: Store, before, after| Root {
            positions: self.positions.remove(&store).unwrap_or_default(),
            ..Root::new(Source::Storage, store.to_string(), before, after)
        };
        let mut roots = Vec::new();
        for (store, value) in later {
            let before = earlier.swap_remove(&store);
            roots.push(root(store, before, Some(value)));
        }
        for (store, value) in earlier {
            let emptied =
                (store.area == Area::IndexedDb && value.is_array()).then(|| Value::Array(Vec::new()));
            roots.push(root(store, Some(value), emptied));
        }
        roots
    }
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
    let mut holders = HashSet::new();
    for Difference { place, .. } in found.iter() {
        holders.extend(place.path.match_indices('/').map(|(end, _)| place.store.at(&place.path[..end])));
    }
    found.retain(|Difference { place, gone, come }| {
        !(gone.iter().chain(come).all(is_container) && holders.contains(place))
    });
}
