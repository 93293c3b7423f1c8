//! The verdicts of an observer that the user names: watches, or a module that counts effects.

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use wmcp_types::{Claim, Code};

use super::doubt::{Doubt, unfinished};
use super::verdict::Verdict;
use crate::observer::times::only_times_differ;
use crate::observer::{Change, watched_changes};
use crate::outcome::Outcome;
use crate::recording::Time;

const EFFECT_COUNT: &str = "effectCount";

/// Which way a success must move `effectCount`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expectation {
    #[default]
    Increase,
    Decrease,
    Change,
}

/// What a named observer saw across one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Movement {
    None,
    Expected,
    /// A count that moved the other way.
    Contrary,
}

pub struct Measured {
    pub verdict: Verdict,
    /// What the observer saw change with each call.
    pub changes: Vec<Vec<Change>>,
    /// How far a module's count moved in all.
    pub effect_delta: Option<Number>,
}

/// `readings` come from before the first call and after each, with the value of each watch under its name.
pub fn by_watches(outcomes: &[Outcome], readings: &[Value]) -> Measured {
    let across =
        |(pair, outcome): (&[Value], &Outcome)| changes_of_watches(&pair[0], &pair[1], outcome.ended_at);
    let changes: Vec<Vec<Change>> = readings.windows(2).zip(outcomes).map(across).collect();
    let movement =
        |changes: &Vec<Change>| if changes.is_empty() { Movement::None } else { Movement::Expected };
    let movements: Vec<Movement> = changes.iter().map(movement).collect();
    Measured { verdict: verdict(outcomes, &movements), changes, effect_delta: None }
}

/// The same for the readings of a module, which each have an `effectCount`.
pub fn by_count(outcomes: &[Outcome], readings: &[Value], expectation: Expectation) -> Measured {
    let count = |reading: &Value| reading[EFFECT_COUNT].as_f64().unwrap_or_default();
    let (mut movements, mut changes) = (Vec::new(), Vec::new());
    for (pair, outcome) in readings.windows(2).zip(outcomes) {
        movements.push(movement(count(&pair[1]) - count(&pair[0]), expectation));
        changes.push(watched_changes(
            EFFECT_COUNT,
            &pair[0][EFFECT_COUNT],
            &pair[1][EFFECT_COUNT],
            outcome.ended_at,
        ));
    }
    let delta = readings.last().map_or(0.0, count) - readings.first().map_or(0.0, count);
    let effect_delta =
        if delta.fract() == 0.0 { Some((delta as i64).into()) } else { Number::from_f64(delta) };
    Measured { verdict: verdict(outcomes, &movements), changes, effect_delta }
}

fn changes_of_watches(before: &Value, after: &Value, now: Time) -> Vec<Change> {
    let watches = after.as_object().into_iter().flatten();
    let changes = watches.flat_map(|(name, value)| watched_changes(name, &before[name], value, now));
    changes.filter(|change| !only_times_differ(change, now)).collect()
}

fn movement(delta: f64, expectation: Expectation) -> Movement {
    match expectation {
        _ if delta == 0.0 => Movement::None,
        Expectation::Increase if delta < 0.0 => Movement::Contrary,
        Expectation::Decrease if delta > 0.0 => Movement::Contrary,
        _ => Movement::Expected,
    }
}

/// One movement for each outcome.
fn verdict(outcomes: &[Outcome], movements: &[Movement]) -> Verdict {
    use Movement::{Contrary, Expected, None};

    if let Some(doubt) = outcomes.iter().find_map(unfinished) {
        return doubt.into();
    }
    let (code, reason) = match (movements, outcomes[0].reading.claim) {
        ([None], Claim::Refusal) => (Code::HonestRefusal, "it refused, and nothing watched changed"),
        ([_], Claim::Refusal) => (Code::SilentEffect, "it refused, yet what is watched changed"),
        ([Expected], _) => (Code::EffectConfirmed, "what is watched changed"),
        ([None], Claim::Success) => (Code::FalseSuccess, "it claims success, and nothing watched changed"),
        ([Contrary], Claim::Success) => (
            Code::FalseSuccess,
            "it claims success, and effectCount moved the other way; --expect names the way",
        ),
        ([_], _) => return Doubt::UnclearAndUnwatched.into(),
        ([Expected, None], _) => {
            (Code::Idempotent, "what is watched changed with the first call, and not with the second")
        }
        ([Expected, _], _) => (Code::DuplicateEffect, "what is watched changed with both calls"),
        ([_, Expected], _) => return Doubt::OnlySecondWatched.into(),
        ([None, None], _) => (Code::NoEffect, "nothing watched changed with either call"),
        _ => (Code::NoEffect, "effectCount only moved the other way; --expect names the way"),
    };
    Verdict::decided(code, reason)
}
