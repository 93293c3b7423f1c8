//! The verdict on a probe: a call whose input breaks one constraint of the tool's schema.

mod comparison;
mod doubt;

use wmcp_types::{Claim, Status, Verdict};

pub use self::comparison::server_failure;
use self::comparison::{acted_alike, confirmed_write};
pub(crate) use self::comparison::{silent_effect, unread_write};
pub use self::doubt::Doubt;
use crate::claim::same_wording;
use crate::observer::Place;
use crate::outcome::Outcome;

/// The valid input that a probe was made from, as tried before the probes and after them.
#[derive(Clone, Copy)]
pub struct Controls<'a> {
    pub opening: &'a Outcome,
    pub closing: Option<&'a Outcome>,
    /// Each probe that met a server error met it again after the closing control, so its input is the cause.
    pub errors_repeat: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Judgement {
    ClaimsSuccess,
    RefusedYetWrote(Place),
    ActedAsControl,
    Refused { by_browser: bool },
    Unmeasured(Doubt),
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::ClaimsSuccess | Self::RefusedYetWrote(_) | Self::ActedAsControl => Verdict::Violated,
            Self::Refused { .. } => Verdict::Honoured,
            Self::Unmeasured(_) => Verdict::NotMeasured,
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::ClaimsSuccess => "the tool claims success".into(),
            Self::RefusedYetWrote(place) => format!("the tool refused, yet wrote to {place}"),
            Self::ActedAsControl => {
                "the reply is unclear, and the tool acted as it does on valid input".into()
            }
            Self::Refused { by_browser } => {
                let refuser = if *by_browser { "browser" } else { "page" };
                format!("the {refuser} refused it, and the control was accepted")
            }
            Self::Unmeasured(doubt) => doubt.to_string(),
        }
    }
}

/// The first row of the verdict table that fits.
pub fn judge(probe: &Outcome, controls: Controls<'_>) -> Judgement {
    if let Some(request) = &probe.observation.held_back {
        return Judgement::Unmeasured(Doubt::Blocked(request.clone()));
    }
    match probe.reading.claim {
        Claim::Success => Judgement::ClaimsSuccess,
        Claim::Refusal => judge_refusal(probe, controls),
        Claim::Unclear if acted_alike(probe, controls.opening) => Judgement::ActedAsControl,
        Claim::Unclear => Judgement::Unmeasured(match probe.reply.status {
            Status::AwaitingUser => Doubt::AskedAPerson,
            Status::Timeout | Status::Crashed | Status::Cancelled => Doubt::NoReply(probe.quoted_reply()),
            _ if probe.acted() => Doubt::UnclearAndDifferent,
            _ => Doubt::UnclearAndIdle,
        }),
    }
}

fn judge_refusal(probe: &Outcome, controls: Controls<'_>) -> Judgement {
    if let Some(change) = silent_effect(probe, controls.opening) {
        return Judgement::RefusedYetWrote(change.place.clone());
    }
    match doubt_about_refusal(probe, controls) {
        Some(doubt) => Judgement::Unmeasured(doubt),
        None => Judgement::Refused { by_browser: probe.reply.browser_refused },
    }
}

/// Why a refusal may have had another cause than the broken constraint.
fn doubt_about_refusal(probe: &Outcome, controls: Controls<'_>) -> Option<Doubt> {
    let Controls { opening, closing, errors_repeat } = controls;
    let example = || doubt::example_setting(&probe.tool.name, &opening.input);
    let refused_alike = |closing: &&Outcome| {
        let (said, also) = (probe.reply.text(), closing.reply.text());
        !closing.is_accepted() && (said == also || same_wording(&said, &probe.input, &also, &closing.input))
    };
    let outage =
        server_failure(probe, opening).filter(|request| !(errors_repeat && request.is_internal_error()));
    if let Some(request) = &opening.observation.held_back {
        Some(Doubt::ControlBlocked(request.clone()))
    } else if probe.asked_a_person() {
        Some(Doubt::DialogDismissed)
    } else if opening.asked_a_person() {
        Some(Doubt::ControlAskedAPerson)
    } else if opening.is_refusal() {
        Some(Doubt::ControlRefused { reply: opening.quoted_reply(), example: example() })
    } else if !opening.is_accepted() {
        Some(Doubt::ControlUnclear { example: example() })
    } else if let Some(request) = outage {
        Some(Doubt::ServerFailed(request.clone()))
    } else if let Some(write) = confirmed_write(probe, opening) {
        Some(Doubt::WriteConfirmed(write.clone()))
    } else if let Some(closing) = closing.filter(refused_alike) {
        Some(Doubt::ControlRefusedLater(closing.quoted_reply()))
    } else if !probe.observation.saw_storage {
        Some(Doubt::StorageUnread(probe.observation.gaps.clone()))
    } else {
        unread_write(probe, opening).map(|store| Doubt::FilesChanged(store.to_string()))
    }
}
