//! The registry's tools: finding one by what it does, and reaching it again.

mod catalogue;
mod journey;

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::json;
use wmcp_store::Event;
use wmcp_types::text::clip;
use wmcp_types::{Entry, Match};

pub(crate) use self::journey::Journey;
use crate::context::Context;
use crate::results::{BriefMatch, SearchMatch, SearchResult, json_bytes};
use crate::sync::lock;
use crate::text::{UNTRUSTED, visible};
use crate::{Answer, RelayError};

const DEFAULT_MATCHES: u64 = 10;
const MAX_MATCHES: u64 = 50;
/// How many matches are read if those of other origins are then left out.
const MATCHES_TO_FILTER: usize = 500;
/// A search is weak unless some tool has more than this share of its words.
const WEAK_COVERAGE: f64 = 0.5;
const BRIEF_DESCRIPTION: usize = 120;
const BRIEF_SIGNATURE: usize = 400;
const CHOOSE: &str = "No tool has most of those words. If one in the catalogue fits, search for its name, unless its id is shown.";

/// An agent's searches of the registry.
#[derive(Default)]
pub(crate) struct Searches {
    /// The address that was last shown for each id. Hash routes share an id, so its entry can move.
    shown_urls: Mutex<HashMap<String, String>>,
}

impl Searches {
    /// The text is brief. The data has the whole entries, where there is room for them.
    pub fn search(
        &self,
        context: &Context,
        query: String,
        limit: Option<u64>,
        event: &mut Event,
    ) -> Result<Answer, RelayError> {
        let Context { options, records, .. } = context;
        let limit = limit.unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES) as usize;
        let to_read = if options.browser.allowed_origins.is_empty() { limit } else { MATCHES_TO_FILTER };
        let (found, path) =
            records.registry(|registry| Ok((registry.find(&query, to_read)?, registry.path().to_owned())))?;
        let matches: Vec<SearchMatch> = found
            .matches
            .into_iter()
            .filter(|found| options.check_origin(&found.entry.url).is_ok())
            .take(limit)
            .map(|Match { entry, rank, score }| SearchMatch { entry, score, rank })
            .collect();
        lock(&self.shown_urls)
            .extend(matches.iter().map(|found| (found.entry.id.clone(), found.entry.url.clone())));

        let top = matches.first().map(|top| &top.entry);
        event.kind = "search_registry";
        event.query = Some(clip(&query, 500));
        event.metadata = Some(json!({
            "resultCount": matches.len(),
            "topRegistryId": top.map(|top| &top.id),
            "topToolName": top.map(|top| &top.tool_name),
        }));

        let is_weak = matches.is_empty() || found.coverage <= WEAK_COVERAGE;
        let catalogue = if is_weak { catalogue::of_registry(context)? } else { Vec::new() };
        let result = SearchResult {
            query,
            matches: matches.iter().map(|found| brief(&found.entry)).collect(),
            next: (!catalogue.is_empty()).then_some(CHOOSE),
            catalogue,
            notice: UNTRUSTED,
        };
        let mut answer = Answer::json(&result);
        let mut whole = json!(result);
        whole["matches"] = json!(matches);
        whole["registryPath"] = path.to_string_lossy().into();
        if !options.slim && json_bytes(&whole).max(answer.text.len()) <= options.max_output {
            answer.data = Some(whole);
        }
        Ok(answer)
    }

    /// With the address that the agent was shown.
    pub fn entry(&self, context: &Context, id: &str) -> Result<Entry, RelayError> {
        let entry = context.records.registry(|registry| registry.get(id))?;
        let mut entry = entry.ok_or_else(|| RelayError::NoSuchEntry(id.into()))?;
        if let Some(url) = lock(&self.shown_urls).get(id) {
            entry.url.clone_from(url);
        }
        Ok(entry)
    }
}

fn brief(entry: &Entry) -> BriefMatch {
    let schema = entry.input_schema.as_ref().and_then(|schema| wmcp_schema::Schema::compile(schema).ok());
    let fields = schema.map(|schema| schema.portable()).unwrap_or_default();
    BriefMatch {
        id: entry.id.clone(),
        tool_name: entry.tool_name.clone(),
        url: entry.url.clone(),
        description: visible(entry.description.as_deref().unwrap_or_default(), BRIEF_DESCRIPTION),
        signature: visible(&wmcp_schema::signature(&entry.tool_name, &fields, false), BRIEF_SIGNATURE),
    }
}
