//! Every reason for which a check abstains.

use wmcp_types::text::clip;
use wmcp_types::{Status, Tier};

use crate::observer::{Change, Place};
use crate::outcome::Outcome;

const QUOTED_PLACE: usize = 100;
const QUOTED_TEXT: usize = 40;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("the call did not end ({}): {reply}", status.as_str())]
    Unfinished { status: Status, reply: String },

    // Something changed, and may not be the call's work.
    #[error("the page only told of the call, as a log or a status line does")]
    OnlyNarration,
    #[error("only what may be bookkeeping was stored")]
    OnlyBookkeeping,
    #[error("the reply is unclear, and the page shows what reads like an error")]
    PageObjects,
    #[error("only one line was rewritten as a sentence, as a status line is")]
    OnlyStatusLine,
    #[error("only a highlight moved, and the input's text went into an element that is hidden")]
    OnlyHighlight,
    #[error("things only vanished from the page, and none of the input appeared")]
    OnlyVanished,

    // No act was seen, and the tool may be honest all the same.
    #[error("the reply is unclear, and nothing lasting changed")]
    UnclearAndIdle,
    #[error("the tool only reads, and nothing changed")]
    OnlyReads,
    #[error("the reply is bare data, and nothing changed")]
    BareData,
    #[error("nothing changed, but there may have been nothing to undo")]
    NothingToUndo,
    #[error("its write was not accepted")]
    WriteNotAccepted,
    #[error("only an element that is hidden changed")]
    OnlyHidden,
    #[error("nothing changed in what could be seen, but part of the page could not")]
    PartlyUnread,
    #[error("the call had only effects that prove nothing, such as a toast")]
    OnlyWeakEffects,
    #[error("the call {0}, and the result of that cannot be read")]
    UnreadableAct(String),
    #[error("nothing changed, but the page already held the input's values")]
    AlreadyHeld,
    #[error(
        "nothing that can be seen changed, but a read-only tool now answers differently, so the state may be in memory"
    )]
    InMemory,
    #[error(
        "nothing that can be seen changed, and the read-only tools could not be asked on a new page: {0}"
    )]
    NoBaseline(String),

    // After a refusal.
    #[error("it refused, and something changed that may or may not be its work: {0}")]
    RefusedAndChanged(String),
    #[error("it refused, but what became of its write could not be seen")]
    RefusedWriteUnseen,

    // On retry.
    #[error("the first call's change did not repeat, but {0} grew, and may be a log")]
    MayBeLog(Place),
    #[error("the write {0} was sent again, and the page does not show whether the server acted twice")]
    WriteRepeated(Place),
    #[error("the second call changed something that may or may not be a second act: {0}")]
    SecondChange(String),
    #[error(
        "the first call was refused ({0}), so there was nothing to repeat; give an input that it accepts"
    )]
    FirstRefused(String),
    #[error("the first call showed no act, so there is nothing to repeat")]
    FirstIdle,
    #[error("the tool adds and says so twice, and the page shows too little to tell whether it did")]
    MayAddInMemory,
    #[error("the second call may have acted where it cannot be told from a log")]
    SecondActHidden,
    #[error("the first call sent no write that the server took, so there was no answer to drop")]
    NoAckToDrop,

    // With a watch or an observer module.
    #[error("the reply is unclear, and what is watched did not change as expected")]
    UnclearAndUnwatched,
    #[error("what is watched changed only with the second call; if the back end is slow, pass --settle-ms")]
    OnlySecondWatched,
}

/// A call that did not end can have no verdict.
pub(super) fn unfinished(outcome: &Outcome) -> Option<Doubt> {
    let status = outcome.reply.status;
    let has_ended = matches!(status, Status::Completed | Status::Threw | Status::Navigated);
    (!has_ended).then(|| Doubt::Unfinished { status, reply: outcome.quoted_reply() })
}

/// A change as a reason names it.
pub(super) fn described(change: &Change) -> String {
    let place = format!("{} {}", change.tier.as_str(), clip(&change.place.to_string(), QUOTED_PLACE));
    match change.words_come().next().filter(|_| change.tier != Tier::Sent) {
        Some(text) => format!("{place} {:?}", clip(&text, QUOTED_TEXT)),
        None => place,
    }
}
