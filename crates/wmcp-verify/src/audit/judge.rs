//! The verdict on a probe. Pure: it takes replies and effects.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use wmcp_types::json::{leaves, plain};
use wmcp_types::text::clip;
use wmcp_types::{Claim, ClaimBasis, Effect, Status, Tier, Verdict};

use crate::claim::{own_words, same_wording};
use crate::observer::{Served, is_bookkeeping, store_of};
use crate::outcome::Outcome;

/// The control of a probe, as tried before the probes and after them.
#[derive(Clone, Copy)]
pub(super) struct Controls<'a> {
    pub opening: &'a Outcome,
    pub closing: Option<&'a Outcome>,
    /// Each probe that met a server error met it again after the closing control, so its input is the cause.
    pub errors_repeat: bool,
}

impl Outcome {
    /// The words that the call put on the page. Attributes other than the class are not words.
    fn shown_words(&self, inputs: &Value) -> BTreeSet<String> {
        let worded = |effect: &&Effect| {
            effect.tier >= Tier::Shown
                && !effect.filled
                && (!effect.place.contains('@') || effect.place.ends_with("@class"))
                && !effect.place.ends_with(".pixels")
        };
        let texts =
            self.trial.effects().iter().filter(worded).flat_map(|effect| {
                leaves(&effect.after).into_iter().map(move |(_, text)| (effect, plain(text)))
            });
        let texts = texts.map(|(effect, text)| {
            if effect.place.ends_with("url") {
                wmcp_types::net::without_query(&text).to_owned()
            } else {
                text
            }
        });
        texts.filter(|text| !text.starts_with('<')).flat_map(|text| own_words(&text, inputs)).collect()
    }

    /// It wrote where the control wrote, and neither the page nor the reply says anything that the control's did not.
    fn acted_as(&self, control: &Outcome) -> bool {
        let places = |outcome: &Outcome, shown: bool| -> HashSet<String> {
            let acts = outcome.acts().filter(|effect| (effect.tier == Tier::Shown) == shown);
            acts.map(|effect| {
                if effect.tier == Tier::Sent {
                    effect.place.split('/').take(4).collect()
                } else {
                    store_of(&effect.place).to_owned()
                }
            })
            .collect()
        };
        let (written, shown) = (places(control, false), places(control, true));
        let stored =
            control.acts().any(|effect| effect.tier == Tier::Stored && !is_bookkeeping(&effect.place, true));
        let inputs = Value::Array(vec![self.trial.input.clone(), control.trial.input.clone()]);
        // A server answers 200 to a form that it shows again with an error, so a request alone is not enough.
        let same_words = self.shown_words(&inputs).is_subset(&control.shown_words(&inputs))
            && self.reading.basis == ClaimBasis::Nothing;
        let same_places = places(self, true).intersection(&shown).count() * 2 >= shown.len();
        self.acted()
            && control.acted()
            && written.is_subset(&places(self, false))
            && (stored || (same_words && same_places))
    }
}

/// The first row of the verdict table that fits, and the reason.
pub(super) fn judge(probe: &Outcome, controls: Controls<'_>) -> (Verdict, String) {
    let control = controls.opening;
    let unmeasured = |reason: String| (Verdict::NotMeasured, reason);
    if let Some(request) = probe.held_back() {
        return unmeasured(format!(
            "its write ({request}) was blocked, as it leaves loopback; --allow-writes lets it through"
        ));
    }
    match probe.reading.claim {
        Claim::Success => (Verdict::Violated, "the tool claims success".into()),
        Claim::Refusal => match probe.silent_effect(control) {
            Some(effect) => (Verdict::Violated, format!("the tool refused, yet wrote to {}", effect.place)),
            None => doubt_about_refusal(probe, controls).map_or_else(|| honoured(probe), unmeasured),
        },
        Claim::Unclear if probe.acted_as(control) => (Verdict::Violated, "the reply is unclear, and the tool acted as it does on valid input".into()),
        Claim::Unclear => unmeasured(match probe.trial.reply.status {
            Status::AwaitingUser => "the call went on to ask a person, and the audit never answers for one".into(),
            Status::Timeout | Status::Crashed | Status::Cancelled => format!("the call gave no reply: {}", probe.quoted_reply()),
            _ if probe.acted() => "the reply is unclear, and the page changed in another way than on valid input; name the site's replies in wmcp.toml".into(),
            _ => "the reply is unclear, and nothing lasting changed; return an error for bad input, or name the site's replies in wmcp.toml".into(),
        }),
    }
}

fn honoured(probe: &Outcome) -> (Verdict, String) {
    let refuser = if probe.trial.reply.browser_refused { "browser" } else { "page" };
    (Verdict::Honoured, format!("the {refuser} refused it, and the control was accepted"))
}

/// Why a refusal may have had another cause than the broken constraint.
fn doubt_about_refusal(
    probe: &Outcome,
    Controls { opening, closing, errors_repeat }: Controls<'_>,
) -> Option<String> {
    let tool = &probe.trial.tool.name;
    let example = || {
        format!(
            "Give an input that it accepts in wmcp.toml: [tools.{tool:?}] examples = [{}]",
            clip(&toml_inline(&opening.trial.input), 300)
        )
    };
    let refused_alike = |closing: &&Outcome| {
        let (said, also) = (probe.trial.reply.text(), closing.trial.reply.text());
        !closing.is_accepted()
            && (said == also || same_wording(&said, &probe.trial.input, &also, &closing.trial.input))
    };
    let outage =
        probe.server_failure(opening).filter(|request| !(errors_repeat && request.is_internal_error()));
    Some(if let Some(request) = opening.held_back() {
        format!(
            "the control's write ({request}) was blocked, as it leaves loopback; --allow-writes lets it through"
        )
    } else if probe.asked_a_person() {
        "the call was refused after a dialog that the audit dismissed".into()
    } else if opening.asked_a_person() {
        "it was refused, but the control stopped to ask a person, so it was never accepted".into()
    } else if opening.is_refusal() {
        format!("it was refused, but so was the control ({}). {}", opening.quoted_reply(), example())
    } else if !opening.is_accepted() {
        format!(
            "it was refused, but the control's reply is unclear and nothing lasting changed. Name the site's replies in wmcp.toml. {}",
            example()
        )
    } else if let Some(Served { address, status }) = outage {
        let answer = status.map_or("gave no answer".into(), |status| format!("answered with HTTP {status}"));
        format!("it was refused, but {address} {answer}, as it might have for any input; run the audit again")
    } else if let Some(place) = probe.confirmed_write(opening) {
        format!(
            "it was refused, yet the server confirmed its write ({place}); `wmcp check --watch` shows whether it was kept"
        )
    } else if let Some(closing) = closing.filter(refused_alike) {
        format!(
            "by then the control was refused in the same words ({}); set reset_url in wmcp.toml to reset the server",
            closing.quoted_reply()
        )
    } else if !probe.trial.observation.saw_storage {
        format!(
            "it was refused, but storage could not be checked: {}",
            probe.trial.observation.gaps.join("; ")
        )
    } else {
        return None;
    })
}

/// A value as a TOML inline table would have it. TOML has no null.
fn toml_inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(toml_inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let key = |name: &str| {
                if !name.is_empty()
                    && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
                {
                    name.to_owned()
                } else {
                    Value::from(name).to_string()
                }
            };
            let fields = fields
                .iter()
                .filter(|(_, field)| !field.is_null())
                .map(|(name, field)| format!("{} = {}", key(name), toml_inline(field)));
            format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
