//! Tells state from narration by what else changes a place: time alone, or the page's other tools.

use wmcp_types::Status;

use super::case::{Asked, Case, Question};
use crate::outcome::Outcome;
use crate::state::{Edit, Kind, Role, Source};

/// How many other calls must change a place before it is taken to move with every call. A reader counts for all.
const WITNESSES: usize = 2;

/// Whether a trial of a tool that may only read shows that it does.
pub fn is_proved_reader(trial: &Outcome) -> bool {
    let least = if trial.tool.annotations.read_only_hint { Role::State } else { Role::Likely };
    let is_write = |edit: &Edit| edit.role >= least && edit.is_data();
    let may_read = trial.tool.annotations.read_only_hint || wmcp_schema::verbs::only_reads(&trial.tool.name);
    may_read
        && trial.reply.status == Status::Completed
        && trial.reply.navigation.is_none()
        && trial.changes().iter().all(|change| change.tier != wmcp_types::Tier::Sent)
        && !trial.edits.iter().any(is_write)
}

/// How the other calls bear on one edit.
#[derive(Default)]
struct Witnesses {
    /// Calls that had nothing to do, and made the same edit.
    idle: usize,
    /// Calls that did something else, and made it too.
    sharing: usize,
    /// Calls that did something else without it.
    lacking: usize,
    /// Another tool's input lands there.
    takes_input: bool,
}

impl Case {
    /// What an edit is worth, by the trials so far.
    pub(super) fn role(&self, edit: &Edit) -> Role {
        let resting = self.known(&Question::Rest).unwrap_or_default().iter().flat_map(|rest| &rest.edits);
        let is_clock = !edit.holds_input && resting.into_iter().any(|other| other.is_at(edit));
        if edit.role == Role::Narration || (is_clock && edit.source != Source::Server) {
            return Role::Narration;
        }
        let Witnesses { idle, sharing, lacking, takes_input } = self.witnesses(edit);
        let is_common = idle + sharing >= WITNESSES && (sharing >= lacking || idle >= WITNESSES);
        match edit.role {
            Role::State if is_common && idle > 0 && sharing > 0 && lacking == 0 && !takes_input => {
                Role::Narration
            }
            Role::State => Role::State,
            Role::Likely if takes_input => Role::State,
            _ if is_common => Role::Narration,
            Role::Likely if idle + sharing > 0 && lacking == 0 => Role::Unlikely,
            Role::Unlikely if edit.holds_input && idle + sharing == 0 && lacking > 0 => Role::Likely,
            role => role,
        }
    }

    /// Whether other calls acted, and none of them made this edit.
    pub(super) fn is_own(&self, edit: &Edit) -> bool {
        let Witnesses { idle, sharing, lacking, .. } = self.witnesses(edit);
        idle + sharing == 0 && lacking > 0
    }

    fn witnesses(&self, edit: &Edit) -> Witnesses {
        let mut witnesses = Witnesses::default();
        for other in self.known(&Question::Others).unwrap_or_default() {
            let mut there = other.edits.iter().filter(|theirs| theirs.is_at(edit));
            let shares = there.clone().any(|theirs| is_alike(theirs, edit));
            let did_else = || {
                let mut acts = other.state_changes().filter(|act| act.is_data() || !edit.is_data());
                acts.any(|act| self.first().edits.iter().all(|own| !(own.is_at(act) && is_alike(own, act))))
            };
            witnesses.takes_input |= edit.is_data()
                && there.any(|theirs| {
                    theirs.role == Role::State
                        && theirs.holds_input
                        && theirs.before.is_some()
                        && theirs.after.is_some()
                });
            if is_proved_reader(other) {
                witnesses.idle += WITNESSES * usize::from(shares);
            } else if other.is_refusal() {
                witnesses.idle += usize::from(shares);
            } else if did_else() {
                *if shares { &mut witnesses.sharing } else { &mut witnesses.lacking } += 1;
            }
        }
        witnesses
    }

    /// Asks what tells these edits from clocks and from bookkeeping.
    pub(super) fn contrast(&self, edits: &[&Edit]) -> Asked<()> {
        let may_tick = |edit: &&Edit| {
            !edit.holds_input && edit.texts().any(|text| text.contains(|digit: char| digit.is_ascii_digit()))
        };
        if edits.iter().any(may_tick) {
            self.ask(Question::Rest)?;
        }
        self.ask(Question::Others).map(drop)
    }

    /// Whether some other call has changed data that is read, so that reading no change means something.
    pub(super) fn has_seen_data_change(&self) -> bool {
        let others = self.known(&Question::Others).unwrap_or_default();
        others.iter().any(|other| self.acts_among(&other.edits).iter().any(|edit| edit.is_data()))
    }
}

/// The first line of a log replaces a placeholder, and a later one is added, so only numbers must move alike.
fn is_alike(one: &Edit, other: &Edit) -> bool {
    match (one.kind(), other.kind()) {
        (Kind::Removed, kind) | (kind, Kind::Removed) => kind == Kind::Removed,
        (Kind::Counted, Kind::Set) | (Kind::Set, Kind::Counted) => {
            [one, other].iter().all(|edit| edit.rise().is_none_or(|rise| rise > 0.0))
        }
        _ => true,
    }
}
