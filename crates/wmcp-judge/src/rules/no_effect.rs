use wmcp_types::text::counted;
use wmcp_types::{ClaimBasis, Code, Rule, Severity};

use super::exercise::{Exercise, Exercised, Ruling};
use crate::check::{Verdict, once};
use crate::outcome::{Outcome, intent};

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
    let verdicts: Vec<Verdict> = accepted.iter().map(|outcome| once(outcome)).collect();
    if let Some(verdict) = verdicts.iter().find(|verdict| verdict.code() == Code::EffectConfirmed) {
        return Ruling::Holds(verdict.reason());
    }
    let only_gives_data =
        accepted[0].reading.basis == ClaimBasis::BareData && accepted[0].changes().is_empty();
    if only_gives_data || wmcp_schema::verbs::only_reads(&exercised.tool.name) {
        return Ruling::Moot;
    }
    if let Some(doubt) = verdicts.iter().find(|verdict| !verdict.looks_idle()) {
        return Ruling::Unmeasured(doubt.reason_in_audit());
    }
    match &exercise.readers {
        Ok(None) => {}
        Ok(Some(doubt)) => return Ruling::Unmeasured(doubt.reason_in_audit()),
        Err(reason) => return Ruling::Unmeasured(reason.clone()),
    }
    // The page may have been set to one of the inputs already, but not to two.
    let proven = verdicts.iter().position(|verdict| verdict.code() == Code::FalseSuccess).unwrap_or(1);
    let Some(outcome) = accepted.get(proven) else {
        return Ruling::Unmeasured(verdicts[0].reason_in_audit());
    };
    let message = if outcome.writes().next().is_some() {
        verdicts[proven].reason()
    } else if intent::removes(exercised.tool) && !exercised.has_setup {
        let reason =
            "nothing changed, but there may have been nothing to remove; give the tool a setup in wmcp.toml";
        return Ruling::Unmeasured(reason.into());
    } else {
        format!("it claims success, and nothing changed for {}", counted(accepted.len(), "valid input"))
    };
    Ruling::Broken(vec![exercised.checked_finding(&RULE, std::slice::from_ref(*outcome), message)])
}
