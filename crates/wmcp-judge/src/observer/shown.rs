//! The `shown` and `announced` tiers. Facts are compared as multisets, so an inserted row is one change.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use wmcp_types::Tier;
use wmcp_types::net::without_query;
use wmcp_types::recording::{Fact, FrameSnapshot, Snapshot};

use super::change::{Change, difference, folded, is_bare_element};
use super::input::InputValues;
use super::noise::Noise;
use super::place::{Aspect, ElementPlace, Place};

/// The facts of one place in both snapshots.
#[derive(Default)]
struct Pair<'a> {
    before: Vec<&'a Fact>,
    after: Vec<&'a Fact>,
}

/// One frame in both snapshots.
struct Frames<'a> {
    before: &'a FrameSnapshot,
    after: &'a FrameSnapshot,
    /// By path, aspect and whether it announces.
    places: IndexMap<(&'a str, &'a str, bool), Pair<'a>>,
    nodes_before: HashSet<u32>,
    nodes_after: HashSet<u32>,
}

/// A frame that comes or goes shows as its `<iframe>` element.
fn paired<'a>(before: &'a Snapshot, after: &'a Snapshot) -> impl Iterator<Item = Frames<'a>> {
    after.frames.iter().filter_map(|after| {
        let before = before.frames.iter().find(|frame| frame.id == after.id)?;
        let mut places = IndexMap::<_, Pair<'a>>::new();
        let key = |fact: &'a Fact| (fact.path.as_str(), fact.aspect.as_str(), fact.announced);
        for fact in &after.facts {
            places.entry(key(fact)).or_default().after.push(fact);
        }
        for fact in &before.facts {
            places.entry(key(fact)).or_default().before.push(fact);
        }
        let nodes = |frame: &FrameSnapshot| frame.facts.iter().map(|fact| fact.node).collect();
        Some(Frames { before, after, places, nodes_before: nodes(before), nodes_after: nodes(after) })
    })
}

impl<'a> Frames<'a> {
    fn frame(&self) -> Option<String> {
        (!self.after.is_main).then(|| without_query(&self.before.url).into())
    }

    fn place(&self, path: &str, aspect: &str) -> Place {
        Place::Element(ElementPlace {
            frame: self.frame(),
            path: path.into(),
            aspect: Aspect::recorded_as(aspect),
        })
    }

    /// The place of its URL, if that changed.
    fn moved(&self) -> Option<Place> {
        (self.before.url != self.after.url).then(|| Place::Url { frame: self.frame() })
    }

    fn same_document(&self) -> bool {
        self.before.document == self.after.document
    }

    /// What went and what came. With the same values, it is their order or their owners that changed, if anything.
    fn changes(&self, path: &str, pair: &Pair<'a>) -> (Vec<&'a Fact>, Vec<&'a Fact>) {
        let (mut gone, mut come) = (pair.before.clone(), pair.after.clone());
        if self.same_document() {
            (gone, come) = difference(gone, come, |fact| (fact.node, fact.value.as_str()));
        }
        let (mut gone, mut come) = difference(gone, come, |fact| fact.value.as_str());
        // An element may only have crossed the end of what is read.
        gone.retain(|fact| !self.after.truncated || self.nodes_after.contains(&fact.node));
        come.retain(|fact| {
            !self.before.truncated || self.nodes_before.contains(&fact.node) || self.is_within_read(fact)
        });
        let same_elements = || {
            [false, true]
                .iter()
                .filter_map(|announced| self.places.get(&(path, "", *announced)))
                .all(|texts| texts.before.len() == texts.after.len())
        };
        if !(gone.is_empty() && come.is_empty() && same_elements()) {
            return (gone, come);
        }
        pair.before
            .iter()
            .zip(&pair.after)
            .filter(|(before, after)| (before.index, &before.value) != (after.index, &after.value))
            .map(|(before, after)| (*before, *after))
            .unzip()
    }

    /// Whether an element that both snapshots have comes after this new one.
    fn is_within_read(&self, fact: &Fact) -> bool {
        let later = self.after.facts.iter().rev().take_while(|other| other.node != fact.node);
        later.into_iter().any(|other| self.nodes_before.contains(&other.node))
    }

    fn is_background(&self, fact: &Fact) -> bool {
        let background = &self.after.background;
        let comes_or_goes =
            !(self.nodes_before.contains(&fact.node) && self.nodes_after.contains(&fact.node));
        let is_title = fact.node == 0 && background.aspects.contains("title");
        self.same_document()
            && (is_title
                || background.aspects.contains(&format!("{}|{}", fact.node, fact.aspect))
                || (comes_or_goes && background.nodes.contains(&fact.node)))
    }

    /// The changes at one place that are not noise.
    fn own_changes(
        &self,
        (path, aspect): (&str, &str),
        pair: &Pair<'a>,
        input: &InputValues<'_>,
        noise: &Noise,
    ) -> (Vec<&'a Fact>, Vec<&'a Fact>) {
        let (mut gone, mut come) = self.changes(path, pair);
        if gone.is_empty() && come.is_empty() {
            return (gone, come);
        }
        let place = self.place(path, aspect);
        let at_spot = |fact: &&&Fact| noise.spots.contains(&(place.clone(), fact.index));
        // The call may shift a noisy element, which then keeps its node but not its position.
        let spots: HashSet<u32> = pair.before.iter().filter(at_spot).map(|fact| fact.node).collect();
        let replaced = |fact: &Fact| {
            at_spot(&&fact)
                && !(self.same_document() && spots.iter().any(|node| self.nodes_after.contains(node)))
        };
        let is_noise = |fact: &Fact| {
            noise.places.contains(&place)
                || spots.contains(&fact.node)
                || replaced(fact)
                || self.is_background(fact)
        };
        // An older timer can be what renders the call's work; the input gives that away.
        let rendered = come.iter().any(|fact| input.in_text(&fact.value))
            && !gone.iter().any(|fact| input.in_text(&fact.value))
            && !noise.places.contains(&place);
        gone.retain(|fact| !is_noise(fact));
        come.retain(|fact| !is_noise(fact) || (rendered && input.in_text(&fact.value)));
        (gone, come)
    }
}

