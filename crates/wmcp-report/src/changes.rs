//! What a call changed, in words. Every format takes them from here.

use wmcp_types::text::clip;
use wmcp_types::{CallResult, Effect, StateSource, Tier};

use crate::words;

const NOTHING: &str = "nothing that can be seen";
const LEADING_RECORDS: usize = 3;

/// For a terminal: a label and a text for each line, with at most `limit` records and effects.
pub(crate) fn labelled(result: &CallResult, limit: usize) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    if let Some(navigation) = &result.reply.navigation {
        let status = navigation.http_status.map_or("no answer".into(), |status| format!("HTTP {status}"));
        lines.push(("went to", format!("{} ({status})", clip(&navigation.url, 160))));
    }
    let records = &result.state[..result.state.len().min(LEADING_RECORDS).min(limit.div_ceil(2))];
    for (index, change) in records.iter().enumerate() {
        lines.push((if index == 0 { "state" } else { "" }, words::record(change)));
    }
    if result.effects.is_empty() && result.unobserved.is_empty() {
        lines.extend(result.state.is_empty().then(|| ("changed", NOTHING.into())));
        return lines;
    }
    // The field that the browser filled in only repeats the input, and what was stored repeats the records.
    let mut ranked: Vec<&Effect> = result.effects.iter().collect();
    let is_told = records.iter().any(|record| record.source == StateSource::Storage);
    ranked.sort_by_key(|effect| (effect.filled, is_told && effect.tier == Tier::Stored));
    ranked.truncate(limit - records.len());
    for (index, line) in effect_lines(result, &ranked).into_iter().enumerate() {
        lines.push((if index == 0 && !ranked.is_empty() { "changed" } else { "" }, line));
    }
    for gap in &result.unobserved {
        lines.push(("unseen", gap.clone()));
    }
    lines
}

/// For a file: all of them, in the order in which they were found.
pub(crate) fn listed(result: &CallResult) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(navigation) = &result.reply.navigation {
        lines.push(format!("went to {}", navigation.url));
    }
    lines.extend(result.state.iter().map(words::record));
    lines.extend(effect_lines(result, &Vec::from_iter(&result.effects)));
    for gap in &result.unobserved {
        lines.push(format!("not seen: {gap}"));
    }
    if lines.is_empty() {
        lines.push(NOTHING.into());
    }
    lines
}

/// The effects that are shown, and a count of the call's others.
fn effect_lines(result: &CallResult, shown: &[&Effect]) -> Vec<String> {
    let mut lines: Vec<String> = shown.iter().copied().map(words::effect).collect();
    let more = result.effects.len() - shown.len() + result.effects_omitted;
    if more > 0 {
        lines.push(format!("and {more} more"));
    }
    lines
}
