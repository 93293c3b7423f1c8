//! Tells the pieces that two readings of a list or an object share from those that went or came.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::pieces::{Piece, pieces};

/// More pieces than this that one reading lacks could not be kept anyway.
const MAX_SURPLUS: usize = 100_000;

/// A piece with its position.
pub(super) type Placed<'t> = (usize, Piece<'t>);

/// One piece as each reading has it.
pub(super) type Pair<'t> = [Option<Placed<'t>>; 2];

/// Each piece of either reading, with itself in the other if it has stayed in its order.
pub(super) fn aligned(sides: [&str; 2]) -> impl Iterator<Item = Pair<'_>> {
    let [mut before, mut after] = sides.map(|side| pieces(side).enumerate().peekable());
    let mut surplus = Surplus::of(sides);
    std::iter::from_fn(move || {
        let has_gone = match (before.peek().copied(), after.peek().copied()) {
            (None, None) => return None,
            (Some((_, old)), Some((_, new))) if old == new => return Some([before.next(), after.next()]),
            (Some((_, old)), Some(_)) if surplus.of_piece(old) > 0 => true,
            (Some(_), Some((_, new))) if surplus.of_piece(new) < 0 => false,
            // One of the two has moved.
            (Some((_, old)), Some(_)) => after.clone().nth(1).is_none_or(|(_, next)| next != old),
            (old, _) => old.is_some(),
        };
        let placed = if has_gone { before.next()? } else { after.next()? };
        surplus.add(placed.1, if has_gone { -1 } else { 1 });
        Some(if has_gone { [Some(placed), None] } else { [None, Some(placed)] })
    })
}

/// How much more often the rest of the first reading has a piece than the rest of the second.
#[derive(Default)]
struct Surplus(HashMap<u64, i32>);

impl Surplus {
    fn of(sides: [&str; 2]) -> Self {
        let mut surplus = Self::default();
        let [mut before, mut after] = sides.map(|side| pieces(if sides[0] == sides[1] { "" } else { side }));
        loop {
            match (before.next(), after.next()) {
                (None, None) => return surplus,
                (old, new) if old == new => {}
                (old, new) => {
                    for (piece, count) in old.zip(Some(1)).into_iter().chain(new.zip(Some(-1))) {
                        surplus.add(piece, count);
                    }
                }
            }
        }
    }

    fn hash(piece: Piece<'_>) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(piece)
    }

    fn of_piece(&self, piece: Piece<'_>) -> i32 {
        self.0.get(&Self::hash(piece)).copied().unwrap_or(0)
    }

    fn add(&mut self, piece: Piece<'_>, count: i32) {
        let hash = Self::hash(piece);
        let sum = self.0.remove(&hash).unwrap_or(0) + count;
        if sum != 0 && self.0.len() < MAX_SURPLUS {
            self.0.insert(hash, sum);
        }
    }
}
