//! Turns a recording into effects. It is given the input, and never the reply.

mod input;
mod noise;
mod sent;
mod served;
mod shown;
mod stored;
mod times;

use serde_json::Value;
use wmcp_browser::{Observed, Request, Snapshot};
use wmcp_types::{Effect, Tier};

use self::input::InputValues;
pub use self::noise::IgnoredNoise;
pub(crate) use self::noise::Noise;
pub(crate) use self::served::Served;
pub(crate) use self::stored::{is_bookkeeping, overlap, store_of, watched_changes};
pub(crate) use self::times::time_moved;

/// What the observer makes of one call.
#[derive(Debug, Clone, Default)]
pub(crate) struct Observation {
    /// Strongest tier first.
    pub effects: Vec<Effect>,
    /// What could not be seen.
    pub gaps: Vec<String>,
    /// Storage was read both before and after, so having no `stored` effect means something.
    pub saw_storage: bool,
    /// A request that the consent rules stopped and that the outcome may depend on.
    pub held_back: Option<String>,
    pub served: Vec<Served>,
    /// The places of the writes that a server said it had carried out.
    pub confirmed: Vec<String>,
    /// The page had all of the input's values before the call, so there may have been nothing to change.
    pub already_held: bool,
    /// The call put the input's text into an element that nobody can see.
    pub hidden_write: bool,
    /// Something that the call did whose result cannot be read, such as "scrolled".
    pub unseen_act: Option<String>,
    /// The `n` attribute of each marker element that the call brought into the page.
    pub markers: Vec<String>,
}

/// `is_form` says that the browser, not the page, puts the input into the form's controls.
pub(crate) fn observe(observed: &Observed, input: &Value, is_form: bool, noise: &Noise) -> Observation {
    let input = InputValues::of(input);
    let sent::Sent { mut effects, held_back, confirmed } = sent::effects(&observed.requests, &input, noise);
    let mut gaps = observed.gaps.clone();
    let mut saw_storage = false;
    if let Some(after) = &observed.after {
        effects.extend(stored::effects(&observed.before, after, &input, noise));
        effects.extend(shown::effects(&observed.before, &observed.glimpses, after, &input, is_form, noise));
        let frames = || observed.before.frames.iter().chain(&after.frames);
        saw_storage = frames().all(|frame| frame.databases.is_some());
        let left_origin = observed
            .before
            .frames
            .first()
            .zip(after.frames.first())
            .is_some_and(|(before, after)| before.origin != after.origin);
        let limits = [
            (!saw_storage, "IndexedDB was locked and could not be read"),
            (left_origin, "the page left its origin, whose storage was not read again"),
            (frames().any(|frame| frame.truncated), "the document is too large to be read in full"),
            (
                !observed.before.unread_frames.is_empty() || !after.unread_frames.is_empty(),
                "a frame did not answer and was left out",
            ),
        ];
        gaps.extend(limits.into_iter().filter(|(reached, _)| *reached).map(|(_, gap)| gap.to_owned()));
    }
    let dialogs = observed.dialogs.iter().map(|dialog| {
        Effect::new(
            Tier::Announced,
            format!("{}()", dialog.kind),
            Value::Null,
            dialog.message.as_str().into(),
        )
    });
    effects.extend(dialogs);
    effects.sort_by_key(|effect| effect.tier);
    let frames = || observed.after.iter().flat_map(|after| &after.frames);
    let asked_server = observed.fetched.iter().any(|url| sent::url_carries(url, &input));
    let unseen_act = frames().flat_map(|frame| &frame.unseen_acts).next().cloned();
    Observation {
        effects,
        gaps,
        saw_storage,
        held_back,
        served: Served::all(&observed.asked),
        confirmed,
        already_held: input.all_in(&observed.before),
        hidden_write: frames().flat_map(|frame| &frame.hidden_writes).any(|text| input.in_text(text)),
        unseen_act: unseen_act.or(asked_server.then(|| "sent its input in a GET request".into())),
        markers: frames().flat_map(|frame| frame.markers.clone()).collect(),
    }
}

/// The observer for a page that someone else drives.
#[derive(Debug, Clone, Default)]
pub struct PageObserver(Noise);

impl PageObserver {
    /// `idle` is a recording of the page with no call.
    pub fn new(ignored: IgnoredNoise, idle: &Observed) -> Self {
        let mut noise = Noise::new(ignored);
        noise.learn(idle);
        Self(noise)
    }

    /// The effects, with long values cut, and what could not be seen.
    pub fn effects(&self, observed: &Observed, input: &Value, is_form: bool) -> (Vec<Effect>, Vec<String>) {
        let observation = observe(observed, input, is_form, &self.0);
        (observation.effects.iter().map(crate::trial::abridged).collect(), observation.gaps)
    }
}

/// How what the page shows after a second call differs from what it showed after the first.
pub(crate) fn shown_between(
    first: &Snapshot,
    second: &Snapshot,
    input: &Value,
    noise: &Noise,
) -> Vec<Effect> {
    shown::effects(first, &[], second, &InputValues::of(input), true, noise)
}

/// A test for the request that is a call's own write.
pub(crate) fn write_test(input: Value, noise: Noise) -> impl Fn(&Request) -> bool + Send + Sync + 'static {
    move |request| {
        sent::effects(std::slice::from_ref(request), &InputValues::of(&input), &noise)
            .effects
            .iter()
            .any(|effect| effect.write)
    }
}

/// What only `before` has, and what only `after` has, counting repeats.
fn difference<T, K: std::hash::Hash + Eq>(
    before: Vec<T>,
    after: Vec<T>,
    key: impl Fn(&T) -> K,
) -> (Vec<T>, Vec<T>) {
    let mut surplus = std::collections::HashMap::<K, isize>::new();
    before.iter().for_each(|item| *surplus.entry(key(item)).or_default() += 1);
    after.iter().for_each(|item| *surplus.entry(key(item)).or_default() -= 1);
    let mut only = |items: Vec<T>, sign: isize| {
        // From the end, since rows are mostly appended.
        let mut kept: Vec<T> = items
            .into_iter()
            .rev()
            .filter(|item| {
                surplus
                    .get_mut(&key(item))
                    .filter(|count| **count * sign > 0)
                    .map(|count| *count -= sign)
                    .is_some()
            })
            .collect();
        kept.reverse();
        kept
    };
    (only(before, 1), only(after, -1))
}

/// Null for no value, the value itself for one, and an array for several or for a lone null.
fn folded(values: impl IntoIterator<Item = Value>) -> Value {
    let mut values: Vec<Value> = values.into_iter().collect();
    if values.len() > 1 || values == [Value::Null] {
        Value::Array(values)
    } else {
        values.pop().unwrap_or_default()
    }
}
