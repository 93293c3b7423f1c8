use std::path::Path;

use serde_json::json;
use wmcp_store::{Event, Opener, Registry, Sighting, StoreError, Telemetry};

fn sighting(url: &str, name: &str, description: &str) -> Sighting {
    Sighting {
        url: url.into(),
        name: name.into(),
        description: Some(description.into()),
        ..Sighting::default()
    }
}

fn first(registry: &Registry, query: &str) -> String {
    registry.search(query, 1).unwrap().pop().map(|found| found.entry.tool_name).unwrap_or_default()
}

/// A registry as webmcp-relay leaves it while it runs, with its last write still in the log.
fn peer_file(path: &Path, version: u32) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(path).unwrap();
    let statements = format!(
        "PRAGMA journal_mode = WAL; CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL); INSERT INTO meta VALUES ('version', '{version}');
        CREATE TABLE tools (id, url, origin, host, tool_name, title, description, input_schema_json, output_schema_json, annotations_json,
            schema_text, first_seen, last_seen, discovery_count, use_count, last_used);
        INSERT INTO tools VALUES ('webmcp_a02e7dd3af5fe8f5', 'https://example.com', 'https://example.com', 'example.com', 'search', NULL,
            'Finds teas', '{{\"type\":\"object\"}}', NULL, NULL, '', '2026-01-01T00:00:00.000Z', '2026-02-01T00:00:00.000Z', 4, 7, NULL)"
    );
    connection.execute_batch(&statements).unwrap();
    connection
}

#[test]
fn ids_are_webmcp_relays() {
    assert_eq!(sighting("https://EXAMPLE.com:443/#x", "search", "").id(), "webmcp_a02e7dd3af5fe8f5");
    assert_eq!(sighting("https://example.com/shop?q=1", "add_to_cart", "").id(), "webmcp_19789bbf169d97cd");
}

#[test]
fn everyday_phrasing_finds_the_tool_in_any_script() {
    let folder = tempfile::tempdir().unwrap();
    let mut registry = Registry::open(&folder.path().join("new/registry.sqlite")).unwrap();
    let cases = [
        ("remove_topping", "Takes one off the pizza", "removing toppings"),
        ("add_topping", "Puts one on the pizza", "toppings added"),
        ("listFlights", "What is on the results page", "which flights are listed"),
        ("emptyCart", "Clears it", "my basket"),
        ("de", "Bestellungen für Getränke anzeigen", "bestellung GETRANKE"),
        ("fr", "Réserver une chambre", "chambres reserver"),
        ("ru", "Добавить товар в корзину", "корзина"),
        ("ja", "商品をカートに追加します", "カートに入れる"),
        ("zh", "查询航班信息", "航班"),
        ("hi", "टिकट बुक करें", "टिकट"),
    ];
    registry
        .record(&cases.map(|(name, description, _)| sighting("https://a.test/", name, description)))
        .unwrap();
    assert_eq!(cases.map(|(.., query)| first(&registry, query)), cases.map(|(name, ..)| name));
    for query in [
        "\"",
        "a\" OR \"b",
        "NEAR(x y)",
        "name:x*",
        "'; DROP TABLE tools; --",
        "\0",
        "\u{301}",
        "^-(",
        &"word ".repeat(50_000),
    ] {
        assert!(registry.search(query, 5).is_ok(), "{query}");
    }
    assert_eq!(registry.search("", 50).unwrap().len(), cases.len());
}

#[test]
fn a_tool_that_is_seen_again_keeps_its_history_and_loses_its_old_words() {
    let folder = tempfile::tempdir().unwrap();
    let mut registry = Registry::open(&folder.path().join("r")).unwrap();
    let id = sighting("https://a.test/", "act", "").id();
    registry.record(&[sighting("https://ada:secret@a.test/", "act", "Brews tea")]).unwrap();
    registry.note_use(&id).unwrap();
    registry.record(&[sighting("https://a.test/#/b", "act", "Roasts beans")]).unwrap();
    let entry = registry.get(&id).unwrap().unwrap();
    assert_eq!((entry.discovery_count, entry.use_count, entry.url.as_str()), (2, 1, "https://a.test/#/b"));
    assert_eq!([first(&registry, "tea"), first(&registry, "beans")], ["", "act"]);
    assert_eq!(
        (registry.forget(Some("https://a.test/")).unwrap(), first(&registry, "beans")),
        (1, String::new())
    );
}

#[test]
fn many_writers_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r");
    let shared = sighting("https://a.test/", "shared", "");
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let (path, shared) = (&path, &shared);
            scope.spawn(move || {
                let mut registry = Registry::open(path).unwrap();
                for round in 0..20 {
                    registry
                        .record(&[
                            sighting("https://a.test/", &format!("t{writer}_{round}"), ""),
                            shared.clone(),
                        ])
                        .unwrap();
                    registry.note_use(&shared.id()).unwrap();
                }
            });
        }
    });
    let stats = Registry::open(&path).unwrap().stats().unwrap();
    assert_eq!((stats.tool_count, stats.total_use_count), (161, 160));
}

