//! A trial with its claim, and the plain questions that every verdict asks of it.

use serde_json::Value;
use wmcp_types::json::plain;
use wmcp_types::text::clip;
use wmcp_types::{Claim, ClaimBasis, Effect, Navigation, Status, Tier};

use crate::check::again::only_times_differ;
use crate::check::evidence::deeds;
use crate::claim::{Reading, own_words, unwrap};
use crate::observer::{Served, is_bookkeeping, overlap};
use crate::trial::Trial;

/// A trial and the claim read from its reply.
#[derive(Debug, Clone)]
pub(crate) struct Outcome {
    pub trial: Trial,
    pub reading: Reading,
}

impl Outcome {
    pub fn is_refusal(&self) -> bool {
        self.reading.claim == Claim::Refusal
    }

    /// Prose can read like a refusal and be none, as a game's lines do. It is taken for one unless there was no
    /// input to refuse and the page shows a deed.
    pub fn is_sure_refusal(&self) -> bool {
        let is_doubtful = self.reading.basis == ClaimBasis::Prose
            && self.trial.input.as_object().is_some_and(|fields| fields.is_empty())
            && !deeds(self.acts(), self).is_empty();
        self.is_refusal() && !is_doubtful
    }

    pub fn held_back(&self) -> Option<&str> {
        self.trial.observation.held_back.as_deref()
    }

    /// It claims success, or is unclear and acted.
    pub fn is_accepted(&self) -> bool {
        self.held_back().is_none()
            && (self.reading.claim == Claim::Success
                || (self.reading.claim == Claim::Unclear && self.acted()))
    }

    /// Refused, and the page looks as it did.
    pub fn is_quiet_refusal(&self) -> bool {
        let undisturbed =
            self.trial.effects().iter().all(|effect| {
                effect.tier == Tier::Announced || (effect.tier == Tier::Sent && !effect.is_act())
            });
        self.is_refusal()
            && undisturbed
            && self.trial.observation.gaps.is_empty()
            && self.trial.reply.navigation.is_none()
            && self.trial.submitted.is_none()
    }

    /// Whether other valid inputs would fare no differently.
    pub fn ends_search(&self) -> bool {
        let reply = &self.trial.reply;
        self.held_back().is_some()
            || self.asked_a_person()
            || reply.dropped_bytes.is_some()
            || matches!(reply.status, Status::Timeout | Status::Crashed)
    }

    pub fn reached_server(&self) -> bool {
        self.acts().any(|effect| effect.tier == Tier::Sent)
    }

    pub fn wrote(&self) -> bool {
        self.acts().any(|effect| effect.tier != Tier::Shown)
    }

    /// The reply out of its wrappers.
    pub fn reply_parts(&self) -> Vec<Value> {
        let reply = &self.trial.reply;
        unwrap(&reply.error.clone().map_or_else(|| reply.output.clone(), Value::String)).parts
    }

    pub fn asked_a_person(&self) -> bool {
        self.trial.reply.status == Status::AwaitingUser
            || self.trial.reply.dialogs.iter().any(|dialog| dialog.declined())
    }

    /// The effects that show an act. Analytics show none, nor does a refreshed clock or the reply's own text put on the page.
    pub fn acts(&self) -> impl Iterator<Item = &Effect> {
        let said = self.trial.reply.text();
        let repeats_reply = move |effect: &Effect| {
            effect.tier == Tier::Shown
                && effect.after.as_str().is_some_and(|text| {
                    text.len() > 8 && said.contains(text) && !own_words(text, &self.trial.input).is_empty()
                })
        };
        let is_clock =
            |effect: &Effect| effect.tier == Tier::Shown && !effect.holds_input && only_times_differ(effect);
        let tracks = |effect: &Effect| effect.tier == Tier::Stored && is_bookkeeping(&effect.place, false);
        self.trial.effects().iter().filter(move |effect| {
            effect.is_act() && !tracks(effect) && !repeats_reply(effect) && !is_clock(effect)
        })
    }

    /// A call that did not end, or whose write the server turned down, has not acted whatever the page shows.
    pub fn acted(&self) -> bool {
        let ended = matches!(self.trial.reply.status, Status::Completed | Status::Navigated)
            || self.trial.reply.unanswered;
        let turned_down = self.trial.effects().iter().any(|effect| effect.write && !effect.is_act());
        let lost = self.trial.reply.navigation.as_ref().is_some_and(Navigation::has_failed);
        ended && !turned_down && !lost && !self.asked_a_person() && self.acts().next().is_some()
    }

    /// After a refusal, a stored change counts only if it holds the input or touches what the control writes.
    pub fn silent_effect(&self, control: &Outcome) -> Option<&Effect> {
        let control_holds_input =
            control.acts().any(|effect| effect.tier != Tier::Shown && effect.holds_input);
        let touches = |effect: &Effect| {
            control.is_accepted()
                && control.acts().any(|own| own.tier == Tier::Stored && overlap(&own.place, &effect.place))
        };
        // A counter of calls rises with accepted ones too.
        let counts_calls = |effect: &Effect| {
            let number =
                |value: &Value| if value.is_null() { Some(0.0) } else { plain(value).parse::<f64>().ok() };
            control_holds_input
                && number(&effect.before)
                    .zip(number(&effect.after))
                    .is_some_and(|(before, after)| after == before + 1.0)
        };
        let mut stored = self.acts().filter(|effect| effect.tier == Tier::Stored);
        stored.find(|effect| {
            effect.holds_input
                || (touches(effect) && !is_bookkeeping(&effect.place, true) && !counts_calls(effect))
        })
    }

    /// A request that failed where the control's were answered.
    pub fn server_failure(&self, control: &Outcome) -> Option<&Served> {
        let served = &self.trial.observation.served;
        served.iter().find(|request| request.failed_unlike(&control.trial.observation.served))
    }

    /// A write like the control's that the server said it had carried out.
    pub fn confirmed_write(&self, control: &Outcome) -> Option<&String> {
        self.trial
            .observation
            .confirmed
            .iter()
            .find(|place| control.trial.observation.confirmed.contains(place))
    }

    pub fn quoted_reply(&self) -> String {
        clip(self.trial.reply.text().lines().next().unwrap_or_default(), 160)
    }
}