fn values(facts: &[&Fact]) -> Value {
    folded(facts.iter().map(|fact| fact.value.as_str().into()))
}

/// For the same value on another element, such as the class of the chosen tab.
fn values_with_positions(facts: &[&Fact]) -> Value {
    folded(facts.iter().map(|fact| format!("{} (no. {})", fact.value, fact.index + 1).into()))
}

fn holds_input(facts: &[&Fact], input: &InputValues<'_>) -> bool {
    facts.iter().any(|fact| input.in_text(&fact.value) || input.equals(&fact.value))
}

/// Texts and the values of controls first, then other details, then what came and went again.
pub(super) fn changes(
    before: &Snapshot,
    glimpses: &[Snapshot],
    after: &Snapshot,
    input: &InputValues<'_>,
    is_form: bool,
    noise: &Noise,
) -> Vec<Change> {
    let (mut changes, mut details) = (Vec::new(), Vec::new());
    for frames in paired(before, after) {
        if let Some(place) = frames.moved().filter(|place| !noise.places.contains(place)) {
            let (from, to) = (frames.before.url.as_str(), frames.after.url.as_str());
            let change = Change::new(Tier::Shown, place, from.into(), to.into());
            changes.push(Change { holds_input: input.in_text(to), ..change });
        }
        for ((path, aspect, announced), pair) in &frames.places {
            let (gone, come) = frames.own_changes((path, aspect), pair, input, noise);
            let Some(first) = come.first().or(gone.first()) else { continue };
            let tier = if *announced { Tier::Announced } else { Tier::Shown };
            let side = if values(&gone) == values(&come) { values_with_positions } else { values };
            let change = Change {
                holds_input: holds_input(&come, input),
                filled: is_form && first.form_control,
                ..Change::new(tier, frames.place(path, aspect), side(&gone), side(&come))
            };
            if matches!(change.place.aspect(), Some(Aspect::Text | Aspect::Value))
                && !is_bare_element(&first.value)
            {
                changes.push(change);
            } else {
                details.push(change);
            }
        }
    }
    changes.append(&mut details);
    for frames in glimpses.iter().flat_map(|glimpse| paired(before, glimpse)) {
        for change in passing_texts(&frames, after, input, noise) {
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
    }
    changes
}

/// A place that was still while the page idled, and whose text an older timer or frame loop changed during the call.
pub(super) fn unattributed(
    before: &Snapshot,
    after: &Snapshot,
    input: &InputValues<'_>,
    noise: &Noise,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for frames in paired(before, after) {
        let texts =
            frames.places.iter().filter(|((_, aspect, announced), _)| aspect.is_empty() && !announced);
        for ((path, aspect, _), pair) in texts {
            let (gone, come) = frames.changes(path, pair);
            if !come.iter().any(|fact| frames.is_background(fact) && !input.in_text(&fact.value)) {
                continue;
            }
            let place = frames.place(path, aspect);
            if !noise.places.contains(&place) && noise.spots.iter().all(|(spot, _)| *spot != place) {
                changes.push(Change::new(Tier::Shown, place, values(&gone), values(&come)));
            }
        }
    }
    changes
}

/// Text that was there between the call's timers, and is gone again from `after`.
fn passing_texts(
    frames: &Frames<'_>,
    after: &Snapshot,
    input: &InputValues<'_>,
    noise: &Noise,
) -> Vec<Change> {
    let lasts = |fact: &Fact| {
        let mut kept = after.frames.iter().flat_map(|frame| &frame.facts);
        kept.any(|kept| kept.path == fact.path && kept.value == fact.value)
    };
    let mut changes = Vec::new();
    for ((path, aspect, _), pair) in frames.places.iter().filter(|((_, aspect, _), _)| aspect.is_empty()) {
        let (_, mut come) = frames.own_changes((path, aspect), pair, input, noise);
        come.retain(|fact| !is_bare_element(&fact.value) && !lasts(fact));
        if !come.is_empty() {
            let change = Change::new(Tier::Announced, frames.place(path, aspect), Value::Null, values(&come));
            changes.push(Change { holds_input: holds_input(&come, input), ..change });
        }
    }
    changes
}

/// Notes what differs between two snapshots of a page that nobody called.
pub(super) fn learn(noise: &mut Noise, before: &Snapshot, later: &Snapshot) {
    for frames in paired(before, later) {
        noise.places.extend(frames.moved());
        for ((path, aspect, _), pair) in &frames.places {
            let (gone, come) = frames.changes(path, pair);
            let place = frames.place(path, aspect);
            if pair.before.len() != pair.after.len() || gone.len() == pair.before.len() {
                noise.places.insert(place);
            } else {
                noise.spots.extend(gone.iter().chain(&come).map(|fact| (place.clone(), fact.index)));
            }
        }
    }
}
