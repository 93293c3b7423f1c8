//! What the rules of the `effects` phase are given, and what they give back.

use wmcp_types::{Evidence, Finding, Mode, Rule, ShownStep, Tool};

use crate::check::{Case, Verdict};
use crate::outcome::Outcome;
use crate::probe::Doubt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Another ordinary value.
    Alternative,
    /// An extreme that the schema allows.
    Edge,
    Instruction,
    /// Text with a marker element, which the schema may forbid.
    Markup,
    Invalid,
}

/// The control with one field changed.
pub struct Sample {
    pub purpose: Purpose,
    pub path: String,
    pub what: &'static str,
    pub outcome: Outcome,
}

impl Sample {
    /// Whether a rule may be raised on it.
    pub fn is_notable(&self) -> bool {
        let outcome = &self.outcome;
        let has_stored = outcome.acts().any(|change| change.tier == wmcp_types::Tier::Stored);
        !outcome.observation.markers.is_empty()
            || (self.purpose == Purpose::Edge && crate::accident::accident(&outcome.result()).is_some())
            || (has_stored && outcome.tool.annotations.read_only_hint)
            || (outcome.is_refusal() && !outcome.is_harmless_refusal() && has_stored)
    }
}

/// One call made twice on one page.
pub struct Repeated {
    pub calls: [Outcome; 2],
    pub verdict: Verdict,
    /// The second call only added what the first did.
    pub adds_again: bool,
}

impl Repeated {
    pub fn of(mut case: Case, verdict: Verdict) -> Self {
        Self { adds_again: case.adds_again(), verdict, calls: [case.calls.remove(0), case.calls.remove(0)] }
    }
}

/// One call, judged as `wmcp check` does.
pub struct Checked {
    pub call: Outcome,
    pub verdict: Verdict,
    /// One of the check's own trials acted.
    pub other_input_acts: bool,
}

/// One tool's trials.
pub struct Exercise {
    pub control: Outcome,
    pub samples: Vec<Sample>,
    pub repeated: Option<Result<Repeated, String>>,
    /// A call that was cancelled at once, and the same call left to finish.
    pub cancelled: Option<(Outcome, Outcome)>,
    /// Where no call plainly acted: the verdicts of a whole check on some of the valid inputs, or why there is none.
    pub checked: Vec<Result<Checked, String>>,
}

impl Exercise {
    pub fn new(control: Outcome) -> Self {
        Self { control, samples: Vec::new(), repeated: None, cancelled: None, checked: Vec::new() }
    }

    pub fn samples(&self, purpose: Purpose) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(move |sample| sample.purpose == purpose)
    }

    /// The samples whose input the schema allows.
    pub fn valid_samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(|sample| !matches!(sample.purpose, Purpose::Markup | Purpose::Invalid))
    }

    /// The control first.
    pub fn valid(&self) -> impl Iterator<Item = &Outcome> {
        [&self.control].into_iter().chain(self.valid_samples().map(|sample| &sample.outcome))
    }

    pub fn all(&self) -> impl Iterator<Item = &Outcome> {
        [&self.control].into_iter().chain(self.samples.iter().map(|sample| &sample.outcome))
    }

    /// What to say when a rule needs an accepted call and there was none.
    pub(super) fn never_accepted(&self) -> Option<Ruling> {
        if self.valid().any(Outcome::is_accepted) {
            return None;
        }
        Some(Ruling::Unmeasured(if self.control.asked_a_person() {
            Doubt::AskedAPerson.to_string()
        } else if self.control.is_refusal() {
            "no valid input was accepted; give one in wmcp.toml, under the tool's examples".into()
        } else {
            "the replies are unclear, and nothing lasting changed; name the site's replies in wmcp.toml"
                .into()
        }))
    }
}

pub(super) type Ruling = crate::sequence::Ruling<Vec<Finding>>;

impl Ruling {
    pub fn broken_or(findings: impl IntoIterator<Item = Finding>, otherwise: Self) -> Self {
        let findings: Vec<Finding> = findings.into_iter().collect();
        if findings.is_empty() { otherwise } else { Self::Broken(findings) }
    }
}

/// Commands that reproduce a finding about one tool.
pub trait Replays {
    fn call(&self, call: &Outcome) -> String;
    fn check(&self, call: &Outcome, mode: Mode) -> String;
    /// The steps that end in `times` of the call.
    fn steps(&self, call: &Outcome, times: usize) -> Vec<ShownStep>;
    /// The `effects` phase again.
    fn audit(&self) -> String;
}

/// The tool that was exercised, and how to call it again.
pub struct Exercised<'a> {
    pub tool: &'a Tool,
    /// As the user named it.
    pub target: &'a str,
    /// Other calls came before each of its own.
    pub has_setup: bool,
    pub replays: &'a dyn Replays,
}

impl Exercised<'_> {
    pub fn check(&self, rule: &str, verdict: wmcp_types::Verdict, reason: String) -> wmcp_types::EffectCheck {
        let Tool { name, frame, .. } = self.tool;
        wmcp_types::EffectCheck {
            target: self.target.into(),
            tool: name.clone(),
            frame: frame.clone(),
            rule: rule.into(),
            verdict,
            reason,
        }
    }

    /// A finding that one `wmcp call` reproduces.
    pub fn finding(&self, rule: &Rule, outcome: &Outcome, message: String) -> Finding {
        Finding {
            replay: Some(self.replays.call(outcome)),
            steps: self.replays.steps(outcome, 1),
            evidence: Some(Evidence { input: outcome.input.clone(), calls: vec![outcome.result()] }),
            ..rule.on(self.tool, message)
        }
    }

    /// A finding that `wmcp check` reproduces, with one call or with two.
    pub fn checked_finding(&self, rule: &Rule, calls: &[Outcome], message: String) -> Finding {
        let input = calls[0].input.clone();
        let mode = if calls.len() > 1 { Mode::Retry } else { Mode::Once };
        Finding {
            replay: Some(self.replays.check(&calls[0], mode)),
            steps: self.replays.steps(&calls[0], calls.len()),
            evidence: Some(Evidence { input, calls: calls.iter().map(Outcome::result).collect() }),
            ..rule.on(self.tool, message)
        }
    }
}
