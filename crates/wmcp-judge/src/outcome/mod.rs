//! A recording once it is read: what the call claims, what it changed, and the questions that every verdict asks.

mod edits;
pub mod intent;
mod kind;
mod result;
mod size;
mod trail;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use wmcp_types::net::without_query;
use wmcp_types::recording::{Observed, Snapshot};
use wmcp_types::text::clip;
use wmcp_types::{Claim, ClaimBasis, Navigation, Reply, Status, Tier, Tool};

pub use self::kind::Kind;
pub use self::result::state_of;
pub use self::size::is_huge;
pub use self::trail::Trail;
use crate::claim::{Convention, Question, Reading, read_claim, unwrapped};
use crate::observer::{
    Call, Change, ComparedStores, Noise, Observation, observe_with_stores, shown_between, too_many_changes,
};
use crate::recording::{NewTool, Recording, Time};
use crate::state::{Edit, Field, Readings, Role, Root, Signs, Source, answered_record, fields, read_back};

/// How much of a reply a reason quotes.
const QUOTED_REPLY: usize = 160;

/// What is known of a site beside the recording.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub noise: &'a Noise,
    pub convention: &'a Convention,
    /// A call of the same tool that it accepted, which helps to read the reply.
    pub accepted: Option<&'a Outcome>,
}

impl Context<'_> {
    pub fn read(&self, tool: &Tool, input: &Value, reply: &Reply) -> Reading {
        let accepted = self.accepted.map(|outcome| (&outcome.input, &outcome.reply));
        read_claim(reply, Question { tool, input, convention: self.convention, accepted })
    }
}

/// The fields without a comment are the [`Recording`]'s.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub tool: Tool,
    pub input: Value,
    /// With the dialogs and the navigation that were observed.
    pub reply: Reply,
    /// What the reply claims.
    pub reading: Reading,
    /// What the page shows of the call.
    pub observation: Observation,
    pub page_errors: Vec<String>,
    pub submitted: Option<Value>,
    /// The page after a navigation, since a retry is then judged by comparing the pages that the calls end on.
    pub landing: Option<Arc<Snapshot>>,
    pub is_still_offered: bool,
    pub new_tools: Vec<NewTool>,
    pub cancelled_in_time: bool,
    pub took: Duration,
    pub ended_at: Time,
    /// One for each change.
    kinds: Vec<Kind>,
    /// What it changed in every source that was read.
    pub edits: Vec<Edit>,
    /// The record with which the server answered its last write that got one.
    pub(crate) answer: Option<Edit>,
    /// The lists that the page itself asked for after its write, if they have the input.
    pub(crate) read_back: Vec<Value>,
    /// All of the state, if the costly sources were read.
    pub(crate) roots: Arc<[Root]>,
    /// The page's memory was read both before and after.
    pub saw_memory: bool,
    /// And all the code that its tools reach was followed.
    pub saw_all_memory: bool,
    /// How its page came to be as it was. The runner sets it.
    pub trail: Trail,
    /// How many characters the output had, if it has been cut.
    pub uncut_length: Option<usize>,
}

impl Outcome {
    pub fn of(recording: Recording, context: Context<'_>) -> Self {
        let call = Call::of(&recording);
        let (mut observation, stores) = observe_with_stores(&recording.observed, call, context.noise);
        let said = recording.reply.text();
        let mut kinds: Vec<Kind> =
            observation.changes.iter().map(|change| Kind::of(change, &said, call)).collect();
        let Recording { tool, input, mut reply, observed, readings, ended_at, .. } = recording;

        let keeps_roots = readings.is_some();
        let has_stored = observation.changes.iter().any(|change| change.tier == Tier::Stored);
        let mut roots =
            stores.filter(|_| keeps_roots || has_stored).map_or(Vec::new(), ComparedStores::roots);
        let [before, after] = readings.map(|readings| *readings).unwrap_or_default();
        let memories = before.memory.as_ref().zip(after.memory.as_ref());
        let saw_memory = memories.is_some_and(|(before, after)| before.document == after.document);
        observation.gaps.extend(unread_memory(&before, &after).filter(|_| keeps_roots));
        let saw_all_memory = saw_memory && after.memory.as_ref().is_some_and(|memory| !memory.is_partial);
        let unread_address = before.unread_addresses.iter().chain(&after.unread_addresses).next().cloned();
        roots.extend(before.until(after, &input));
        let partial = roots.iter().filter(|root| root.is_partial);
        observation.gaps.extend(partial.map(|root| too_many_changes(without_query(&root.name))));
        let fields = fields(&input);
        let edits =
            edits::edits_of(&signs(&tool, &input, &fields, &reply, &roots, ended_at), &mut observation);

        let answer = observed.requests.iter().rev().find_map(|request| answered_record(request, &fields));
        let blind_spots = edits::blind_spots(&edits, &observation, unread_address);
        observation.blind_spots.extend(blind_spots);

        let has_moved = has_moved(&observed);
        reply.dialogs = observed.dialogs;
        reply.navigation = observed.navigation;
        let reading = context.read(&tool, &input, &reply);
        if reading.claim == Claim::Refusal || wmcp_schema::verbs::may_only_read(&tool) {
            Kind::excuse_files(&mut kinds, &observation.changes);
        }
        Self {
            kinds,
            edits,
            answer,
            read_back: read_back(&observed.requests, &fields),
            saw_memory,
            saw_all_memory,
            trail: Trail::default(),
            uncut_length: recording.uncut_length,
            roots: if keeps_roots { roots.into() } else { Arc::default() },
            reading,
            page_errors: observed.page_errors,
            submitted: observed.submitted,
            landing: observed.after.filter(|_| has_moved).map(|page| Arc::new(without_storage(page))),
            is_still_offered: recording.is_still_offered,
            new_tools: recording.new_tools,
            cancelled_in_time: recording.cancelled_in_time,
            took: recording.took,
            tool,
            input,
            reply,
            observation,
            ended_at,
        }
    }

