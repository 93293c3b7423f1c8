//! Every tool that a relay has met, searchable by what it does.

mod import;
mod openers;
mod related;
mod search;
mod terms;

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;
use wmcp_types::{Entry, OriginCount, RegistryStats, ToolUse};

pub use self::openers::Opener;
pub use self::search::Found;
use crate::StoreError;
use crate::database::{Database, Format, now};
use crate::error::InFile;

/// The first fifteen columns are webmcp-relay's. `tool_index` holds the words that `terms` makes.
const FORMAT: Format = Format {
    kind: "registry",
    application_id: i32::from_be_bytes(*b"wmcR"),
    migrations: &["
        CREATE TABLE tools (
            id TEXT NOT NULL UNIQUE, url TEXT NOT NULL, origin TEXT, host TEXT, tool_name TEXT NOT NULL, title TEXT, description TEXT,
            input_schema_json TEXT, output_schema_json TEXT, annotations_json TEXT,
            first_seen TEXT NOT NULL, last_seen TEXT NOT NULL, discovery_count INTEGER NOT NULL, use_count INTEGER NOT NULL, last_used TEXT,
            entry_url TEXT, frame TEXT, number INTEGER PRIMARY KEY);
        CREATE INDEX tools_by_origin ON tools (origin);
        CREATE TABLE merged (until TEXT NOT NULL);
        CREATE VIRTUAL TABLE tool_index USING fts5(name, title, description, schema, site, content = '', contentless_delete = 1,
            tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'\");
        CREATE TRIGGER unindex AFTER DELETE ON tools BEGIN DELETE FROM tool_index WHERE rowid = old.number; END"],
    peer: ("tools", 2),
};

const RECENT_FIRST: &str = "ORDER BY last_used DESC, use_count DESC, last_seen DESC, number";

pub struct Registry(Database);

/// A tool, seen on a page.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
    pub url: String,
    pub entry_url: Option<String>,
    /// The address of its frame, unless that is the page itself.
    pub frame: Option<String>,
    /// Another frame of the page has a tool of this name, so the frame is part of the id.
    pub shares_name: bool,
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    pub annotations: Option<Value>,
}

fn without_password(address: &str) -> String {
    Url::parse(address).map_or(address.into(), |mut url| {
        let _ = (url.set_username(""), url.set_password(None));
        url.into()
    })
}

impl Sighting {
    /// As webmcp-relay makes it: from the URL without its fragment, and the name.
    pub fn id(&self) -> String {
        let url = without_password(&self.url);
        let page = if Url::parse(&url).is_ok() { url.split('#').next().unwrap_or_default() } else { &url };
        let frame = self
            .frame
            .as_ref()
            .filter(|_| self.shares_name)
            .map(|frame| format!("\n{frame}"))
            .unwrap_or_default();
        let digest = Sha256::digest(format!("{page}\n{}{frame}", self.name));
        format!("webmcp_{}", &format!("{digest:x}")[..16])
    }

    fn entry(&self, time: &str) -> Entry {
        let url = Url::parse(&self.url).ok();
        Entry {
            id: self.id(),
            url: without_password(&self.url),
            origin: wmcp_types::net::origin_of(&self.url),
            host: url
                .filter(Url::has_host)
                .map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()),
            tool_name: self.name.clone(),
            title: self.title.clone(),
            description: self.description.clone(),
            input_schema: self.input_schema.clone(),
            output_schema: self.output_schema.clone(),
            annotations: self.annotations.clone(),
            first_seen: time.into(),
            last_seen: time.into(),
            discovery_count: 1,
            use_count: 0,
            last_used: None,
            entry_url: self.entry_url.as_deref().map(without_password),
            frame: self.frame.clone(),
        }
    }
}

/// Columns go by name, since webmcp-relay's table has others.
fn read_entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let json = |column| {
        Ok::<_, rusqlite::Error>(
            row.get::<_, Option<String>>(column)?.and_then(|text| wmcp_types::json::parse(&text).ok()),
        )
    };
    Ok(Entry {
        id: row.get("id")?,
        url: row.get("url")?,
        origin: row.get("origin")?,
        host: row.get("host")?,
        tool_name: row.get("tool_name")?,
        title: row.get("title")?,
        description: row.get("description")?,
        input_schema: json("input_schema_json")?,
        output_schema: json("output_schema_json")?,
        annotations: json("annotations_json")?,
        first_seen: row.get("first_seen")?,
        last_seen: row.get("last_seen")?,
        discovery_count: row.get("discovery_count")?,
        use_count: row.get("use_count")?,
        last_used: row.get("last_used")?,
        entry_url: row.get("entry_url").unwrap_or_default(),
        frame: row.get("frame").unwrap_or_default(),
    })
}

fn get(connection: &Connection, id: &str) -> rusqlite::Result<Option<Entry>> {
    connection.prepare_cached("SELECT * FROM tools WHERE id = ?1")?.query_row([id], read_entry).optional()
}

/// Replaces the row and its words.
fn put(connection: &Connection, entry: &Entry) -> rusqlite::Result<()> {
    connection.prepare_cached("DELETE FROM tools WHERE id = ?1")?.execute([&entry.id])?;
    let json = |value: &Option<Value>| value.as_ref().map(Value::to_string);
    let number = connection
        .prepare_cached("INSERT INTO tools VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)")?
        .insert(params![
            entry.id,
            entry.url,
            entry.origin,
            entry.host,
            entry.tool_name,
            entry.title,
            entry.description,
            json(&entry.input_schema),
            json(&entry.output_schema),
            json(&entry.annotations),
            entry.first_seen,
            entry.last_seen,
            entry.discovery_count,
            entry.use_count,
            entry.last_used,
            entry.entry_url,
            entry.frame,
        ])?;
    let [name, title, description, schema, site] = terms::columns(entry);
    let index =
        "INSERT INTO tool_index (rowid, name, title, description, schema, site) VALUES (?, ?, ?, ?, ?, ?)";
    connection
        .prepare_cached(index)?
        .execute(params![number, name, title, description, schema, site])
        .map(drop)
}

