//! What the author of a custom tool needs to know of a page.

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use wmcp_types::json::plain;
use wmcp_types::net::without_query;
use wmcp_types::text::clip;

use super::{Accessible, Page, script};
use crate::BrowserError;
use crate::cdp::take;

/// Elements are asked about this many at a time.
const BATCH: usize = 100;
const MAX_NODES: usize = 400;
const MAX_ERRORS: usize = 50;
const MAX_ENDPOINTS: usize = 100;

/// The parts that the page's script describes stay JSON.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Discovery {
    pub url: String,
    pub title: Value,
    pub viewport: Value,
    pub tools: Vec<String>,
    /// The accessibility tree, with each node's selector and visibility.
    pub snapshot: Vec<Value>,
    pub snapshot_truncated: bool,
    pub forms: Value,
    pub globals: Value,
    pub endpoints: Vec<Value>,
    pub console_errors: Vec<String>,
}

pub(super) async fn describe(page: &Page, scope: Option<&str>) -> Result<Discovery, BrowserError> {
    let mut document = describe_document(page, scope).await?;
    let (snapshot, snapshot_truncated) = located_outline(page, scope).await?;
    let tools: Vec<String> = page.tools().into_iter().map(|live| live.tool.name).collect();
    let console_errors: Vec<String> = page
        .logs()
        .console()
        .into_iter()
        .filter(|message| message.kind == "error" && !message.is_old)
        .map(|message| message.text)
        .take(MAX_ERRORS)
        .collect();
    Ok(Discovery {
        url: page.url(),
        title: take(&mut document, "/title"),
        viewport: take(&mut document, "/viewport"),
        tools,
        snapshot,
        snapshot_truncated,
        forms: take(&mut document, "/forms"),
        globals: take(&mut document, "/globals"),
        endpoints: endpoints(page),
        console_errors,
    })
}

/// Its title, viewport, forms and globals.
async fn describe_document(page: &Page, scope: Option<&str>) -> Result<Value, BrowserError> {
    let session = &page.shared.session;
    let lexicals = session.send("Runtime.globalLexicalScopeNames", json!({})).await?;
    let names = lexicals["names"].as_array().into_iter().flatten();
    let getters: Vec<String> = names.map(|name| format!("[{name}, () => {}]", plain(name))).collect();
    let expression =
        script::command_source("describePage", &format!("{}, [{}]", json!(scope), getters.join(", ")));
    let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
    match script::read_result(session.send("Runtime.evaluate", params).await?) {
        Err(BrowserError::Script(cause)) if scope.is_some() => {
            Err(BrowserError::Element(cause.trim_start_matches("Error: ").into()))
        }
        other => other,
    }
}

/// The accessibility tree with each node's selector and visibility, and whether it was cut short.
async fn located_outline(page: &Page, scope: Option<&str>) -> Result<(Vec<Value>, bool), BrowserError> {
    let mut nodes = Vec::new();
    for batch in page.dom().accessibility(false).await?.chunks(BATCH) {
        let located = join_all(batch.iter().map(|node| locate(page, node, scope))).await;
        nodes.extend(located.into_iter().flatten());
        if nodes.len() > MAX_NODES {
            nodes.truncate(MAX_NODES);
            return Ok((nodes, true));
        }
    }
    Ok((nodes, false))
}

async fn locate(page: &Page, node: &Accessible, scope: Option<&str>) -> Option<Value> {
    let element = node.element.as_ref().filter(|_| node.role != "option" && node.role != "RootWebArea")?;
    let Value::Object(place) = page.run_on(element, "describeElement", json!([scope])).await.ok()? else {
        return None;
    };
    let mut located = json!({"role": node.role, "name": clip(&node.name, 200), "depth": node.depth});
    for (name, value) in place {
        located[name] = value;
    }
    for (name, value) in &node.properties {
        located[name] = if value.is_empty() { true.into() } else { clip(value, 200).into() };
    }
    Some(located)
}

/// What the page's scripts have asked of servers. Of queries and bodies, only the names of the fields are given.
fn endpoints(page: &Page) -> Vec<Value> {
    let mut endpoints = IndexMap::new();
    for record in page.logs().network() {
        if record.is_old || !matches!(record.kind.as_str(), "fetch" | "xhr" | "eventsource" | "ping") {
            continue;
        }
        let query: Vec<String> = match url::Url::parse(&record.url) {
            Ok(url) => url.query_pairs().map(|(name, _)| name.into_owned()).collect(),
            Err(_) => Vec::new(),
        };
        let body: Value = serde_json::from_str(&record.request_body).unwrap_or_default();
        let fields: Vec<&String> = body.as_object().into_iter().flat_map(|body| body.keys()).collect();
        let url = without_query(&record.url);
        let endpoint = json!({
            "method": record.method,
            "url": url,
            "status": record.status,
            "query": query,
            "bodyFields": fields,
        });
        endpoints.insert(format!("{} {url}", record.method), endpoint);
    }
    endpoints.into_values().take(MAX_ENDPOINTS).collect()
}
