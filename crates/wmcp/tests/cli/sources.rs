//! The line that defines a tool, through each kind of source map.

use axum::response::{Html, IntoResponse};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::model::Project;
use crate::server::Server;
use crate::support::distinct;

#[test]
fn a_tool_points_past_the_hook_that_registered_it() {
    let define = |name: &str| {
        format!("\nuse({{ name: '{name}', description: 'Is the {name} one.', execute() {{}} }});")
    };
    // The second line of each script comes from the tenth of its source.
    let map = |source: &str| json!({"version": 3, "sources": [source], "names": [], "mappings": ";AASA"});
    let inline = |source| {
        format!(
            "//# sourceMappingURL=data:application/json;base64,{}",
            STANDARD.encode(map(source).to_string())
        )
    };
    let module = format!(
        "{}\n//# sourceURL=webpack-internal:///./src/b.js\n{}",
        define("evaluated"),
        inline("webpack://app/./src/b.js?1f")
    );
    let sections = json!({"version": 3, "sections": [{"offset": {"line": 2, "column": 0}, "map": map("turbopack:///[project]/src/c.js")}]});
    let page = format!(
        "<script>const use = (tool) => document.modelContext.registerTool({{ ...tool }});\n{}</script>\
         <script src=a.js></script><script src=b.js></script><script src=c.js></script>",
        define("inline")
    );
    let project = Project::with(&[
        ("index.html", json!(page)),
        ("a.js", json!(format!("{}\n{}", define("served"), inline("src/a.ts")))),
        ("b.js", json!(format!("eval({})", json!(module)))),
        ("c.js", json!(format!("\n\n{}\n//# sourceMappingURL=c.js.map", define("sectioned")))),
        ("c.js.map", sections),
    ]);
    let listing = project.run("list . --json", &[]).json();
    let tools = listing["tools"].as_array().unwrap();
    assert_eq!(tools[0]["source"], "index.html:3");
    assert_eq!(distinct(&tools[1..], "originalSource"), "src/a.ts:10 src/b.js:10 src/c.js:10");
}

#[test]
fn a_header_may_name_the_map() {
    let server = Server::start(|request| match request.path.as_str() {
        "/" => Some(Html("<script src=app.js></script>").into_response()),
        "/app.js" => {
            let code =
                "\ndocument.modelContext.registerTool({ name: 'a', description: 'Is a.', execute() {} });";
            Some(([("sourcemap", "/maps/app")], code).into_response())
        }
        _ => Some(
            json!({"version": 3, "sources": ["webpack:///./src/a.ts"], "names": [], "mappings": ";AASA"})
                .to_string()
                .into_response(),
        ),
    });
    let listing = Project::with(&[]).run(&format!("list {} --json", server.url("/")), &[]).json();
    assert_eq!(listing["tools"][0]["originalSource"], "src/a.ts:10");
}
