//! The screen as a source of records. An element that came or went is one record, with all the text inside it.

use serde_json::Value;
use wmcp_types::Tier;

use super::{Edit, Source};
use crate::observer::{Aspect, Change, ElementPlace, Place, is_bare_element};

/// Each edit, and the changes that it stands for.
pub(crate) fn screen_edits<'c>(changes: &[&'c Change]) -> Vec<(Edit, Vec<&'c Change>)> {
    let is_whole = |change: &&&Change| {
        change.place.aspect() == Some(&Aspect::Text) && change.come().len() != change.gone().len()
    };
    let wholes: Vec<&ElementPlace> =
        changes.iter().filter(is_whole).filter_map(|whole| whole.place.element()).collect();
    let mut groups = indexmap::IndexMap::<Place, Vec<&Change>>::new();
    for change in changes.iter().filter(|change| change.tier >= Tier::Shown) {
        let around = change.place.element().and_then(|element| {
            wholes.iter().filter(|whole| whole.contains(element)).min_by_key(|whole| whole.path.len())
        });
        let place = around.map_or_else(|| change.place.clone(), |whole| Place::Element((*whole).clone()));
        groups.entry(place).or_default().push(change);
    }
    groups.into_iter().map(|(place, members)| (edit_of(&place, &members), members)).collect()
}

fn edit_of(place: &Place, members: &[&Change]) -> Edit {
    let side = |texts_of: fn(&Change) -> Vec<String>| {
        let content = members.iter().filter(|member| member.place.is_content() || member.place == *place);
        let mut texts: Vec<String> = content.flat_map(|member| texts_of(member)).collect();
        if !texts.iter().all(|text| is_bare_element(text)) {
            texts.retain(|text| !is_bare_element(text));
        }
        if texts.len() > 1 { Some(Value::from(texts)) } else { texts.pop().map(Value::from) }
    };
    let (mut before, mut after) = (side(Change::gone), side(Change::come));
    // The first row takes the place of "Nothing here yet", and that of the last.
    if let Some(own) = members.iter().find(|member| member.place == *place) {
        let is_blank = |texts: Vec<String>| texts.len() < members.len() && texts.is_empty();
        if is_blank(own.gone()) && after.is_some() {
            before = None;
        } else if is_blank(own.come()) && before.is_some() {
            after = None;
        }
    }
    // A control that comes into view is told by its value.
    let control = members[0].place.aspect().filter(|aspect| **aspect == Aspect::Value);
    let aspect = control.or(place.aspect()).cloned();
    Edit { aspect, ..Edit::new(Source::Screen, &place.to_string(), before, after) }
}