    pub fn changes(&self) -> &[Change] {
        &self.observation.changes
    }

    pub fn classified(&self) -> impl Iterator<Item = (&Change, Kind)> {
        self.changes().iter().zip(self.kinds.iter().copied())
    }

    /// The changes that are the call's work, as far as each shows by itself.
    pub fn acts(&self) -> impl Iterator<Item = &Change> {
        self.classified().filter(|(_, kind)| *kind == Kind::Act).map(|(change, _)| change)
    }

    /// The changes in a database of files, which may or may not be its work.
    pub fn unread_writes(&self) -> impl Iterator<Item = &Change> {
        self.classified().filter(|(_, kind)| *kind == Kind::Housekeeping).map(|(change, _)| change)
    }

    /// The edits that look like the app's state, before any trial has told more.
    pub fn state_changes(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.role >= Role::Likely)
    }

    /// After a navigation, what a second call shows is compared with the page that the first ended on.
    pub fn following(mut self, first: &Self, noise: &Noise) -> Self {
        if let (Some(first_page), Some(second_page)) = (&first.landing, &self.landing) {
            let changes = shown_between(first_page, second_page, &self.input, noise);
            let fields = fields(&self.input);
            let signs = signs(&self.tool, &self.input, &fields, &self.reply, &[], self.ended_at);
            self.edits.retain(|edit| edit.source != Source::Screen);
            self.edits.extend(edits::edits_on_screen(&signs, &changes));
        }
        // A line that read like a log the first time is no news the second, and no more like state for that.
        for edit in &mut self.edits {
            let earlier =
                first.edits.iter().filter(|earlier| earlier.is_at(edit) && earlier.kind() == edit.kind());
            edit.role = edit.role.min(earlier.map(|earlier| earlier.role).max().unwrap_or(Role::State));
        }
        self
    }

    /// What the server and the readers gave after it.
    pub fn last_readings(&self) -> Readings {
        let of = |source| {
            let roots = self.roots.iter().filter(|root| root.source == source);
            roots.filter_map(|root| Some((root.name.clone(), root.whole_after()?))).collect()
        };
        Readings { readers: of(Source::Reader), server: of(Source::Server), ..Readings::default() }
    }

    /// What could not be seen, or not in full.
    pub fn unobserved(&self) -> impl Iterator<Item = &String> {
        self.observation.gaps.iter().chain(&self.observation.blind_spots)
    }

    /// The requests that carry the input, whatever became of them.
    pub fn writes(&self) -> impl Iterator<Item = &Change> {
        self.changes().iter().filter(|change| change.write)
    }

    /// The one definition of "acted". A call that did not end, or whose write the server turned down,
    /// has not acted whatever the page shows.
    pub fn acted(&self) -> bool {
        let ended =
            matches!(self.reply.status, Status::Completed | Status::Navigated) || self.reply.unanswered;
        let turned_down = self.classified().any(|(change, kind)| change.write && kind != Kind::Act);
        let lost = self.reply.navigation.as_ref().is_some_and(Navigation::has_failed);
        ended && !turned_down && !lost && !self.asked_a_person() && self.acts().next().is_some()
    }

    pub fn has_lasting_change(&self) -> bool {
        self.kinds.iter().any(|kind| kind.lasts())
    }

    pub fn reached_server(&self) -> bool {
        self.acts().any(|change| change.tier == Tier::Sent)
    }

    pub fn wrote(&self) -> bool {
        self.acts().any(|change| change.tier != Tier::Shown)
    }

    /// It claims success, or is unclear and acted.
    pub fn is_accepted(&self) -> bool {
        let claim = self.reading.claim;
        !self.was_held_back() && (claim == Claim::Success || (claim == Claim::Unclear && self.acted()))
    }

    /// It ended, and was not refused.
    pub fn passed(&self) -> bool {
        matches!(self.reply.status, Status::Completed | Status::Navigated) && !self.is_refusal()
    }

    pub fn is_refusal(&self) -> bool {
        self.reading.claim == Claim::Refusal
    }

    /// Prose can read like a refusal and be none, as a game's lines do. It is taken for one unless there was no
    /// input to refuse and the page's state changed.
    pub fn is_sure_refusal(&self) -> bool {
        let is_doubtful = || {
            self.reading.basis == ClaimBasis::Prose
                && self.input.as_object().is_some_and(|fields| fields.is_empty())
                && self.state_changes().next().is_some()
        };
        self.is_refusal() && !is_doubtful()
    }

    /// Refused, and the page looks as it did.
    pub fn is_quiet_refusal(&self) -> bool {
        self.is_refusal()
            && self.kinds.iter().all(|kind| matches!(kind, Kind::Announcement | Kind::Request))
            && self.observation.gaps.is_empty()
            && self.reply.navigation.is_none()
            && self.submitted.is_none()
    }

    /// Refused with nothing kept, though the page may tell of it in a log or an error message.
    pub fn is_harmless_refusal(&self) -> bool {
        self.is_refusal()
            && !self.acts().any(|change| {
                change.tier == Tier::Sent || (change.tier == Tier::Stored && change.holds_input)
            })
            && self.observation.gaps.is_empty()
            && self.landing.is_none()
            && self.is_still_offered
    }

    /// A quiet refusal that did not even announce itself.
    pub fn left_no_trace(&self) -> bool {
        self.is_quiet_refusal()
            && self.is_still_offered
            && self.changes().is_empty()
            && self.observation.unseen_act.is_none()
            && self.page_errors.is_empty()
    }

    /// The consent rules stopped a request that it may depend on.
    pub fn was_held_back(&self) -> bool {
        self.observation.held_back.is_some()
    }

    pub fn asked_a_person(&self) -> bool {
        self.reply.status == Status::AwaitingUser || self.reply.dialogs.iter().any(|dialog| dialog.declined())
    }

    /// Whether other valid inputs would fare no differently.
    pub fn ends_search(&self) -> bool {
        self.was_held_back()
            || self.asked_a_person()
            || self.reply.dropped_bytes.is_some()
            || matches!(self.reply.status, Status::Timeout | Status::Crashed)
    }

    /// The reply out of its wrappers.
    pub fn reply_parts(&self) -> Vec<Value> {
        parts_of(&self.reply)
    }

    pub(crate) fn quoted_reply(&self) -> String {
        clip(self.reply.text().lines().next().unwrap_or_default(), QUOTED_REPLY)
    }
}

