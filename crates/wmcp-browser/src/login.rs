//! The state that a clean page starts from: cookies and storage, in Playwright's format.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;
use wmcp_types::net::is_loopback;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StorageState {
    #[serde(default)]
    cookies: Vec<Map<String, Value>>,
    #[serde(default)]
    pub(crate) origins: Vec<OriginState>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OriginState {
    pub origin: String,
    /// `localStorage`, `sessionStorage` and `indexedDB`, as the page script reads them.
    #[serde(flatten)]
    pub storage: Map<String, Value>,
}

/// One entry of web storage.
#[derive(Clone, Copy)]
struct Entry<'a> {
    origin: &'a str,
    area: &'static str,
    name: &'a str,
    value: &'a str,
}

impl<'a> Entry<'a> {
    fn key(&self) -> [&'a str; 3] {
        [self.origin.trim_end_matches('/'), self.area, self.name]
    }
}

const COOKIE_FIELDS: [&str; 9] =
    ["name", "value", "url", "domain", "path", "secure", "httpOnly", "sameSite", "expires"];
const WEB_STORAGE: [&str; 2] = ["localStorage", "sessionStorage"];

impl StorageState {
    pub(crate) fn new(mut cookies: Vec<Map<String, Value>>, origins: Vec<OriginState>) -> Self {
        for cookie in &mut cookies {
            cookie.retain(|field, _| COOKIE_FIELDS.contains(&field.as_str()));
        }
        Self { cookies, origins }
    }

    pub fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.origins.is_empty()
    }

    /// Adds `other`, which wins where both set something.
    pub fn extend(&mut self, other: Self) {
        self.cookies.extend(other.cookies);
        self.origins.extend(other.origins);
    }

    pub fn add_cookie(&mut self, url: &str, name: &str, value: &str) {
        if let Value::Object(cookie) = json!({"name": name, "value": value, "url": url, "path": "/"}) {
            self.cookies.push(cookie);
        }
    }

    /// The name and value of each cookie.
    pub fn cookie_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.cookies.iter().filter_map(name_and_value)
    }

    /// The name and value of each entry of local and session storage.
    pub fn storage_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries().map(|entry| (entry.name, entry.value))
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.origins.iter().flat_map(|OriginState { origin, storage }| {
            WEB_STORAGE.into_iter().flat_map(move |area| {
                let listed = storage.get(area).and_then(Value::as_array).into_iter().flatten();
                let pairs = listed.filter_map(|entry| name_and_value(entry.as_object()?));
                pairs.map(move |(name, value)| Entry { origin, area, name, value })
            })
        })
    }

    /// The cookies and entries of `now` that this has with another value. `follows` picks entries by name and value.
    pub fn changed_in(&self, now: &Self, follows: impl Fn(&str, &str) -> bool) -> Self {
        let is_changed = |cookie: &&Map<String, Value>| {
            let own = self.cookies.iter().rfind(|own| cookie_key(own) == cookie_key(cookie));
            own.is_some_and(|own| own.get("value") != cookie.get("value"))
        };
        let cookies = now.cookies.iter().filter(is_changed).cloned().collect();
        let mut changed = Self { cookies, origins: Vec::new() };
        let own: HashMap<_, _> = self.entries().map(|entry| (entry.key(), entry.value)).collect();
        for entry in now.entries().filter(|entry| follows(entry.name, entry.value)) {
            if own.get(&entry.key()).is_some_and(|value| *value != entry.value) {
                changed.set_entry(entry);
            }
        }
        changed
    }

    /// Takes the cookies and the web storage of `newer` in place of its own.
    pub fn update(&mut self, newer: &Self) {
        for cookie in &newer.cookies {
            self.cookies.retain(|own| cookie_key(own) != cookie_key(cookie));
            self.cookies.push(cookie.clone());
        }
        for entry in newer.entries() {
            self.set_entry(entry);
        }
    }

    fn set_entry(&mut self, Entry { origin, area, name, value }: Entry<'_>) {
        let index = self.origins.iter().rposition(|own| own.origin == origin).unwrap_or_else(|| {
            self.origins.push(OriginState { origin: origin.into(), storage: Map::new() });
            self.origins.len() - 1
        });
        if let Value::Array(entries) = self.origins[index].storage.entry(area).or_insert(json!([])) {
            entries.retain(|entry| entry["name"] != name);
            entries.push(json!({"name": name, "value": value}));
        }
    }

    /// Its session storage, which no two tabs share.
    pub fn of_one_tab(&self) -> Self {
        let mut own = Self::default();
        for entry in self.entries().filter(|entry| entry.area == "sessionStorage") {
            own.set_entry(entry);
        }
        own
    }

    /// The `Cookie` header that a browser with this state would send to `address`.
    pub fn cookie_header(&self, address: &str) -> Option<String> {
        let url = Url::parse(address).ok()?;
        let (host, is_secure) = (url.host_str()?, url.scheme() == "https" || is_loopback(address));
        let is_sent = |cookie: &&Map<String, Value>| {
            let (_, domain, path) = cookie_key(cookie);
            let under_path = url.path().strip_prefix(path.trim_end_matches('/'));
            (host == domain.trim_start_matches('.') || (domain.starts_with('.') && host.ends_with(&domain)))
                && under_path.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                && (is_secure || cookie.get("secure") != Some(&Value::Bool(true)))
        };
        let sent: BTreeMap<_, _> = self.cookies.iter().filter(is_sent).filter_map(name_and_value).collect();
        let pairs: Vec<String> = sent.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    /// The cookies as `Storage.setCookies` takes them. Playwright marks a session cookie by expiring it at -1.
    pub(crate) fn cookie_params(&self) -> Vec<Map<String, Value>> {
        let settable = |(field, value): &(&String, &Value)| {
            COOKIE_FIELDS.contains(&field.as_str())
                && !(*field == "expires" && value.as_f64().is_none_or(|time| time < 0.0))
        };
        let fields = |cookie: &Map<String, Value>| {
            cookie.iter().filter(settable).map(|(k, v)| (k.clone(), v.clone())).collect()
        };
        self.cookies.iter().map(fields).collect()
    }
}

