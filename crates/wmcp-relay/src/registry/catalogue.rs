//! A short list of the known sites and their tools. From it a model can choose where words do not match.

use indexmap::IndexMap;
use wmcp_types::Entry;

use crate::RelayError;
use crate::context::Context;
use crate::results::{CataloguedSite, CataloguedTool, json_bytes};
use crate::text::visible;

/// How many of the latest tools are read.
const READ_TOOLS: usize = 500;
const MAX_BYTES: usize = 3000;
const MAX_SITES: usize = 20;
const DESCRIPTION: usize = 60;

/// The sites that were used last come first. If there is no room for each tool's id, it has only names.
pub(super) fn of_registry(
    Context { options, records, .. }: &Context,
) -> Result<Vec<CataloguedSite>, RelayError> {
    let entries = records.registry(|registry| registry.list_by_site(READ_TOOLS))?;
    let mut sites = IndexMap::<&str, Vec<&Entry>>::new();
    for entry in entries.iter().filter(|entry| options.check_origin(&entry.url).is_ok()) {
        sites.entry(entry.origin.as_deref().unwrap_or(&entry.url)).or_default().push(entry);
    }
    sites.truncate(MAX_SITES);
    let listed = |most: usize, show: fn(&Entry) -> CataloguedTool| -> Vec<CataloguedSite> {
        let site = |(origin, tools): (&&str, &Vec<&Entry>)| CataloguedSite {
            site: (*origin).into(),
            tools: tools.iter().take(most).map(|entry| show(entry)).collect(),
            more_tools: tools.len().checked_sub(most).filter(|more| *more > 0),
        };
        sites.iter().map(site).collect()
    };
    let mut most = sites.values().map(Vec::len).max().unwrap_or(0);
    let mut catalogue = listed(most, |entry| CataloguedTool::Described {
        id: entry.id.clone(),
        name: entry.tool_name.clone(),
        description: visible(entry.description.as_deref().unwrap_or_default(), DESCRIPTION),
    });
    while json_bytes(&catalogue) > MAX_BYTES && most > 0 {
        catalogue = listed(most, |entry| CataloguedTool::Named(entry.tool_name.clone()));
        most = most * 4 / 5;
    }
    Ok(catalogue)
}