impl Registry {
    /// A file of webmcp-relay's is only read: its tools are taken into a file beside it, which `path()` names.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let (database, peer) = FORMAT.open(path)?;
        let mut registry = Self(database);
        registry.with(|connection| connection.execute_batch(openers::TABLE))?;
        if let Some(peer) = peer {
            registry.merge(&peer, path, import::Which::Unseen)?;
        }
        Ok(registry)
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        // On a full disk it can still be read, with the counts that it has.
        let _ = self.commit_pending();
        work(&self.0.connection).in_file(self.path())
    }

    /// All of it is committed, or none.
    fn write<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        self.commit_pending()?;
        let Database { connection, path, .. } = &mut self.0;
        let transaction = connection.transaction().in_file(path)?;
        let done = work(&transaction).in_file(path)?;
        transaction.commit().in_file(path).map(|()| done)
    }

    pub fn record(&mut self, sightings: &[Sighting]) -> Result<(), StoreError> {
        let time = now();
        self.write(|connection| {
            sightings.iter().try_for_each(|sighting| {
                let mut entry = sighting.entry(&time);
                if let Some(known) = get(connection, &entry.id)? {
                    (entry.first_seen, entry.discovery_count) = (known.first_seen, known.discovery_count + 1);
                    (entry.use_count, entry.last_used) = (known.use_count, known.last_used);
                }
                put(connection, &entry)
            })
        })
    }

    /// Counts a call that did not fail.
    pub fn note_use(&self, id: &str) -> Result<(), StoreError> {
        self.note_pending_use(id)?;
        self.commit_pending()
    }

    /// The same, but it is committed when any wmcp next uses the registry.
    pub fn note_pending_use(&self, id: &str) -> Result<(), StoreError> {
        self.0.pending.add(&(id, now()))
    }

    pub fn commit_pending(&self) -> Result<(), StoreError> {
        let update = "UPDATE tools SET use_count = use_count + 1, last_used = ?2 WHERE id = ?1";
        self.0.commit_pending(|used: (String, String)| {
            self.0.connection.prepare_cached(update)?.execute(used).map(drop)
        })
    }

    pub fn get(&self, id: &str) -> Result<Option<Entry>, StoreError> {
        self.with(|connection| get(connection, id))
    }

    /// The most recently used first.
    pub fn list(&self, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.with(|connection| {
            connection
                .prepare(&format!("SELECT * FROM tools {RECENT_FIRST} LIMIT ?1"))?
                .query_map([limit], read_entry)?
                .collect()
        })
    }

    /// The same, with one entry for a tool that a site has on many pages.
    pub fn list_by_site(&self, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let select = "SELECT * FROM tools WHERE number IN (SELECT number FROM (
                SELECT number, max(coalesce(last_used, '') || last_seen) AS latest FROM tools GROUP BY origin, tool_name ORDER BY latest DESC LIMIT ?1))";
        self.with(|connection| {
            connection.prepare(&format!("{select} {RECENT_FIRST}"))?.query_map([limit], read_entry)?.collect()
        })
    }

    /// Removes the tool with this id, or the tools of this URL, origin or host. `None` removes all. Returns how many.
    pub fn forget(&mut self, what: Option<&str>) -> Result<usize, StoreError> {
        let delete = "DELETE FROM tools WHERE ?1 IS NULL OR ?1 IN (id, url, host) OR rtrim(?1, '/') = origin OR substr(host, 1, length(?1) + 1) = ?1 || ':'";
        let orphans = "DELETE FROM openers WHERE id NOT IN (SELECT id FROM tools) OR opener_id NOT IN (SELECT id FROM tools)";
        self.write(|connection| {
            let removed = connection.execute(delete, [what])?;
            connection.execute(orphans, []).map(|_| removed)
        })
    }

    pub fn stats(&self) -> Result<RegistryStats, StoreError> {
        self.with(|connection| {
            let totals = "SELECT count(*), count(DISTINCT url), count(DISTINCT origin), coalesce(sum(use_count), 0), max(last_seen), max(last_used) FROM tools";
            let (tool_count, url_count, origin_count, total_use_count, newest_last_seen, newest_last_used) = connection.query_row(totals, [], |row| row.try_into())?;
            let mut origins = connection.prepare("SELECT origin, count(*) FROM tools GROUP BY origin ORDER BY 2 DESC, 1 LIMIT 10")?;
            let top_origins = origins.query_map([], |row| Ok(OriginCount { origin: row.get(0)?, tool_count: row.get(1)? }))?.collect::<Result<_, _>>()?;
            let mut tools = connection.prepare("SELECT * FROM tools ORDER BY use_count DESC, last_used DESC, last_seen DESC LIMIT 10")?;
            let used = |Entry { id, tool_name, url, use_count, last_used, .. }| ToolUse { id, tool_name, url, use_count, last_used };
            let top_tools = tools.query_map([], |row| read_entry(row).map(used))?.collect::<Result<_, _>>()?;
            let path = self.path().display().to_string();
            Ok(RegistryStats { path, tool_count, url_count, origin_count, total_use_count, newest_last_seen, newest_last_used, top_origins, top_tools })
        })
    }
}
