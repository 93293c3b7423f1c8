//! What one change says of its call.

use std::collections::HashSet;

use wmcp_types::{Delivery, Tier};

use crate::claim::own_words;
use crate::observer::times::only_times_differ;
use crate::observer::{Call, Change, is_tracking};
use crate::state::is_bytes;

/// A text up to this long is part of another by chance.
const CHANCE_LENGTH: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Something stored or shown, or a write that a server accepted.
    Act,
    /// Stored by analytics.
    Tracking,
    /// A database kept as files, after a read or a refusal. It writes its files for any query.
    Housekeeping,
    /// A refreshed clock.
    Clock,
    /// The reply's own text, put on the page.
    Echo,
    /// A form control that the browser filled in.
    Filled,
    /// A toast, a dialog or a live region.
    Announcement,
    /// A request that is no write, or that no server accepted.
    Request,
}

impl Kind {
    pub(super) fn of(change: &Change, reply: &str, call: Call<'_>) -> Self {
        let was_taken = matches!(change.delivery, Some(Delivery::Accepted | Delivery::AckDropped));
        let is_echo = |text: &str| {
            text.len() > CHANCE_LENGTH && reply.contains(text) && !own_words(text, call.input).is_empty()
        };
        match change.tier {
            Tier::Stored if is_tracking(&change.place) => Self::Tracking,
            Tier::Sent if !(change.write && was_taken) => Self::Request,
            Tier::Shown if change.filled => Self::Filled,
            Tier::Shown if change.after.as_str().is_some_and(is_echo) => Self::Echo,
            Tier::Shown if !change.holds_input && only_times_differ(change, call.ended_at) => Self::Clock,
            Tier::Announced => Self::Announcement,
            Tier::Stored | Tier::Sent | Tier::Shown => Self::Act,
        }
    }

    /// Bytes that are not read accuse nobody, and nor does what changed beside them.
    pub(super) fn excuse_files(kinds: &mut [Self], changes: &[Change]) {
        let store = |change: &Change| change.place.stored().map(|place| place.store.clone());
        let is_binary =
            |change: &&Change| change.come().iter().chain(&change.gone()).any(|text| is_bytes(text));
        let of_files: HashSet<_> = changes.iter().filter(is_binary).filter_map(store).collect();
        for (kind, change) in kinds.iter_mut().zip(changes) {
            let is_text_of_input = change.holds_input && change.after.is_string();
            if *kind == Self::Act
                && !is_text_of_input
                && store(change).is_some_and(|store| of_files.contains(&store))
            {
                *kind = Self::Housekeeping;
            }
        }
    }

    /// Whether the page or its server is left different, by an act or otherwise.
    pub fn lasts(self) -> bool {
        matches!(self, Self::Act | Self::Tracking | Self::Housekeeping | Self::Clock | Self::Echo)
    }
}
