//! Shortens two readings of a long text to their beginning, their difference and where they have the input.

use std::ops::Range;

use regex::Regex;

/// Around a difference or a mention.
const CONTEXT: usize = 100;
const MENTIONS: usize = 3;

/// The span of each text outside of which they are equal.
pub(super) fn difference([before, after]: [&str; 2]) -> [Range<usize>; 2] {
    let (before, after) = (before.as_bytes(), after.as_bytes());
    let start = before.iter().zip(after).take_while(|(one, other)| one == other).count();
    let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
    let end = ends.take_while(|(one, other)| one == other).count();
    [before, after].map(|text| start..text.len() - end)
}

/// The first `head` bytes, the places that `mentions` find and the `differing` spans, with `…` for the rest.
pub(super) fn passages(text: &str, head: usize, mentions: &[Regex], differing: &[Range<usize>]) -> String {
    let mentioned = mentions.iter().flat_map(|mention| mention.find_iter(text).take(MENTIONS));
    let mut spans: Vec<Range<usize>> =
        mentioned.map(|found| found.range()).chain(differing.to_vec()).collect();
    spans.sort_by_key(|span| span.start);
    let mut end = text.ceil_char_boundary(head);
    let mut kept = text[..end].to_owned();
    for span in spans {
        let start = text.floor_char_boundary(span.start.saturating_sub(CONTEXT)).max(end);
        if start > end {
            kept.push('…');
        }
        end = text.ceil_char_boundary(span.end + CONTEXT).max(start);
        kept += &text[start..end];
    }
    if end < text.len() {
        kept.push('…');
    }
    kept
}
