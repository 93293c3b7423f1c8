//! Turns what was observed of a page into changes. It is given the input, and never the reply.

mod change;
mod input;
mod learning;
mod noise;
mod place;
mod sent;
mod served;
mod shown;
mod stored;
mod stores;
pub(crate) mod times;

use std::collections::BTreeSet;

use serde_json::Value;
use wmcp_types::recording::{Observed, Request, Snapshot};
use wmcp_types::{Tier, ToolKind};

pub use self::change::Change;
pub(crate) use self::change::{difference, is_bare_element};
use self::input::InputValues;
pub use self::noise::{IgnoredNoise, Noise};
pub use self::place::{Area, Aspect, ElementPlace, Endpoint, Place, Store, StoredPlace};
pub use self::served::Served;
pub(crate) use self::stored::{is_tracking, may_be_bookkeeping, watched_changes};
pub(crate) use self::stores::Compared as ComparedStores;
use crate::recording::{Recording, Time};
use crate::state::shortened_start;

/// What the observer may know of a call.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub input: &'a Value,
    /// The browser, not the page, puts the input into the form's controls.
    pub is_form: bool,
    pub ended_at: Time,
}

impl<'a> Call<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let is_form = recording.tool.kind == ToolKind::Declarative;
        Self { input: &recording.input, is_form, ended_at: recording.ended_at }
    }
}

/// What the observer makes of one call.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    /// Strongest tier first.
    pub changes: Vec<Change>,
    /// What could not be seen.
    pub gaps: Vec<String>,
    /// What was seen, and could not be put down to the call or told in full.
    pub blind_spots: Vec<String>,
    /// Texts that a timer or a frame loop changed which is older than the call, and was quiet before it.
    pub unattributed: Vec<Change>,
    /// Storage was read both before and after, so having no `stored` change means something.
    pub saw_storage: bool,
    /// A request that the consent rules stopped and that the outcome may depend on.
    pub held_back: Option<Endpoint>,
    pub served: Vec<Served>,
    /// The writes that a server said it had carried out.
    pub confirmed: Vec<Endpoint>,
    /// The page had all of the input's values before the call, so there may have been nothing to change.
    pub already_held: bool,
    /// The call put the input's text into an element that nobody can see.
    pub hidden_write: bool,
    /// Something that the call did whose result cannot be read, such as "scrolled".
    pub unseen_act: Option<String>,
    /// The `n` attribute of each marker element that the call brought into the page.
    pub markers: Vec<String>,
}

pub fn observe(observed: &Observed, call: Call<'_>, noise: &Noise) -> Observation {
    observe_with_stores(observed, call, noise).0
}

