//! Shortens two readings of a large value so that they still differ as the whole ones do.
//!
//! Kept are the pieces that differ, those that have a value of the input, the first few of each list and object, and
//! the last few of each object.
//! A piece that both have is kept in both or in neither.

use std::collections::HashMap;

use regex::Regex;
use serde_json::Value;

use super::align::{Pair, Placed, aligned};
use super::passage::{difference, passages};
use super::pieces::{MAX_DEPTH, Piece, is_container};
use super::value_of;
use crate::json::{child_pointer, leaves, plain};

/// A piece up to this long is kept whole or not at all.
const ATOM_BYTES: usize = 4096;
/// Such a member of a record that has changed may be its id or its name.
const LABEL_BYTES: usize = 100;
const FIRST_ITEMS: usize = 24;
const FIRST_MEMBERS: usize = 100;
/// For first pieces, in all.
const HEAD_BYTES: usize = 96 << 10;
/// For the last members of objects, where a reply may say how the call went.
const TAIL_BYTES: usize = 32 << 10;
/// For what differs, in each reading.
const CHANGE_BYTES: usize = 96 << 10;
/// What a piece costs beside its text, since a short one takes as much room in a tree.
const PIECE_BYTES: usize = 16;
const INPUT_VALUES: usize = 20;
/// How many pieces are kept for one value of the input.
const MENTIONS: usize = 40;

/// For each list that has lost items, by its pointer: where those that are left stood.
pub type Positions = HashMap<String, Vec<usize>>;

pub struct Excerpts {
    /// A text that is no list or object is a string.
    pub values: [Value; 2],
    pub positions: [Positions; 2],
    /// They differ in more than could be kept.
    pub is_partial: bool,
}

impl Excerpts {
    /// Of two texts, which need not be JSON.
    pub fn of(texts: [&str; 2], input: &Value) -> Self {
        let mut cutter = Cutter::new(input);
        let values = cutter.texts(texts, &Place::default());
        Self { values, positions: cutter.positions, is_partial: cutter.is_partial }
    }
}

/// The beginning of each list, object and text of valid JSON.
pub fn outline(json: &str) -> Value {
    let [value, _] = Cutter::new(&Value::Null).values([json.trim(); 2], &Place::default());
    value
}

#[derive(Default)]
struct Place {
    pointers: [String; 2],
    depth: usize,
}

struct Cutter {
    /// Each finds one value of the input.
    mentions: Vec<Regex>,
    mentions_left: Vec<usize>,
    /// The input's numbers, which may be positions.
    indexes: Vec<u64>,
    head_left: usize,
    tail_left: usize,
    change_left: [usize; 2],
    positions: [Positions; 2],
    is_partial: bool,
}

fn spend(left: &mut usize, cost: usize) -> bool {
    left.checked_sub(cost).map(|rest| *left = rest).is_some()
}

/// Finds a value as a word of its own, in any case, whether or not JSON has escaped it.
fn mention_of(value: &Value) -> Option<Regex> {
    let (text, written) = (plain(value), value.to_string());
    let edge = |character: char| if character.is_ascii_alphanumeric() { r"(?-u:\b)" } else { "" };
    let (start, end) = (edge(text.chars().next()?), edge(text.chars().next_back()?));
    let forms = [&text, written.trim_matches('"')].map(regex::escape).join("|");
    Regex::new(&format!("(?i){start}(?:{forms}){end}")).ok()
}

/// What stands in for the reading that lacks a value.
fn emptied(value: &str) -> &'static str {
    match value.as_bytes().first() {
        Some(b'[') => "[]",
        Some(b'{') => "{}",
        Some(b'"') => r#""""#,
        _ => "null",
    }
}

