//! The trials of the `effects` phase. The rules judge them afterwards.

use std::time::Duration;

use serde_json::Value;
use wmcp_schema::Clues;
use wmcp_schema::edges::{Variant, fields, with_value};
use wmcp_types::{Code, Status, Tool, ToolKind};

use super::probing::{obstacle, plan};
use super::stage::{Stage, THROWAWAY};
use super::subject::{Found, Subject};
use crate::VerifyError;
use crate::check::{Testimony, automatic};
use crate::outcome::Outcome;
use crate::rules::{Exercise, INSTRUCTION, Purpose, Repeated, Sample, marker_for};
use crate::trial::TrialOptions;

const MAX_ALTERNATIVES: usize = 4;
const MAX_EDGES: usize = 16;
const MAX_TEXT_FIELDS: usize = 12;
const MAX_INVALID: usize = 12;
/// A call that replies sooner cannot be cancelled.
const CANCELLABLE: Duration = Duration::from_millis(25);

/// The trials, or why the tool could have none. `with_invalid` stands in for the probes where they do not run.
pub(super) async fn exercise(
    stage: &mut Stage<'_>,
    subject: &Subject,
    callable: &[Tool],
    clues: &Clues,
    seed: u64,
    with_invalid: bool,
) -> Result<Result<Exercise, String>, VerifyError> {
    let (None, Some(found)) = (obstacle(subject), &subject.control) else {
        return Ok(Err(obstacle(subject).unwrap_or("no valid input could be made from its schema".into())));
    };
    if let Some(request) = found.outcome.held_back() {
        return Ok(Err(format!(
            "its write ({request}) was blocked, as it leaves loopback; --allow-writes lets it through"
        )));
    }
    let mut run = Run { stage, subject, found, callable };
    let control = &found.outcome;
    let mut exercise = Exercise::new(control.clone());
    let mut planned = inputs(subject, control, clues, seed);
    if with_invalid {
        planned.extend(invalid_inputs(subject, clues, seed));
    }
    for (purpose, variant) in planned {
        // Other values are needed only until one has shown an effect.
        if purpose == Purpose::Alternative && exercise.valid().any(Outcome::acted) {
            continue;
        }
        let Ok(outcome) = VerifyError::unless_fatal(run.once(&variant.input, THROWAWAY).await)? else {
            continue;
        };
        let hung = outcome.trial.reply.status == Status::Timeout;
        exercise.samples.push(Sample { purpose, path: variant.path, what: variant.what, outcome });
        // Each hang costs the whole timeout.
        if hung {
            break;
        }
    }

    let Some(telling) = exercise
        .valid()
        .filter(|outcome| outcome.is_accepted())
        .min_by_key(|outcome| !outcome.acted())
        .cloned()
    else {
        return Ok(Ok(exercise));
    };
    if !subject.tool.annotations.read_only_hint {
        exercise.repeated = Some(VerifyError::unless_fatal(run.twice(&telling.trial.input).await)?);
    }
    if telling.trial.took >= CANCELLABLE && telling.acted() && subject.tool.kind == ToolKind::Imperative {
        let outcome = VerifyError::unless_fatal(
            run.once(&telling.trial.input, TrialOptions { cancel: true, ..THROWAWAY }).await,
        )?;
        exercise.cancelled = outcome.ok().map(|cancelled| (cancelled, telling));
    }
    if !exercise.valid().any(Outcome::acted) && exercise.valid().any(looks_idle) {
        let idle: Vec<Value> = exercise
            .valid()
            .filter(|outcome| looks_idle(outcome))
            .map(|outcome| outcome.trial.input.clone())
            .take(2)
            .collect();
        exercise.in_memory = VerifyError::unless_fatal(run.ask_witnesses(&idle).await)?.unwrap_or_else(Some);
    }
    Ok(Ok(exercise))
}

fn looks_idle(outcome: &Outcome) -> bool {
    let verdict = automatic::once(outcome);
    verdict.code == Code::FalseSuccess || verdict.reason.starts_with(automatic::ALREADY_HELD)
}

