//! The result of a search of the registry.

use serde::Serialize;
use wmcp_types::Entry;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SearchResult {
    pub query: String,
    pub matches: Vec<BriefMatch>,
    /// Given if the search was weak.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub catalogue: Vec<CataloguedSite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<&'static str>,
    pub notice: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BriefMatch {
    pub id: String,
    pub tool_name: String,
    pub url: String,
    pub description: String,
    pub signature: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CataloguedSite {
    pub site: String,
    pub tools: Vec<CataloguedTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_tools: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum CataloguedTool {
    Described { id: String, name: String, description: String },
    Named(String),
}

#[derive(Serialize)]
pub(crate) struct SearchMatch {
    #[serde(flatten)]
    pub entry: Entry,
    pub score: Option<f64>,
    pub rank: Option<f64>,
}