impl Cutter {
    fn new(input: &Value) -> Self {
        let given = leaves(input).into_iter().map(|(_, value)| value);
        let telling = given
            .filter(|value| value.is_number() || value.as_str().is_some_and(|text| text.len() < ATOM_BYTES));
        let values: Vec<&Value> = telling.take(INPUT_VALUES).collect();
        let mentions: Vec<Regex> = values.iter().copied().filter_map(mention_of).collect();
        Self {
            mentions_left: vec![MENTIONS; mentions.len()],
            mentions,
            indexes: values.into_iter().filter_map(Value::as_u64).collect(),
            head_left: HEAD_BYTES,
            tail_left: TAIL_BYTES,
            change_left: [CHANGE_BYTES; 2],
            positions: Default::default(),
            is_partial: false,
        }
    }

    /// Of valid JSON.
    fn values(&mut self, sides: [&str; 2], place: &Place) -> [Value; 2] {
        let [before, after] = sides;
        if before.len().max(after.len()) <= ATOM_BYTES {
            return sides.map(value_of);
        }
        if emptied(before) != emptied(after) {
            let [gone, _] = self.values([before, emptied(before)], place);
            let [_, come] = self.values([emptied(after), after], place);
            return [gone, come];
        }
        if place.depth >= MAX_DEPTH {
            return self.passages(sides);
        }
        if before.starts_with(['[', '{']) {
            return self.containers(sides, place);
        }
        let decode = |side| if let Value::String(text) = value_of(side) { text } else { String::new() };
        let earlier = decode(before);
        let later = (before != after).then(|| decode(after));
        // No pointer leads into a string.
        let inside = Place { pointers: ["text".into(), "text".into()], depth: place.depth + 1 };
        self.texts([&earlier, later.as_ref().unwrap_or(&earlier)], &inside).map(|value| plain(&value).into())
    }

    fn texts(&mut self, sides: [&str; 2], place: &Place) -> [Value; 2] {
        let [before, after] = sides;
        let was_container = is_container(before);
        match (was_container, if before == after { was_container } else { is_container(after) }) {
            (true, true) => self.values(sides.map(str::trim), place),
            (false, false) => self.passages(sides),
            (true, false) => {
                let ([gone, _], [_, come]) =
                    (self.values([before.trim(), "null"], place), self.passages(["", after]));
                [gone, come]
            }
            (false, true) => {
                let ([gone, _], [_, come]) =
                    (self.passages([before, ""]), self.values(["null", after.trim()], place));
                [gone, come]
            }
        }
    }

    fn passages(&mut self, sides: [&str; 2]) -> [Value; 2] {
        let head = if spend(&mut self.head_left, ATOM_BYTES) { ATOM_BYTES } else { LABEL_BYTES };
        let spans = difference(sides);
        [0, 1].map(|side| {
            let span = spans[side].clone();
            let differing = if sides[0] == sides[1] {
                Vec::new()
            } else if spend(&mut self.change_left[side], span.len()) {
                vec![span]
            } else {
                self.is_partial = true;
                vec![span.start..span.start, span.end..span.end]
            };
            passages(sides[side], head, &self.mentions, &differing).into()
        })
    }

