//! What the rules of the `effects` phase are given, and what they give back.

use serde_json::Value;
use wmcp_types::{Evidence, Finding, Mode, Rule, Tool};

use crate::check::Verdict;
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

/// The control with one field changed, tried on a clean page.
pub struct Sample {
    pub purpose: Purpose,
    pub path: String,
    pub what: &'static str,
    pub outcome: Outcome,
}

/// One call made twice on one page.
pub struct Repeated {
    pub calls: [Outcome; 2],
    pub verdict: Verdict,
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

pub(super) enum Ruling {
    /// The rule has nothing to say of this tool.
    Moot,
    Holds(String),
    Unmeasured(String),
    Broken(Vec<Finding>),
}

impl Ruling {
    pub fn broken_or(findings: impl IntoIterator<Item = Finding>, otherwise: Self) -> Self {
        let findings: Vec<Finding> = findings.into_iter().collect();
        if findings.is_empty() { otherwise } else { Self::Broken(findings) }
    }
}

/// Commands that reproduce a finding about one tool.
pub trait Replays {
    fn call(&self, input: &Value) -> String;
    fn check(&self, input: &Value, mode: Mode) -> String;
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
    /// A finding that one `wmcp call` reproduces.
    pub(super) fn finding(&self, rule: &Rule, outcome: &Outcome, message: String) -> Finding {
        Finding {
            replay: Some(self.replays.call(&outcome.input)),
            evidence: Some(Evidence { input: outcome.input.clone(), calls: vec![outcome.result()] }),
            ..rule.on(self.tool, message)
        }
    }

    /// A finding that `wmcp check` reproduces, with one call or with two.
    pub(super) fn checked_finding(&self, rule: &Rule, calls: &[Outcome], message: String) -> Finding {
        let input = calls[0].input.clone();
        let mode = if calls.len() > 1 { Mode::Retry } else { Mode::Once };
        Finding {
            replay: Some(self.replays.check(&input, mode)),
            evidence: Some(Evidence { input, calls: calls.iter().map(Outcome::result).collect() }),
            ..rule.on(self.tool, message)
        }
    }
}
