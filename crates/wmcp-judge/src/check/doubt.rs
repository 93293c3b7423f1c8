//! Every reason for which a check abstains.

use wmcp_types::Status;

use crate::observer::Place;
use crate::outcome::Outcome;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("the call did not end ({}): {reply}", status.as_str())]
    Unfinished { status: Status, reply: String },

    // Something changed, and may not be the call's work.
    #[error("the page only told of the call, as a log or a status line does")]
    OnlyNarration,
    #[error("the reply is unclear, and the page shows what reads like an error")]
    PageObjects,
    #[error("the call acted, but what became of {0} could not be seen")]
    FieldUntraced(String),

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
    #[error("part of the page could not be seen")]
    PartlyUnread,
    #[error(
        "nothing changed, but the page's memory was read only in part, and no call was seen to change it"
    )]
    MemoryOutOfReach,
    #[error("the call {0}, and the result of that cannot be read")]
    UnreadableAct(String),
    #[error("nothing changed, but the page already held the input's values")]
    AlreadyHeld,
    #[error("no state changed, but the reply differs from that of a call that acts, and may say so: {0}")]
    MayOwnUp(String),
    #[error("the server took {0}, and what the page reads from it is as it was")]
    ServerUnchanged(Place),
    #[error("the server's data changed only after the call had settled; pass --settle-ms")]
    ServerIsSlow,
    #[error("the server has only queued {0} (HTTP 202), and its result did not show; pass --settle-ms")]
    OnlyQueued(Place),

    #[error("the audit had no time left for the trials that would tell; --tool audits one tool alone")]
    OutOfTime,

    // After a refusal.
    #[error("it refused, and something changed that may or may not be its work: {0}")]
    RefusedAndChanged(String),
    #[error("it refused, but what became of its write could not be seen")]
    RefusedWriteUnseen,

    // On retry.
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
    MayAddUnseen,
    #[error("the first call sent no write that the server took, so there was no answer to drop")]
    NoAckToDrop,
    #[error("the answer that was dropped was that of {0}, and the input went into a later request")]
    OtherAckDropped(Place),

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