/// Also gives the stores that it compared, if the page could be read after the call.
pub(crate) fn observe_with_stores(
    observed: &Observed,
    call: Call<'_>,
    noise: &Noise,
) -> (Observation, Option<ComparedStores>) {
    let Observed { before, glimpses, after, .. } = observed;
    let input = InputValues::of(call.input);
    let sent::Sent { mut changes, held_back, confirmed } = sent::changes(&observed.requests, &input, noise);
    let (mut gaps, mut blind_spots) = (observed.gaps.clone(), Vec::new());
    let mut unattributed = Vec::new();
    if observed.requests.iter().any(|request| request.too_large && !request.background && !request.beacon) {
        gaps.push("the body of a request or of its answer could not be read".into());
    }
    let compared = after.as_ref().map(|after| ComparedStores::of(before, after, call.input));
    if let Some((after, compared)) = after.as_ref().zip(compared.as_ref()) {
        changes.extend(stored::changes(compared, [before, after], &input, noise, call.ended_at));
        let partial = compared.partial().iter().filter(|store| !noise.ignores_store(store));
        gaps.extend(partial.map(too_many_changes));
        changes.extend(shown::changes(before, glimpses, after, &input, call.is_form, noise));
        gaps.extend(unread_parts(before, after).map(str::to_owned));
        let unread: BTreeSet<String> =
            before.frames.iter().chain(&after.frames).flat_map(stores::unread_stores).collect();
        gaps.extend(unread.iter().map(|store| format!("indexedDB:{store} has too many records to be read")));
        unattributed = shown::unattributed(before, after, &input, noise);
        blind_spots.extend(unattributed.first().map(|change| {
            format!("an older timer or frame loop changed {}, perhaps for the call", change.place)
        }));
        let is_shortened = |change: &&Change| {
            change.is_text() && change.come().iter().any(|text| shortened_start(text).is_some())
        };
        blind_spots.extend(
            changes
                .iter()
                .find(is_shortened)
                .map(|change| format!("the text of {} is too long to be read in full", change.place)),
        );
    }
    for dialog in &observed.dialogs {
        let place = Place::Dialog(dialog.kind.clone());
        changes.push(Change::new(Tier::Announced, place, Value::Null, dialog.message.as_str().into()));
    }
    changes.sort_by_key(|change| change.tier);

    let frames = || after.iter().flat_map(|after| &after.frames);
    let asked_server = observed.fetched.iter().any(|url| sent::url_carries(url, &input));
    let unseen_act = frames().flat_map(|frame| &frame.unseen_acts).next().cloned();
    let observation = Observation {
        changes,
        gaps,
        blind_spots,
        unattributed,
        saw_storage: after.as_ref().is_some_and(|after| has_all_records(before) && has_all_records(after)),
        held_back,
        served: Served::all(&observed.asked),
        confirmed,
        already_held: input.all_in(before),
        hidden_write: frames().flat_map(|frame| &frame.hidden_writes).any(|text| input.in_text(text)),
        unseen_act: unseen_act.or(asked_server.then(|| "sent its input in a GET request".into())),
        markers: frames().flat_map(|frame| frame.markers.clone()).chain(observed.markers.clone()).collect(),
    };
    (observation, compared)
}

pub(crate) fn too_many_changes(place: impl std::fmt::Display) -> String {
    format!("{place} changed in more places than are compared")
}

fn has_databases(page: &Snapshot) -> bool {
    page.frames.iter().all(|frame| frame.databases.is_some())
}

fn has_all_records(page: &Snapshot) -> bool {
    has_databases(page) && page.frames.iter().flat_map(stores::unread_stores).next().is_none()
}

fn unread_parts(before: &Snapshot, after: &Snapshot) -> impl Iterator<Item = &'static str> {
    let either = |holds: fn(&Snapshot) -> bool| holds(before) || holds(after);
    let main_frames = before.frames.first().zip(after.frames.first());
    let limits = [
        (either(|page| !has_databases(page)), "IndexedDB was locked and could not be read"),
        (
            main_frames.is_some_and(|(before, after)| before.origin != after.origin),
            "the page left its origin, whose storage was not read again",
        ),
        (
            either(|page| page.frames.iter().any(|frame| frame.truncated)),
            "the document is too large to be read in full",
        ),
        (either(|page| !page.unread_frames.is_empty()), "a frame did not answer and was left out"),
    ];
    limits.into_iter().filter(|(reached, _)| *reached).map(|(_, gap)| gap)
}

/// How what the page shows after a second call differs from what it showed after the first.
pub(crate) fn shown_between(
    first: &Snapshot,
    second: &Snapshot,
    input: &Value,
    noise: &Noise,
) -> Vec<Change> {
    shown::changes(first, &[], second, &InputValues::of(input), true, noise)
}

/// Whether a request may be the write of a call with this input, even if it carries none of that.
pub fn is_write(request: &Request, input: &Value, noise: &Noise) -> bool {
    let sent = sent::changes(std::slice::from_ref(request), &InputValues::of(input), noise);
    sent.changes.iter().any(|change| change.write || sent::may_write(request))
}
