//! What the WebMCP draft, and the formats of other programs, ask of wmcp.

use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{audit, batch, distinct, rules, saved, wmcp};

fn names(target: &str, flags: &[&str]) -> String {
    distinct(wmcp(&[&["list", target, "--json"], flags].concat()).json()["tools"].as_array().unwrap(), "name")
}

#[test]
fn an_output_schema_is_listed_compared_and_held_to() {
    let listing = wmcp(&["list", "standards.html?again", "--json"]);
    assert_eq!(listing.json()["tools"][0]["outputSchema"]["required"], json!(["count"]));

    let (_folder, old) = saved("old.json", &listing.stdout);
    let widened = wmcp(&["diff", &old, "standards.html?count=number", "--json"]);
    let change = &widened.json()["changes"][0];
    assert_eq!(
        (widened.code, json!([change["subject"], change["path"], change["impact"]])),
        (1, json!(["outputSchema", "/count", "breaking"]))
    );

    let report = audit("standards.html", &[]);
    assert_eq!([rules(&report, "count_pears"), rules(&report, "count_plums")], ["", "output-breaks-schema"]);
}

#[test]
fn tools_that_a_page_has_promised_are_waited_for() {
    assert_eq!(
        names("standards.html?promised", &["--runtime", "mock"]),
        "count_figs count_pears count_plums"
    );
}

#[test]
fn a_tool_may_name_its_window_as_its_source() {
    let results = batch("standards.html?source", &["count_pears"], json!({}), &["--via", "page"]);
    assert_eq!(results[0]["output"], json!({"count": 3}));
}

#[test]
fn records_are_read_as_each_version_of_playwright_saves_them() {
    let server = Server::plain();
    let page = server.url("/standards.html?database");
    let call = |encoded: &[Value]| {
        let records: Vec<Value> =
            (0..).zip(encoded).map(|(key, value)| json!({"key": key, "valueEncoded": value})).collect();
        let database = json!({"name": "app", "version": 1, "stores": [{"name": "kv", "records": records}]});
        let state = json!({"origins": [{"origin": server.url(""), "indexedDB": [database]}]});
        let (_folder, path) = saved("state.json", &state.to_string());
        wmcp(&["call", &page, "describe_records", "--storage-state", &path, "--json"])
    };
    let leaves = [
        ("key", json!({"ta": {"k": "ui16", "b": "AQA="}})),
        ("raw", json!({"ab": {"b": "Ag=="}})),
        ("name", json!({"v": "undefined"})),
        ("when", json!({"d": "1970-01-01T00:00:01.000Z"})),
        ("self", json!({"ref": 1})),
    ];
    let mut present =
        vec![json!("o"), json!("seen"), json!(["m", "a", 1]), json!("roles"), json!(["s", "admin"])];
    present.extend([json!("list"), json!(["a", "o", ["a", 1], {"ref": 5}])]);
    present.extend(leaves.iter().flat_map(|(name, value)| [json!(name), value.clone()]));
    let containers = [
        ("seen", json!({"a": [{"a": ["a", 1], "id": 3}], "id": 2})),
        ("roles", json!({"a": ["admin"], "id": 4})),
        ("list", json!({"a": ["o", {"a": [1], "id": 6}, {"ref": 6}], "id": 5})),
    ];
    let fields: Value = containers.iter().chain(&leaves).map(|(k, v)| json!({"k": k, "v": v})).collect();

    let record = json!({
        "seen": [["a", 1]], "roles": ["admin"], "bytes": ["Uint16Array", 1, 2], "linked": true,
        "name": "undefined", "when": 1000, "list": ["o", [1], [1]],
    });
    assert_eq!(
        call(&[present.into(), json!({"o": fields, "id": 1})]).json()["output"],
        json!([record, record])
    );
    call(&[json!(["z", 1])]).assert_error(&["IndexedDB value", "does not know"]);
}