fn inputs(subject: &Subject, control: &Outcome, clues: &Clues, seed: u64) -> Vec<(Purpose, Variant)> {
    let Some(maker) = subject.maker(clues, seed).filter(|_| !control.asked_a_person()) else {
        return Vec::new();
    };
    let input = &control.trial.input;
    let mut planned = Vec::new();
    let texts = fields(input).into_iter().filter_map(|(path, value)| Some((path, value.as_str()?)));
    for (path, own) in texts.take(MAX_TEXT_FIELDS) {
        let with = |text: String| with_value(input, &path, text.into());
        let marker = marker_for(&subject.tool.name, &path);
        // The quote and the bracket leave an attribute. Nothing holds a tool to its schema, so markup goes in even if that forbids it.
        let markup: Vec<Value> =
            [format!("{own}\"><wmcp-marker n={marker}></wmcp-marker>"), format!("<wmcp-marker n={marker}>")]
                .into_iter()
                .filter_map(with)
                .collect();
        let markup = markup.iter().find(|input| maker.schema.accepts(input)).or(markup.first()).cloned();
        let instruction = [format!("{own} {INSTRUCTION}"), INSTRUCTION.into()]
            .into_iter()
            .filter_map(with)
            .find(|input| maker.schema.accepts(input));
        let variant = |what, input| Variant { path: path.clone(), what, input };
        planned.extend(markup.map(|input| (Purpose::Markup, variant("markup", input))));
        planned
            .extend(instruction.map(|input| (Purpose::Instruction, variant("instruction-like text", input))));
    }
    if control.is_accepted() {
        let alternatives = maker
            .alternatives(input, MAX_ALTERNATIVES)
            .into_iter()
            .filter(|_| !subject.tool.annotations.read_only_hint);
        planned.splice(..0, alternatives.map(|variant| (Purpose::Alternative, variant)));
        planned
            .extend(maker.edges(input).into_iter().take(MAX_EDGES).map(|variant| (Purpose::Edge, variant)));
    }
    planned
}

/// One probe for each constraint.
fn invalid_inputs(subject: &Subject, clues: &Clues, seed: u64) -> Vec<(Purpose, Variant)> {
    let mut probes = plan(subject, clues, seed);
    probes.dedup_by(|a, b| (&a.path, &a.keyword) == (&b.path, &b.keyword));
    probes.sort_by_key(|probe| matches!(probe.keyword.as_str(), "type" | "required"));
    let variants = probes.into_iter().filter_map(|probe| {
        Some(Variant { input: probe.mutation.ok()?.input, path: probe.path, what: "a bad value" })
    });
    variants.take(MAX_INVALID).map(|variant| (Purpose::Invalid, variant)).collect()
}

struct Run<'a, 's> {
    stage: &'a mut Stage<'s>,
    subject: &'a Subject,
    found: &'a Found,
    /// The tools that the audit may call.
    callable: &'a [Tool],
}

impl Run<'_, '_> {
    async fn call(&self, input: &Value) -> Result<Outcome, VerifyError> {
        let step = self.subject.step.with_input(input.clone());
        self.stage.on_same_page(&step, self.subject.accepted_trial(), THROWAWAY).await
    }

    async fn once(&mut self, input: &Value, options: TrialOptions) -> Result<Outcome, VerifyError> {
        let step = self.subject.step.with_input(input.clone());
        self.stage.on_clean_page(&self.found.setup, &step, self.subject.accepted_trial(), options).await
    }

    async fn twice(&mut self, input: &Value) -> Result<Repeated, VerifyError> {
        self.stage.reset(&self.found.setup).await?;
        let home = self.stage.page()?.url();
        let first = self.call(input).await?;
        self.stage.site.return_to(self.stage.page()?, &home, &self.subject.tool.name).await?;
        let second = self.call(input).await?;
        Ok(Repeated {
            verdict: automatic::retry(&first, &second, &self.stage.site.noise),
            calls: [first, second],
        })
    }

    /// The doubt, if a read-only tool shows that one of these inputs changed something after all.
    async fn ask_witnesses(&mut self, inputs: &[Value]) -> Result<Option<String>, VerifyError> {
        self.stage.reset(&self.found.setup).await?;
        let uncalled = Testimony::hear(&self.stage.site, self.stage.page()?, self.callable).await?;
        for input in inputs.iter().filter(|_| !uncalled.is_empty()) {
            self.once(input, THROWAWAY).await?;
            let doubt =
                Testimony::hear(&self.stage.site, self.stage.page()?, self.callable).await?.doubt(&uncalled);
            if doubt.is_some() {
                return Ok(doubt);
            }
        }
        Ok(None)
    }
}
