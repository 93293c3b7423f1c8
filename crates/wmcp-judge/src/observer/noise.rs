//! What a page changes without being called: clocks, carousels, heartbeats.

use std::collections::HashSet;

use wmcp_types::recording::Request;

use super::place::{Place, Store, StoredPlace};

/// How much of its body tells one message from another on an address that carries them all.
const TELLING_LETTERS: usize = 60;

/// Noise that a project names in `wmcp.toml`.
#[derive(Debug, Clone, Default)]
pub struct IgnoredNoise {
    /// CSS selectors.
    pub selectors: Vec<String>,
    /// Names of storage keys, cookies or databases. A trailing `*` matches any rest.
    pub storage: Vec<String>,
    /// Parts of URLs.
    pub requests: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Noise {
    ignored: IgnoredNoise,
    /// Places in the document where everything changes by itself.
    pub(super) places: HashSet<Place>,
    /// Single elements that do, by place and position.
    pub(super) spots: HashSet<(Place, u32)>,
    /// With 0 for each number in their names.
    pub(super) stored: HashSet<StoredPlace>,
    requests: HashSet<String>,
}

impl Noise {
    pub fn new(ignored: IgnoredNoise) -> Self {
        Self { ignored, ..Self::default() }
    }

    pub(super) fn add_request(&mut self, request: &Request) {
        self.requests.insert(signature(request));
    }

    pub(super) fn repeats(&self, request: &Request) -> bool {
        self.requests.contains(&signature(request))
    }

    pub(super) fn ignores_request(&self, request: &Request) -> bool {
        self.ignored.requests.iter().any(|part| request.url.contains(part))
    }

    pub(super) fn ignores_store(&self, store: &Store) -> bool {
        let (whole, name) = (store.to_string(), store.name());
        let database = name.split('/').next().unwrap_or(&name);
        let names = |entry: &str, name: &str| match entry.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => entry == name,
        };
        self.ignored
            .storage
            .iter()
            .any(|entry| [&whole, &name, database].iter().any(|name| names(entry, name)))
    }
}

/// One socket or GraphQL URL carries everything, so there the letters of the body count too.
fn signature(request: &Request) -> String {
    let address = wmcp_types::net::without_query(&request.url);
    let is_shared = request.method == "WS" || address.ends_with("graphql") || address.ends_with("rpc");
    let letters = request.body.chars().filter(|character| character.is_alphabetic());
    let body: String = letters.take(if is_shared { TELLING_LETTERS } else { 0 }).collect();
    format!("{} {address} {body}", request.method)
}