    fn containers(&mut self, sides: [&str; 2], place: &Place) -> [Value; 2] {
        let is_list = sides[0].starts_with('[');
        let (chosen, is_whole) = self.choose(sides, is_list);
        let mut kept: [Vec<(Placed<'_>, Value)>; 2] = Default::default();
        for pair in chosen {
            let Some(known) = pair[0].or(pair[1]) else { continue };
            let pointer = |side: usize| {
                let (index, piece) = pair[side].unwrap_or(known);
                child_pointer(&place.pointers[side], &if is_list { index.to_string() } else { piece.name() })
            };
            let inner = Place { pointers: [0, 1].map(pointer), depth: place.depth + 1 };
            let texts = pair.map(|placed| placed.map_or(emptied(known.1.value), |(_, piece)| piece.value));
            for (side, value) in self.values(texts, &inner).into_iter().enumerate() {
                kept[side].extend(pair[side].map(|placed| (placed, value)));
            }
        }
        [0, 1].map(|side| {
            let mut kept = std::mem::take(&mut kept[side]);
            kept.sort_by_key(|((index, _), _)| *index);
            if !is_list {
                return kept.into_iter().map(|((_, member), value)| (member.name(), value)).collect();
            }
            let (indexes, items): (Vec<usize>, Vec<Value>) =
                kept.into_iter().map(|((index, _), item)| (index, item)).unzip();
            if !is_whole {
                self.positions[side].insert(place.pointers[side].clone(), indexes);
            }
            items.into()
        })
    }

    /// The pieces to keep, and whether those are all.
    fn choose<'t>(&mut self, sides: [&'t str; 2], is_list: bool) -> (Vec<Pair<'t>>, bool) {
        let (mut chosen, mut is_whole) = (Vec::new(), true);
        let has_changed = sides[0] != sides[1];
        let end = |text: &str| text.as_bytes().as_ptr_range().end.addr();
        let is_last_member = |piece: Piece<'_>| !is_list && end(sides[0]) - end(piece.value) < ATOM_BYTES;
        let mut differing: [Vec<Placed<'t>>; 2] = Default::default();
        for pair in aligned(sides) {
            match pair {
                [Some((_, piece)), Some(_)]
                    if is_last_member(piece) && spend(&mut self.tail_left, cost(piece)) =>
                {
                    chosen.push(pair)
                }
                [Some(placed), Some(_)] if self.wants_unchanged(placed, is_list, has_changed) => {
                    chosen.push(pair)
                }
                [Some(placed), None] if self.wants_changed(0, placed.1) => differing[0].push(placed),
                [None, Some(placed)] if self.wants_changed(1, placed.1) => differing[1].push(placed),
                _ => is_whole = false,
            }
        }
        chosen.extend(with_counterparts(differing));
        (chosen, is_whole)
    }

    fn wants_unchanged(&mut self, (index, piece): Placed<'_>, is_list: bool, has_changed: bool) -> bool {
        let is_first = index < if is_list { FIRST_ITEMS } else { FIRST_MEMBERS };
        (is_first && has_changed && !is_list && piece.value.len() <= LABEL_BYTES)
            || (is_first && spend(&mut self.head_left, cost(piece)))
            || (is_list && self.indexes.contains(&(index as u64)))
            || self.is_mentioned(piece)
    }

    fn wants_changed(&mut self, side: usize, piece: Piece<'_>) -> bool {
        let fits = spend(&mut self.change_left[side], cost(piece));
        self.is_partial |= !fits;
        fits || self.is_mentioned(piece)
    }

    fn is_mentioned(&mut self, piece: Piece<'_>) -> bool {
        self.mentions.iter().zip(&mut self.mentions_left).any(|(mention, left)| {
            *left > 0 && (mention.is_match(piece.key) || mention.is_match(piece.value)) && spend(left, 1)
        })
    }
}

/// A long piece pays for its own pieces later.
fn cost(piece: Piece<'_>) -> usize {
    PIECE_BYTES
        + piece.key.len()
        + if piece.value.len() > ATOM_BYTES { LABEL_BYTES } else { piece.value.len() }
}

/// A long piece that went is compared with the next long one that came under its key, since it may have become that.
fn with_counterparts([gone, mut come]: [Vec<Placed<'_>>; 2]) -> Vec<Pair<'_>> {
    let is_long = |(_, piece): &Placed<'_>| piece.value.len() > ATOM_BYTES;
    let mut pairs = Vec::new();
    for placed in gone {
        let is_counterpart = |other: &Placed<'_>| is_long(other) && other.1.key == placed.1.key;
        let counterpart = is_long(&placed).then(|| come.iter().position(is_counterpart)).flatten();
        pairs.push([Some(placed), counterpart.map(|position| come.remove(position))]);
    }
    pairs.extend(come.into_iter().map(|placed| [None, Some(placed)]));
    pairs
}