fn name_and_value(entry: &Map<String, Value>) -> Option<(&str, &str)> {
    Some((entry.get("name")?.as_str()?, entry.get("value")?.as_str()?))
}

/// Its name, domain and path.
fn cookie_key(cookie: &Map<String, Value>) -> (&str, String, &str) {
    let field = |name| cookie.get(name).and_then(Value::as_str);
    let host = || Some(Url::parse(field("url")?).ok()?.host_str()?.to_owned());
    let domain = field("domain").map(str::to_owned).or_else(host).unwrap_or_default();
    (field("name").unwrap_or_default(), domain, field("path").unwrap_or("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(cookie: &str, token: &str, other: &str) -> StorageState {
        let entries = json!([{"name": "token", "value": token}, {"name": other, "value": token}]);
        serde_json::from_value(json!({
            "cookies": [{"name": "sid", "value": cookie, "domain": "app.test", "path": "/"}],
            "origins": [{"origin": "https://app.test", "sessionStorage": entries}],
        }))
        .unwrap()
    }

    #[test]
    fn only_values_that_the_state_had_are_followed() {
        let mut saved = state("a", "t1", "draft");
        let changed = saved.changed_in(&state("b", "t2", "cart"), |_, _| true);
        saved.update(&changed);
        assert_eq!(Vec::from_iter(saved.cookie_values()), [("sid", "b")]);
        assert_eq!(Vec::from_iter(saved.storage_values()), [("draft", "t1"), ("token", "t2")]);
        assert!(saved.changed_in(&state("b", "t2", "cart"), |_, _| true).is_empty());
    }

    #[test]
    fn a_request_gets_the_cookies_of_its_host_and_path() {
        let cookies = json!([
            {"name": "own", "value": "1", "domain": "app.test", "path": "/"},
            {"name": "wide", "value": "2", "domain": ".app.test", "path": "/api", "secure": true},
        ]);
        let state: StorageState = serde_json::from_value(json!({"cookies": cookies})).unwrap();
        for (address, header) in [
            ("https://app.test/api/reset", Some("own=1; wide=2")),
            ("https://app.test/apis", Some("own=1")),
            ("http://app.test/api", Some("own=1")),
            ("https://eu.app.test/api", Some("wide=2")),
            ("https://otherapp.test/api", None),
        ] {
            assert_eq!(state.cookie_header(address).as_deref(), header, "{address}");
        }
    }
}
