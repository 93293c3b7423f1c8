//! Finds tools that appear only after a call.

use std::collections::HashSet;

use wmcp_browser::LiveTool;
use wmcp_schema::Clues;
use wmcp_types::Step;
use wmcp_types::net::origin_of;

use super::stage::{Stage, THROWAWAY};
use super::subject::Subject;
use crate::VerifyError;
use crate::outcome::Outcome;

/// How many other inputs a tool gets that may lead somewhere else with each.
const MAX_DESTINATIONS: usize = 8;

/// Calls after which the page has tools that it lacked.
pub(super) struct Way {
    pub steps: Vec<Step>,
    pub tools: Vec<String>,
    /// What the last call was given and what it said.
    pub clues: Clues,
}

/// The ways that lead on from one tool. Their tools are added to `known`.
pub(super) async fn ways_on(
    stage: &mut Stage<'_>,
    subject: &Subject,
    clues: &Clues,
    seed: u64,
    known: &mut HashSet<String>,
) -> Result<Vec<Way>, VerifyError> {
    let Some(found) = subject.accepted_control() else { return Ok(Vec::new()) };
    let origin = origin_of(&stage.site.url);
    let is_new = |live: &LiveTool, known: &HashSet<String>| {
        origin.as_ref() == Some(&live.origin) && !known.contains(&live.tool.name)
    };
    let mut outcomes = vec![found.outcome.clone()];
    let control = &found.outcome.trial;
    let leads_somewhere =
        control.landing.is_some() || control.new_tools.iter().any(|live| is_new(live, known));
    let switches =
        crate::check::automatic::named(&found.outcome, "go goto open navigate show switch view select");
    if let Some(maker) = subject.maker(clues, seed).filter(|_| leads_somewhere || switches) {
        for variant in maker.alternatives(&control.input, MAX_DESTINATIONS) {
            let outcome = stage
                .on_clean_page(
                    &found.setup,
                    &subject.step.with_input(variant.input),
                    Some(control),
                    THROWAWAY,
                )
                .await;
            outcomes.extend(VerifyError::unless_fatal(outcome)?.ok().filter(Outcome::is_accepted));
        }
    }

    let mut ways = Vec::new();
    for outcome in outcomes {
        let tools: Vec<String> = outcome
            .trial
            .new_tools
            .iter()
            .filter(|live| is_new(live, known))
            .map(|live| live.tool.name.clone())
            .collect();
        known.extend(tools.clone());
        let mut clues = Clues::default();
        let said = if outcome.wrote() { Vec::new() } else { outcome.reply_parts() };
        said.iter().chain([&outcome.trial.input]).for_each(|part| clues.read(&subject.tool.name, part));
        let steps = [found.setup.as_slice(), &[subject.step.with_input(outcome.trial.input)]].concat();
        ways.extend((!tools.is_empty()).then_some(Way { steps, tools, clues }));
    }
    Ok(ways)
}