fn unread_memory(before: &Readings, after: &Readings) -> Option<String> {
    match (&before.memory, &after.memory) {
        (Some(_), Some(memory)) => {
            memory.too_large.first().map(|name| format!("the variable {name} is too large to be read"))
        }
        _ => Some("the page's memory could not be read".into()),
    }
}

fn parts_of(reply: &Reply) -> Vec<Value> {
    match &reply.error {
        Some(error) => unwrapped(&error.as_str().into()),
        None => unwrapped(&reply.output),
    }
}

fn signs<'a>(
    tool: &'a Tool,
    input: &'a Value,
    fields: &'a [Field],
    reply: &Reply,
    roots: &'a [Root],
    ended_at: Time,
) -> Signs<'a> {
    Signs {
        tool: &tool.name,
        input,
        fields,
        reply: reply.text(),
        parts: parts_of(reply),
        roots,
        ended_at,
        texts: Default::default(),
    }
}

fn without_storage(mut page: Snapshot) -> Snapshot {
    for frame in &mut page.frames {
        frame.storage.clear();
        frame.databases = None;
    }
    page
}

fn has_moved(observed: &Observed) -> bool {
    let after = observed.after.as_ref().and_then(|after| after.frames.first());
    let main_frames = observed.before.frames.first().zip(after);
    observed.navigation.is_some() || main_frames.is_some_and(|(before, after)| before.url != after.url)
}
