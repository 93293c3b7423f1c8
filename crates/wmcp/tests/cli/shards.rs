//! Many targets, `--shard` and `wmcp report merge`.

use std::io::Write;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::model::{Project, calls, case, model};
use crate::server::Server;
use crate::support::{Run, distinct};

/// Without what differs from one run to the next.
fn steady(mut json: Value) -> Value {
    match &mut json {
        Value::Object(fields) => {
            fields.retain(|name, _| !["date", "seconds", "durationMs"].contains(&name.as_str()));
            fields.values_mut().for_each(|field| *field = steady(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = steady(item.take())),
        _ => {}
    }
    json
}

#[track_caller]
fn assert_shards_equal_the_whole(project: &Project, run: impl Fn(&str) -> Run, count: usize) {
    let whole = run("--json");
    (1..=count).for_each(|index| drop(run(&format!("--shard {index}/{count} --report s{index}.json"))));
    let files: Vec<String> = (1..=count).rev().map(|index| format!("s{index}.json")).collect();
    let merged = project.run(&format!("report merge {} --json", files.join(" ")), &[]);
    assert_eq!((merged.code, steady(merged.json())), (whole.code, steady(whole.json())));
    assert_eq!(whole.code, 1);
    let short = project.run("report merge s1.json --json", &[]);
    assert_eq!((short.code, &short.json()["partial"]), (2, &json!(true)));
    project.run("report merge s1.json s1.json", &[]).assert_error(&["the same shard"]);
}

fn site() -> Server {
    let page = |execute: &str| {
        format!(
            "<script>document.modelContext.registerTool({{name: 'get_n', description: 'Gives n', inputSchema: {{properties: {{n: {{type: 'integer'}}}}}}, execute: {execute}}})</script>"
        )
    };
    let listing = |root: &str, tag: &str, paths: &[&str]| {
        format!(
            "<{root}>{}</{root}>",
            paths
                .iter()
                .map(|path| format!("<{tag}><loc>https://shop.example{path}</loc></{tag}>"))
                .collect::<String>()
        )
    };
    Server::start(move |request| {
        let body = match request.path.as_str() {
            "/sitemap.xml" => listing(
                "sitemapindex",
                "sitemap",
                &["/pages.xml.gz", "/sitemap.xml", "/none.xml", "/more.txt"],
            ),
            "/none.xml" => listing("urlset", "url", &[]),
            "/pages.xml.gz" => {
                let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                packer.write_all(listing("urlset", "url", &["/strict"]).as_bytes()).unwrap();
                return Some(packer.finish().unwrap().into_response());
            }
            "/more.txt" => "https://shop.example/about\r\n\r\nhttps://shop.example/terms\r\n".into(),
            "/terms" => return Some("Plain text".into_response()),
            "/strict" => page("({n = 1}) => ({ok: Number.isInteger(n)})"),
            "/about" => "<p>About us".into(),
            _ => page("() => ({ok: true})"),
        };
        Some(axum::response::Html(body).into_response())
    })
}

#[test]
fn an_audit_is_sharded_by_target() {
    let (server, project) = (site(), Project::with(&[]));
    project.write(
        "pages.txt",
        &format!(
            "\u{feff}# Pages\r\n{}  # the first\r\n\r\n{}\r\n{}\r\n",
            server.url("/a"),
            server.url("/strict"),
            server.url("/b")
        ),
    );
    assert_shards_equal_the_whole(
        &project,
        |flags| project.run(&format!("audit --targets pages.txt --only probes --jobs 2 {flags}"), &[]),
        2,
    );
    assert_eq!(project.run("audit demo:shop --shard 2/2 --report other.json", &[]).code, 0);
    project.run("report merge s1.json other.json", &[]).assert_error(&["another run"]);
    project.run("audit demo:shop --shard 0/2", &[]).assert_error(&["count from 1"]);
}

#[test]
fn a_sitemap_stands_for_the_pages_of_its_own_server() {
    let server = site();
    let ran = Project::with(&[])
        .run(&format!("audit --sitemap {} --only probes --json", server.url("/sitemap.xml")), &[]);
    assert_eq!(
        (ran.code, distinct(ran.json()["targets"].as_array().unwrap(), "target")),
        (0, ["/about", "/strict", "/terms"].map(|path| server.url(path)).join(" "))
    );
    Project::with(&[])
        .run(&format!("audit --sitemap {}", server.url("/none.xml")), &[])
        .assert_error(&["lists nothing"]);
}

#[test]
fn tests_and_evals_are_sharded_by_case() {
    let server = site();
    let tests = [json!(1), json!("x"), json!(2)]
        .map(|n| json!({"name": format!("n is {n}"), "steps": [{"call": "get_n", "input": {"n": n}}]}));
    let evals = ["a", "b", "c"].map(|name| case(name, json!([{"functionName": "get_n"}])));
    let project = Project::with(&[
        ("a.test.json", json!({"target": server.url("/strict"), "tests": tests})),
        ("evals.json", json!(evals)),
        ("tools.json", json!([{"name": "get_n"}])),
    ]);
    assert_shards_equal_the_whole(
        &project,
        |flags| project.run(&format!("test --runtime both {flags}"), &[]),
        2,
    );
    let other_server = site();
    for (target, merged) in [(other_server.url("/strict"), 1), (server.url("/lax"), 2)] {
        project.run(&format!("test --runtime both --target {target} --shard 2/2 --report other.json"), &[]);
        assert_eq!(project.run("report merge s1.json other.json", &[]).code, merged, "{target}");
    }
    let models = model(|asked| asked.in_turn(&[calls(asked.0["model"].as_str().unwrap(), json!({}))]));
    assert_shards_equal_the_whole(
        &project,
        |flags| {
            project.ask(
                &models,
                &format!(
                    "eval local -t tools.json -e evals.json -m openai:get_n -m openai:other -r 2 {flags}"
                ),
            )
        },
        4,
    );
}