#[test]
fn webmcp_relays_file_is_read_and_never_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("registry.sqlite");
    let _running = peer_file(&path, 2);
    let bytes = || {
        ["registry.sqlite", "registry.sqlite-wal"]
            .map(|name| std::fs::read(folder.path().join(name)).unwrap())
    };
    let before = bytes();

    let mut beside = Registry::open(&path).unwrap();
    assert_eq!(
        (first(&beside, "tea"), beside.path()),
        ("search".into(), folder.path().join("registry.wmcp.sqlite").as_path())
    );
    beside.forget(None).unwrap();
    assert_eq!(Registry::open(&path).unwrap().stats().unwrap().tool_count, 0);

    let mut own = Registry::open(&folder.path().join("own")).unwrap();
    assert_eq!([own.import(&path).unwrap(), own.import(&path).unwrap()], [1, 1]);
    let entry = own.get("webmcp_a02e7dd3af5fe8f5").unwrap().unwrap();
    assert_eq!(
        (entry.use_count, entry.discovery_count, entry.input_schema),
        (7, 4, Some(json!({"type": "object"})))
    );
    assert!(before == bytes());
}

#[test]
fn newer_and_foreign_files_are_refused_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, peer, text, other] = ["newer", "peer", "text", "other"].map(|name| folder.path().join(name));
    drop(Registry::open(&newer).unwrap());
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    drop(peer_file(&peer, 3));
    std::fs::write(&text, "notes").unwrap();
    drop(Telemetry::open(&other).unwrap());
    for path in [&newer, &peer, &text, &other] {
        let before = std::fs::read(path).unwrap();
        let error = Registry::open(path).err().unwrap();
        assert_eq!(matches!(error, StoreError::Newer { .. }), [&newer, &peer].contains(&path), "{error}");
        assert!(before == std::fs::read(path).unwrap());
    }
}

#[test]
fn telemetry_gives_rates_and_latencies() {
    let folder = tempfile::tempdir().unwrap();
    let telemetry = Telemetry::open(&folder.path().join("t")).unwrap();
    for latency in 1..=20 {
        let call = Event {
            kind: "call_site_tool",
            url: Some("https://a.test/x".into()),
            tool_name: Some("act".into()),
            latency_ms: latency.into(),
            error: (latency > 15).then_some("threw"),
            ..Event::default()
        };
        telemetry.record(&call).unwrap();
        telemetry.record(&Event { kind: "open_site", ..Event::default() }).unwrap();
    }
    let figures = telemetry.figures().unwrap();
    assert_eq!(
        (figures.len(), figures[0].calls, figures[0].error_rate, figures[0].median_ms, figures[0].p95_ms),
        (1, 20, 0.25, Some(10.0), Some(19.0))
    );
}

#[test]
fn an_old_tool_is_found_among_thousands_that_share_its_words() {
    let folder = tempfile::tempdir().unwrap();
    let mut registry = Registry::open(&folder.path().join("registry.sqlite")).unwrap();
    let old = [("add_cart", "Adds to the cart"), ("add_voucher", "Adds a voucher")];
    let others =
        (0..4400).map(|index| if index % 2 == 0 { ("add_note", "Adds") } else { ("show_cart", "Cart") });
    let all: Vec<Sighting> = old
        .into_iter()
        .chain(others)
        .enumerate()
        .map(|(index, (name, text))| sighting(&format!("https://s{index}.example/"), name, text))
        .collect();
    registry.record(&all).unwrap();
    assert_eq!([first(&registry, "add cart"), first(&registry, "add voucher")], ["add_cart", "add_voucher"]);
}

#[test]
fn a_registry_without_openers_opens_whole_and_learns_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("registry.sqlite");
    let tools = ["show", "hide"].map(|name| sighting("https://shop.example/", name, "Works the panel"));
    let [show, hide] = tools.each_ref().map(Sighting::id);
    let mut registry = Registry::open(&path).unwrap();
    registry.record(&tools).unwrap();
    let before = registry.list(10).unwrap();
    drop(registry);
    rusqlite::Connection::open(&path).unwrap().execute_batch("DROP TABLE openers").unwrap();

    let mut registry = Registry::open(&path).unwrap();

    assert_eq!((registry.list(10).unwrap(), first(&registry, "hide")), (before, "hide".into()));
    let harmless = Opener { id: show.clone(), input: Some(json!({})) };
    for opener in [&harmless, &Opener { id: show.clone(), input: None }] {
        registry.note_opener(&[&hide], opener).unwrap();
    }
    registry.record(&tools).unwrap();
    assert_eq!(registry.opener_of(&hide).unwrap(), Some(harmless));
    registry.forget(Some(&show)).unwrap();
    assert_eq!(registry.opener_of(&hide).unwrap(), None);
}

#[test]
fn what_one_writer_left_pending_the_next_reader_has_once() {
    let folder = tempfile::tempdir().unwrap();
    let [tools, events] = ["registry.sqlite", "telemetry.sqlite"].map(|name| folder.path().join(name));
    let (mut registry, telemetry) = (Registry::open(&tools).unwrap(), Telemetry::open(&events).unwrap());
    let tool = sighting("https://shop.example/", "add", "Adds");
    registry.record(std::slice::from_ref(&tool)).unwrap();
    std::fs::write(folder.path().join("registry.sqlite-pending"), "\n[\"cut short").unwrap();

    registry.note_pending_use(&tool.id()).unwrap();
    telemetry.record_pending(&Event { kind: "call_site_tool", ..Event::default() }).unwrap();

    for reader in [&Registry::open(&tools).unwrap(), &registry] {
        assert_eq!(reader.stats().unwrap().total_use_count, 1);
    }
    for reader in [&Telemetry::open(&events).unwrap(), &telemetry] {
        assert_eq!(reader.figures().unwrap()[0].calls, 1);
    }
}
