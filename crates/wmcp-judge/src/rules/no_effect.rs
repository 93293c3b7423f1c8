use wmcp_types::text::counted;
use wmcp_types::{ClaimBasis, Code, Rule, Severity};

use super::exercise::{Checked, Exercise, Exercised, Repeated, Ruling};
use crate::check::{Doubt, Verdict, once};
use crate::outcome::{Outcome, intent};
use crate::state::Role;

pub(super) static RULE: Rule = Rule {
    id: "no-effect",
    severity: Severity::Warning,
    summary: "A tool that is not marked read-only claims success, and no valid input changed anything.",
    why: "The agent tells the person that it is done. If the state is held only in memory, the person cannot see that it is.",
    fix: "Reply with success only after the change is made and shown. If the tool only reads, set `readOnlyHint`.",
    bad: r#"execute() { /* TODO */ return "Saved"; }"#,
    good: "execute(note) { await save(note); render(); return { ok: true }; }",
};

pub(super) fn judge(exercised: &Exercised<'_>, exercise: &Exercise) -> Ruling {
    if let Some(ruling) = exercise.never_accepted() {
        return ruling;
    }
    let accepted: Vec<&Outcome> = exercise.valid().filter(|outcome| outcome.is_accepted()).collect();
    if let Some(verdict) = accepted.iter().find_map(|outcome| plain_act(outcome)) {
        return Ruling::Holds(verdict.reason());
    }
    if let Some(repeated) = exercise.acting_repeat() {
        return Ruling::Holds(repeated.verdict.reason());
    }
    let checked: Vec<&Checked> = exercise.checked.iter().flatten().collect();
    let has_acted =
        |checked: &&&Checked| matches!(checked.verdict.code(), Code::EffectConfirmed | Code::WrongEffect);
    if let Some(checked) = checked.iter().find(has_acted) {
        return Ruling::Holds(checked.verdict.reason());
    }
    if checked.iter().any(|checked| checked.other_input_acts) {
        return Ruling::Holds("it acts on another input".into());
    }
    if gives_only_data(accepted[0]) {
        return Ruling::Moot;
    }
    if let Some(Err(reason)) = exercise.checked.iter().find(|checked| checked.is_err()) {
        return Ruling::Unmeasured(reason.clone());
    }
    let is_idle = |verdict: &Verdict| {
        verdict.code() == Code::FalseSuccess || verdict.doubt() == Some(&Doubt::AlreadyHeld)
    };
    if let Some(doubt) = checked.iter().find(|checked| !is_idle(&checked.verdict)) {
        return Ruling::Unmeasured(doubt.verdict.reason_in_audit());
    }
    if let Some(act) = accepted.iter().find_map(|call| call.observation.unseen_act.as_ref()) {
        return Ruling::Unmeasured(format!("for one input it {act}, and what came of that cannot be read"));
    }
    // The page may have been set to one of the inputs already, but not to two.
    let proven = checked.iter().position(|checked| checked.verdict.code() == Code::FalseSuccess).unwrap_or(1);
    let Some(Checked { call, verdict, .. }) = checked.get(proven) else {
        return Ruling::Unmeasured(
            checked.first().map_or(Doubt::FirstIdle.to_string(), |only| only.verdict.reason_in_audit()),
        );
    };
    let message = if call.writes().next().is_some() {
        verdict.reason()
    } else if intent::removes(exercised.tool) && !exercised.has_setup {
        let reason =
            "nothing changed, but there may have been nothing to remove; give the tool a setup in wmcp.toml";
        return Ruling::Unmeasured(reason.into());
    } else {
        let read = accepted.iter().filter(|call| call.observation.blind_spots.is_empty()).count().max(1);
        format!("it claims success, and nothing changed for {}", counted(read, "valid input"))
    };
    Ruling::Broken(vec![exercised.checked_finding(&RULE, std::slice::from_ref(call), message)])
}

/// The verdict, if what the call did needs no further trial to be taken for an act.
fn plain_act(call: &Outcome) -> Option<Verdict> {
    let is_plain = call.reached_server() || call.state_changes().any(|edit| edit.role == Role::State);
    is_plain
        .then(|| once(call))
        .filter(|verdict| matches!(verdict.code(), Code::EffectConfirmed | Code::WrongEffect))
}

/// A line in a log of calls is no change.
pub fn gives_only_data(call: &Outcome) -> bool {
    (call.reading.basis == ClaimBasis::BareData && call.state_changes().next().is_none() && !call.wrote())
        || wmcp_schema::verbs::only_reads(&call.tool.name)
}

impl Exercise {
    /// The repeat, if its first call was seen to act.
    fn acting_repeat(&self) -> Option<&Repeated> {
        let repeated = self.repeated.as_ref()?.as_ref().ok()?;
        matches!(repeated.verdict.code(), Code::Idempotent | Code::DuplicateEffect | Code::WrongEffect)
            .then_some(repeated)
    }

    /// The accepted calls that a whole check must judge, since none has plainly acted.
    pub fn doubtful_calls(&self) -> Vec<&Outcome> {
        let accepted: Vec<&Outcome> = self.valid().filter(|outcome| outcome.is_accepted()).collect();
        let is_settled = self.acting_repeat().is_some()
            || accepted.iter().any(|call| plain_act(call).is_some())
            || accepted.first().is_some_and(|call| gives_only_data(call));
        if is_settled { Vec::new() } else { accepted }
    }
}
