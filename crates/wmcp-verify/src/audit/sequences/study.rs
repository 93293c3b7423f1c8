//! What the sequences have shown of one tool.

use serde_json::Value;
use wmcp_judge::outcome::Outcome;
use wmcp_judge::rules::{Exercise, Exercised, false_success, output_breaks_schema, wrong_effect};
use wmcp_judge::sequence::{Landing, Record, Ruling};
use wmcp_schema::Schema;
use wmcp_types::{Code, EffectCheck, Finding, Rule, Severity, Verdict};

use super::Stage;
use super::views::{Topic, View};
use crate::audit::subject::Subject;

#[derive(Default)]
pub(in crate::audit) struct Study {
    /// How many have run.
    pub(super) stages: usize,
    pub(super) topic: Topic,
    /// The readers that show its record, the best first.
    pub(super) views: Vec<View>,
    /// The record in the best view, before the control and after it.
    pub(super) sample: Option<(Option<Record>, Record)>,
    /// The control on a record that exists.
    pub(super) call: Option<Outcome>,
    pub(super) landings: Vec<Landed>,
    pub(super) refuses_unknown_id: bool,
    /// The invariants that it reads for, and that need no more walks.
    pub(super) closed_invariants: Vec<String>,
    rulings: Vec<(&'static Rule, Ruling<()>)>,
    findings: Vec<Finding>,
    output_schema: Option<Option<Schema>>,
    /// The first reply that fails it.
    output_fault: Option<Outcome>,
}

/// A field that was seen to land in the best view.
#[derive(Clone)]
pub(super) struct Landed {
    pub path: String,
    pub landing: Landing,
    /// The smallest input that has the field.
    pub input: Value,
    /// A call whose value landed.
    pub call: Outcome,
}

impl Study {
    pub(super) fn note(&mut self, rule: &'static Rule, ruling: Ruling<()>) {
        self.rulings.push((rule, ruling));
    }

    fn has_ruling(&self, rule: &Rule) -> bool {
        self.rulings.iter().any(|(known, _)| known.id == rule.id)
    }

    /// One for each rule and field.
    pub(super) fn raise(&mut self, finding: Finding) {
        if finding.rule == wmcp_judge::rules::invariant_broken::RULE.id
            || !self.has_finding(&finding.rule, finding.path.as_deref())
        {
            self.findings.push(finding);
        }
    }

    pub(super) fn has_finding(&self, rule: &str, path: Option<&str>) -> bool {
        self.findings.iter().any(|known| known.rule == rule && known.path.as_deref() == path)
    }

    /// Holds the reply to a valid input to the tool's `outputSchema`.
    pub(super) fn check_output(&mut self, subject: &Subject, call: &Outcome) {
        let compile = || Schema::compile(subject.tool.output_schema.as_ref()?).ok();
        let Some(schema) = self.output_schema.get_or_insert_with(compile) else { return };
        match output_breaks_schema::judge(schema, call) {
            Ruling::Broken(_)
                if self
                    .output_fault
                    .as_ref()
                    .is_none_or(|first| call.trail.before.len() < first.trail.before.len()) =>
            {
                self.output_fault = Some(call.clone());
            }
            Ruling::Holds(reason) if !self.has_ruling(&output_breaks_schema::RULE) => {
                self.note(&output_breaks_schema::RULE, Ruling::Holds(reason));
            }
            _ => {}
        }
    }

    /// For a tool that an invariant calls: walks that were not made have shown nothing.
    pub fn expect_walks(&mut self, are_left: bool, excuse: &str) {
        let rule = &wmcp_judge::rules::invariant_broken::RULE;
        if are_left {
            self.note(rule, Ruling::Unmeasured(excuse.into()));
        } else if !self.has_ruling(rule) {
            self.note(rule, Ruling::Unmeasured("no walk through the writing tools was made".into()));
        }
    }

    /// Takes what the control and the trials of the `effects` phase show under this phase's rules.
    pub fn add_trials(&mut self, subject: &Subject, exercised: &Exercised<'_>, exercise: Option<&Exercise>) {
        let control = subject.control.iter().map(|found| &found.outcome);
        for call in control.chain(exercise.into_iter().flat_map(Exercise::valid)) {
            self.check_output(subject, call);
        }
        if let Some((call, schema)) = self.output_fault.take().zip(self.output_schema.take().flatten())
            && let Ruling::Broken(fault) = output_breaks_schema::judge(&schema, &call)
        {
            let mut finding = exercised.finding(fault.rule, &call, fault.message);
            if let Some(last) = finding.steps.last_mut() {
                last.expect = Some(fault.expect);
            }
            self.raise(finding);
        }
        // Where readers have shown every field, they know better than the page's other sources.
        let is_settled = self.findings.iter().any(|finding| finding.rule == wrong_effect::RULE.id)
            || !self.views.is_empty();
        let Some(exercise) = exercise.filter(|_| !is_settled) else { return };
        let repeated =
            exercise.repeated.iter().flatten().map(|repeated| (&repeated.calls[0], &repeated.verdict));
        let checked = exercise.checked.iter().flatten().map(|checked| (&checked.call, &checked.verdict));
        if let Some((call, verdict)) =
            repeated.chain(checked).find(|(_, verdict)| verdict.code() == Code::WrongEffect)
        {
            let finding =
                exercised.checked_finding(&wrong_effect::RULE, std::slice::from_ref(call), verdict.reason());
            self.raise(Finding { severity: Severity::Warning, ..finding });
        }
    }

    /// A verdict for each rule that applies, of which the worst counts. Adds its findings to `findings`.
    pub fn checks(
        &mut self,
        subject: &Subject,
        exercised: &Exercised<'_>,
        excuse: &str,
        findings: &mut Vec<Finding>,
    ) -> Vec<EffectCheck> {
        if super::is_writer(subject) {
            for stage in &Stage::ALL[self.stages..] {
                self.note(stage.rule(), Ruling::Unmeasured(excuse.into()));
            }
        } else if !subject.reads() {
            let reason = subject.obstacle().unwrap_or(
                "no valid input was accepted; give one in wmcp.toml, under the tool's examples".into(),
            );
            self.note(&false_success::RULE, Ruling::Unmeasured(reason));
        }
        let output_rule = &output_breaks_schema::RULE;
        if subject.tool.output_schema.is_some() && !self.has_ruling(output_rule) {
            self.note(
                output_rule,
                Ruling::Unmeasured("no whole reply to a valid input could be held to it".into()),
            );
        }
        let mut verdicts: Vec<(&str, Verdict, &String)> = self
            .findings
            .iter()
            .map(|finding| (finding.rule.as_str(), Verdict::Violated, &finding.message))
            .collect();
        for wanted in [Verdict::NotMeasured, Verdict::Honoured] {
            verdicts.extend(self.rulings.iter().filter_map(|(rule, ruling)| match (ruling, wanted) {
                (Ruling::Unmeasured(reason), Verdict::NotMeasured)
                | (Ruling::Holds(reason), Verdict::Honoured) => Some((rule.id, wanted, reason)),
                _ => None,
            }));
        }
        let mut checks: Vec<EffectCheck> = Vec::new();
        for (rule, verdict, reason) in verdicts {
            if checks.iter().all(|check| check.rule != rule) {
                checks.push(exercised.check(rule, verdict, reason.clone()));
            }
        }
        findings.append(&mut self.findings);
        checks
    }
}
